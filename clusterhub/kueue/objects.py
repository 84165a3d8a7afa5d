"""The fields of Kubernetes objects that explanations use, alike for v1beta1 and v1beta2.

Everything else, environment values included, is dropped on reading.
"""

from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)
from pydantic.alias_generators import to_camel

from clusterhub.errors import Invalid
from clusterhub.schedulers.kubernetes import Object, pod_requests, quantity

GROUP = "kueue.x-k8s.io"
QUEUE_LABEL = f"{GROUP}/queue-name"
UNNAMED = "(unnamed)"


def _quantity(value: object) -> Decimal:
    try:
        return quantity(value)
    except Invalid as error:
        raise ValueError(error.message) from None


def _text(value: object) -> object:
    # People write `status: False` and `gpu: true` without quotes.
    return str(value).lower() if isinstance(value, int) else value


def _one_plain_line(text: str) -> str:
    # Chat programs curl the quotes of a pasted message.
    return " ".join(text[:32_768].replace("\u2019", "'").replace("\u201c", '"').replace("\u201d", '"').split())


Name = Annotated[str, StringConstraints(max_length=317)]
Message = Annotated[str, AfterValidator(_one_plain_line)]
Label = Annotated[Name, BeforeValidator(_text)]
Quantity = Annotated[Decimal, BeforeValidator(_quantity)]
Time = Annotated[datetime, AfterValidator(lambda time: time if time.tzinfo else time.replace(tzinfo=UTC))]


def at(*paths: str, **options: Any) -> Any:
    """A field read from the first of these dotted paths that exists."""
    return Field(validation_alias=AliasChoices(*(AliasPath(*path.split(".")) for path in paths)), **options)


class Part(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)


class Condition(Part):
    type: Name
    status: Label = ""
    reason: Name = ""
    message: Message = ""
    last_transition_time: Time | None = None


class Reference(Part):
    kind: Name = ""
    name: Name = ""
    uid: Name = ""


class Item(Part):
    kind: Name
    name: Name = at("metadata.name", "metadata.generateName", default=UNNAMED)
    namespace: Name = at("metadata.namespace", default="")
    uid: Name = at("metadata.uid", default="")
    labels: dict[Name, Label] = at("metadata.labels", default_factory=dict)
    created_at: Time | None = at("metadata.creationTimestamp", default=None)
    owners: list[Reference] = at("metadata.ownerReferences", default_factory=list)
    conditions: list[Condition] = at("status.conditions", default_factory=list)

    @property
    def full_name(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name

    def condition(self, type_: str) -> Condition | None:
        for condition in self.conditions:
            if condition.type == type_:
                return condition
        return None

    def met(self, type_: str) -> Condition | None:
        return found if (found := self.condition(type_)) and found.status.lower() == "true" else None

    def unmet(self, type_: str) -> Condition | None:
        return found if (found := self.condition(type_)) and found.status.lower() == "false" else None


class Requirement(Part):
    key: Name
    operator: Name
    values: list[Label] = Field(default_factory=list)


class Selector(Part):
    match_labels: dict[Name, Label] = Field(default_factory=dict)
    match_expressions: list[Requirement] = Field(default_factory=list)


class Taint(Part):
    key: Name = ""
    value: Label = ""
    effect: Name = ""
    operator: Name = ""  # Only in tolerations, which otherwise have the same fields.

    def __str__(self) -> str:
        return self.key + (f"={self.value}" if self.value else "") + f":{self.effect}"


class PodSpec(Part):
    requests: dict[Name, Decimal]
    node_name: Name = ""
    node_selector: dict[Name, Label] = Field(default_factory=dict)
    affinity_terms: list[Selector] = at(
        "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms", default_factory=list
    )
    tolerations: list[Taint] = Field(default_factory=list)
    scheduling_gates: list[Reference] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _add_requests(cls, spec: Object) -> Object:
        try:
            return {**spec, "requests": pod_requests(spec)}
        except Invalid as error:
            raise ValueError(error.message) from None
        except (AttributeError, TypeError):
            raise ValueError("the containers or their resources are not laid out as in a pod") from None


class PodSet(Part):
    name: Name = "main"
    count: int = Field(1, ge=0, le=2**31)
    min_count: int | None = Field(None, ge=0, le=2**31)
    spec: PodSpec = at("template.spec", "spec", default_factory=lambda: PodSpec.model_validate({}))


class PodSetAmounts(Part):
    """What a pod set asks for or was given, as Kueue worked it out."""

    name: Name = "main"
    count: int | None = Field(None, ge=0, le=2**31)
    flavors: dict[Name, Name] = Field(default_factory=dict)
    amounts: dict[Name, Quantity] = at("resourceUsage", "resources", default_factory=dict)


class CheckState(Part):
    name: Name
    state: Name = "Pending"
    message: Message = ""


class Workload(Item):
    queue_name: Name = at("spec.queueName", default="")
    priority: int = at("spec.priority", default=0)
    active: bool | None = at("spec.active", default=None)
    pod_sets: list[PodSet] = at("spec.podSets", default_factory=list, max_length=64)
    admitted_by: Name = at("status.admission.clusterQueue", "spec.admission.clusterQueue", default="")
    assignments: list[PodSetAmounts] = at("status.admission.podSetAssignments", default_factory=list)
    resource_requests: list[PodSetAmounts] = at("status.resourceRequests", default_factory=list)
    reclaimable: list[PodSetAmounts] = at("status.reclaimablePods", default_factory=list)
    checks: list[CheckState] = at("status.admissionChecks", default_factory=list)
    requeue_at: Time | None = at("status.requeueState.requeueAt", default=None)
    requeue_count: int = at("status.requeueState.count", default=0)

    @cached_property
    def holds_quota(self) -> bool:
        return not self.met("Finished") and bool(self.admitted_by or self.met("QuotaReserved") or self.met("Admitted"))

    def requests(self, pod_set: PodSet) -> dict[str, Decimal]:
        """For all the set's pods. Kueue's own sum is preferred: it knows the defaults and the excluded resources."""
        for stated in self.resource_requests:
            if stated.name == pod_set.name:
                return stated.amounts
        pods = self.pods_left(pod_set)
        return {resource: amount * pods for resource, amount in pod_set.spec.requests.items()}

    def pods_left(self, pod_set: PodSet) -> int:
        """Pods that have finished for good neither hold quota nor ask for it again after an eviction."""
        for finished in self.reclaimable:
            if finished.name == pod_set.name:
                return max(0, pod_set.count - (finished.count or 0))
        return pod_set.count

    def held(self) -> dict[tuple[str, str], Decimal]:
        """By flavor and resource. The admission goes on showing what it was first given."""
        held: dict[tuple[str, str], Decimal] = defaultdict(Decimal)
        pod_sets = {pod_set.name: pod_set for pod_set in self.pod_sets}
        for assignment in self.assignments if self.holds_quota else ():
            given = left = 1
            if (pod_set := pod_sets.get(assignment.name)) and (pods := assignment.count or pod_set.count):
                given, left = pods, min(pods, self.pods_left(pod_set))
            for resource, flavor in assignment.flavors.items():
                held[flavor, resource] += assignment.amounts.get(resource, Decimal()) * left / given
        return held


class ResourceQuota(Part):
    name: Name
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(Part):
    name: Name
    resources: list[ResourceQuota] = Field(default_factory=list, max_length=256)


class ResourceGroup(Part):
    covered_resources: list[Name] = Field(default_factory=list, max_length=256)
    flavors: list[FlavorQuotas] = Field(default_factory=list, max_length=256)


class ResourceTotal(Part):
    name: Name
    total: Quantity = Decimal()


class FlavorTotals(Part):
    name: Name
    resources: list[ResourceTotal] = Field(default_factory=list)


class Cohort(Item):
    parent: Name = at("spec.parentName", "spec.parent", default="")
    groups: list[ResourceGroup] = at("spec.resourceGroups", default_factory=list, max_length=64)


class ClusterQueue(Cohort):
    parent: Name = at("spec.cohortName", "spec.cohort", default="")
    has_spec: Annotated[bool, BeforeValidator(bool)] = at("spec", default=False)
    strategy: Name = at("spec.queueingStrategy", default="BestEffortFIFO")
    namespace_selector: Selector | None = at("spec.namespaceSelector", default=None)
    stop_policy: Name = at("spec.stopPolicy", default="None")
    reclaim: Name = at("spec.preemption.reclaimWithinCohort", default="Never")
    # flavorsUsage leaves out workloads that wait on checks, so it serves only for releases that have nothing else.
    reservations: list[FlavorTotals] | None = at("status.flavorsReservation", "status.flavorsUsage", default=None)
    preempts_own: Name = at("spec.preemption.withinClusterQueue", default="Never")
    admission_mode: Name = at("spec.admissionScope.admissionMode", default="")
    # Kueue writes this only if its configuration has fair sharing on.
    weighted_share: int | None = at("status.fairSharing.weightedShare", default=None)

    @property
    def orders_by_usage(self) -> bool:
        return self.admission_mode == "UsageBasedAdmissionFairSharing"


class LocalQueue(Item):
    cluster_queue: Name = at("spec.clusterQueue", default="")
    deleted_at: Time | None = at("metadata.deletionTimestamp", default=None)
    weight: Quantity = at("spec.fairSharing.weight", default=Decimal(1))
    consumed: dict[Name, Quantity] | None = at(
        "status.fairSharing.admissionFairSharingStatus.consumedResources", default=None
    )
    stop_policy: Name = at("spec.stopPolicy", default="None")


class Flavor(Item):
    node_labels: dict[Name, Label] = at("spec.nodeLabels", default_factory=dict)
    taints: list[Taint] = at("spec.nodeTaints", default_factory=list)
    tolerations: list[Taint] = at("spec.tolerations", default_factory=list)


class AdmissionCheck(Item):
    controller: Name = at("spec.controllerName", default="")


class NodeAddress(Part):
    address: Name = ""


class Node(Item):
    addresses: list[NodeAddress] = at("status.addresses", default_factory=list)
    taints: list[Taint] = at("spec.taints", default_factory=list)
    cordoned: bool = at("spec.unschedulable", default=False)
    capacity: dict[Name, Quantity] = at("status.capacity", default_factory=dict)
    allocatable: dict[Name, Quantity] = at("status.allocatable", default_factory=dict)


class Owner(Item):
    """A Job, JobSet, RayJob, PyTorchJob or anything else that Kueue makes a Workload for."""

    suspended: bool = at("spec.suspend", "spec.runPolicy.suspend", default=False)
    queue_annotation: Name = Field("", validation_alias=AliasPath("metadata", "annotations", QUEUE_LABEL))

    @property
    def meant_for_kueue(self) -> bool:
        return QUEUE_LABEL in self.labels or bool(self.queue_annotation) or self.suspended


class ContainerStatus(Part):
    waiting: Name = at("state.waiting.reason", default="")


class Pod(Owner):
    spec: PodSpec = Field(default_factory=lambda: PodSpec.model_validate({}))
    phase: Name = at("status.phase", default="Pending")
    containers: list[ContainerStatus] = at("status.containerStatuses", default_factory=list)
    workload_name: Name = Field("", validation_alias=AliasPath("metadata", "annotations", f"{GROUP}/workload"))
