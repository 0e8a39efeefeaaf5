from django.apps import AppConfig

from agentmail.mailbox.apps import load


class AtcConfig(AppConfig):
    name = "agentmail.atc"
    verbose_name = "Air traffic control"

    def ready(self) -> None:
        load(
            *(
                f"{self.name}.{part}"
                for part in ("board", "services", "tasks", "replay", "handoff", "attention")
            )
        )
