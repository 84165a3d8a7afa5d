"""What was asked of a run and how it ended: the facts that a log cannot give."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from clusterhub.nccl.result import Cause


@dataclass(frozen=True, kw_only=True)
class Shape:
    """All that the expected bandwidth depends on, apart from the hardware."""

    collective: str = "all_reduce"
    nodes: int
    ranks_per_node: int
    env: Mapping[str, str] = field(default_factory=dict)
    nccl_version: str | None = None

    @property
    def ranks(self) -> int:
        return self.nodes * self.ranks_per_node


@dataclass(frozen=True, kw_only=True)
class Launch:
    collective: str
    ranks_by_node: Mapping[str, int]
    env: Mapping[str, str] = field(default_factory=dict)  # The test's own tuning variables.
    node_env: Mapping[str, str] = field(default_factory=dict)  # Those of the cluster's settings and the nodes' logins.
    engine: str = "nccl-tests"
    backend: str = "nccl"
    exit_status: int | None = 0  # None where the hub ended it or lost sight of it.
    stopped: Literal["slow", "deadline", "cancelled"] | None = None
    note: str = ""
    causes: tuple[Cause, ...] = ()  # What the hub itself saw go wrong, such as a lost connection.
    imported: bool = False  # Someone else ran it, so a log that was cut short or trimmed is no fault of the run.
