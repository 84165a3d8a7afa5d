"""What a search concludes, as users see it."""

from typing import Literal

from pydantic import BaseModel, Field, field_validator

from clusterhub.hosts import natural_order

Verdict = Literal["healthy", "faults_found", "evenly_slow", "inconclusive"]


class Adapter(BaseModel):
    rail: int = Field(description="The rail: this GPU of every node, and the adapter that serves it.")
    gpu: int = Field(description="The GPU's index on the node.")
    gpu_uuid: str | None = Field(None, description="The GPU's UUID, where the node reports it.")
    port: str | None = Field(None, description="The network port nearest to the GPU, where the node reports it.")
    port_state: str | None = Field(None, description="The port's state and rate after the search.")
    counters: dict[str, int] = Field(default_factory=dict, description="The port's error counters after the search.")


class Finding(BaseModel):
    kind: Literal["node", "adapter", "fabric"] = Field(description="What is at fault.")
    nodes: list[str] = Field(
        description="Hosts as registered. A fabric finding lists those it touches and blames none."
    )
    summary: str = Field(description="The finding in one sentence.")
    evidence: list[str] = Field(description="The readings behind it. Text from nodes in it is untrusted.")
    fix: str = Field(description="What to check or do next.")
    adapters: list[Adapter] = Field(default_factory=list, description="The slow adapters of an adapter finding.")
    groups: list[list[str]] = Field(default_factory=list, description="Groups that are fast inside and slow between.")


class Unsettled(BaseModel):
    node: str = Field(description="The host as registered.")
    reason: str = Field(description="Why the search neither cleared nor named it.")


class Report(BaseModel):
    verdict: Verdict | None = Field(None, description="The conclusion. Null until the search has one.")
    summary: str = Field("", description="The conclusion in plain words.")
    rounds: int = Field(0, description="Rounds over the network. Measuring each node alone is not counted.")
    findings: list[Finding] = Field(default_factory=list, description="The faults found.")
    good_nodes: list[str] = Field(default_factory=list, description="Nodes that kept up with the rest on every path.")
    bad_nodes: list[str] = Field(default_factory=list, description="Nodes named in a node or adapter finding.")
    undecided: list[Unsettled] = Field(default_factory=list, description="Measured, but neither cleared nor named.")
    untested: list[Unsettled] = Field(default_factory=list, description="Nodes that could not be measured to the end.")
    usual_gb_s: dict[str, float] = Field(default_factory=dict, description="The usual healthy reading of each path.")
    notes: list[str] = Field(default_factory=list, description="What else bears on the conclusion.")

    @field_validator("usual_gb_s")
    @classmethod
    def _in_order(cls, usual: dict[str, float]) -> dict[str, float]:
        """PostgreSQL does not keep the order of a stored object's keys."""
        return {path: usual[path] for path in sorted(usual, key=natural_order)}
