"""Which schedulers govern each node, and what they say of it."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clusterhub.errors import HubError, Unreachable
from clusterhub.hosts import parse_endpoint
from clusterhub.models import Cluster, Gateway, Node, NodeStatus
from clusterhub.probes.scheduler_view import SchedulerView
from clusterhub.remote.ssh import Shell, fan_out
from clusterhub.schedulers.kubernetes.nodes import KubernetesNode, kubernetes_view
from clusterhub.schedulers.names import Directory
from clusterhub.schedulers.ray import RayStatus, ray_view
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.schedulers.slurm.status import SlurmStatus
from clusterhub.schedulers.slurm.view import slurm_view
from clusterhub.services.connections import contact, has_ssh, kubernetes_for, login_node, shells_for
from clusterhub.services.readings.stored import facts_of
from clusterhub.services.schedulers import answers
from clusterhub.services.schedulers.kubernetes import ask_kubernetes
from clusterhub.services.schedulers.ray import ask_ray
from clusterhub.services.schedulers.slurm import ask_slurm

_SLURM_ASKERS = 2
_LOOPBACK = ("127.", "::1", "localhost")
_RENAME = "If it has another name there, give that in the node's settings."


class SlurmAnswer(NamedTuple):
    login: Shell
    status: SlurmStatus


@dataclass(frozen=True, eq=False)
class RayAnswer:
    asked: int
    shell: Shell
    status: RayStatus


def read_schedulers(
    cluster: Cluster, nodes: Sequence[Node] | None = None, refresh: bool = False
) -> dict[int, list[SchedulerView]]:
    """What each node's schedulers say of it, by node id. One that cannot be asked gives a view with an error."""
    return Survey(cluster, list(cluster.nodes.all()) if nodes is None else nodes, refresh=refresh).views


def slurm_switches(cluster: Cluster) -> dict[str, str]:
    """The leaf switch of each host that Slurm's topology names."""
    survey = Survey(cluster, list(cluster.nodes.all()), refresh=False)
    names = {node.host: view.node_name for node, view in survey.answered("slurm")}
    leaves = survey.slurm.status.leaves if names else {}
    return {host: leaves[name] for host, name in names.items() if name in leaves}


class Survey:
    """Asks each scheduler at most once, and only if one of the nodes has it."""

    def __init__(self, cluster: Cluster, nodes: Sequence[Node], *, refresh: bool) -> None:
        self.cluster, self.nodes = cluster, nodes
        self.settings = SchedulerSettings.model_validate(cluster.scheduler_settings)
        self.ray: dict[int, RayAnswer] = {}
        self._refresh = refresh
        self._facts = facts_of(nodes)

    @cached_property
    def views(self) -> dict[int, list[SchedulerView]]:
        views: dict[int, list[SchedulerView]] = {node.pk: [] for node in self.nodes}
        readers = {"slurm": self._slurm_views, "kubernetes": self._kubernetes_views, "ray": self._ray_views}
        for scheduler, read in readers.items():
            nodes = self.governed_by(scheduler)
            try:
                found = list(read(nodes)) if nodes else []
            except HubError as error:
                found = [SchedulerView(scheduler=scheduler, error=str(error))] * len(nodes)
            for node, view in zip(nodes, found, strict=True):
                views[node.pk].append(view)
        return views

    def governed_by(self, scheduler: str) -> list[Node]:
        """A scheduler that runs on a node counts, whatever stack was declared."""
        if scheduler == self.cluster.stack or (scheduler == "slurm" and self.settings.slurm_login_host):
            return list(self.nodes)
        return [node for node in self.nodes if scheduler in self._facts[node.pk].schedulers]

    def answered(self, scheduler: str) -> list[tuple[Node, SchedulerView]]:
        """The nodes that this scheduler gave a usable answer for."""
        pairs = ((node, view) for node in self.nodes for view in self.views[node.pk])
        return [(node, view) for node, view in pairs if view.scheduler == scheduler and not view.error]

    @cached_property
    def slurm(self) -> SlurmAnswer:
        login = login_node(self.cluster)
        if login:
            question = shells_for(self.cluster, [login])[login]
            return self._remembered(question, lambda: self._ask_login(login))
        shells = tuple(shells_for(self.cluster, self._askers("slurm")[:_SLURM_ASKERS]).values())
        return self._remembered(shells, lambda: _ask_any(shells))

    @cached_property
    def kubernetes(self) -> dict[str, KubernetesNode]:
        return self._remembered(("kubernetes", hash(self.cluster.kubeconfig)), self._ask_kubernetes)

    def _askers(self, scheduler: str) -> list[Node]:
        """From the whole cluster, so that every batch of its nodes shares one answer."""
        cluster = Survey(self.cluster, list(self.cluster.nodes.exclude(status=NodeStatus.DOWN)), refresh=False)
        able = [node for node in cluster.governed_by(scheduler) if cluster._facts[node.pk].hostname]
        return sorted(able, key=lambda node: node.excluded) or self.governed_by(scheduler)

    def _ask_login(self, login: Gateway) -> SlurmAnswer:
        [(_, result)] = contact(self.cluster, [login], lambda _, shell: shell.run("true", timeout=15))
        if isinstance(result, HubError):
            raise result
        return _ask_any([shells_for(self.cluster, [login])[login]])

    def _ask_kubernetes(self) -> dict[str, KubernetesNode]:
        # A kubelet that was merely noticed is no reason to contact whatever the hub account's kubeconfig names.
        if not self.cluster.kubeconfig and self.cluster.stack != "kubernetes":
            raise Unreachable("The cluster has no kubeconfig.", hint="Add one in the cluster's settings.")
        with kubernetes_for(self.cluster) as api:
            return ask_kubernetes(api)

    def _slurm_views(self, nodes: list[Node]) -> Iterator[SchedulerView]:
        status = self.slurm.status
        for node in nodes:
            name = status.directory.find(self._names(node))
            yield slurm_view(status.nodes[name], status, self.settings) if name else _unlisted("slurm", node)

    def _kubernetes_views(self, nodes: list[Node]) -> Iterator[SchedulerView]:
        directory = Directory({name: node.addresses for name, node in self.kubernetes.items()})
        for node in nodes:
            name = directory.find(self._names(node))
            yield kubernetes_view(self.kubernetes[name], self.settings) if name else _unlisted("kubernetes", node)

    def _ray_views(self, nodes: list[Node]) -> Iterator[SchedulerView]:
        """One node speaks for its whole Ray cluster. Those that it does not mention are asked themselves."""
        errors: dict[int, HubError] = {}
        for batch in self._askers("ray")[:1], nodes:
            unasked = [node for node in batch if node.pk not in self.ray and node.pk not in errors]
            shells = shells_for(self.cluster, [node for node in unasked if has_ssh(self.cluster, node)])
            for node, answer in self._ask_ray(shells):
                if isinstance(answer, HubError):
                    errors[node.pk] = answer
                    continue
                self.ray[node.pk] = answer
                self.ray |= {
                    other.pk: answer for other in nodes if other.pk not in self.ray and self._ray_ip(other, answer)
                }
        for node in nodes:
            found = self.ray.get(node.pk)
            if not found:
                yield SchedulerView(scheduler="ray", error=str(errors.get(node.pk, "No node of it can be reached.")))
            elif found.status.nested:
                yield SchedulerView(scheduler="ray", state="inside a pod or a Slurm job", gpus_held=0)
            else:
                ip = self._ray_ip(node, found)
                yield ray_view(found.status, ip) if ip else _unlisted("ray", node)

    def _ask_ray(self, shells: dict[Node, Shell]) -> list[tuple[Node, RayAnswer | HubError]]:
        def ask(node: Node) -> RayAnswer:
            return RayAnswer(node.pk, shells[node], ask_ray(shells[node], self.settings))

        question = ("ray", self.settings, *shells.values())
        return self._remembered(question, lambda: list(fan_out(shells, ask))) if shells else []

    def _ray_ip(self, node: Node, answer: RayAnswer) -> str | None:
        own = [answer.status.own_ip] if node.pk == answer.asked else []
        return next((name for name in (*own, *self._names(node)) if name in answer.status.by_ip), None)

    def _names(self, node: Node) -> list[str]:
        """What a scheduler might call the node, the surest first."""
        if node.scheduler_name:
            return [node.scheduler_name]
        facts = self._facts[node.pk]
        names = [facts.hostname, parse_endpoint(node.host).host, *facts.addresses]
        return [name for name in names if name and not name.startswith(_LOOPBACK)]

    def _remembered(self, question: Hashable, ask: Callable[[], answers.Answer]) -> answers.Answer:
        answer = answers.remembered(self.cluster.pk, question, ask, refresh=self._refresh)
        if isinstance(answer, HubError):
            raise answer
        return answer


def _ask_any(shells: Sequence[Shell]) -> SlurmAnswer:
    *first, last = shells
    for shell in first:
        with suppress(HubError):
            return SlurmAnswer(shell, ask_slurm(shell))
    return SlurmAnswer(last, ask_slurm(last))


def _unlisted(scheduler: str, node: Node) -> SchedulerView:
    return SchedulerView(scheduler=scheduler, error=f"It lists no node {node.scheduler_name or node.host}. {_RENAME}")
