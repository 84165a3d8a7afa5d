"""The nodes of a run, and what decides how a program is started on them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from clusterhub.nccl.options import Engine
from clusterhub.nccl.toolchain import Toolchain
from clusterhub.nccl.tuning import tuning_of

Srun = Callable[[Sequence[str], int], list[str]]
"""From hosts and tasks on each, to the srun command that starts those tasks in the run's allocation."""


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What an admin has set for the cluster."""

    engine: Engine | Literal["auto"] = "auto"
    nccl_tests_dir: str = ""
    python: str = ""
    private_python: str = ""  # Where set-up puts its own. Either of these two ends the search for others.
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Member:
    host: str  # As registered.
    gpus: int  # 0 only where none is declared or on the PCI bus.
    address: str  # At which the other nodes reach it.
    interface: str = ""
    interface_is_set: bool = False  # By an admin, and so ahead of the login environment's choice.
    toolchain: Toolchain = field(default_factory=Toolchain)

    @property
    def ranks(self) -> int:
        return max(self.gpus, 1)


@dataclass(frozen=True, kw_only=True)
class Site:
    engine: Engine
    members: tuple[Member, ...]
    settings: Settings = field(default_factory=Settings)
    srun: Srun | None = None
    ssh_by_name: bool = False  # The nodes' SSH trusts each other's names, but not their addresses.

    @property
    def backend(self) -> Literal["nccl", "gloo"]:
        return "nccl" if any(member.gpus for member in self.members) else "gloo"

    def among(self, hosts: Iterable[str]) -> Self:
        members = {member.host: member for member in self.members}
        return replace(self, members=tuple(members[host] for host in hosts))

    def environment(self, members: Sequence[Member], test_env: Mapping[str, str]) -> dict[str, str]:
        """What is set on top of the login environment, for ranks that are started together on `members`."""
        chosen = {**self.settings.env, **test_env}
        if self.backend == "gloo":
            interface = members[0].interface if len(self.members) > 1 else "lo"
            return self._interface("GLOO_SOCKET_IFNAME", interface, members) | chosen
        interfaces = ",".join(sorted({member.interface for member in members} - {""}))
        exact = f"={interfaces}" if interfaces and len(self.members) > 1 else ""
        # Verdicts read the transport from the INFO log. On stderr it cannot land inside a row of the table.
        debug = {"NCCL_DEBUG": "INFO", "NCCL_DEBUG_SUBSYS": "INIT,NET,ENV"}
        if self.wants_full_log(test_env):
            debug |= {name: chosen[name] for name in debug if name in chosen}
        return (
            self._interface("NCCL_SOCKET_IFNAME", exact, members) | chosen | debug | {"NCCL_DEBUG_FILE": "/dev/stderr"}
        )

    def wants_full_log(self, test_env: Mapping[str, str]) -> bool:
        return {**self.settings.env, **test_env}.get("NCCL_DEBUG", "").upper() in ("INFO", "TRACE")

    @property
    def node_tuning(self) -> dict[str, str]:
        """What the login environment and the cluster's settings put in force."""
        return tuning_of({**self.members[0].toolchain.settings, **self.settings.env})

    @staticmethod
    def _interface(variable: str, value: str, members: Sequence[Member]) -> dict[str, str]:
        vendor_chose = all(variable in member.toolchain.settings and not member.interface_is_set for member in members)
        return {variable: value} if value and not vendor_chose else {}
