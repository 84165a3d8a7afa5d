"""One of everything in a workspace, and a caller of each kind. Runs inside a hub's own `shell` command."""

from django.conf import settings
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from clusterhub.models import Cluster, Member, Run, RunKind, Token, Workspace
from clusterhub.services.access.tokens import create_token
from clusterhub.services.access.workspaces import create_workspace, default_environment
from clusterhub.services.actors import actor_for_user, system_actor
from clusterhub.services.alerts.receivers import add_receiver
from tests.rig import free_port

MARK = "confidential"  # In the name of all that an outsider must not see.


def build(name):
    """Nothing here can start a run, since the cluster's one machine is a closed port."""
    workspaces = [_workspace(f"{name}-{side}") for side in ("ours", "theirs")]
    roles = {"viewer": "viewer", "operator": "operator", "admin": "admin", "revoked": "admin"}
    callers = {who: _caller(f"{name}-{MARK}-{who}", workspaces[0], role) for who, role in roles.items()}
    callers["outsider"] = _caller(f"{name}-outsider", workspaces[1], "admin")
    spare = User.objects.get(username=_caller(f"{name}-spare", workspaces[0], "viewer")["username"])
    Token.objects.filter(user__username=callers["revoked"]["username"]).update(revoked_at=timezone.now())
    callers["revoked"]["session"] = "0" * 32
    callers["anonymous"] = {}

    environment, host = workspaces[0].environments.get(), f"127.0.0.1:{free_port()}"
    cluster = Cluster.objects.create(environment=environment, name=MARK, status="degraded")
    shared = {"environment": environment, "cluster": cluster, "hosts": [host], "requested_by": MARK}
    ended = {"status": "failed", "interrupted": True, "finished_at": timezone.now(), "summary": MARK}
    options = {"bundle": {"method": "api"}}
    ids = {
        kind: Run.objects.create(kind=kind, options=options.get(kind, {}), **shared, **ended).pk
        for kind in RunKind.values
    }
    receiver = add_receiver.call(system_actor(MARK, environment), {"name": MARK, "url": f"json://{host}"})
    ids |= {"cluster": cluster.pk, "node": cluster.nodes.create(host=host).pk, "receiver": receiver.id}
    ids |= {"token": spare.tokens.get().pk, "member": spare.username}
    return {"callers": callers, "ids": ids, "host": host, "workspace": workspaces[0].name}


def _workspace(name):
    create_workspace.call(system_actor("test", default_environment()), {"name": name})
    return Workspace.objects.get(name=name)


def _caller(username, workspace, role):
    user = User.objects.create(username=username)
    Member.objects.create(workspace=workspace, user=user, role=role)
    browser = Client()
    browser.force_login(user)
    return {
        "username": username,
        "token": create_token.call(actor_for_user(user), {"name": username, "role": role}).token,
        "session": browser.cookies[settings.SESSION_COOKIE_NAME].value,
    }
