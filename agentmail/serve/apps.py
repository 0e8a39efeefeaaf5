from django.apps import AppConfig

from agentmail.mailbox.apps import load


class ServeConfig(AppConfig):
    name = "agentmail.serve"

    def ready(self) -> None:
        load("agentmail.serve.config", "agentmail.serve.health", "agentmail.mcp.tooling")
