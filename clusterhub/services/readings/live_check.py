"""The check before a run: are these machines up, and are their GPUs free, at this moment?"""

import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from clusterhub.errors import Busy, Conflict
from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, Node, NodeStatus
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.schedulability import NEVER_TESTED
from clusterhub.remote.ssh import Shell
from clusterhub.services.offers import offer_the_rest
from clusterhub.services.readings.refresh import Views, refresh_nodes
from clusterhub.services.readings.stored import NodeReading

_LABELS = {
    "down": "Not reachable",
    "occupied": "In use",
    "allocated": "Allocated",
    "unavailable": "Unavailable",
    "faulty": "Faulty",
    "unknown": "Unknown",
}
_SETTLE_SECONDS = 1.5

Refusals = dict[str, tuple[str, str]]
"""By host: the kind of obstacle, and the reason."""


def require_free(
    cluster: Cluster,
    nodes: Sequence[Node],
    *,
    allow_faulty: bool = False,
    shells: Mapping[int, Shell] | None = None,
    views: Views | None = None,
    later: Collection[int] = (),
) -> dict[int, Inspection]:
    """Inspections by node id, or an error that names the machines in the way and offers the rest.

    The nodes whose ids are in `later` belong to the run, but can be checked only once Slurm has handed them over.
    """
    now = [node for node in nodes if node.pk not in later]
    readings, refusals = check_nodes(cluster, now, allow_faulty=allow_faulty, shells=shells, views=views)
    if refusals:
        # A node that is short of GPUs may start a test, but is not worth offering, since it would fail it.
        sound = [node.host for node in nodes if allow_faulty or node.status != NodeStatus.FAULTY]
        error = refusal_error(refusals, [host for host in sound if host not in refusals])
        if short := [node.host for node in nodes if node.host not in refusals and node.host not in sound]:
            error.hint += f" Not offered, because they fall short of the cluster's hardware: {short_hosts(short)}."
        raise error
    return {pk: reading.inspection for pk, reading in readings.items() if reading.inspection}


def check_nodes(
    cluster: Cluster,
    nodes: Sequence[Node],
    *,
    allow_faulty: bool = False,
    may_allocate: bool = False,
    shells: Mapping[int, Shell] | None = None,
    views: Views | None = None,
) -> tuple[dict[int, NodeReading], Refusals]:
    readings = refresh_nodes(cluster, nodes, may_allocate=may_allocate, shells=shells, views=views)
    # Load is an average that outlasts the program, such as the test before this one, by about a second.
    if settling := [node for node in nodes if _only_load(readings[node.pk])]:
        time.sleep(_SETTLE_SECONDS)
        readings |= refresh_nodes(cluster, settling, shells=shells, views=views)
    refusals = {
        node.host: refusal
        for node in nodes
        if (refusal := _refusal(cluster, readings[node.pk], allow_faulty=allow_faulty))
    }
    return readings, refusals


def _only_load(reading: NodeReading) -> bool:
    return bool(reading.obstacles) and all(obstacle.fleeting for obstacle in reading.obstacles)


def _refusal(cluster: Cluster, reading: NodeReading, *, allow_faulty: bool) -> tuple[str, str] | None:
    if not reading.inspection:
        if any(view.responding for view in reading.views):
            return "down", f"Its scheduler says that it is up, but a test needs SSH. {reading.error}"
        return "down", str(reading.error)
    for obstacle in reading.obstacles:
        if obstacle.status in NEVER_TESTED:
            return obstacle.status, obstacle.reason
    if allow_faulty:
        return None
    if reading.inspection.is_cpu_node and (cluster.gpus_per_node or cluster.declared_gpu_type):
        return "faulty", "It should have GPUs, and has none."
    return reading.obstacles[0][:2] if reading.obstacles else None


def refusal_error(refusals: Refusals, rest: list[str]) -> Conflict:
    hosts = defaultdict(list)
    for host, (kind, _) in refusals.items():
        hosts[kind].append(host)
    sentences = [f"{len(refusals)} machine{'s' * (len(refusals) > 1)} cannot take a run now."]
    for kind in filter(hosts.__contains__, _LABELS):
        first = hosts[kind][0]
        example = f"On {first}: " if len(hosts[kind]) > 1 else ""
        sentences.append(f"{_LABELS[kind]}: {short_hosts(hosts[kind], 400)}. {example}{refusals[first][1]}")
    hints = [offer_the_rest(rest)] if rest else []
    if hosts.keys() & {"faulty", "unknown"}:
        hints.append("An admin can set the option force=true to run on faulty or unknown GPUs.")
    clears_by_itself = hosts.keys() <= {"occupied", "allocated"}
    hints.append("Try again once they are free." if clears_by_itself else "Inspect a machine to see its fix.")
    error = Busy if clears_by_itself else Conflict
    return error(" ".join(sentences), hint=" ".join(hints), code="nodes_not_ready")
