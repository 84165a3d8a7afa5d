"""Finds the network on which a run's nodes reach each other."""

from collections.abc import Mapping, Sequence

from clusterhub.errors import Conflict
from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, Node
from clusterhub.probes import peers, probe
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.peers import Network, PeerAddress
from clusterhub.remote.ssh import Shell, fan_out
from clusterhub.services.connections import shells_for

_WITNESSES = 3
_REACH_SECONDS = 20
_LOOPBACK = PeerAddress(address="127.0.0.1", interface="lo", subnet="127.0.0.0/8")

# By cluster, the addresses that last answered, so that only the first run pays for finding out.
_proven: dict[int, frozenset[str]] = {}


def peer_addresses(
    cluster: Cluster,
    nodes: Sequence[Node],
    inspections: Mapping[int, Inspection],
    shells: Mapping[int, Shell] | None = None,
) -> dict[int, PeerAddress]:
    """By node id. What an admin set for a node comes first, then the cluster's interface, then what is discovered."""
    chosen = {node.pk: peer for node in nodes if (peer := _overridden(node, inspections[node.pk]))}
    rest = [node for node in nodes if node.pk not in chosen]
    if not rest:
        return chosen
    networks = peers.candidate_networks({node.host: inspections[node.pk] for node in rest}, cluster.peer_interface)
    if not networks and len(nodes) == 1:
        return {nodes[0].pk: _LOOPBACK}
    if not networks:
        raise Conflict(
            f"No network was found on which {short_hosts([node.host for node in rest])} can reach each other.",
            hint="Name the interface in the cluster's settings, or give each node its peer address.",
            code="no_peer_address",
        )
    network = networks[0]
    if len(networks) > 1 and len(rest) > 1:
        network = _working(cluster, rest, networks, inspections, shells)
    return chosen | {node.pk: network[node.host] for node in rest}


def reach_next(
    nodes: Sequence[Node],
    addresses: Mapping[int, str],
    inspections: Mapping[int, Inspection],
    shells: Mapping[int, Shell],
) -> dict[Node, bool]:
    """Whether each node gets an answer from the one after it, in a ring."""
    targets = {node: after.pk for node, after in zip(nodes, [*nodes[1:], nodes[0]], strict=True)}

    def reaches(node: Node) -> bool:
        script = peers.reach_script(addresses[targets[node]], inspections[targets[node]].ssh_port or 22)
        return shells[node.pk].run(probe.COMMAND, stdin=script, timeout=_REACH_SECONDS).exit_status == 0

    return {node: answer is True for node, answer in fan_out(nodes, reaches)}


def _overridden(node: Node, inspection: Inspection) -> PeerAddress | None:
    own = peers.own_address(inspection, node.peer_address)
    if node.peer_interface:
        own = own or peers.candidate_networks({node.host: inspection}, node.peer_interface)[0][node.host]
    elif node.peer_address and not own:  # A name, or an address that is translated on its way.
        networks = peers.candidate_networks({node.host: inspection})
        own = networks[0][node.host] if networks else _LOOPBACK
    overrides = {"address": node.peer_address, "interface": node.peer_interface}
    return own and own.model_copy(update={name: value for name, value in overrides.items() if value})


def _working(
    cluster: Cluster,
    nodes: Sequence[Node],
    networks: list[Network],
    inspections: Mapping[int, Inspection],
    shells: Mapping[int, Shell] | None,
) -> Network:
    """A shared subnet does not prove a path, so a few nodes try the others. Silence may be a firewall's, though."""
    for network in networks:
        if {peer.address for peer in network.values()} <= _proven.get(cluster.pk, frozenset()):
            return network
    # Spread over the list, since racks can have networks of their own.
    witnesses = list(nodes[:: max(len(nodes) // _WITNESSES, 1)][:_WITNESSES])
    shells = shells or {node.pk: shell for node, shell in shells_for(cluster, witnesses).items()}
    reached = []
    for network in networks:
        addresses = {node.pk: network[node.host].address for node in witnesses}
        reached.append(sum(reach_next(witnesses, addresses, inspections, shells).values()))
        if reached[-1] == len(witnesses):
            _proven[cluster.pk] = frozenset(peer.address for peer in network.values())
            break
    return networks[reached.index(max(reached))]
