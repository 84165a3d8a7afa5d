"""What the planner is told, and what it asks for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Stage = Literal["alone", "pairs", "groups"]
Team = tuple[str, ...]


class Path(NamedTuple):
    """What carries the traffic of one measurement. A rail is one GPU of each node, and so one adapter of each."""

    medium: Literal["gpus", "pcie", "network"]
    rail: int | None = None

    def __str__(self) -> str:
        if self.rail is not None:
            return f"rail {self.rail}"
        return {"gpus": "GPU to GPU", "pcie": "PCIe", "network": "network"}[self.medium]


GPUS = Path("gpus")
PCIE = Path("pcie")
NETWORK = Path("network")


def rail(index: int) -> Path:
    return Path("network", index)


WRONG_VALUES = "values arrived wrong"
"""What the error of a measurement says when its data was corrupted."""


class Reading(NamedTuple):
    """One measurement. `gb_s` is None when it failed or hung."""

    nodes: Team
    path: Path
    gb_s: float | None
    error: str = ""


class Round(NamedTuple):
    """One path after another, each with the disjoint sets of nodes that are measured over it at the same time."""

    stage: Stage
    teams: dict[Path, list[Team]]


class Measured(NamedTuple):
    """A round that has run."""

    stage: Stage
    readings: list[Reading]


class Reference(NamedTuple):
    """What healthy hardware of this kind reaches, and the least that passes."""

    expected_gb_s: float
    pass_mark_gb_s: float


@dataclass(frozen=True)
class Survey:
    """What is known before the first measurement."""

    nodes: tuple[str, ...]
    seed: int = 0
    paths_alone: tuple[Path, ...] = (GPUS, PCIE)
    rails: int = 0
    switches: Mapping[str, str] = field(default_factory=dict)
    references: Mapping[Path, Reference] = field(default_factory=dict)
    full_test_low: bool = False
    gpus_per_node: int = 1
    message_bytes: int | None = None  # Over the network.
