"""The hardware that a run is judged against: what the cluster should have, not what happens to work today."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.errors import Invalid

FabricKind = Literal["InfiniBand", "RoCE", "EFA", "Slingshot", "RDMA", "Ethernet", "NVLink"]

FASTEST_PORT_GBIT_S = 800
_EXAMPLE = 'Write the ports of one node, such as "8 x 400G InfiniBand", "3200G EFA" or "100G Ethernet".'
_GENERATIONS = {"edr": 100, "hdr": 200, "ndr": 400, "xdr": 800}
_KINDS: dict[FabricKind, str] = {
    "RoCE": r"roce|spectrum",
    "InfiniBand": r"infini.?band|(?<![a-wyz])(?:ib|[fehnx]dr)(?![a-z])",
    "EFA": r"(?<![a-z])efa|elastic fabric",
    "Slingshot": r"slingshot",
    "RDMA": r"rdma",
    "Ethernet": r"ethernet|tcp|gbe|socket|none",
    "NVLink": r"nvlink|nvswitch|pcie",
}
_COUNT = re.compile(r"(?<![\w.])(\d{1,3}) ?[x\u00d7*]|(?<![a-z])[x\u00d7*] ?(\d{1,2})(?![\w.])|(?<=[gbs])x(\d{1,2})\b")
_RATE = re.compile(r"(\d{1,5}(?:\.\d{1,2})?) ?([gt])(?:b|\b|x)|[fehnx]dr(\d{3})")


class Fabric(BaseModel, frozen=True):
    """The network ports of one node that carry the GPUs' traffic."""

    kind: FabricKind
    rails: int | None = None
    gbit_s: float | None = None

    @property
    def is_rdma(self) -> bool:
        return self.kind not in ("Ethernet", "NVLink")

    def __str__(self) -> str:
        if self.kind == "EFA" and self.rails and self.gbit_s:  # It is sold by the node's total.
            return f"{self.rails * self.gbit_s:g}G EFA"
        count = f"{self.rails} x " if self.rails else ""
        rate = f"{self.gbit_s:g}G " if self.gbit_s else ""
        return f"{count}{rate}{self.kind}"


class Hardware(BaseModel):
    gpu: str | None = None
    gpus_per_node: int | None = None
    nodes: int | None = Field(default=None, description="The whole cluster's, of which a run may use only some.")
    fabric: Fabric | None = None
    fabric_origin: Literal["declared", "inspected", "logged"] = "declared"
    nvlink: bool | None = None
    nvlink_domains: int = 1
    pcie_generation: int | None = None
    drivers: dict[str, str] = Field(default={}, description="By host.")
    rail_faults: dict[str, list[str]] = Field(default={}, description="By host, such as 'mlx5_3 is down'.")


def parse_interconnect(text: str) -> Fabric:
    """Reads a fabric as vendors and users write it."""
    words = re.sub(r"(?<=\d),(?=\d{3})", "", " ".join(text.lower().split())[:200])
    count, rate = _COUNT.search(words), _RATE.search(words)
    rails = int(count[count.lastindex or 0]) if count else None
    gbit_s: float | None = next((speed for name, speed in _GENERATIONS.items() if name in words), None)
    if rate:
        gbit_s = float(rate[3] or rate[1]) * (1000 if rate[2] == "t" else 1)
    kind = next((kind for kind, pattern in _KINDS.items() if re.search(pattern, words)), None)
    if rails and rails >= 4 and gbit_s and gbit_s >= 100 and kind in (None, "Ethernet") and "tcp" not in words:
        kind = "RoCE" if kind else "RDMA"  # Nobody builds that many rails for TCP.
    if kind is None or rails == 0 or gbit_s == 0:
        raise Invalid(f"{text[:80]!r} does not name a kind of interconnect.", hint=_EXAMPLE)
    if rails and gbit_s and gbit_s > FASTEST_PORT_GBIT_S:
        gbit_s /= rails  # "3.2T (8 x 400G)" gives the node's total first.
    return Fabric(kind=kind, rails=rails, gbit_s=gbit_s)


def completed(declared: Fabric, found: Fabric | None, gpus_per_node: int | None) -> Fabric | None:
    """The declared fabric, with whatever it leaves unsaid taken from the one that was found."""
    if declared.kind == "NVLink":  # It says nothing about the network.
        return found
    if not declared.is_rdma:
        return declared
    known = found if found and declared.kind in (found.kind, "RDMA") else Fabric(kind=declared.kind)
    rails, gbit_s = declared.rails or known.rails, declared.gbit_s or known.gbit_s
    if declared.gbit_s and not declared.rails and (declared.kind == "EFA" or declared.gbit_s > FASTEST_PORT_GBIT_S):
        rails = (known.rails if declared.kind == "EFA" else None) or gpus_per_node or 1  # The rate is the node's total.
        gbit_s = declared.gbit_s / rails
    return Fabric(kind=known.kind, rails=rails, gbit_s=gbit_s)
