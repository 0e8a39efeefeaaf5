import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Agent",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=400)),
                ("name_key", models.CharField(editable=False, max_length=400)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("agent", "Agent"),
                            ("overseer", "Overseer"),
                            ("postmaster", "Postmaster"),
                            ("outside", "Outside"),
                        ],
                        default="agent",
                        max_length=16,
                    ),
                ),
                ("program", models.CharField(max_length=256)),
                ("model", models.CharField(max_length=256)),
                ("task_description", models.TextField(blank=True)),
                ("attachments_policy", models.CharField(default="auto", max_length=16)),
                (
                    "contact_policy",
                    models.CharField(
                        choices=[
                            ("open", "Open"),
                            ("auto", "Auto"),
                            ("contacts_only", "Contacts Only"),
                            ("block_all", "Block All"),
                        ],
                        default="auto",
                        max_length=16,
                    ),
                ),
                ("token_hash", models.CharField(blank=True, editable=False, max_length=64)),
                ("inception_ts", models.DateTimeField(verbose_name="registered")),
                ("last_active_ts", models.DateTimeField(verbose_name="last active")),
                ("retired_ts", models.DateTimeField(blank=True, null=True, verbose_name="retired")),
                ("muted_ts", models.DateTimeField(blank=True, null=True, verbose_name="muted")),
            ],
        ),
        migrations.CreateModel(
            name="Imported",
            fields=[
                ("origin", models.TextField(primary_key=True, serialize=False)),
                ("new_id", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="LoginLink",
            fields=[
                ("token_hash", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("expires_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Project",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("slug", models.CharField(max_length=255, unique=True)),
                ("human_key", models.TextField(unique=True, verbose_name="path")),
                ("remote", models.TextField(blank=True, null=True, unique=True, verbose_name="Git remote")),
                ("created_at", models.DateTimeField()),
                ("archived_at", models.DateTimeField(blank=True, null=True)),
                (
                    "strict",
                    models.BooleanField(
                        default=False, help_text="Every call made as an agent needs its token."
                    ),
                ),
                ("options", models.JSONField(blank=True, default=dict)),
                ("last_event", models.BigIntegerField(default=0, editable=False)),
                ("last_message_at", models.DateTimeField(editable=False, null=True)),
                ("wake_at", models.DateTimeField(editable=False, null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Pulse",
            fields=[
                ("name", models.CharField(max_length=300, primary_key=True, serialize=False)),
                ("beat_at", models.DateTimeField()),
                ("detail", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Message",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reply_to", models.BigIntegerField(blank=True, null=True)),
                ("thread_id", models.CharField(blank=True, max_length=128, null=True)),
                ("topic", models.CharField(blank=True, max_length=64, null=True)),
                (
                    "importance",
                    models.CharField(
                        choices=[
                            ("low", "Low"),
                            ("normal", "Normal"),
                            ("high", "High"),
                            ("urgent", "Urgent"),
                        ],
                        default="normal",
                        max_length=8,
                    ),
                ),
                ("ack_required", models.BooleanField(default=False)),
                ("is_pressing", models.BooleanField(default=False, editable=False)),
                ("created_ts", models.DateTimeField(verbose_name="sent")),
                (
                    "status",
                    models.CharField(
                        choices=[("delivered", "Delivered"), ("held", "Held"), ("rejected", "Rejected")],
                        default="delivered",
                        max_length=16,
                    ),
                ),
                ("redacted_ts", models.DateTimeField(blank=True, null=True, verbose_name="redacted")),
                (
                    "author",
                    models.CharField(blank=True, help_text="The person who wrote it.", max_length=256),
                ),
                ("idempotency_key", models.CharField(editable=False, max_length=256, null=True)),
                ("fingerprint", models.CharField(blank=True, editable=False, max_length=64)),
                ("attachments", models.JSONField(blank=True, default=list)),
                ("subject", models.TextField()),
                ("body_bytes", models.IntegerField(editable=False)),
                ("body_md", models.TextField(blank=True, verbose_name="body")),
                (
                    "sender",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="sent", to="mailbox.agent"
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="messages",
                        to="mailbox.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Attachment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("position", models.IntegerField()),
                ("sha256", models.CharField(db_index=True, max_length=64)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="files",
                        to="mailbox.message",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField()),
                ("uuid", models.CharField(max_length=32)),
                ("kind", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField()),
                (
                    "data",
                    models.JSONField(
                        default=dict, help_text="Ids and short facts that anyone in the project may see."
                    ),
                ),
                (
                    "rows",
                    models.JSONField(
                        default=dict, help_text="The ids of what changed, by model, for the archive."
                    ),
                ),
                (
                    "wakes",
                    models.JSONField(
                        default=list, help_text="Ids of the agents to wake. Private: it includes bcc."
                    ),
                ),
                (
                    "agent",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="mailbox.agent",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="events",
                        to="mailbox.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Digest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("summary_text", models.TextField()),
                ("start_ts", models.DateTimeField(verbose_name="from")),
                ("end_ts", models.DateTimeField(verbose_name="to")),
                ("source_message_count", models.IntegerField(default=0, verbose_name="messages")),
                ("source_thread_ids", models.JSONField(default=list, verbose_name="threads")),
                ("llm_model", models.TextField(blank=True, null=True)),
                ("fingerprint", models.CharField(editable=False, max_length=64)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="digests",
                        to="mailbox.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(verbose_name="when")),
                ("who", models.CharField(max_length=256)),
                ("action", models.CharField(max_length=64)),
                ("target", models.TextField()),
                ("reason", models.TextField(blank=True)),
                (
                    "project",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="audit",
                        to="mailbox.project",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "audit log",
            },
        ),
        migrations.CreateModel(
            name="ArchiveCommit",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("last_event", models.BigIntegerField()),
                ("sha", models.CharField(max_length=64)),
                ("summary", models.CharField(max_length=200)),
                ("created_at", models.DateTimeField()),
                ("files", models.IntegerField(default=0)),
                ("insertions", models.IntegerField(default=0)),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="commits",
                        to="mailbox.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=256)),
                ("token_hash", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "access",
                    models.CharField(
                        choices=[
                            ("read", "Read"),
                            ("act", "Act as agents"),
                            ("oversee", "Write as the overseer"),
                            ("moderate", "Moderate"),
                        ],
                        default="act",
                        max_length=16,
                    ),
                ),
                ("all_projects", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(blank=True, null=True)),
                (
                    "projects",
                    models.ManyToManyField(blank=True, related_name="api_keys", to="mailbox.project"),
                ),
            ],
            options={
                "verbose_name": "API key",
            },
        ),
        migrations.AddField(
            model_name="agent",
            name="project",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="agents",
                to="mailbox.project",
            ),
        ),
        migrations.CreateModel(
            name="ProjectPath",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.TextField(unique=True)),
                (
                    "project",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="paths",
                        to="mailbox.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Window",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("window_uuid", models.CharField(max_length=256)),
                ("display_name", models.CharField(max_length=256)),
                ("created_ts", models.DateTimeField()),
                ("last_active_ts", models.DateTimeField()),
                ("expires_ts", models.DateTimeField()),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="windows",
                        to="mailbox.agent",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="windows",
                        to="mailbox.project",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Flag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("reason", models.TextField()),
                ("created_at", models.DateTimeField(verbose_name="raised")),
                ("resolved_at", models.DateTimeField(blank=True, null=True, verbose_name="resolved")),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="flags",
                        to="mailbox.message",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(condition=models.Q(("resolved_at", None)), fields=["id"], name="flag_open")
                ],
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(choices=[("to", "To"), ("cc", "Cc"), ("bcc", "Bcc")], max_length=3),
                ),
                ("cursor", models.BigIntegerField(help_text="The number of its posting.", null=True)),
                ("ack_required", models.BooleanField(default=False)),
                ("read_ts", models.DateTimeField(blank=True, null=True, verbose_name="read")),
                ("ack_ts", models.DateTimeField(blank=True, null=True, verbose_name="acknowledged")),
                (
                    "status",
                    models.CharField(blank=True, help_text="From a receipt on the board.", max_length=16),
                ),
                ("result", models.TextField(blank=True)),
                (
                    "agent",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="mailbox.agent",
                    ),
                ),
                (
                    "message",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="deliveries",
                        to="mailbox.message",
                    ),
                ),
            ],
            options={
                "verbose_name_plural": "deliveries",
                "indexes": [
                    models.Index(fields=["agent", "cursor"], name="delivery_inbox"),
                    models.Index(
                        condition=models.Q(("read_ts", None)),
                        fields=["agent", "cursor"],
                        name="delivery_unread",
                    ),
                    models.Index(
                        condition=models.Q(("ack_required", True), ("ack_ts", None)),
                        fields=["agent", "cursor"],
                        name="delivery_unacked",
                    ),
                ],
                "constraints": [models.UniqueConstraint(fields=("message", "agent"), name="delivery_once")],
            },
        ),
        migrations.CreateModel(
            name="Posting",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.BigIntegerField(help_text="The project's event that announced it.")),
                ("created_ts", models.DateTimeField()),
                ("thread_key", models.CharField(max_length=128)),
                ("topic_key", models.CharField(max_length=64, null=True)),
                (
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="postings",
                        to="mailbox.message",
                    ),
                ),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="postings",
                        to="mailbox.project",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["project", "created_ts"], name="posting_time"),
                    models.Index(fields=["project", "thread_key", "created_ts"], name="posting_thread"),
                    models.Index(
                        condition=models.Q(("topic_key__isnull", False)),
                        fields=["project", "topic_key", "created_ts"],
                        name="posting_topic",
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Passage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("message_id", models.BigIntegerField(db_index=True)),
                ("model", models.TextField()),
                ("start", models.IntegerField()),
                ("vector", models.BinaryField()),
                (
                    "project",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="mailbox.project",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["project", "id"], name="passage_project")],
            },
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("status", "delivered"), _negated=True),
                fields=["status"],
                name="message_kept_back",
            ),
        ),
        migrations.AddIndex(
            model_name="message",
            index=models.Index(
                condition=models.Q(("is_pressing", True)), fields=["created_ts"], name="message_pressing"
            ),
        ),
        migrations.AddConstraint(
            model_name="message",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key__isnull", False)),
                fields=("sender", "idempotency_key"),
                name="message_idempotency",
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(fields=("project", "number"), name="event_number"),
        ),
        migrations.AddConstraint(
            model_name="archivecommit",
            constraint=models.UniqueConstraint(fields=("project", "last_event"), name="commit_once"),
        ),
        migrations.AddConstraint(
            model_name="agent",
            constraint=models.UniqueConstraint(fields=("project", "name_key"), name="agent_name"),
        ),
        migrations.AddConstraint(
            model_name="window",
            constraint=models.UniqueConstraint(fields=("project", "window_uuid"), name="window_uuid"),
        ),
    ]
