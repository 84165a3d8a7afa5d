"""The addresses by which nodes reach each other, which are often not those that the hub dials."""

import ipaddress
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress

from pydantic import BaseModel, Field

from clusterhub.errors import Invalid
from clusterhub.hosts import fold_hosts
from clusterhub.probes.inspection import Address, Inspection

MAX_NETWORKS = 6
# These lead to containers, guests or a management controller, never to another node.
_LOCAL_ONLY = re.compile(
    r"docker|br-|virbr|veth[0-9a-f]{6}|cni|flannel|cali|cilium|lx[cd]|kube-|nodelocal|tunl|usb|idrac"
)
_TUNNEL = re.compile(r"tailscale|wg|tun|zt|vxlan")


class PeerAddress(BaseModel):
    address: str = Field(description="The address at which other nodes reach this one.")
    interface: str = Field(description="The network interface that has it.")
    subnet: str = Field(description="Its subnet, as 10.0.0.0/24.")


Network = dict[str, PeerAddress]


def candidate_networks(nodes: Mapping[str, Inspection], choice: str = "") -> list[Network]:
    """Ways to give each host an address, the likeliest first. `choice` is an admin's interface name or subnet."""
    if choice:
        return [_chosen(nodes, choice)]
    usable = {
        host: [address for address in node.addresses if not _LOCAL_ONLY.match(address.interface)]
        for host, node in nodes.items()
    }
    networks = [*_grouped(usable, _subnet), *_grouped(usable, _interface_and_family), *_arrived_on(nodes, usable)]
    unique = {tuple(peer.address for peer in network.values()): network for network in networks}
    # Several nodes with one address are each on a private network of their own.
    distinct = [network for addresses, network in unique.items() if _distinct(nodes, addresses)]
    return sorted(distinct, key=lambda network: _merit(nodes, network), reverse=True)[:MAX_NETWORKS]


def own_address(node: Inspection, address: str) -> PeerAddress | None:
    return next((_peer(own) for own in node.addresses if own.address == address), None)


def reach_script(address: str, port: int) -> bytes:
    """A script for `sh -s` that succeeds if the address answers. A refused connection is an answer too."""
    return f"""
        set -- {shlex.quote(address)} {port:d}
        ping -c 1 -W 2 "$1" >/dev/null 2>&1 && exit
        [ -z "$SYSROOT" ] || exit # A simulated node's addresses must not be dialled.
        said=$(LC_ALL=C timeout 2 bash -c ': </dev/tcp/$0/$1' "$@" 2>&1) && exit
        case $said in *refused*) exit 0 ;; *) exit 1 ;; esac
    """.encode()


def _chosen(nodes: Mapping[str, Inspection], choice: str) -> Network:
    network: Network = {}
    for host, node in nodes.items():
        fitting = [address for address in node.addresses if _fits(address, choice)]
        if fitting:
            network[host] = _peer(min(fitting, key=lambda address: ":" in address.address))
    if lacking := [host for host in nodes if host not in network]:
        present = sorted({address.interface for address in nodes[lacking[0]].addresses})
        raise Invalid(
            f"There is no address on {choice} on {fold_hosts(lacking)}.",
            hint=f"Change the cluster's network interface. {lacking[0]} has {', '.join(present) or 'none'}.",
            code="no_peer_address",
        )
    return network


def _fits(address: Address, choice: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(address.address) in ipaddress.ip_network(choice, strict=False)
    return address.interface == choice


def _grouped(addresses: Mapping[str, list[Address]], key: Callable[[Address], str]) -> list[Network]:
    groups: dict[str, Network] = {}
    for host, own in addresses.items():
        for address in own:
            groups.setdefault(key(address), {}).setdefault(host, _peer(address))
    return [network for network in groups.values() if len(network) == len(addresses)]


def _arrived_on(nodes: Mapping[str, Inspection], addresses: Mapping[str, list[Address]]) -> list[Network]:
    """The last resort for machines that have nothing in common: the address that each uses towards the outside."""
    network = {
        host: _peer(
            max(own, key=lambda a: (a.address == nodes[host].ssh_address, a.interface == nodes[host].default_interface))
        )
        for host, own in addresses.items()
        if own
    }
    return [network] if len(network) == len(nodes) else []


def _distinct(nodes: Mapping[str, Inspection], addresses: tuple[str, ...]) -> bool:
    """Hosts may share an address only if they are one machine, reached at one address on several ports."""
    machines = {(node.hostname, node.ssh_address) for node in nodes.values()}
    return len(set(addresses)) >= len(machines)


def _merit(nodes: Mapping[str, Inspection], network: Network) -> tuple[bool, bool, bool, bool, float, bool]:
    peers = network.values()
    rates = [
        max((port.rate_gbit_s or 0 for port in nodes[host].ports if port.interface == peer.interface), default=0)
        for host, peer in network.items()
    ]
    # With RDMA the addresses serve only to start a run, so the plain front-end network is the surest.
    has_rdma = all(node.rdma_ports for node in nodes.values())
    front_end = all(peer.interface == nodes[host].default_interface for host, peer in network.items())
    return (
        not any(_TUNNEL.match(peer.interface) for peer in peers),
        not any(":" in peer.address for peer in peers),
        not any(ipaddress.ip_address(peer.address).is_global for peer in peers),
        front_end if has_rdma else len({peer.subnet for peer in peers}) == 1,
        min(rates),
        not any(peer.address == nodes[host].ssh_address for host, peer in network.items()),
    )


def _peer(address: Address) -> PeerAddress:
    return PeerAddress(address=address.address, interface=address.interface, subnet=_subnet(address))


def _subnet(address: Address) -> str:
    return str(ipaddress.ip_network((address.address, address.prefix), strict=False))


def _interface_and_family(address: Address) -> str:
    return f"{address.interface} {':' in address.address}"
