"""From a job's nodes to a testbed: held, seen to be free, and with an engine chosen. Every run on GPUs starts here."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, cast

from django.utils import timezone

from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Node
from clusterhub.nccl.commands import redacted
from clusterhub.nccl.installation import private_python
from clusterhub.nccl.options import Engine
from clusterhub.nccl.site import Member, Settings, Srun
from clusterhub.probes.inspection import Inspection
from clusterhub.remote.ssh import Shell
from clusterhub.services.execution.survey import SURVEY_SECONDS, Testbed, prepare
from clusterhub.services.jobs import Job
from clusterhub.services.readings.live_check import require_free
from clusterhub.services.readings.peers import peer_addresses
from clusterhub.services.readings.stored import inspections_of
from clusterhub.services.schedulers import Held, hold

JUST_CHECKED = timedelta(seconds=3)
HOLD_MARGIN_SECONDS = 30


@dataclass(frozen=True)
class Claimed:
    bed: Testbed
    inspections: dict[int, Inspection]  # By node id.
    deadline: float  # On the monotonic clock.

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


def settings_of(cluster: Cluster) -> Settings:
    return Settings(
        engine=cast(Engine | Literal["auto"], cluster.engine),
        nccl_tests_dir=cluster.nccl_tests_dir,
        python=cluster.python,
        private_python=private_python(installation_name(cluster)),
        env=cluster.env,
    )


def installation_name(cluster: Cluster) -> str:
    """The time tells this cluster from one with the same id in another hub."""
    return f"cluster-{cluster.pk}-{cluster.created_at:%Y%m%d%H%M%S}"


def gpus_to_use(cluster: Cluster, inspection: Inspection | None) -> int:
    """Never 0 where GPUs are declared, on the bus or unknown, so a missing driver fails instead of testing the CPUs."""
    declared = cluster.gpus_per_node or int(bool(cluster.declared_gpu_type))
    if not inspection:
        return declared
    return len(inspection.gpus) or len(inspection.on_bus("gpu")) or declared or int(not inspection.is_cpu_node)


@contextmanager
def claim(
    job: Job, cluster: Cluster, nodes: Sequence[Node], seconds: int, collective: str = "all_reduce"
) -> Iterator[Claimed]:
    """The nodes for `seconds`, not counting a wait for their scheduler. Raises a HubError with what is in the way."""
    started = time.monotonic()
    with hold(job, cluster, nodes, seconds=seconds + HOLD_MARGIN_SECONDS) as held:
        deadline = (time.monotonic() if any(held.views.values()) else started) + seconds
        job.phase("checking the nodes")
        inspections = _free_now(job, cluster, nodes, held)
        bed = prepare(
            _members(cluster, nodes, inspections, held),
            {node.host: held.shells[node.pk] for node in nodes},
            settings_of(cluster),
            collective,
            srun=_srun(held, nodes),
            seconds=min(deadline - time.monotonic(), SURVEY_SECONDS),
            stop=job.stop,
        )
        job.log("".join(f"[ClusterHub] {line}\n" for line in _account_of(bed)))
        yield Claimed(bed, inspections, deadline)


def _free_now(job: Job, cluster: Cluster, nodes: Sequence[Node], held: Held) -> dict[int, Inspection]:
    """Admission's check still stands if it was a moment ago, and no scheduler or earlier step has come between."""
    run = job.run
    if timezone.now() - run.created_at < JUST_CHECKED and not run.parent_id and not any(held.views.values()):
        inspections = inspections_of(nodes)
        if len(inspections) == len(nodes):
            return inspections
    return require_free(cluster, nodes, allow_faulty=run.forced, shells=held.shells, views=held.views)


def _members(
    cluster: Cluster, nodes: Sequence[Node], inspections: Mapping[int, Inspection], held: Held
) -> list[Member]:
    peers = peer_addresses(cluster, nodes, inspections, held.shells)
    return [
        Member(
            host=node.host,
            gpus=gpus_to_use(cluster, inspections[node.pk]),
            address=peers[node.pk].address,
            interface=peers[node.pk].interface,
            interface_is_set=bool(cluster.peer_interface or node.peer_interface),
        )
        for node in nodes
    ]


def _srun(held: Held, nodes: Sequence[Node]) -> tuple[Shell, Srun] | None:
    if not (srun := held.srun):
        return None
    ids = {node.host: node.pk for node in nodes}
    return srun.shell, lambda hosts, tasks: srun.argv([ids[host] for host in hosts], tasks)


def _account_of(bed: Testbed) -> Iterator[str]:
    site = bed.site
    yield f"Engine: {site.engine}, over {site.backend}."
    if bed.passed_over:
        yield f"nccl-tests was passed over. {bed.passed_over.explanation}"
    hosts_by_setting: dict[str, list[str]] = {}
    for member in site.members:
        for name, value in member.toolchain.settings.items():
            hosts_by_setting.setdefault(redacted(f"{name}={value}"), []).append(member.host)
    for setting, hosts in sorted(hosts_by_setting.items())[:200]:
        yield f"Set on {'every node' if len(hosts) == len(site.members) else fold_hosts(hosts)}: {setting[:500]}"
