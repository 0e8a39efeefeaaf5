"""Logins for a team. A person's group decides what they may do, so Django's permissions are not shown."""

from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.models import Group, User
from django_q.models import Failure, OrmQ, Schedule, Success

admin.site.unregister(
    [model for model in (User, Group, Failure, OrmQ, Schedule, Success) if admin.site.is_registered(model)]
)


@admin.register(User)
class PersonAdmin(UserAdmin[User]):
    list_display = ("username", "is_active", "is_superuser", "last_login")
    list_filter = ("groups", "is_active")
    filter_horizontal = ()
    fieldsets = ((None, {"fields": ("username", "password", "groups", "is_active", "is_superuser")}),)
    add_fieldsets = ((None, {"fields": ("username", "password1", "password2", "groups")}),)
