"""From stored machines to shells on them, and the trust in their host keys."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from clusterhub.errors import HubError, Unreachable
from clusterhub.hosts import parse_endpoint
from clusterhub.models import Cluster, Gateway, Node
from clusterhub.remote.kubernetes import Kubernetes
from clusterhub.remote.ssh import Completed, Shell, SshError, Target, fan_out

Host = TypeVar("Host", Node, Gateway)


def login_node(cluster: Cluster) -> Gateway | None:
    """The Slurm login node, if the cluster has one."""
    return _gateway(cluster, cluster.scheduler_settings.get("slurm_login_host"))


def has_ssh(cluster: Cluster, host: Node | Gateway) -> bool:
    """A kubeconfig alone is no invitation to dial the machines that it lists."""
    return not (isinstance(host, Node) and host.discovered and cluster.stack == "kubernetes" and not cluster.ssh_user)


def shells_for(cluster: Cluster, hosts: Sequence[Host]) -> dict[Host, Shell]:
    """Shells that accept only pinned or known host keys. First contact goes through `contact`."""
    if not all(has_ssh(cluster, host) for host in hosts):
        raise _no_ssh(cluster)
    return {host: Shell(target) for host, target in _Routes(cluster, first_contact=False).targets(hosts).items()}


def contact(
    cluster: Cluster, hosts: Sequence[Host], work: Callable[[Host, Shell], Completed]
) -> Iterator[tuple[Host, Completed | HubError]]:
    """Does the work on all the hosts at once, pinning keys that are trusted and noting those that are not.

    `work` runs on other threads and must not use the database.
    """
    routes = _Routes(cluster, first_contact=True)
    targets = routes.targets([host for host in hosts if has_ssh(cluster, host)])
    yield from ((host, _no_ssh(cluster)) for host in hosts if host not in targets)
    for host, result in fan_out(targets, lambda host: work(host, Shell(targets[host]))):
        routes.note_keys(host, targets[host], result)
        yield host, result


def kubernetes_for(cluster: Cluster) -> Kubernetes:
    return Kubernetes(cluster.kubeconfig or None, trusted=cluster.hub_account)


class _Routes:
    def __init__(self, cluster: Cluster, *, first_contact: bool) -> None:
        self._cluster = cluster
        self._first_contact = first_contact
        self._keys = tuple(filter(None, (cluster.ssh_private_key, cluster.environment.workspace.private_key)))
        self._jump = _gateway(cluster, cluster.jump_host)
        self._login = login_node(cluster)

    def targets(self, hosts: Sequence[Host]) -> dict[Host, Target]:
        return {host: self._target(host) for host in hosts}

    def note_keys(self, host: Node | Gateway, target: Target, result: Completed | HubError) -> None:
        gateway = self._gateway_to(host)
        if isinstance(result, Completed):
            _pin(host, result.host_key)
            if gateway and result.jump_host_key:
                _pin(gateway, result.jump_host_key)
        elif isinstance(result, SshError) and result.offered_key:
            hop = replace(result.target, jump=None)
            if hop == replace(target, jump=None):
                _store(host, offered_host_key=result.offered_key)
            elif gateway and target.jump and hop == replace(target.jump, jump=None):
                _store(gateway, offered_host_key=result.offered_key)

    def _gateway_to(self, host: Node | Gateway) -> Gateway | None:
        if host == self._jump:
            return None
        return self._jump or (self._login if isinstance(host, Node) else None)

    def _target(self, host: Node | Gateway) -> Target:
        cluster, gateway = self._cluster, self._gateway_to(host)
        is_node = isinstance(host, Node)
        endpoint = parse_endpoint((host.dial if isinstance(host, Node) else "") or host.host)
        return Target(
            endpoint.host,
            port=endpoint.port or (cluster.ssh_port if is_node else None),
            user=endpoint.user or cluster.ssh_user or None,
            private_keys=self._keys,
            hub_account=cluster.hub_account,
            host_key=host.host_key or None,
            trust_new_key=self._first_contact and cluster.trust_host_keys and not host.host_key,
            jump=self._target(gateway) if gateway else None,
        )


def _no_ssh(cluster: Cluster) -> Unreachable:
    return Unreachable(
        f"The hub has no SSH access to the nodes of {cluster.name}, only its kubeconfig.",
        hint="Inspection and tests need SSH: give the cluster an SSH user and key in its settings.",
        code="ssh_not_configured",
    )


def _gateway(cluster: Cluster, host: str | None) -> Gateway | None:
    return cluster.gateways.get_or_create(host=host)[0] if host else None


def _pin(host: Node | Gateway, key: str) -> None:
    _store(host, host_key=host.host_key or key, offered_host_key="")


def _store(host: Node | Gateway, **keys: str) -> None:
    if changed := {name: key for name, key in keys.items() if getattr(host, name) != key}:
        # Only if the pin is as it was read: someone may have accepted another key meanwhile.
        type(host).objects.filter(pk=host.pk, host_key=host.host_key).update(**changed)
        vars(host).update(changed)
