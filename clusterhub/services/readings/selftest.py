"""Is a node, or a cluster, ready for a test? And if not, what is the fix?"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from datetime import datetime

from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, Node, Role
from clusterhub.probes.outline import outline_of
from clusterhub.probes.selftest import WORST_FIRST, CheckStatus, Finding, check_machine
from clusterhub.remote.ssh import Shell
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.reading import ClusterRef
from clusterhub.services.connections import shells_for
from clusterhub.services.lookup import find_live_cluster, find_node, require_in_service, select_nodes
from clusterhub.services.operations import operation
from clusterhub.services.readings.delivery import shortfalls
from clusterhub.services.readings.health import only_through_slurm
from clusterhub.services.readings.launch_checks import Findings, LaunchChecks
from clusterhub.services.readings.nodes import NodeRef
from clusterhub.services.readings.refresh import refresh_nodes
from clusterhub.services.readings.stored import NodeReading
from clusterhub.services.schedulers import reach

CHECKS = {
    "ssh": "SSH from the hub",
    "gpus": "GPUs",
    "engine": "Test engine",
    "mpi_build": "MPI build",
    "ssh_between_nodes": "SSH between nodes",
    "nccl_version": "NCCL version",
    "memlock": "Locked memory",
    "shared_memory": "Shared memory",
    "network_interface": "Network interface",
    "gpudirect": "GPUDirect RDMA",
    "fabric_manager": "Fabric Manager",
}
_VARIANTS_SHOWN = 4
_ALLOCATION_SECONDS = 300

# Each self-test imports PyTorch on every node, so those of one cluster take turns.
_turns: dict[int, threading.Lock] = defaultdict(threading.Lock)


class Check(BaseModel):
    name: str = Field(description=f"What was checked: {', '.join(CHECKS)}.")
    title: str = Field(description="The same in words.")
    status: CheckStatus = Field(description="fail stops a test; warn lets it run, perhaps slowly.")
    message: str = Field(description="What was found.")
    fix: str = Field(description="What to do. Empty if nothing.")
    hosts: str = Field(description="The nodes with this outcome, folded into ranges.")
    count: int = Field(description="How many they are.")


class SelfTest(BaseModel):
    status: CheckStatus = Field(description="The worst outcome of any check.")
    summary: str = Field(description="The verdict in a sentence.")
    checks: list[Check] = Field(description="One entry for each outcome of each check, the worst first.")
    checked_at: datetime = Field(description="When the checks ended.")


@operation(Role.VIEWER)
def selftest_node(actor: Actor, request: NodeRef) -> SelfTest:
    """Checks whether a node is ready for a test, alone and with one other node of its cluster, and gives the fixes."""
    node = find_node(actor, request.node_id)
    require_in_service(node.cluster)
    partner = node.cluster.nodes.filter(excluded=False, status="up").exclude(pk=node.pk)[:1]
    findings = _findings(node.cluster, [*partner, node], actor.can_operate)
    return _report([(host, finding) for host, finding in findings if host == node.host])


@operation(Role.VIEWER)
def selftest_cluster(actor: Actor, request: ClusterRef) -> SelfTest:
    """Checks whether a cluster's nodes, apart from excluded ones, are ready for a test, and gives the fixes."""
    cluster = find_live_cluster(actor, request.id)
    return selftest_of(cluster, select_nodes(cluster, None), may_allocate=actor.can_operate)


def selftest_of(cluster: Cluster, nodes: Sequence[Node], *, may_allocate: bool = True) -> SelfTest:
    return _report(_findings(cluster, nodes, may_allocate))


def _findings(cluster: Cluster, nodes: Sequence[Node], may_allocate: bool) -> list[tuple[str, Finding]]:
    with _turns[cluster.pk]:
        readings = refresh_nodes(cluster, nodes, may_allocate=may_allocate)
        findings = [(node.host, finding) for node in nodes for finding in _of_machine(cluster, readings[node.pk])]
        return findings + list(_of_launch(cluster, nodes, readings))


def _of_machine(cluster: Cluster, reading: NodeReading) -> Iterator[Finding]:
    if reading.inspection:
        yield Finding("ssh", "ok", "The hub can run commands on it.")
        short = shortfalls(cluster, outline_of(reading.inspection, reading.obstacles, reading.views))
        for finding in check_machine(reading.inspection, reading.obstacles):
            if finding.check == "gpus" and short and finding.status != "fail":
                status: CheckStatus = "fail" if "gpus_per_node" in short else "warn"
                fix = "Take it up with the vendor, or correct what is declared in the cluster's settings."
                finding = Finding("gpus", status, " ".join(short.values()), fix)
            yield finding
        return
    if only_through_slurm(reading):
        yield Finding("ssh", "unknown", "It refuses SSH outside a Slurm job.", "Have an operator ask while it is idle.")
    elif reading.error:
        yield Finding("ssh", "fail", reading.error.message, reading.error.hint)


def _of_launch(cluster: Cluster, nodes: Sequence[Node], readings: Mapping[int, NodeReading]) -> Findings:
    inspections = {node: inspection for node in nodes if (inspection := readings[node.pk].inspection)}
    if not inspections:
        return
    srun = all(any(view.scheduler == "slurm" and not view.error for view in readings[n.pk].views) for n in inspections)
    shells = {node.pk: shell for node, shell in shells_for(cluster, list(inspections)).items()}
    with ExitStack() as allocation:
        if closed := [node for node in inspections if readings[node.pk].through_slurm]:
            reached = allocation.enter_context(reach(cluster, closed, seconds=_ALLOCATION_SECONDS))
            shells |= {pk: shell for pk, shell in reached.items() if isinstance(shell, Shell)}
        yield from LaunchChecks(cluster, inspections, shells, srun=srun).findings()


def _report(findings: Sequence[tuple[str, Finding]]) -> SelfTest:
    hosts = list(dict.fromkeys(host for host, _ in findings))
    made = {(host, finding.check) for host, finding in findings}
    alike: dict[Finding, list[str]] = defaultdict(list)
    for host, finding in findings:
        alike[finding].append(host)
    for name in CHECKS:
        if unchecked := [host for host in hosts if (host, name) not in made]:
            alike[Finding(name, "unknown", "Not checked, because the node could not be read.")] = unchecked
    checks = _bounded(alike)
    status = checks[0].status
    troubled = {host for finding, named in alike.items() if finding.status == status for host in named}
    where = f" on {len(troubled)} of {len(hosts)} nodes" if len(hosts) > 1 else ""
    verdicts = {"fail": "Not ready for a test", "unknown": "Not known to be ready", "warn": "Ready, with a warning"}
    summary = f"{verdicts[status]}{where}. {checks[0].message}" if status in verdicts else "Ready for a test."
    return SelfTest(status=status, summary=summary, checks=checks, checked_at=timezone.now())


def _bounded(alike: Mapping[Finding, list[str]]) -> list[Check]:
    """Messages that name their node differ on every node, so past a few they are shown by one example."""
    groups: dict[tuple[str, CheckStatus], list[tuple[Finding, list[str]]]] = defaultdict(list)
    for finding, hosts in sorted(alike.items(), key=lambda item: -len(item[1])):
        shown = groups[finding.check, finding.status]
        if len(shown) <= _VARIANTS_SHOWN:
            example = finding._replace(message=f"For example: {finding.message}")
            shown.append((example if len(shown) == _VARIANTS_SHOWN else finding, list(hosts)))
        else:
            shown[-1][1].extend(hosts)
    order = sorted(groups, key=lambda key: (WORST_FIRST.index(key[1]), list(CHECKS).index(key[0])))
    return [
        Check(
            name=name,
            title=CHECKS[name],
            status=status,
            message=message,
            fix=fix,
            hosts=short_hosts(hosts),
            count=len(hosts),
        )
        for key in order
        for (name, status, message, fix), hosts in groups[key]
    ]
