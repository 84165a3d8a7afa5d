"""One-time links: the only way in which an account is made or regained."""

import secrets
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.errors import Invalid, NotFound
from clusterhub.models import Invitation, Member, Role
from clusterhub.services import audit
from clusterhub.services.access.workspaces import default_environment
from clusterhub.services.actors import actor_for_user, digest, workspaces_of

LIFETIME = timedelta(days=7)


class Link(BaseModel):
    path: str = Field(description="The link without the hub's address. It works once, and is shown this once.")
    url: str | None = Field(description="The whole link, if CLUSTERHUB_URL is set.")
    expires_at: datetime


def new_link(**purpose: Any) -> Link:
    secret = secrets.token_urlsafe(24)
    invitation = Invitation.objects.create(digest=digest(secret), expires_at=timezone.now() + LIFETIME, **purpose)
    path = f"/join/{secret}"
    url = settings.PUBLIC_URL + path if settings.PUBLIC_URL else None
    return Link(path=path, url=url, expires_at=invitation.expires_at)


def administrator() -> User | None:
    return User.objects.filter(is_superuser=True).first()


def administrator_link() -> Link:
    """Creates the administrator or, if there is one, resets their password."""
    return new_link(user=administrator())


def find_link(secret: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=digest(secret), expires_at__gt=timezone.now()).first()
    if invitation is None:
        raise NotFound(
            "This link has been used or has expired.",
            hint="Ask an admin for a new one. The administrator gets one from `clusterhub recover`.",
        )
    return invitation


def use_link(secret: str, username: str, password: str, logged_in: User | None) -> User:
    """Someone who is logged in joins a workspace with the account that they have."""
    with transaction.atomic():
        invitation = find_link(secret)
        if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
            find_link(secret)  # Someone else was quicker.
        if invitation.workspace and logged_in:
            user = logged_in
        else:
            user = invitation.user or User(username=username.strip(), is_superuser=not invitation.workspace)
            _save_with_password(user, password)
        workspace = invitation.workspace
        if not workspace:
            Invitation.objects.filter(user=invitation.user, workspace=None).delete()
            workspace = workspaces_of(user).first() if invitation.user else default_environment().workspace
        if workspace:
            role = Role.ADMIN if user.is_superuser else invitation.role
            Member.objects.get_or_create(workspace=workspace, user=user, defaults={"role": role})
            action = "member.new_password" if invitation.user else "member.join"
            audit.record(actor_for_user(user, workspace.name), action, user.username)
        return user


def _save_with_password(user: User, password: str) -> None:
    try:
        validate_password(password, user)
        user.set_password(password)
        user.full_clean()
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.save()
