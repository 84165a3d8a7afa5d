"""What NCCL's own debug lines say: its version, its settings and the network that it chose."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from clusterhub.nccl.causes import explain
from clusterhub.nccl.logs.model import Network
from clusterhub.nccl.result import Cause

MAX_HOSTS = 10_000
_MAX_SETTINGS = 200
_MAX_PORTS = 64

FACT = re.compile(
    r"via NET/(?P<channel>[\w .-]{1,40}?)/\d(?P<gdr>\S*GDRDMA)?"
    r"|via P2P/(?P<mnnvl>MNNVL)"
    r"|Using network (?P<network>\w[\w .-]{0,40})"
    r"|NET/OFI Selected [Pp]rovider is (?P<provider>\w{1,20})"
    r"|NET/IB ?: Using .{0,40}?/(?P<layer>IB|RoCE)"
    r"|NET/IB ?: .{0,30}?(?:name=|\] )(?P<port>\w{1,40})[: ].{0,80}?speed=(?P<speed>\d{4,7})\b"
    r"|GPU Direct RDMA Disabled for (?P<no_gdr>HCA)"
    r"|NET/IB ?: (?P<unopened>Unable) to open device"
    r"|NCCL_(?P<name>[A-Z0-9_]{1,60}) set by environment to (?P<value>\S{1,400})"
    r"|NCCL version (?P<nccl>\d{1,3}\.\d{1,3}\.\d{1,3})"
    r"|RCCL version ?:? (?P<rccl>\d{1,3}\.\d{1,3}\.\d{1,3})"
)
_LAYERS = {"IB": "InfiniBand", "RoCE": "RoCE", "efa": "EFA", "cxi": "Slingshot"}
_SOCKET = "Socket"


@dataclass
class _Host:
    transport: str | None = None
    gpudirect: bool | None = None
    ports: dict[str, float] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict)  # The first line of each kind, kept as evidence.


class DebugFacts:
    def __init__(self) -> None:
        self.backend: str | None = None
        self.version: str | None = None
        self.env: dict[str, str] = {}
        self._layer: str | None = None
        self._kinds: set[str] = set()
        self._hosts: dict[str, _Host] = defaultdict(_Host)

    def note(self, fact: re.Match[str], node: str) -> None:
        host = self._hosts[node if node in self._hosts or len(self._hosts) < MAX_HOSTS else ""]
        kind = fact.lastgroup or ""
        self._kinds.add(kind)
        host.lines.setdefault(kind, fact.string)
        match kind:
            case "channel" | "gdr":
                host.transport = host.transport or fact["channel"]
                host.gpudirect = host.gpudirect or kind == "gdr"
            case "network" if host.transport != _SOCKET:
                host.transport = fact["network"].strip()
            case "provider" if fact["provider"] in ("tcp", "sockets"):
                host.transport = _SOCKET
            case "provider" | "layer":
                self._layer = _LAYERS.get(fact[kind], self._layer)
            case "speed" if len(host.ports) < _MAX_PORTS:
                host.ports[fact["port"]] = int(fact["speed"]) / 1000
            case "value" if len(self.env) < _MAX_SETTINGS:
                name, value = f"NCCL_{fact['name']}", fact["value"].removesuffix(".")
                self.env[name] = min(value, self.env.get(name, value))  # The same whichever node spoke first.
            case "nccl" | "rccl":
                self.backend, self.version = kind, fact[kind]

    def network(self) -> Network:
        hosts = self._hosts.values()
        if self._saw("mnnvl") and not (self._saw("channel") or self._saw("gdr")):
            return Network(transport="MNNVL")
        transports = Counter(host.transport for host in hosts if host.transport)
        direct = [state for host in hosts if (state := self._gpudirect(host)) is not None]
        return Network(
            transport=_SOCKET
            if _SOCKET in transports
            else max(sorted(transports), key=transports.__getitem__, default=None),
            gpudirect=all(direct) if direct else None,
            link_layer=self._layer,
            port_rates_gbit_s=max((sorted(host.ports.values()) for host in hosts), key=sum, default=[]),
            shortfall=self._shortfall(),
        )

    def proven_shortfall(self) -> Cause | None:
        """The shortfall, where the log itself shows that the nodes have RDMA and NCCL could not use it fully."""
        network = self.network()
        if network.transport == _SOCKET:
            mixed = any(host.transport not in (None, _SOCKET) for host in self._hosts.values())
            return network.shortfall if mixed or self._saw("unopened") else None
        return network.shortfall if self._saw("no_gdr") else None

    def _shortfall(self) -> Cause | None:
        if on_sockets := {name: host for name, host in self._hosts.items() if host.transport == _SOCKET}:
            return _cause("socket_fallback", on_sockets, ("unopened", "provider", "network", "channel"))
        if indirect := {name: host for name, host in self._hosts.items() if self._gpudirect(host) is False}:
            return _cause("gpudirect_rdma_off", indirect, ("no_gdr", "channel"))
        return None

    def _gpudirect(self, host: _Host) -> bool | None:
        # NCCL also says "Disabled" of adapters that it then leaves unused, so the channels have the last word.
        if host.gpudirect is None and "no_gdr" in host.lines and not self._saw("gdr"):
            return False
        return host.gpudirect

    def _saw(self, kind: str) -> bool:
        return kind in self._kinds


def _cause(code: str, hosts: dict[str, _Host], kinds: tuple[str, ...]) -> Cause:
    lines = [host.lines[kind] for host in hosts.values() for kind in kinds if kind in host.lines]
    return explain(code, nodes=hosts, evidence=lines)
