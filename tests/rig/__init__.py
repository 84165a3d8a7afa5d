"""Real OpenSSH servers to test against: `Sshd` on loopback for anyone, and `Rig` hosts in namespaces for root."""

from tests.rig.components import COMPONENTS, needs, torch_python
from tests.rig.hosts import Host, Rig
from tests.rig.sshd import Sshd, free_port
from tests.rig.waiting import wait_until

__all__ = ["COMPONENTS", "Host", "Rig", "Sshd", "free_port", "needs", "torch_python", "wait_until"]
