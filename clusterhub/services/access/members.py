"""Who belongs to a workspace."""

from datetime import datetime

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.errors import Conflict, NotFound
from clusterhub.models import Member, Role, Token
from clusterhub.services import audit
from clusterhub.services.access.links import Link, new_link
from clusterhub.services.actors import Actor
from clusterhub.services.operations import Done, Input, operation
from clusterhub.services.paging import Page, Paged, page_of


class MemberLine(BaseModel):
    username: str
    role: Role
    administrator: bool = Field(description="The hub's administrator, who is an admin of every workspace.")
    last_login: datetime | None


class Invite(Input):
    role: Role = Field(Role.VIEWER, description="The role of whoever opens the link. Default: viewer.")


class MemberRef(Input):
    username: str = Field(max_length=150, description="The member's user name.")


class ChangeMember(MemberRef):
    role: Role = Field(description="viewer, operator or admin.")


def _line(member: Member) -> MemberLine:
    user = member.user
    return MemberLine(
        username=user.username, role=Role(member.role), administrator=user.is_superuser, last_login=user.last_login
    )


def _find(actor: Actor, username: str) -> Member:
    member = actor.workspace.members.filter(user__username=username).select_related("user").first()
    if member is None:
        raise NotFound(f"{username!r} is not a member of this workspace.")
    if member.user.is_superuser:
        raise Conflict(
            "The hub's administrator cannot be changed here.", hint="On the hub's machine, run `clusterhub recover`."
        )
    return member


def _withdraw_invitations(actor: Actor, user: User) -> None:
    """Otherwise a former admin could return by a link of their own."""
    actor.workspace.invitations.filter(created_by=user).delete()


@operation(Role.ADMIN)
def list_members(actor: Actor, request: Paged) -> Page[MemberLine]:
    """Lists the workspace's members."""
    members, cursor = page_of(actor.workspace.members.select_related("user"), request, newest_first=False)
    return Page(items=[_line(member) for member in members], next_cursor=cursor)


@operation(Role.ADMIN)
def invite_member(actor: Actor, request: Invite) -> Link:
    """Makes a one-time link with which someone joins the workspace, with a new account or the one they have."""
    audit.record(actor, "member.invite", request.role)
    return new_link(workspace=actor.workspace, role=request.role, created_by=actor.user)


@operation(Role.ADMIN)
def change_member(actor: Actor, request: ChangeMember) -> MemberLine:
    """Changes a member's role. Their tokens are held to it too."""
    member = _find(actor, request.username)
    with transaction.atomic():
        member.role = request.role
        member.save()
        if request.role != Role.ADMIN:
            _withdraw_invitations(actor, member.user)
        audit.record(actor, "member.change", request.username, request.role)
    return _line(member)


@operation(Role.ADMIN)
def remove_member(actor: Actor, request: MemberRef) -> Done:
    """Removes a member and revokes their tokens in this workspace."""
    member = _find(actor, request.username)
    with transaction.atomic():
        member.delete()
        Token.objects.filter(user=member.user, environment__workspace=actor.workspace).update(revoked_at=timezone.now())
        _withdraw_invitations(actor, member.user)
        audit.record(actor, "member.remove", request.username)
    return Done(message=f"Removed {request.username}.")


@operation(Role.ADMIN)
def reset_password(actor: Actor, request: MemberRef) -> Link:
    """Makes a one-time link with which a member chooses a new password.

    For the hub's administrator only, since the account may open other workspaces too.
    """
    actor.require_administrator("reset a password")
    user = _find(actor, request.username).user
    audit.record(actor, "member.reset_password", request.username)
    return new_link(user=user, created_by=actor.user)
