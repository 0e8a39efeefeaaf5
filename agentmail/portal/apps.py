from django.apps import AppConfig
from django.contrib.admin import apps

from agentmail.mailbox.apps import load


class PortalAdminConfig(apps.AdminConfig):
    default_site = "agentmail.portal.site.Portal"


class PortalConfig(AppConfig):
    name = "agentmail.portal"

    def ready(self) -> None:
        load("agentmail.portal.login")
