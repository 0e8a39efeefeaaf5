"""The pages for people. MCP and REST have doors of their own: see `asgi.py`."""

from django.contrib import admin
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
