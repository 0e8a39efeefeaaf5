from django.apps import AppConfig

from agentmail.mailbox.apps import load


class ReservationsConfig(AppConfig):
    name = "agentmail.reservations"
    verbose_name = "Reservations"

    def ready(self) -> None:
        load(*(f"{self.name}.{part}" for part in ("services", "selectors", "staleness", "tasks", "archive")))
