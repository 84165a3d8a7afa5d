"""Keeping a run's GPUs from everyone else, through whichever schedulers govern its nodes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from clusterhub.errors import Busy, Conflict, HubError
from clusterhub.hosts import fold_hosts
from clusterhub.models import Cluster, Node
from clusterhub.probes.scheduler_view import SchedulerView, scheduler_title
from clusterhub.remote.ssh import Shell
from clusterhub.schedulers.slurm.allocation import mpi_step
from clusterhub.schedulers.slurm.records import host_list
from clusterhub.schedulers.slurm.view import closed_because, is_idle
from clusterhub.services.connections import shells_for
from clusterhub.services.jobs import Job
from clusterhub.services.offers import offer_the_rest
from clusterhub.services.schedulers.kubernetes import KubernetesClaim
from clusterhub.services.schedulers.placeholders import placeholders_of
from clusterhub.services.schedulers.ray import RayClaim
from clusterhub.services.schedulers.reaching import keep, refusing_ssh
from clusterhub.services.schedulers.slurm import SlurmClaim
from clusterhub.services.schedulers.survey import RayAnswer, Survey


@dataclass(frozen=True)
class Srun:
    """How MPI programs start inside the allocation."""

    shell: Shell
    prefix: tuple[str, ...]
    names: dict[int, str]

    def argv(self, node_ids: Iterable[int], tasks_per_node: int) -> list[str]:
        """The program comes after this. Ranks follow Slurm's order of the nodes."""
        names = [self.names[node_id] for node_id in node_ids]
        counts = [f"--nodes={len(names)}", f"--ntasks={len(names) * tasks_per_node}"]
        return [*self.prefix, *counts, f"--ntasks-per-node={tasks_per_node}", f"--nodelist={host_list(names)}"]


@dataclass
class Held:
    shells: dict[int, Shell]
    views: dict[int, list[SchedulerView]]
    """With this hold's GPUs counted as free. A scheduler through which nothing is held has an error here."""
    srun: Srun | None = None


def require_holdable(cluster: Cluster, nodes: Sequence[Node]) -> set[int]:
    """Refuses allocated and unavailable nodes. Returns the ids of those that can be checked only once held."""
    shells_for(cluster, nodes)  # Says what is missing where there is only a kubeconfig.
    survey = _fresh_survey(cluster, nodes)
    _refuse_unusable(survey, queue_for_slurm=False)
    under_slurm = {node: view.node_name or "" for node, view in survey.answered("slurm")}
    busy = {node.pk for node, name in under_slurm.items() if not is_idle(survey.slurm.status.nodes[name])}
    return busy | {node.pk for node in refusing_ssh(cluster, list(under_slurm))}


@contextmanager
def hold(job: Job, cluster: Cluster, nodes: Sequence[Node], *, seconds: int) -> Iterator[Held]:
    """Holds every GPU of the nodes for up to `seconds`. If a scheduler takes them back, the job is interrupted."""
    survey = _fresh_survey(cluster, nodes)
    _refuse_unusable(survey, queue_for_slurm=True)
    held = Held({node.pk: shell for node, shell in shells_for(cluster, nodes).items()}, survey.views)
    with ExitStack() as holds:
        for through in _through_slurm, _through_kubernetes, _through_ray:
            through(survey, held, holds, job, seconds)
        yield held


def _fresh_survey(cluster: Cluster, nodes: Sequence[Node]) -> Survey:
    """Called only while the cluster has no other run, so any placeholder pod is one that a killed hub left."""
    survey = Survey(cluster, nodes, refresh=True)
    if cluster.kubeconfig or cluster.stack == "kubernetes":
        with suppress(HubError), placeholders_of(cluster) as placeholders:
            placeholders.remove(placeholders.pods())
    return survey


def _refuse_unusable(survey: Survey, *, queue_for_slurm: bool) -> None:
    closed: dict[str, list[str]] = defaultdict(list)
    taken: dict[str, list[str]] = defaultdict(list)
    in_slurm = dict(survey.answered("slurm"))
    for node in survey.nodes:
        for view in survey.views[node.pk]:
            title, why, is_slurm = scheduler_title(view.scheduler), view.unavailable, view is in_slurm.get(node)
            if is_slurm:  # What ends with a running job is worth the wait.
                why = closed_because(
                    survey.slurm.status.nodes[view.node_name or ""], survey.slurm.status, survey.settings
                )
            if why:
                closed[f"{why} in {title}"].append(node.host)
            elif view.gpus_held and not (is_slurm and queue_for_slurm):
                whom = f" to {', '.join(view.holders[:3])}" if view.holders else ""
                taken[f"{view.gpus_held} of {view.gpus_total} GPUs allocated by {title}{whom}"].append(node.host)
    if refused := {host for hosts in (*closed.values(), *taken.values()) for host in hosts}:
        offer = offer_the_rest([node.host for node in survey.nodes if node.host not in refused])
        raise (Conflict if closed else Busy)(
            f"{len(refused)} of {len(survey.nodes)} machines cannot take a run now. {_listed(closed | taken)}",
            hint=f"{offer} Try again once they are {'back in service' if closed else 'free'}.".lstrip(),
            code="nodes_not_ready",
        )


def _through_slurm(survey: Survey, held: Held, holds: ExitStack, job: Job, seconds: int) -> None:
    answered = survey.answered("slurm")
    if not answered:
        return
    names = {node.pk: view.node_name or "" for node, view in answered}
    refusing = refusing_ssh(survey.cluster, [node for node, _ in answered])
    login, status = survey.slurm
    claim = SlurmClaim(login, status, list(names.values()), survey.settings, seconds)
    holds.enter_context(keep(claim, survey, job))
    held.shells |= {node.pk: claim.shell_on(names[node.pk]) for node in refusing}
    if len(set(names.values())) == len(survey.nodes):
        held.srun = Srun(login, mpi_step(claim.id, status, survey.settings), names)
    for _, view in answered:
        view.unavailable, view.gpus_held, view.held_indices = None, 0, []
        view.evidence = f"Held by this run as job {claim.id}."


def _through_kubernetes(survey: Survey, held: Held, holds: ExitStack, job: Job, seconds: int) -> None:
    nodes = {}
    for _, view in survey.answered("kubernetes"):
        node = survey.kubernetes[view.node_name or ""]
        if node.allocatable or node.offers_dynamic_gpus:
            nodes[node.name] = node
    if nodes:
        placeholders = holds.enter_context(placeholders_of(survey.cluster))
        holds.enter_context(keep(KubernetesClaim(placeholders, list(nodes.values()), seconds), survey, job))


def _through_ray(survey: Survey, held: Held, holds: ExitStack, job: Job, seconds: int) -> None:
    clusters: dict[RayAnswer, set[str]] = defaultdict(set)
    for node, view in survey.answered("ray"):
        if view.gpus_total:
            clusters[survey.ray[node.pk]].add(view.node_name or "")
    for answer, ips in clusters.items():
        holds.enter_context(keep(RayClaim(answer.shell, ips, survey.settings, seconds), survey, job))


def _listed(hosts_by_reason: dict[str, list[str]]) -> str:
    return " ".join(f"{fold_hosts(hosts)[:300]}: {why[:300]}." for why, hosts in list(hosts_by_reason.items())[:5])
