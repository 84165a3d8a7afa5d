"""The objects read from one cluster or one set of files."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from clusterhub.errors import Invalid
from clusterhub.kueue import objects
from clusterhub.kueue.documents import MAX_DEPTH
from clusterhub.schedulers.kubernetes import Object

EPOCH = datetime.fromtimestamp(0, UTC)
# The kinds that Kueue has integrations for, by API group, in the order in which a bare name is looked up.
OWNER_KINDS = {
    "batch": ("Job",),
    "jobset.x-k8s.io": ("JobSet",),
    "ray.io": ("RayJob", "RayCluster", "RayService"),
    "kubeflow.org": ("PyTorchJob", "MPIJob", "TFJob", "XGBoostJob", "PaddleJob", "JAXJob"),
    "trainer.kubeflow.org": ("TrainJob",),
    "workload.codeflare.dev": ("AppWrapper",),
    "leaderworkerset.x-k8s.io": ("LeaderWorkerSet",),
    "sparkoperator.k8s.io": ("SparkApplication",),
    "apps": ("Deployment", "StatefulSet", "ReplicaSet"),
}
_OWNERS = frozenset(kind for kinds in OWNER_KINDS.values() for kind in kinds)
_TABLES: dict[str, tuple[type[objects.Item], str]] = {
    "ClusterQueue": (objects.ClusterQueue, "cluster_queues"),
    "Cohort": (objects.Cohort, "cohorts"),
    "ResourceFlavor": (objects.Flavor, "flavors"),
    "AdmissionCheck": (objects.AdmissionCheck, "checks"),
    "Namespace": (objects.Item, "namespaces"),
    "Node": (objects.Node, "nodes"),
    "LocalQueue": (objects.LocalQueue, "local_queues"),
    "Workload": (objects.Workload, "workloads"),
    "Pod": (objects.Pod, "pods"),
}


@dataclass
class Snapshot:
    """Tables are keyed by `name` or `namespace/name`, and owners by `Kind/namespace/name`."""

    observed_at: datetime | None = None
    # Only for these kinds does an object's absence prove that it does not exist.
    complete: set[str] = field(default_factory=set)
    gaps: list[str] = field(default_factory=list)
    # What the hub's own inspections found wrong, by node name.
    node_faults: dict[str, str] = field(default_factory=dict)

    cluster_queues: dict[str, objects.ClusterQueue] = field(default_factory=dict)
    cohorts: dict[str, objects.Cohort] = field(default_factory=dict)
    flavors: dict[str, objects.Flavor] = field(default_factory=dict)
    checks: dict[str, objects.AdmissionCheck] = field(default_factory=dict)
    namespaces: dict[str, objects.Item] = field(default_factory=dict)
    nodes: dict[str, objects.Node] = field(default_factory=dict)
    local_queues: dict[str, objects.LocalQueue] = field(default_factory=dict)
    workloads: dict[str, objects.Workload] = field(default_factory=dict)
    pods: dict[str, objects.Pod] = field(default_factory=dict)
    owners: dict[str, objects.Owner] = field(default_factory=dict)

    def add(self, raw: Object) -> None:
        """Takes in an object that bears on queues, and ignores any other."""
        if item := read_item(raw):
            table = getattr(self, _TABLES[item.kind][1] if item.kind in _TABLES else "owners")
            key = item.full_name if item.kind in _TABLES else owner_key(item.namespace, item)
            # Excerpts have no names, and must not replace one another.
            table[f"{key} {len(table)}" if item.name == objects.UNNAMED else key] = item

    def size(self) -> int:
        return len(self.owners) + sum(len(getattr(self, table)) for _, table in _TABLES.values())

    def local_queue(self, namespace: str, name: str) -> objects.LocalQueue | None:
        # A manifest may leave its namespace to `kubectl apply`.
        return self.local_queues.get(f"{namespace or 'default'}/{name}") or self.local_queues.get(name)

    def cluster_queue_name(self, workload: objects.Workload) -> str:
        local_queue = self.local_queue(workload.namespace, workload.queue_name)
        return workload.admitted_by or (local_queue.cluster_queue if local_queue else "")

    def workloads_of(self, item: objects.Item) -> list[objects.Workload]:
        """The Workloads of a job or pod, or of the nearest thing above it that has any. Newest first."""
        named = [item.labels.get(f"{objects.GROUP}/{label}") for label in ("prebuilt-workload-name", "pod-group-name")]
        for name in [*named, getattr(item, "workload_name", "")]:
            if name and (workload := self.workloads.get(f"{item.namespace}/{name}")):
                return [workload]
        references = [objects.Reference(kind=item.kind, name=item.name, uid=item.uid)]
        # A JobSet owns Jobs, which own pods; no integration goes deeper than this.
        for _ in range(4):
            keys = [(reference, owner_key(item.namespace, reference)) for reference in references[:4]]
            for reference, key in keys:
                # A job that was deleted and made again has the same name but another UID.
                found = [
                    workload
                    for uid, workload in self._by_owner.get(key, [])
                    if uid == reference.uid or not uid or not reference.uid
                ]
                if found:
                    return found
            known = [item if reference.kind == item.kind else self.owners.get(key) for reference, key in keys]
            references = [reference for owner in known if owner for reference in owner.owners]
        return []

    @cached_property
    def _by_owner(self) -> dict[str, list[tuple[str, objects.Workload]]]:
        index = defaultdict(list)
        for workload in sorted(self.workloads.values(), key=lambda each: each.created_at or EPOCH, reverse=True):
            for owner in workload.owners:
                index[owner_key(workload.namespace, owner)].append((owner.uid, workload))
        return index

    @property
    def now(self) -> datetime:
        return self.observed_at or datetime.now(UTC)


def owner_key(namespace: str, owner: objects.Reference | objects.Item) -> str:
    return f"{owner.kind}/{namespace}/{owner.name}"


def read_item(raw: Object) -> objects.Item | None:
    kind, group = str(raw.get("kind")), str(raw.get("apiVersion") or "").rpartition("/")[0]
    if kind in _TABLES and group in ("", objects.GROUP):
        return _validate(_TABLES[kind][0], raw)
    return _validate(objects.Owner, raw) if kind in _OWNERS else None


def _validate(model: type[objects.Item], raw: Object) -> objects.Item:
    try:
        try:
            return model.model_validate(raw)
        except ValidationError:
            # Kubernetes reads null as absent. Few objects have one, so the copy is made only for those.
            return model.model_validate(_without_nulls(raw))
    except ValidationError as error:
        metadata, problem = raw.get("metadata"), error.errors()[0]
        name = str(metadata.get("name", "") if isinstance(metadata, dict) else "")[:253]
        place = ".".join(map(str, problem["loc"]))[:200]
        said = problem["msg"].removeprefix("Value error, ").rstrip(".")
        raise Invalid(f"{raw['kind']} {name or objects.UNNAMED} cannot be read at {place}: {said}.") from None


def _without_nulls(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return {key: _without_nulls(item, depth + 1) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item, depth + 1) for item in value if item is not None]
    return value
