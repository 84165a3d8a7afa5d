"""What users are told about queues. Text that comes from a cluster is untrusted, and bounded in size."""

from datetime import datetime
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.kueue.words import amount

CauseCode = Literal[
    "no_workload",
    "local_queue_missing",
    "local_queue_inactive",
    "cluster_queue_missing",
    "cluster_queue_inactive",
    "namespace_not_selected",
    "resource_not_covered",
    "flavor_mismatch",
    "exceeds_max_quota",
    "waiting_for_quota",
    "blocked_by_queue_head",
    "topology_does_not_fit",
    "waiting_for_admission_check",
    "preempted",
    "backing_off",
    "deactivated",
    "pods_unschedulable",
    "unknown",
]
State = Literal["no_workload", "pending", "deactivated", "quota_reserved", "admitted", "finished"]

_WAITING = "True if it clears by itself, false if someone must act, null if that cannot be told."


class QueueCause(BaseModel):
    code: CauseCode = Field(description="The kind of cause.")
    explanation: str = Field(description="What is in the way, with the numbers.")
    fix: str = Field(description="What to change.")
    waiting_helps: bool | None = Field(False, description=_WAITING)
    evidence: str = Field("", description="The cluster's own words. Empty if worked out from the objects.")


class WorkloadExplanation(BaseModel):
    namespace: str = Field(description="Empty if the source did not say.")
    name: str = Field(description="The Workload's name, or the job's if it has no Workload.")
    owner: str = Field("", description="What it belongs to, such as Job/train.")
    state: State = Field(description="How far admission has got.")
    local_queue: str = Field("", description="The LocalQueue it was submitted to.")
    cluster_queue: str = Field("", description="The ClusterQueue behind that, if known.")
    position: int | None = Field(None, description="Its place in the ClusterQueue's line, from 1; null if not in it.")
    priority: int = Field(0, description="Higher goes first.")
    created_at: datetime | None = Field(None, description="When it was submitted.")
    requests: dict[str, str] = Field(default_factory=dict, description="Total request by resource.")
    causes: list[QueueCause] = Field(default_factory=list, description="Why it is not running, main cause first.")
    waiting_helps: bool | None = Field(None, description=f"{_WAITING} Also null if nothing is in the way.")


class QuotaRow(BaseModel):
    """One resource of one flavor. CPU is in cores, and memory in bytes."""

    flavor: str = Field(description="The ResourceFlavor.")
    resource: str = Field(description="Such as nvidia.com/gpu.")
    nominal: float = Field(description="Its own quota; for a cohort, with what its members lend it.")
    reserved: float | None = Field(description="Held by workloads; null if unknown.")
    borrowed: float | None = Field(description="The part of reserved above nominal.")
    lendable: float = Field(description="The part of nominal that others in the cohort may use.")
    borrowing_limit: float | None = Field(description="Null means no limit.")
    available: float | None = Field(description="What a workload could get now, borrowing included; null if unknown.")
    maximum: float | None = Field(description="The most it could ever get; null if part of the cohort was not read.")

    @property
    def in_words(self) -> dict[str, str]:
        """Each amount in its natural unit, such as 1.5Ti."""
        figures = {name: value for name, value in vars(self).items() if not isinstance(value, str)}
        return {
            name: "unknown" if value is None else amount(Decimal(value), self.resource)
            for name, value in figures.items()
        }


class NodeProblem(BaseModel):
    nodes: str = Field(description="Node names, folded into ranges.")
    count: int = Field(description="How many nodes.")
    problem: str = Field(description="Such as cordoned, or a fault that ClusterHub's inspection found.")


class FlavorHealth(BaseModel):
    flavor: str = Field(description="The ResourceFlavor.")
    summary: str = Field(description="Whether the hardware behind the quota is there.")
    nodes: int | None = Field(description="Nodes that carry its labels; null if nodes were not read.")
    usable_gpus: int | None = Field(description="GPUs on those that are ready, uncordoned and without a known fault.")
    quota_gpus: float = Field(description="GPU quota given out for it over all queues and cohorts.")
    problems: list[NodeProblem] = Field(description="What is wrong with its nodes.")

    @property
    def troubled(self) -> bool:
        short = self.usable_gpus is not None and self.usable_gpus < self.quota_gpus
        return short or self.nodes == 0 or bool(self.problems)


class CauseGroup(BaseModel):
    code: CauseCode = Field(description="The main cause that these workloads share.")
    count: int = Field(description="How many have it.")
    first: str = Field(description="The first of them in line, as namespace/name.")
    explanation: str = Field(description="The explanation for that one.")
    fix: str = Field(description="The fix for that one.")


class ConditionRow(BaseModel):
    type: str = Field(description="The condition's type.")
    status: str = Field(description="True, False or Unknown.")
    reason: str = Field(description="Kueue's reason.")
    message: str = Field(description="Kueue's message.")


class ClusterQueueRow(BaseModel):
    name: str = Field(description="The ClusterQueue's name.")
    active: bool | None = Field(description="Whether it admits work; null if Kueue has not said.")
    cohorts: list[str] = Field(description="Its cohort, then that cohort's ancestors.")
    strategy: str = Field(description="StrictFIFO or BestEffortFIFO.")
    stop_policy: str = Field(description="None, Hold or HoldAndDrain.")
    namespace_selector: str = Field(description="The namespaces that it admits.")
    waiting: int = Field(description="Workloads that are not running.")
    holding: int = Field(description="Workloads that hold its quota.")
    causes: list[QueueCause] = Field(description="What is wrong with the queue itself.")
    quota: list[QuotaRow] = Field(description="By flavor and resource, GPUs first.")


class LocalQueueRow(BaseModel):
    namespace: str = Field(description="Its namespace.")
    name: str = Field(description="The LocalQueue's name.")
    cluster_queue: str = Field(description="The ClusterQueue that it points to.")
    stop_policy: str = Field(description="None, Hold or HoldAndDrain.")
    waiting: int = Field(description="Workloads that are not running.")
    causes: list[QueueCause] = Field(description="What is broken between it and its ClusterQueue.")


class CohortRow(BaseModel):
    name: str = Field(description="The cohort's name.")
    parent: str = Field(description="Its parent cohort; empty for a root.")
    depth: int = Field(description="0 for a root.")
    cluster_queues: list[str] = Field(description="Its direct members.")
    quota: list[QuotaRow] = Field(description="What its members share.")


class Holder(BaseModel):
    workload: str = Field(description="As namespace/name.")
    cluster_queue: str = Field(description="This queue, or another in its cohort tree that is borrowing.")
    state: State = Field(description="quota_reserved means that it holds quota without running yet.")
    priority: int = Field(description="Higher is harder to preempt.")
    holds: str = Field(description="Amounts and flavors.")
    since: datetime | None = Field(description="When it got the quota.")


class PodGroup(BaseModel):
    state: str = Field(description="The phase, with the reason if they are waiting.")
    count: int = Field(description="How many pods.")
    examples: list[str] = Field(description="Up to five of their names.")


class CheckRow(BaseModel):
    name: str = Field(description="The AdmissionCheck.")
    state: str = Field(description="Pending, Ready, Retry or Rejected.")
    message: str = Field(description="What its controller said.")


class Answer(BaseModel):
    summary: str = Field(description="The verdict.")
    observed_at: datetime | None = Field(description="When the objects were read; null if the files do not say.")
    gaps: list[str] = Field(description="What could not be read, and so was not judged.")
    flavors: list[FlavorHealth] = Field(description="The nodes behind the flavors concerned.")


class WaitingAnswer(Answer):
    by_cause: list[CauseGroup] = Field(description="All waiting workloads, grouped by their main cause.")
    workloads: list[WorkloadExplanation] = Field(description="One page of the waiting workloads, in queue order.")
    next_cursor: str | None = Field(description="Pass as cursor for the next page; null on the last.")


class QueueOverview(WaitingAnswer):
    cluster_queues: list[ClusterQueueRow] = Field(description="Those in trouble first.")
    cohorts: list[CohortRow] = Field(description="The cohort trees, each parent before its children.")
    local_queues: list[LocalQueueRow] = Field(description="Those in trouble first.")


class ClusterQueueStatus(WaitingAnswer):
    queue: ClusterQueueRow = Field(description="Its settings and quota.")
    conditions: list[ConditionRow] = Field(description="As Kueue wrote them.")
    cohorts: list[CohortRow] = Field(description="The cohorts above it, root first.")
    holders: list[Holder] = Field(description="The largest holders of the quota that it draws on.")


class LocalQueueExplanation(WaitingAnswer):
    queue: LocalQueueRow = Field(description="Its settings, and what is broken.")
    conditions: list[ConditionRow] = Field(description="As Kueue wrote them.")
    cluster_queue: ClusterQueueRow | None = Field(description="Null if it does not exist.")
    namespace_selected: bool | None = Field(description="Whether the ClusterQueue admits this namespace, if known.")


class JobExplanation(Answer):
    job: str = Field(description="What the name was found to be, such as Job/train.")
    workload: WorkloadExplanation = Field(description="Its Workload; of several, the newest that is held up.")
    conditions: list[ConditionRow] = Field(description="The Workload's, as Kueue wrote them.")
    cluster_queue: ClusterQueueRow | None = Field(description="Null if unknown.")
    checks: list[CheckRow] = Field(description="Its admission checks.")
    pods: list[PodGroup] = Field(description="Its pods, by state.")
