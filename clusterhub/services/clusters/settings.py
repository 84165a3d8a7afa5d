"""What an admin can say about a cluster, and how it is checked and stored."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from clusterhub.errors import Forbidden
from clusterhub.fields import Endpoint, RemotePath, explained
from clusterhub.models import Cluster
from clusterhub.nccl.expected import parse_interconnect
from clusterhub.remote.kubernetes import local_access
from clusterhub.remote.ssh import check_private_key
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.variables import parse_variables
from clusterhub.services.operations import Input, Name

Stack = Literal["none", "slurm", "kubernetes", "ray"]
Engine = Literal["auto", "nccl-tests", "pytorch"]


Interface = Annotated[
    str,
    StringConstraints(pattern=r"^([A-Za-z0-9_][A-Za-z0-9_.-]{0,14})?$"),
    explained("Name one interface, such as eth0"),
]
Login = Annotated[
    str,
    StringConstraints(pattern=r"^([A-Za-z0-9_][A-Za-z0-9_.@-]{0,63})?$"),
    explained("Give only the login name, such as ubuntu"),
]
Image = Annotated[
    str, StringConstraints(pattern=r"^([a-z0-9][A-Za-z0-9_.:@/-]{0,299})?$"), explained("Write it as REGISTRY/NAME:TAG")
]
Text = Annotated[str, StringConstraints(max_length=100)]
Variables = Annotated[
    dict[
        Annotated[
            str,
            StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,99}$"),
            explained("A name has up to 100 letters, digits and underscores, and starts with no digit"),
        ],
        Annotated[
            str,
            StringConstraints(max_length=4000, pattern=r"^[^\x00-\x1f]*$"),
            explained("A value is one line of up to 4,000 characters"),
        ],
    ],
    Field(max_length=200),
    BeforeValidator(parse_variables),
]


class SshSettings(Input):
    user: Login | None = Field(
        None, description="The login on the nodes. Default: the hub account's name, or what its SSH config says."
    )
    port: int | None = Field(None, ge=1, le=65535, description="For nodes written without a port. Default: 22.")
    private_key: Annotated[str, StringConstraints(max_length=20_000)] | None = Field(
        None, description="A private key without a passphrase, tried before the workspace's. It is never returned."
    )
    jump_host: Endpoint | None = Field(None, description="[user@]host[:port] through which the nodes are reached.")
    use_hub_account: bool | None = Field(
        None,
        description="Use the hub account's SSH config, agent, key files, known_hosts and kubeconfig. "
        "For the hub's administrator only, and their default.",
    )


class ClusterSettings(Input):
    """In a change, what is left out stays as it is, and null restores the default."""

    name: Name | None = Field(None, description="Unique in the environment.")
    location: Text | None = Field(None, description="Provider, region or room.")
    hourly_rate_per_node: float | None = Field(None, ge=0, le=1e6, description="What one node costs an hour.")
    gpu_type: Text | None = Field(None, description="The GPU that was ordered, such as H100. Default: discovered.")
    gpus_per_node: int | None = Field(
        None, ge=0, le=128, description="The count that was ordered. Default: discovered."
    )
    interconnect: Text | None = Field(
        None, description="The fabric that was ordered, such as '8x400G InfiniBand'. Default: discovered."
    )
    ssh: SshSettings | None = Field(None, description="How to log in.")
    trust_host_keys: bool | None = Field(
        None, description="Trust each host's key at first contact. A changed key is still refused. Default: false."
    )
    engine: Engine | None = Field(None, description="What runs the tests. Default: auto, whichever works.")
    nccl_tests_dir: RemotePath | None = Field(None, description="The folder of all_reduce_perf. Default: usual places.")
    python: RemotePath | None = Field(None, description="A Python on the nodes that has PyTorch. Default: searched.")
    env: Variables | None = Field(None, description="Environment variables for every run on this cluster.")
    peer_interface: Interface | None = Field(
        None, description="The interface by which the nodes reach each other. Default: discovered."
    )
    stack: Stack | None = Field(None, description="The scheduler that hands out the GPUs. Default: none.")
    scheduler: SchedulerSettings | None = Field(None, description="How to ask the scheduler. Replaced as a whole.")
    kubeconfig: Annotated[str, StringConstraints(max_length=10**6)] | None = Field(
        None, description="The text of a kubeconfig. It is never returned."
    )
    must_gather_image: Image | None = Field(
        None, description="The image that `oc adm must-gather` runs for a Kueue bundle."
    )


class StoredSettings(BaseModel):
    settings: ClusterSettings = Field(description="The settings, without the private key and the kubeconfig.")
    has_private_key: bool = Field(description="Whether a private key is stored.")
    has_kubeconfig: bool = Field(description="Whether a kubeconfig is stored.")


_COLUMNS = {
    "gpu_type": "declared_gpu_type",
    "gpus_per_node": "declared_gpus_per_node",
    "interconnect": "declared_interconnect",
    "scheduler": "scheduler_settings",
}
_SSH_COLUMNS = {
    "user": "ssh_user",
    "port": "ssh_port",
    "private_key": "ssh_private_key",
    "jump_host": "jump_host",
    "use_hub_account": "hub_account",
}
_SECRET = {"private_key", "kubeconfig"}
# The columns that bear neither on where the hub connects nor on what it runs there.
DESCRIPTIVE = {"name", "location", "hourly_rate_per_node", *_COLUMNS.values()} - {"scheduler_settings"}


def apply_settings(actor: Actor, cluster: Cluster, settings: ClusterSettings) -> set[str]:
    """Sets what was given on the cluster, without saving it, and returns the columns that changed."""
    given = settings.model_dump(mode="json", exclude_unset=True, include=set(ClusterSettings.model_fields))
    values = {_SSH_COLUMNS[name]: value for name, value in (given.pop("ssh", None) or {}).items()}
    values |= {_COLUMNS.get(name, name): value for name, value in given.items() if value or name != "name"}
    if "scheduler_settings" in values:
        values["scheduler_settings"] = settings.scheduler and settings.scheduler.model_dump(exclude_defaults=True)
    changed = set()
    for column, value in values.items():
        value = Cluster._meta.get_field(column).get_default() if value is None else value  # type: ignore[union-attr]
        if getattr(cluster, column) != value:
            setattr(cluster, column, value)
            changed.add(column)
    if changed - DESCRIPTIVE:
        require_access_to(actor, cluster)
    _check(cluster, changed)
    return changed


def require_access_to(actor: Actor, cluster: Cluster) -> None:
    """Whoever says where such a cluster connects, or what it runs, wields the hub account's keys."""
    if cluster.hub_account and not actor.is_administrator:
        raise Forbidden(
            "Only the hub's administrator may set up or change a cluster that uses the hub account's own keys.",
            hint="Ask them, or turn off ssh.use_hub_account and put the workspace's public key on the nodes.",
        )


def stored_settings(cluster: Cluster) -> StoredSettings:
    names = ClusterSettings.model_fields.keys() - _SECRET - {"ssh"}
    values = {name: getattr(cluster, _COLUMNS.get(name, name)) for name in names}
    ssh = {name: getattr(cluster, column) for name, column in _SSH_COLUMNS.items() if name not in _SECRET}
    return StoredSettings(
        settings=ClusterSettings.model_validate(values | {"ssh": ssh}),
        has_private_key=bool(cluster.ssh_private_key),
        has_kubeconfig=bool(cluster.kubeconfig),
    )


def _check(cluster: Cluster, changed: set[str]) -> None:
    if "ssh_private_key" in changed and cluster.ssh_private_key:
        check_private_key(cluster.ssh_private_key)
    if "declared_interconnect" in changed and cluster.declared_interconnect:
        cluster.declared_interconnect = str(parse_interconnect(cluster.declared_interconnect))
    login_host = cluster.scheduler_settings.get("slurm_login_host")
    if cluster.stack == "none" and (login_host or cluster.kubeconfig):
        cluster.stack = "slurm" if login_host else "kubernetes"
        changed.add("stack")
    if cluster.kubeconfig and (reason := local_access(cluster.kubeconfig)) and not cluster.hub_account:
        raise Forbidden(
            f"This kubeconfig {reason}, which only the hub's administrator may allow, with ssh.use_hub_account.",
            hint="Use a kubeconfig that holds a service account's token and the cluster's certificate.",
        )
