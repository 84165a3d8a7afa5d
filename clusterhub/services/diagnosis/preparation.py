"""Decides what a search measures on these nodes, and what it expects of them."""

import re
from collections.abc import Mapping, Sequence
from statistics import median

from clusterhub.hosts import parse_endpoint
from clusterhub.models import Cluster, Node, Run
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.options import MIB
from clusterhub.nccl.site import Member, Site
from clusterhub.probes.inspection import Inspection
from clusterhub.search import GPUS, NETWORK, PCIE, Path, Reference, Survey, rail
from clusterhub.search.traffic import Traffic, traffic_for
from clusterhub.services.diagnosis.record import DiagnosisOptions, Names
from clusterhub.services.nccl_tests import failed_on_bandwidth
from clusterhub.services.schedulers import read_schedulers, slurm_switches
from clusterhub.services.verdicts.judging import bar_for

# Three buffers of one message, and room for NCCL's own.
_MESSAGES_IN_MEMORY = 4


def survey_for(
    run: Run, cluster: Cluster, site: Site, inspections: Sequence[Inspection]
) -> tuple[Survey, dict[Path, Traffic]]:
    """Every node uses as many GPUs as the smallest has, so that all readings of a path can be compared."""
    options = DiagnosisOptions.model_validate(run.options)
    gpus = min(member.gpus for member in site.members)
    paths_alone = (GPUS, PCIE) if gpus > 1 else ()
    rails = gpus if gpus > 1 and median(map(_adapters, inspections)) > 1 else 0
    traffic = {path: traffic_for(path, gpus) for path in (*paths_alone, NETWORK, *map(rail, range(rails)))}

    memories = [gpu.memory_total_mib for node in inspections for gpu in node.gpus if gpu.memory_total_mib]
    room = min(memories, default=4096) * MIB // _MESSAGES_IN_MEMORY
    bar, references = bar_for(cluster), {}
    for path, team in ((GPUS, site.members[:1]), (NETWORK, site.members[:2])):
        if path not in traffic:
            continue
        ranks = {member.host: len(traffic[path].gpus) for member in team}
        launch = Launch(
            collective="all_reduce",
            ranks_by_node=ranks,
            env=traffic[path].env,
            node_env=site.node_tuning,
            backend=site.backend,
        )
        expected = bar.expected(launch)
        size = max(traffic[path].max_bytes, expected.judged_from_bytes if expected else 0)
        traffic[path] = traffic[path]._replace(max_bytes=min(size, 1 << room.bit_length() - 1))
        if expected and expected.judged_from_bytes <= traffic[path].max_bytes:
            references[path] = Reference(expected.busbw_gb_s, expected.pass_mark_gb_s)

    survey = Survey(
        nodes=tuple(member.host for member in site.members),
        seed=run.pk if options.seed is None else options.seed,
        paths_alone=paths_alone,
        rails=rails,
        switches=slurm_switches(cluster),
        references=references,
        full_test_low=_was_low(cluster, run.hosts) if options.larger_groups is None else options.larger_groups,
        gpus_per_node=len(traffic[NETWORK].gpus),
        message_bytes=traffic[NETWORK].max_bytes,
    )
    return survey, traffic


def names_of(cluster: Cluster, nodes: Sequence[Node], site: Site) -> dict[str, Names]:
    views = read_schedulers(cluster, nodes)
    in_slurm = {node.host: view.node_name for node in nodes for view in views[node.pk] if view.scheduler == "slurm"}
    own = _own_names(site.members)
    return {
        member.host: Names(
            mpi=own[member.host], slurm=in_slurm.get(member.host) or own[member.host], slots=member.ranks
        )
        for member in site.members
    }


def _own_names(members: Sequence[Member]) -> Mapping[str, str]:
    """As registered, unless a port shows that only the hub reaches the node that way."""
    hostnames_differ = len({member.toolchain.hostname for member in members} - {""}) == len(members)
    names = {}
    for member in members:
        endpoint, hostname = parse_endpoint(member.host), member.toolchain.hostname
        usable = hostnames_differ and re.fullmatch(r"\w[\w.-]*", hostname, re.ASCII)
        names[member.host] = endpoint.host if not endpoint.port else hostname if usable else member.address
    return names


def _adapters(node: Inspection) -> int:
    return len({name for gpu in node.gpus for name in gpu.nearest_ports}) or len(node.rails)


def _was_low(cluster: Cluster, hosts: Sequence[str]) -> bool:
    """Whether the last full test was low on no more than these nodes, so that its cause must be among them."""
    test = Run.objects.decisive().filter(cluster=cluster).order_by("-pk").first()
    return test is not None and failed_on_bandwidth(test) and set(test.hosts) <= set(hosts)
