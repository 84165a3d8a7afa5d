"""Asking Slurm for whole nodes, and starting steps on them."""

import math
import shlex
from collections.abc import Sequence

from clusterhub.errors import Conflict
from clusterhub.hosts import fold_hosts
from clusterhub.schedulers.scripts import SILENCE_SECONDS, script
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.schedulers.slurm.nodes import SlurmNode
from clusterhub.schedulers.slurm.partitions import Partition
from clusterhub.schedulers.slurm.records import host_list
from clusterhub.schedulers.slurm.status import WITH_SLURM, SlurmStatus
from clusterhub.schedulers.slurm.view import open_partitions

# With these set, an MPI program that is started by itself waits for a PMI server that srun did not give it.
_STEP_VARIABLES = ("SLURM_JOBID", "SLURM_JOB_ID", "SLURM_STEPID", "SLURM_STEP_ID", "SLURM_NODELIST")


def hold_command(name: str, options: Sequence[str], seconds: int) -> str:
    arguments = [name, str(SILENCE_SECONDS), str(seconds), *options]
    return shlex.join([*WITH_SLURM, "bash", "-c", script("slurm_hold.sh"), "clusterhub-hold", *arguments])


def salloc_options(
    nodes: Sequence[SlurmNode], status: SlurmStatus, settings: SchedulerSettings, seconds: int
) -> list[str]:
    minutes = math.ceil(seconds / 60)
    partition = _partition(nodes, status, settings, minutes)
    gpus = min(node.gpus_total for node in nodes)
    options = {
        "nodelist": host_list([node.name for node in nodes]),
        "nodes": len(nodes),
        "partition": partition.name,
        # Slurm would leave a request over the partition's limit waiting for ever.
        "time": min(minutes, partition.max_minutes or minutes),
        "mem": "0",
        "gres": f"gpu:{gpus}" if gpus else None,
        "account": settings.slurm_account,
        "qos": settings.slurm_qos,
        "reservation": settings.slurm_reservation,
    }
    return ["--exclusive", *(f"--{option}={value}" for option, value in options.items() if value)]


def _partition(nodes: Sequence[SlurmNode], status: SlurmStatus, settings: SchedulerSettings, minutes: int) -> Partition:
    offered = [{partition.name for partition in open_partitions(node, status, settings)} for node in nodes]
    common = [status.partitions[name] for name in sorted(set.intersection(*offered))]
    fitting = [partition for partition in common if (partition.max_nodes or len(nodes)) >= len(nodes)]
    if not fitting:
        raise Conflict(
            f"No Slurm partition lets one job have all of {fold_hosts(node.name for node in nodes)}.",
            hint="Choose fewer nodes, or nodes of one partition.",
            code="slurm_no_partition",
        )
    return min(
        fitting,
        key=lambda partition: (
            (partition.max_minutes or minutes) < minutes,
            not partition.default,
            partition.allowed_accounts is not None,
        ),
    )


def _step(job_id: str, mpi: str) -> tuple[str, ...]:
    # srun would otherwise hand on the login node's limits, and its small memlock breaks RDMA.
    options = ("--overlap", "--overcommit", "--cpu-bind=none", "--propagate=NONE", "--export=ALL", "--quiet")
    return (*WITH_SLURM, "srun", f"--jobid={job_id}", f"--mpi={mpi}", *options)


def node_step(job_id: str, node_name: str) -> tuple[str, ...]:
    """An argv prefix that runs one command on one node of the allocation, as SSH would."""
    hidden = (word for variable in _STEP_VARIABLES for word in ("-u", variable))
    return (*_step(job_id, "none"), "--nodes=1", "--ntasks=1", f"--nodelist={node_name}", "env", *hidden)


def mpi_step(job_id: str, status: SlurmStatus, settings: SchedulerSettings) -> tuple[str, ...]:
    """An argv prefix for an MPI program. The nodes and the task counts come after it."""
    return (*_step(job_id, settings.slurm_mpi or ("pmix" if status.has_pmix else "pmi2")), "--kill-on-bad-exit")


def pending_reason_command(name: str) -> str:
    return shlex.join([*WITH_SLURM, "squeue", "--noheader", f"--name={name}", "--format=%r"])
