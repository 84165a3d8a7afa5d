"""Reads a node's ports and addresses."""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Literal

from clusterhub.hosts import natural_order
from clusterhub.probes.gpu import Gpu
from clusterhub.probes.inspection import Address, Port
from clusterhub.probes.sections import excerpt, number, whole
from clusterhub.probes.system import Files

MAX_PORTS = 128

# Interface names end up in commands and environment variables, so only ordinary ones are taken.
_NAME = r"\w[\w.-]{0,63}"
_RDMA_PORT = re.compile(rf"sys/class/infiniband/({_NAME})/ports/(\d{{1,3}})/state", re.ASCII)
_RDMA_INTERFACE = re.compile(rf"sys/class/infiniband/({_NAME})/device/net/({_NAME})", re.ASCII)
_INTERFACE = re.compile(rf"sys/class/net/({_NAME})/operstate", re.ASCII)
_ADDRESS = re.compile(rf"^\d+: ({_NAME})(?:@\S+)? +inet6? (\S+)(.*)", re.M | re.ASCII)
_ROUTE = re.compile(rf"^({_NAME})\t([0-9A-F]{{8}})\t(?:\w+\t){{5}}([0-9A-F]{{8}})", re.M | re.ASCII)
_RDMA_COUNTERS = ("link_downed", "symbol_error", "port_rcv_errors")


def parse_ports(files: Files, present: set[str]) -> list[Port]:
    interfaces = {match[1]: match[2] for path in sorted(present) if (match := _RDMA_INTERFACE.fullmatch(path))}
    rdma = list(_rdma_ports(files, interfaces))
    ethernet = [port for port in _ethernet_ports(files, present) if port.name not in interfaces.values()]
    return sorted(rdma + ethernet, key=lambda port: (port.kind == "ethernet", natural_order(port.name)))[:MAX_PORTS]


def _rdma_ports(files: Files, interfaces: dict[str, str]) -> Iterator[Port]:
    for match in filter(None, map(_RDMA_PORT.fullmatch, files)):
        device, folder = match[1], match[0].removesuffix("state")
        state = _state(files[match[0]])
        yield Port(
            name=device if match[2] == "1" else f"{device}:{match[2]}",
            kind=_rdma_kind(files.get(folder + "link_layer", "")),
            active=state == "ACTIVE",
            state=state,
            physical_state=_state(files.get(folder + "phys_state", "")) or None,
            # A port that is down still reports a rate.
            rate_gbit_s=number(files.get(folder + "rate")) if state == "ACTIVE" else None,
            interface=interfaces.get(device),
            firmware=excerpt(files.get(f"sys/class/infiniband/{device}/fw_ver", ""), 40) or None,
            errors=_counters(files, folder + "counters/", _RDMA_COUNTERS),
        )


def _rdma_kind(link_layer: str) -> Literal["infiniband", "roce", "efa"]:
    if link_layer == "InfiniBand":
        return "infiniband"
    return "roce" if link_layer == "Ethernet" else "efa"  # EFA alone calls its link layer Unknown or Unspecified.


def _ethernet_ports(files: Files, present: set[str]) -> Iterator[Port]:
    for match in filter(None, map(_INTERFACE.fullmatch, files)):
        folder, state = match[0].removesuffix("operstate"), _state(files[match[0]])
        active, virtual = state in ("up", "unknown"), folder + "device" not in present
        if active or not virtual:
            speed = number(files.get(folder + "speed")) if active else None
            yield Port(
                name=match[1],
                kind="ethernet",
                active=active,
                state=state,
                rate_gbit_s=speed / 1000 if speed and speed < 1e8 else None,
                interface=match[1],
                mtu=whole(files.get(folder + "mtu")),
                virtual=virtual,
                errors=_counters(files, folder + "statistics/", ("rx_errors", "tx_errors")),
            )


def _state(text: str) -> str:
    return excerpt(text.rpartition(": ")[2], 40)


def _counters(files: Files, folder: str, names: tuple[str, ...]) -> dict[str, int]:
    return {name: count for name in names if (count := whole(files.get(folder + name))) is not None}


def find_nearest_ports(gpus: list[Gpu], ports: list[Port], pci_paths: str) -> None:
    """Gives each GPU the RDMA ports with which it shares the most PCI bridges."""
    paths = {link: path.split("/") for link, _, path in (line.partition(" ") for line in pci_paths.splitlines())}
    adapters = {
        port.name: path
        for port in ports
        if (path := paths.get(f"sys/class/infiniband/{port.name.partition(':')[0]}/device"))
    }
    for gpu in gpus:
        own = paths.get(f"sys/bus/pci/drivers/nvidia/{gpu.bus_id}", [])
        shared = {name: len(list(takewhile(bool, map(str.__eq__, own, path)))) for name, path in adapters.items()}
        closest = max(shared.values(), default=0)
        nearest = [name for name in shared if shared[name] == closest]
        # A virtual machine often hangs everything from one root, which tells nothing.
        gpu.nearest_ports = nearest if closest > 1 or (closest and len(nearest) < len(shared)) else []


def parse_addresses(text: str, routes: str) -> list[Address]:
    """Reads `ip -o addr show`, or `hostname -I` and the routes on a node that lacks `ip`."""
    listed = [(name, address) for name, address, flags in _ADDRESS.findall(text) if "temporary" not in flags]
    addresses = []
    for name, address in listed or _routed(text.split()[:MAX_PORTS], routes):
        if name != "lo" and not address.startswith(("fe80:", "169.254.")) and "%" not in address:
            with suppress(ValueError):
                parsed = ipaddress.ip_interface(address)
                addresses.append(Address(interface=name, address=str(parsed.ip), prefix=parsed.network.prefixlen))
    return addresses[:MAX_PORTS]


def _routed(addresses: list[str], routes: str) -> Iterator[tuple[str, str]]:
    for address in addresses:
        with suppress(ValueError):
            value = int.from_bytes(ipaddress.IPv4Address(address).packed, "little")
            fits = [(mask.bit_count(), name) for name, subnet, mask in _routes(routes) if value & mask == subnet]
            prefix, name = max(fits)
            yield name, f"{address}/{prefix or 32}"


def default_interface(routes: str) -> str | None:
    return next((name for name, _, mask in _routes(routes) if not mask), None)


def _routes(text: str) -> list[tuple[str, int, int]]:
    return [(name, int(subnet, 16), int(mask, 16)) for name, subnet, mask in _ROUTE.findall(text)]
