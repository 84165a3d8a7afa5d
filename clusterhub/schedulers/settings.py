"""What an admin can say about a cluster's scheduler. Every field is optional."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

from clusterhub.fields import Endpoint, RemotePath, explained

# No value can start with a dash, so none can become an option.
SlurmNames = Annotated[
    str, StringConstraints(pattern=r"^\w[\w.,@+-]{0,199}$"), explained("Give Slurm's name for it, with no spaces")
]
DnsLabel = Annotated[
    str,
    StringConstraints(pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$"),
    explained("Use up to 63 lower-case letters, digits and dashes"),
]
DnsName = Annotated[
    str,
    StringConstraints(pattern=r"^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$"),
    explained("Use lower-case letters, digits, dots and dashes"),
]
Address = Annotated[
    str,
    StringConstraints(pattern=r"^[\w\[][\w.:@/\[\]+-]{0,299}$"),
    explained("Give one name or address, with no spaces"),
]
TaintKeys = Annotated[
    str,
    StringConstraints(pattern=r"^\w[\w./, -]{0,999}$"),
    explained("Give only the taints' keys, separated by commas"),
]


class SchedulerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, regex_engine="python-re")

    queue_wait_seconds: int = Field(
        600,
        ge=1,
        le=86_400,
        title="Queue wait limit (s)",
        description="How long a run waits for the scheduler to grant its nodes. It does not count against max_seconds.",
    )
    slurm_login_host: Endpoint | None = Field(
        None,
        title="Slurm login node",
        description="[user@]host[:port] on which Slurm's commands run. Default: the first node that answers.",
    )
    slurm_partition: SlurmNames | None = Field(
        None,
        title="Slurm partition",
        description="Partition for allocations. Default: one that is up and has all the nodes, Slurm's default first.",
    )
    slurm_account: SlurmNames | None = Field(
        None, title="Slurm account", description="Account that allocations are charged to."
    )
    slurm_qos: SlurmNames | None = Field(None, title="Slurm QOS", description="Quality of service for allocations.")
    slurm_reservation: SlurmNames | None = Field(
        None,
        title="Slurm reservation",
        description="Reservation for allocations. Its nodes count as free; those of any other do not.",
    )
    slurm_mpi: SlurmNames | None = Field(
        None,
        title="srun --mpi",
        description="MPI plug-in with which srun starts nccl-tests. Default: pmix if Slurm lists it, else pmi2.",
    )
    kubernetes_namespace: DnsLabel | None = Field(
        None,
        title="Kubernetes namespace",
        description="Namespace of the placeholder pods that hold GPUs during a run. Default: default.",
    )
    kubernetes_image: Address | None = Field(
        None,
        title="Placeholder image",
        description="Image of the placeholder pods; it must have `sleep`. Default: busybox:1.37.",
    )
    kubernetes_priority_class: DnsName | None = Field(
        None,
        title="Placeholder priority class",
        description="Priority class of the placeholder pods. Default: the cluster's own default.",
    )
    kubernetes_tolerations: TaintKeys | None = Field(
        None,
        title="Tolerated taints",
        description="Keys of the taints, separated by commas, that do not keep ClusterHub off a node. "
        "nvidia.com/gpu and the clouds' own GPU and spot taints are always tolerated.",
    )
    ray_address: Address | None = Field(
        None,
        title="Ray address",
        description="host:port of Ray's head, as the nodes see it. Default: the address that the nodes' Ray uses.",
    )
    ray_python: RemotePath | None = Field(
        None,
        title="Python with Ray",
        description="Path on the nodes of a Python that imports ray. Default: the one that the nodes' Ray runs on.",
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_means_default(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None and str(value).strip()}
