import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("mailbox", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Product",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("product_uid", models.CharField(max_length=64, unique=True)),
                ("name", models.CharField(max_length=256, unique=True)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="SealedAddress",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.CharField(max_length=300, unique=True)),
                ("private_keys", models.JSONField(editable=False)),
                ("is_claimed", models.BooleanField(default=False)),
                ("last_error", models.TextField(blank=True)),
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sealed_address",
                        to="mailbox.agent",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "sealed addresses",
            },
        ),
        migrations.CreateModel(
            name="Link",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("approved", "Approved"),
                            ("blocked", "Blocked"),
                            ("expired", "Expired"),
                        ],
                        max_length=16,
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("request_id", models.BigIntegerField(db_index=True, editable=False, null=True)),
                ("created_ts", models.DateTimeField(verbose_name="asked")),
                ("updated_ts", models.DateTimeField(verbose_name="changed")),
                ("expires_ts", models.DateTimeField(blank=True, null=True, verbose_name="expires")),
                (
                    "requester",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links_asked",
                        to="mailbox.agent",
                    ),
                ),
                (
                    "target",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="links_received",
                        to="mailbox.agent",
                    ),
                ),
            ],
            options={
                "verbose_name": "contact",
                "constraints": [models.UniqueConstraint(fields=("requester", "target"), name="link_once")],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField()),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="mailbox.project",
                    ),
                ),
                (
                    "product",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="memberships",
                        to="contacts.product",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("product", "project"), name="membership_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Crossing",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("is_outgoing", models.BooleanField()),
                ("peer", models.CharField(max_length=300)),
                ("wire_id", models.CharField(max_length=64)),
                ("wire_thread", models.CharField(max_length=32)),
                ("thread_key", models.CharField(blank=True, max_length=128)),
                ("digest", models.CharField(blank=True, max_length=64)),
                ("is_verified", models.BooleanField(default=False)),
                (
                    "envelope",
                    models.JSONField(
                        editable=False, help_text="Kept, still sealed, until it can be judged.", null=True
                    ),
                ),
                ("failures", models.IntegerField(default=0)),
                ("problem", models.TextField(blank=True)),
                ("created_at", models.DateTimeField()),
                ("next_try", models.DateTimeField(null=True)),
                (
                    "message",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="crossings",
                        to="mailbox.message",
                    ),
                ),
                (
                    "of",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="crossings",
                        to="contacts.sealedaddress",
                    ),
                ),
            ],
            options={
                "verbose_name": "sealed letter",
                "indexes": [
                    models.Index(fields=["of", "peer", "wire_id"], name="crossing_peer"),
                    models.Index(
                        condition=models.Q(("next_try__isnull", False)),
                        fields=["next_try"],
                        name="crossing_due",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="SealedContact",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("address", models.CharField(max_length=300)),
                ("sign_pub", models.CharField(max_length=43)),
                ("box_pub", models.CharField(max_length=43)),
                ("trust", models.CharField(max_length=8)),
                (
                    "of",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="contacts",
                        to="contacts.sealedaddress",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("of", "address"), name="sealed_contact_once")
                ],
            },
        ),
    ]
