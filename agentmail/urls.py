"""The pages for people, and the REST routes. `asgi.py` sends each through its own door."""

from django.contrib import admin
from django.urls import path

from agentmail.api.routes import api

urlpatterns = [path("api/", api.urls), path("admin/", admin.site.urls)]
