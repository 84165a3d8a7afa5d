"""What one scheduler says about one node."""

from pydantic import BaseModel, Field

_TITLES = {"pbs": "PBS", "lsf": "LSF", "gridengine": "Grid Engine", "htcondor": "HTCondor"}


class SchedulerView(BaseModel):
    scheduler: str = Field(description="slurm, kubernetes or ray.")
    error: str | None = Field(None, description="Why it could not be asked, or why its answer settles nothing.")
    node_name: str | None = Field(None, description="The scheduler's name for the node.")
    state: str | None = Field(None, description="The node's state in the scheduler's own words.")
    responding: bool | None = Field(None, description="Whether the node answers the scheduler, if that is known.")
    unavailable: str | None = Field(None, description="Why it starts no work there: drained, cordoned, down...")
    gpu_type: str | None = Field(None, description="Its name for the node's GPUs.")
    gpus_total: int | None = Field(None, description="GPUs or MIG slices that it manages on the node.")
    gpus_held: int | None = Field(None, description="How many of those it has given out. Null if it does not say.")
    held_indices: list[int] | None = Field(None, description="Which ones, in its own numbering, if it says.")
    holders: list[str] = Field([], description="The jobs, pods or placement groups that hold them.")
    partitions: list[str] = Field([], description="The node's Slurm partitions.")
    command: str = Field("", description="How it was asked.")
    evidence: str = Field("", description="The part of its answer that this rests on.")


def scheduler_title(scheduler: str) -> str:
    return _TITLES.get(scheduler, scheduler.capitalize())
