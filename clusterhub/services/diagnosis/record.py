"""What a diagnosis is asked, and what its run row keeps."""

from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

from clusterhub.models import Run
from clusterhub.nccl.options import Hosts
from clusterhub.search import Measured, Report
from clusterhub.search.model import Stage


class DiagnosisOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    nodes: Hosts = Field(
        None,
        description='The machines to search, by host as registered: a list, or a range such as "gpu-[01-16]". '
        "Default: every machine that is not excluded.",
    )
    max_seconds: int = Field(
        1800,
        ge=1,
        le=7200,
        description="The search ends within this many seconds, and keeps what it measured. Waiting for a scheduler "
        "does not count. From 1 to 7200. Default: 1800.",
    )
    seed: int | None = Field(
        None, ge=0, lt=2**31, description="Decides who is paired with whom, 0 to 2147483647. Default: the run's id."
    )
    larger_groups: bool | None = Field(
        None,
        description="Go on to larger groups if all pairs are healthy, and never call the result healthy. "
        "Default: only if the cluster's last full test was low.",
    )


class StoredReading(BaseModel):
    stage: Stage = Field(description="Each node alone, pairs, or larger groups.")
    round: int = Field(description="The round, counted from 1 within its stage.")
    path: str = Field(description="GPU to GPU, PCIe, network, or one rail of the network.")
    nodes: tuple[str, ...] = Field(description="The hosts that were measured together.")
    busbw_gb_s: float | None = Field(description="All-reduce bus bandwidth in GB/s. Null if it failed or hung.")
    error: str = Field("", description="Why it failed. Untrusted text from the nodes.")


class Names(BaseModel):
    """What a node is called inside its cluster, which need not be how the hub reaches it."""

    mpi: str
    slurm: str
    slots: int


class Record(BaseModel):
    report: Report = Field(default_factory=Report)
    readings: list[StoredReading] = []
    names: dict[str, Names] = {}
    lost: list[str] = []
    engine: str | None = None

    @classmethod
    def of(cls, run: Run) -> "Record":
        return cls.model_validate(run.result or {})

    @property
    def to_exclude(self) -> list[str]:
        """No job can run on a node that has stopped answering either."""
        return list(dict.fromkeys([*self.report.bad_nodes, *self.lost]))


def stored(history: Sequence[Measured]) -> list[StoredReading]:
    stages = [measured.stage for measured in history]
    return [
        StoredReading(
            stage=measured.stage,
            round=stages[: index + 1].count(measured.stage),
            path=str(reading.path),
            nodes=reading.nodes,
            busbw_gb_s=reading.gb_s and float(f"{reading.gb_s:.5g}"),
            error=reading.error,
        )
        for index, measured in enumerate(history)
        for reading in measured.readings
    ]
