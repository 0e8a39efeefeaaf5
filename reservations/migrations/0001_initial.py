import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("mailbox", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Lease",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[("path", "Path"), ("slot", "Slot")], default="path", max_length=8
                    ),
                ),
                (
                    "source",
                    models.CharField(
                        choices=[("asked", "Asked"), ("automatic", "Automatic"), ("board", "Board")],
                        default="asked",
                        max_length=16,
                    ),
                ),
                ("path_pattern", models.TextField(verbose_name="path or slot")),
                ("prefix_key", models.CharField(editable=False, max_length=120)),
                ("exclusive", models.BooleanField(default=True)),
                ("reason", models.TextField(blank=True)),
                ("branch", models.TextField(blank=True, null=True)),
                ("ttl_seconds", models.IntegerField()),
                (
                    "batch",
                    models.BigIntegerField(
                        editable=False, help_text="Places that are granted together.", null=True
                    ),
                ),
                ("created_ts", models.DateTimeField(verbose_name="asked")),
                ("granted_ts", models.DateTimeField(blank=True, null=True, verbose_name="granted")),
                ("expires_ts", models.DateTimeField(verbose_name="expires")),
                (
                    "lapses_ts",
                    models.DateTimeField(
                        blank=True,
                        help_text="A grant from the queue ends here unless its agent has called.",
                        null=True,
                        verbose_name="lapses",
                    ),
                ),
                ("released_ts", models.DateTimeField(blank=True, null=True, verbose_name="ended")),
                ("ended_by", models.CharField(blank=True, max_length=16)),
                ("told_of_waiter", models.BooleanField(default=False, editable=False)),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="leases", to="mailbox.agent"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="leases",
                        to="mailbox.project",
                    ),
                ),
            ],
            options={
                "verbose_name": "reservation",
                "indexes": [
                    models.Index(
                        condition=models.Q(("released_ts", None)),
                        fields=["project", "prefix_key"],
                        name="lease_near",
                    ),
                    models.Index(
                        condition=models.Q(("released_ts", None)), fields=["agent"], name="lease_own"
                    ),
                    models.Index(
                        condition=models.Q(("released_ts", None)), fields=["expires_ts"], name="lease_expiry"
                    ),
                    models.Index(
                        condition=models.Q(
                            ("released_ts", None),
                            models.Q(("granted_ts", None), ("lapses_ts__isnull", False), _connector="OR"),
                        ),
                        fields=["project"],
                        name="lease_queued",
                    ),
                ],
            },
        ),
    ]
