"""What a log says, before anyone judges it."""

from pydantic import BaseModel, Field, computed_field

from clusterhub.nccl.result import Cause, SizeResult, peak_busbw, total_wrong


class Network(BaseModel):
    """What NCCL_DEBUG=INFO reveals of the path between nodes."""

    transport: str | None = Field(default=None, description="NCCL's network, such as IB or Socket.")
    gpudirect: bool | None = Field(default=None, description="Whether every node's adapters read GPU memory directly.")
    link_layer: str | None = Field(default=None, description="InfiniBand, RoCE, EFA or Slingshot.")
    port_rates_gbit_s: list[float] = Field(default=[], description="The ports of the best-equipped node.")
    shortfall: Cause | None = Field(default=None, description="Sockets or no GPUDirect: a fault where there is RDMA.")


class ParsedRun(BaseModel):
    """One table of nccl-tests output, with what was printed around it."""

    collective: str | None = Field(default=None, description="The collective, where the log names it.")
    inferred_collective: str | None = Field(default=None, description="The one collective that fits the rows.")
    ranks: int | None = Field(default=None, description="The highest rank plus one.")
    inferred_ranks: int | None = Field(default=None, description="The group size that the rows' arithmetic implies.")
    groups: int = Field(default=1, description="How many groups ran side by side; a bandwidth is that of one.")
    hosts: dict[str, int] = Field(default={}, description="The ranks that the log lists on each host.")
    last_device: int | None = Field(default=None, description="The GPU index of the highest rank.")
    gpu: str | None = Field(default=None, description="The GPU model that most ranks have.")
    backend: str | None = Field(default=None, description="nccl or rccl, where the log gives its version.")
    nccl_version: str | None = None
    env: dict[str, str] = Field(default={}, description="The variables that NCCL says it read.")
    network: Network = Network()
    sizes: list[SizeResult] = Field(default=[], description="Every complete row, as printed.")
    avg_busbw_gb_s: float | None = Field(default=None, description="The printed mean, which small sizes drag down.")
    out_of_bounds: int | None = Field(default=None, description="How many value checks failed.")
    complete: bool = Field(default=False, description="Whether the closing average was printed.")
    crashed: bool = Field(default=False, description="Whether a rank or the launcher reported a fatal error.")
    causes: list[Cause] = []
    last_lines: list[str] = Field(default=[], description="The last lines that report trouble, else the last lines.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def peak_busbw_gb_s(self) -> float | None:
        return peak_busbw(self.sizes)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def wrong(self) -> int | None:
        return total_wrong(size.wrong for size in self.sizes)


class ParsedLog(BaseModel):
    runs: list[ParsedRun] = []
    causes: list[Cause] = Field(default=[], description="Those of every run, and of launches that printed no table.")
    last_lines: list[str] = Field(default=[], description="The last lines that report trouble, else the last lines.")
