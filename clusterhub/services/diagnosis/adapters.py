"""Names the GPU and the port behind a slow rail."""

from clusterhub.probes.inspection import Inspection, Port
from clusterhub.search import Finding


def describe_adapters(finding: Finding, before: Inspection, after: Inspection | None) -> None:
    """Adds what the node says of each slow adapter, and how far its error counters rose under the search's load."""
    node = after or before
    for adapter in finding.adapters:
        gpu = next((gpu for gpu in node.gpus if gpu.index == adapter.gpu), None)
        adapter.gpu_uuid = gpu.uuid if gpu else None
        name = f"GPU {adapter.gpu}" + (f" ({adapter.gpu_uuid})" if adapter.gpu_uuid else "")
        ports = node.ports_near(adapter.gpu)
        if not ports:
            finding.evidence.append(f"Rail {adapter.rail} is {name}. The node does not tell which port serves it.")
            continue
        earlier = {port.name: port.errors for port in before.ports}
        worst = min(ports, key=lambda port: (port.rate_gbit_s or 0, -sum(port.errors.values())))
        adapter.port, adapter.port_state, adapter.counters = worst.name, _state(worst), worst.errors
        finding.summary += f" That is GPU {adapter.gpu} and port {' or '.join(port.name for port in ports)}."
        finding.evidence += [
            f"Rail {adapter.rail} is {name} and port {port.name}, {_state(port)}. "
            + _counters(port, earlier.get(port.name, {}))
            for port in ports
        ]


def _state(port: Port) -> str:
    return f"{port.state} at {port.rate_gbit_s:g} Gbit/s" if port.rate_gbit_s else port.state


def _counters(port: Port, earlier: dict[str, int]) -> str:
    if not port.errors:
        return "It shows no error counters."
    raised = [
        f"{name} {count:,}"
        + (f" (up {rise:,} during the search)" if (rise := count - earlier.get(name, count)) > 0 else "")
        for name, count in port.errors.items()
        if count
    ]
    return f"Error counters: {', '.join(raised)}." if raised else "Its error counters are all 0."
