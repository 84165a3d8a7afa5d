"""Workspaces and their environments."""

from django.db import IntegrityError, transaction
from pydantic import BaseModel, Field

from clusterhub.errors import Conflict
from clusterhub.models import Environment, Role, Workspace
from clusterhub.remote.ssh import generate_key
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.operations import Input, Name, Nothing, operation

DEFAULT = "default"
DEMO = "demo"


class WorkspaceDetail(BaseModel):
    name: str = Field(description="The workspace's name.")
    role: Role = Field(description="The caller's role in it.")
    public_key: str = Field(description="The line to add to ~/.ssh/authorized_keys on the nodes.")
    environments: list[str] = Field(description="The environments that the caller can see.")


class Named(Input):
    name: Name = Field(description="Letters, digits, spaces, dots, dashes and underscores.")


def default_environment() -> Environment:
    """The first workspace's first environment. The first call makes both."""
    with transaction.atomic():
        workspace = Workspace.objects.order_by("pk").first() or _new_workspace(DEFAULT)
        return workspace.environments.filter(simulated=False).order_by("pk")[0]


def _new_workspace(name: str) -> Workspace:
    private_key, public_key = generate_key(f"clusterhub-{name.replace(' ', '-')}")
    workspace = Workspace.objects.create(name=name, private_key=private_key, public_key=public_key)
    workspace.environments.create(name=DEFAULT)
    return workspace


@operation(Role.VIEWER)
def get_workspace(actor: Actor, request: Nothing) -> WorkspaceDetail:
    """Gives the workspace, with its public SSH key and its environments."""
    return WorkspaceDetail(
        name=actor.workspace.name,
        role=actor.role,
        public_key=actor.workspace.public_key,
        environments=[environment.name for environment in actor.environments],
    )


@operation(Role.ADMIN)
def create_workspace(actor: Actor, request: Named) -> WorkspaceDetail:
    """Creates a workspace with a key of its own. For the hub's administrator only."""
    actor.require_administrator("create a workspace")
    try:
        with transaction.atomic():
            workspace = _new_workspace(request.name)
            audit.record(actor, "workspace.create", request.name)
    except IntegrityError:
        raise Conflict(f"There is already a workspace named {request.name!r}.") from None
    return WorkspaceDetail(
        name=workspace.name, role=Role.ADMIN, public_key=workspace.public_key, environments=[DEFAULT]
    )


@operation(Role.ADMIN)
def create_environment(actor: Actor, request: Named) -> WorkspaceDetail:
    """Creates an environment, such as staging, to keep some clusters apart from the rest."""
    if request.name == DEMO:
        raise Conflict(f"The name {DEMO!r} is kept for the simulated lab.", hint="Choose another.")
    if not actor.workspace.environments.get_or_create(name=request.name)[1]:
        raise Conflict(f"There is already an environment named {request.name!r}.")
    audit.record(actor, "environment.create", request.name)
    return get_workspace(actor, Nothing())
