"""The hardware that a run is judged against."""

from typing import Literal

from pydantic import BaseModel

FabricKind = Literal["InfiniBand", "RoCE", "EFA", "Slingshot", "RDMA", "TCP"]


class Fabric(BaseModel):
    kind: FabricKind
    rails: int | None = None
    gbit_s: float | None = None


class Hardware(BaseModel):
    gpu: str | None = None
    gpus_per_node: int | None = None
    fabric: Fabric | None = None


class Standard(BaseModel):
    contracted_gb_s: float | None = None
    margin_percent: float = 15
