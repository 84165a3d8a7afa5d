"""The published figures, read from figures.toml, where each field is explained."""

import re
import tomllib
from importlib.resources import files

from pydantic import BaseModel


class _Strict(BaseModel, extra="forbid", frozen=True):
    pass


class Rack(_Strict):
    nodes: int
    busbw: float


class GpuFigures(_Strict):
    pattern: str
    pcie_generation: int
    gpus_per_node: int = 8
    links: str = "NVLink"
    ring: float | None = None
    ring_from_gpus: int = 4
    few_gpus: float | None = None
    nvls: float | None = None
    two_nodes: float | None = None
    alltoall: float | None = None
    sendrecv: float | None = None
    racks: list[Rack] = []
    bridged: float | None = None
    over_pcie: float | None = None
    sources: list[str]


class FabricFigures(_Strict):
    efficiency: float
    alltoall_efficiency: float
    loopback_efficiency: float
    sources: list[str]


class Latency(_Strict):
    one_node: float
    across_nodes: float
    per_rank: float


class Range(_Strict):
    low: float
    high: float


class Figures(_Strict):
    fabric: FabricFigures
    latency_us: Latency
    pcie: dict[int, Range]
    gpus: list[GpuFigures]

    def for_gpu(self, name: str) -> GpuFigures | None:
        return next((gpu for gpu in self.gpus if re.search(gpu.pattern, name, re.IGNORECASE)), None)


FIGURES = Figures(**tomllib.loads((files(__package__) / "figures.toml").read_text("utf-8")))
