"""The settings pages: the workspace, its members, tokens and audit trail."""

import json
import sys

from django.conf import settings
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.http import urlencode

from clusterhub.models import Role
from clusterhub.services import audit
from clusterhub.services.access import members, tokens, workspaces
from clusterhub.services.actors import Actor
from clusterhub.services.arguments import from_form
from clusterhub.web.pages import action, ask, page


@page()
def workspace(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "settings/workspace.html", {"workspace": ask(request, actor, workspaces.get_workspace)})


@page(Role.ADMIN)
def member_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"members": ask(request, actor, members.list_members), "roles": Role.values}
    return render(request, "settings/members.html", context)


@page()
def token_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    context = {"tokens": ask(request, actor, tokens.list_tokens), "roles": Role.values[: actor.role.rank + 1]}
    return render(request, "settings/tokens.html", context | _client_settings(request, "YOUR_TOKEN"))


@page(method="POST")
def new_token(request: HttpRequest, actor: Actor) -> HttpResponse:
    created = tokens.create_token.call(actor, from_form(tokens.NewToken, request.POST))
    return render(request, "settings/new_token.html", {"created": created} | _client_settings(request, created.token))


@page(Role.ADMIN)
def audit_trail(request: HttpRequest, actor: Actor) -> HttpResponse:
    return render(request, "settings/audit.html", {"entries": ask(request, actor, audit.list_audit_entries)})


def _client_settings(request: HttpRequest, token: str) -> dict[str, str]:
    url = settings.PUBLIC_URL or request.build_absolute_uri("/").rstrip("/")
    over_http = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {token}"}}
    database = {"DATABASE_URL": "AS_FOR_SERVE"} if connection.vendor == "postgresql" else {}  # It holds a password.
    over_stdio = {
        "command": sys.executable,
        "args": ["-m", "clusterhub", "mcp"],
        "env": {"CLUSTERHUB_TOKEN": token, "CLUSTERHUB_HOME": str(settings.HOME)} | database,
    }
    return {
        "curl": f"curl -H 'Authorization: Bearer {token}' {url}/api/v1/clusters",
        "over_http": json.dumps({"mcpServers": {"clusterhub": over_http}}, indent=2),
        "over_stdio": json.dumps({"mcpServers": {"clusterhub": over_stdio}}, indent=2),
    }


def _enter(created: workspaces.WorkspaceDetail) -> str:
    return f"{reverse('workspace')}?{urlencode({'workspace': created.name})}"


urlpatterns = [
    path("settings", workspace, name="workspace"),
    path("settings/workspaces", action(workspaces.create_workspace, _enter), name="create-workspace"),
    path("settings/environments", action(workspaces.create_environment), name="create-environment"),
    path("settings/members", member_list, name="members"),
    path("settings/members/invite", action(members.invite_member, show="settings/link.html"), name="invite"),
    path("settings/members/<username>/role", action(members.change_member), name="change-member"),
    path("settings/members/<username>/remove", action(members.remove_member), name="remove-member"),
    path(
        "settings/members/<username>/password",
        action(members.reset_password, show="settings/link.html"),
        name="reset-password",
    ),
    path("settings/tokens", token_list, name="tokens"),
    path("settings/tokens/new", new_token, name="create-token"),
    path("settings/tokens/<id>/revoke", action(tokens.revoke_token), name="revoke-token"),
    path("settings/audit", audit_trail, name="audit"),
]
