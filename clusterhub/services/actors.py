"""Who is asking, and in which workspace and environment."""

import hashlib
from dataclasses import dataclass
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from clusterhub.errors import Forbidden, NotFound, Unauthenticated
from clusterhub.models import Environment, Member, Role, Token, Workspace


@dataclass(frozen=True)
class Actor:
    name: str
    environment: Environment
    role: Role
    user: User | None = None
    # The instance administrator, or one of their tokens, whatever its role.
    owns_hub: bool = False
    token: Token | None = None

    @property
    def workspace(self) -> Workspace:
        return self.environment.workspace

    @property
    def can_operate(self) -> bool:
        return self.role.rank >= Role.OPERATOR.rank

    @property
    def is_admin(self) -> bool:
        return self.role == Role.ADMIN

    @property
    def is_administrator(self) -> bool:
        """May use what belongs to the hub's own account."""
        return self.owns_hub and self.is_admin

    @property
    def environments(self) -> QuerySet[Environment]:
        return _visible_environments(self.workspace, self.owns_hub)

    def require(self, role: Role) -> None:
        if self.role.rank < role.rank:
            raise Forbidden(
                f"This needs the {role} role, and {self.name} has the {self.role} role.",
                hint="Ask an admin of the workspace.",
            )

    def require_administrator(self, what: str) -> None:
        if not self.is_administrator:
            raise Forbidden(f"Only the hub's administrator may {what}.")


def system_actor(name: str, environment: Environment) -> Actor:
    """The hub acting by itself, or for whoever has its command line."""
    return Actor(name, environment, Role.ADMIN, owns_hub=True)


def digest(secret: str) -> str:
    """Tokens and links are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def workspaces_of(user: User) -> QuerySet[Workspace]:
    workspaces = Workspace.objects.order_by("id")
    return workspaces if user.is_superuser else workspaces.filter(members__user=user)


def actor_for_user(user: User, workspace: str | None = None, environment: str | None = None) -> Actor:
    candidates = workspaces_of(user)
    found = (candidates.filter(name=workspace) if workspace else candidates).first()
    role = found and _role_of(user, found)
    if not found or not role:
        if workspace:
            raise NotFound(f"You are in no workspace named {workspace[:64]!r}.")
        raise Forbidden("You are not a member of any workspace.", hint="Ask an admin for an invitation.")
    return Actor(user.username, _environment(found, user.is_superuser, environment), role, user, user.is_superuser)


def actor_for_token(secret: str, workspace: str | None = None, environment: str | None = None) -> Actor:
    now = timezone.now()
    token = (
        Token.objects.filter(digest=digest(secret), revoked_at=None)
        .exclude(expires_at__lte=now)
        .select_related("user", "environment__workspace")
        .first()
    )
    owner_role = token and (_role_of(token.user, token.environment.workspace) if token.user else Role.ADMIN)
    if not token or not owner_role:
        raise Unauthenticated(
            "The token is missing, unknown, expired or revoked.",
            hint="Create one on the Tokens page, or with `clusterhub token create NAME`.",
        )
    if not token.last_used_at or now - token.last_used_at > timedelta(minutes=10):
        Token.objects.filter(pk=token.pk).update(last_used_at=now)

    home = token.environment
    if workspace and workspace != home.workspace.name:
        raise NotFound(
            f"This token belongs to workspace {home.workspace.name!r}, not {workspace[:64]!r}.",
            hint="Leave `workspace` out, or use a token of that workspace.",
        )
    owns_hub = token.user is None or token.user.is_superuser
    if environment or home.hidden:
        home = _environment(home.workspace, owns_hub, environment)
    role = min(Role(token.role), owner_role, key=lambda role: role.rank)
    name = f"{token.user.username} (token {token.name})" if token.user else f"token {token.name}"
    return Actor(name, home, role, token.user, owns_hub, token)


def _role_of(user: User, workspace: Workspace) -> Role | None:
    if user.is_superuser:
        return Role.ADMIN
    role = Member.objects.filter(user=user, workspace=workspace).values_list("role", flat=True).first()
    return Role(role) if role else None


def _visible_environments(workspace: Workspace, owns_hub: bool) -> QuerySet[Environment]:
    environments = workspace.environments.filter(hidden=False).order_by("simulated", "id")
    return environments if owns_hub else environments.filter(simulated=False)


def _environment(workspace: Workspace, owns_hub: bool, name: str | None) -> Environment:
    environments = list(_visible_environments(workspace, owns_hub))
    for environment in environments:
        if not name or environment.name == name:
            return environment
    names = ", ".join(environment.name for environment in environments)
    raise NotFound(f"There is no environment named {str(name)[:64]!r}.", hint=f"This workspace has: {names}.")
