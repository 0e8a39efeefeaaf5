import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("mailbox", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rhythm",
            fields=[
                (
                    "agent",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="rhythm",
                        serialize=False,
                        to="mailbox.agent",
                    ),
                ),
                ("last_seen", models.DateTimeField()),
                ("gaps", models.JSONField(default=list, help_text="Its latest silences, in seconds.")),
            ],
        ),
        migrations.CreateModel(
            name="Decision",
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
                        choices=[
                            ("nudge", "Nudge"),
                            ("probe", "Probe"),
                            ("tell_sender", "Tell Sender"),
                            ("reclaim", "Reclaim"),
                            ("escalate", "Escalate"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "about",
                    models.CharField(
                        help_text="The silence, delivery, place or loop that it answers.", max_length=200
                    ),
                ),
                ("mode", models.CharField(max_length=8)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("acted", "Acted"),
                            ("shadow", "Shadow"),
                            ("advised", "Advised"),
                            ("approved", "Approved"),
                            ("overruled", "Overruled"),
                        ],
                        max_length=16,
                    ),
                ),
                ("program", models.TextField()),
                ("summary", models.TextField()),
                ("notice", models.TextField(blank=True)),
                ("evidence", models.JSONField(default=list)),
                ("alternatives", models.JSONField(default=list)),
                ("confidence", models.FloatField()),
                ("created_ts", models.DateTimeField(verbose_name="decided")),
                ("outcome", models.CharField(blank=True, max_length=200)),
                ("was_right", models.BooleanField(null=True)),
                ("resolved_ts", models.DateTimeField(blank=True, null=True, verbose_name="resolved")),
                (
                    "agent",
                    models.ForeignKey(
                        help_text="Whom it would write to.",
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="mailbox.agent",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="atc_decisions",
                        to="mailbox.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "created_ts"], name="decision_time"),
                    models.Index(
                        condition=models.Q(("resolved_ts", None)), fields=["project"], name="decision_open"
                    ),
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("project", "about", "kind", "mode"), name="decide_once")
                ],
            },
        ),
        migrations.CreateModel(
            name="Rollup",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("program", models.TextField()),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("nudge", "Nudge"),
                            ("probe", "Probe"),
                            ("tell_sender", "Tell Sender"),
                            ("reclaim", "Reclaim"),
                            ("escalate", "Escalate"),
                        ],
                        max_length=16,
                    ),
                ),
                ("mode", models.CharField(max_length=8)),
                ("right", models.IntegerField(default=0)),
                ("wrong", models.IntegerField(default=0)),
                ("squared_error", models.FloatField(default=0)),
                (
                    "compacted",
                    models.IntegerField(default=0, help_text="How many of them retention has deleted."),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="atc_rollups",
                        to="mailbox.project",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("project", "program", "kind", "mode"), name="one_stratum")
                ],
            },
        ),
        migrations.CreateModel(
            name="Sighting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True)),
                (
                    "is_natural",
                    models.BooleanField(
                        help_text="False if an outage, a probe or a build shaped the silence before it."
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sightings",
                        to="mailbox.agent",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["agent", "at"], name="sighting_agent")],
            },
        ),
    ]
