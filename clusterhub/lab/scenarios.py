"""The lab's clusters. Each shows one thing that goes wrong with real ones."""

from dataclasses import dataclass, replace
from typing import Any, Self

from clusterhub.hosts import expand_hosts
from clusterhub.lab.machine import Machine

INFINIBAND = "8 x 400G InfiniBand"


@dataclass(frozen=True)
class Scenario:
    name: str
    machines: tuple[Machine, ...]
    interconnect: str = INFINIBAND  # What the vendor promised.

    @classmethod
    def of(cls, name: str, hosts: str, **traits: Any) -> Self:
        """A cluster of equal machines, such as `Scenario.of("pair", "gpu-[01-02]", gpus=4)`."""
        return cls(name, tuple(Machine(host, **traits) for host in expand_hosts(hosts)))

    def but(self, hosts: str, **traits: Any) -> Self:
        """The same cluster, with some machines changed."""
        machines = {machine.name: machine for machine in self.machines}
        machines |= {host: replace(machines[host], **traits) for host in expand_hosts(hosts)}
        return replace(self, machines=tuple(machines.values()))


HEALTHY = Scenario.of("healthy", "gpu-[01-04]")
SLOW_NODE = Scenario.of("slow-node", "gpu-[11-18]").but("gpu-13", network_speed=0.55)
SLOW_LINK = replace(Scenario.of("slow-link", "gpu-[21-22]", rails=0, ethernet_gbit=1), interconnect="1G Ethernet")
SLOW_RAIL = Scenario.of("slow-rail", "gpu-[31-36]").but("gpu-35", weak_rails=(3,))
TWO_SWITCHES = Scenario.of("two-switches", "gpu-[41-48]").but("gpu-[45-48]", switch=1)
SOCKET_FALLBACK = Scenario.of("socket-fallback", "gpu-[51-52]", failure="socket_fallback")
LAUNCH_FAILURE = Scenario.of("launch-failure", "gpu-[61-62]").but("gpu-62", failure="memlock")
OVERHEATING = Scenario.of("overheats-under-load", "gpu-[81-82]").but("gpu-82", overheating_gpus=(4,))
MIXED = (
    Scenario.of("busy-and-faulty", "gpu-[71-78]")
    .but("gpu-71", busy_gpus=(0, 1, 2, 3, 4, 5, 6, 7))
    .but("gpu-72", busy_gpus=(0, 1))
    .but("gpu-73", ecc_gpus=(5, 5), xids=((5, 48),))
    .but("gpu-74", gpus=7)
    .but("gpu-75", driver="570.86.15")
    .but("gpu-76", half_rate_rails=(6,))
    .but("gpu-77", xids=((2, 13),))  # An application's own error, which must raise no alarm.
)
DEMO = (HEALTHY, SLOW_NODE, SLOW_LINK, SLOW_RAIL, TWO_SWITCHES, SOCKET_FALLBACK, LAUNCH_FAILURE, MIXED, OVERHEATING)


def large(nodes: int = 512) -> Scenario:
    """A cluster of any size with one slow node, two thirds of the way along."""
    return Scenario.of("large", f"node-[0001-{nodes:04d}]").but(f"node-{nodes * 2 // 3 + 1:04d}", network_speed=0.55)
