"""What a log says, before anyone judges it."""

from pydantic import BaseModel, Field, computed_field

from clusterhub.nccl.result import Cause, SizeResult, peak_busbw, total_wrong


class ParsedRun(BaseModel):
    """One table of nccl-tests output, with what was printed around it."""

    collective: str | None = Field(default=None, description="The collective, where the log names it.")
    ranks: int | None = Field(default=None, description="The highest rank plus one.")
    hosts: dict[str, int] = Field(default={}, description="The ranks that the log lists on each host.")
    sizes: list[SizeResult] = Field(default=[], description="Every complete row, as printed.")
    complete: bool = Field(default=False, description="Whether the closing average was printed.")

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
    causes: list[Cause] = []
