"""Tokens for REST and MCP. A token never outranks its owner, and dies with their membership."""

import secrets
from datetime import datetime, timedelta

from django.db.models import QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.errors import NotFound
from clusterhub.models import Role, Token
from clusterhub.services import audit
from clusterhub.services.actors import Actor, digest
from clusterhub.services.operations import Done, Id, Input, operation
from clusterhub.services.paging import Page, Paged, page_of


class TokenLine(BaseModel):
    id: int
    name: str
    role: Role
    environment: str = Field(description="Where it acts unless a request names another.")
    owner: str | None = Field(description="Null for a token made on the hub's command line.")
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None = Field(description="Correct to 10 minutes.")


class CreatedToken(TokenLine):
    token: str = Field(description="The secret. It is shown this once.")


class NewToken(Input):
    name: str = Field(min_length=1, max_length=64, description="What the token is for.")
    role: Role = Field(Role.VIEWER, description="At most the caller's own role. Default: viewer.")
    days: int | None = Field(None, ge=1, le=3650, description="Days until it expires. Default: never.")


class TokenRef(Input):
    id: Id = Field(description="The token's id.")


def _visible(actor: Actor) -> QuerySet[Token]:
    tokens = Token.objects.filter(environment__workspace=actor.workspace, revoked_at=None)
    return tokens if actor.is_admin else tokens.filter(user=actor.user, role__in=list(Role)[: actor.role.rank + 1])


def _line(token: Token) -> TokenLine:
    plain = ("id", "name", "role", "created_at", "expires_at", "last_used_at")
    owner = token.user.username if token.user else None
    return TokenLine(**{name: getattr(token, name) for name in plain}, environment=token.environment.name, owner=owner)


@operation(Role.VIEWER)
def create_token(actor: Actor, request: NewToken) -> CreatedToken:
    """Creates a token for the caller in this workspace. One made with a token expires no later than that token."""
    actor.require(request.role)
    secret = f"chub_{secrets.token_urlsafe(32)}"
    limits = [
        actor.token.expires_at if actor.token else None,
        timezone.now() + timedelta(days=request.days) if request.days else None,
    ]
    token = Token.objects.create(
        environment=actor.environment,
        user=actor.user,
        made_with=actor.token,
        name=request.name,
        role=request.role,
        digest=digest(secret),
        expires_at=min(filter(None, limits), default=None),
    )
    audit.record(actor, "token.create", token.name, token.role)
    return CreatedToken(**dict(_line(token)), token=secret)


@operation(Role.VIEWER)
def list_tokens(actor: Actor, request: Paged) -> Page[TokenLine]:
    """Lists the caller's tokens; for an admin, everyone's in the workspace."""
    tokens, cursor = page_of(_visible(actor).select_related("user", "environment"), request)
    return Page(items=[_line(token) for token in tokens], next_cursor=cursor)


@operation(Role.VIEWER)
def revoke_token(actor: Actor, request: TokenRef) -> Done:
    """Revokes a token, and all that were made with it. Only an admin can revoke another's."""
    token = _visible(actor).filter(pk=request.id).first()
    if token is None:
        raise NotFound(f"There is no token {request.id} that you can revoke.")
    generation = [token.pk]
    while generation:
        Token.objects.filter(pk__in=generation).update(revoked_at=timezone.now())
        generation = list(Token.objects.filter(made_with__in=generation).values_list("pk", flat=True))
    audit.record(actor, "token.revoke", token.name)
    return Done(message=f"Revoked the token {token.name}.")
