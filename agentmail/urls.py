"""The pages for people, and the REST routes. `asgi.py` sends each through its own door."""

from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from agentmail.api.routes import api

urlpatterns = [
    path("api/", api.urls),
    path("admin/", admin.site.urls),
    path("mail/", include("agentmail.portal.urls")),
    path("", RedirectView.as_view(url="/admin/")),
]
