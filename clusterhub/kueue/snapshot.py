"""The objects read from one cluster or one set of files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from clusterhub.errors import Invalid
from clusterhub.kueue import objects
from clusterhub.kueue.documents import MAX_DEPTH
from clusterhub.schedulers.kubernetes import Object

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

    def add(self, raws: Iterable[Object]) -> None:
        """Takes in the objects that bear on queues, and ignores the rest."""
        for raw in raws:
            kind = str(raw.get("kind"))
            if kind in _TABLES and _is_kueue_or_core(raw):
                model, table_name = _TABLES[kind]
                item, table = _validate(model, raw), getattr(self, table_name)
                # Excerpts have no names, and must not replace one another.
                table[f"{item.full_name} {len(table)}" if item.name == objects.UNNAMED else item.full_name] = item
            elif kind in _OWNERS:
                owner = _validate(objects.Owner, raw)
                self.owners[f"{kind}/{owner.full_name}"] = owner

    def local_queue(self, namespace: str, name: str) -> objects.LocalQueue | None:
        # A manifest may leave its namespace to `kubectl apply`.
        return self.local_queues.get(f"{namespace or 'default'}/{name}") or self.local_queues.get(name)

    def cluster_queue_name(self, workload: objects.Workload) -> str:
        local_queue = self.local_queue(workload.namespace, workload.queue_name)
        return workload.admitted_by or (local_queue.cluster_queue if local_queue else "")

    @property
    def now(self) -> datetime:
        return self.observed_at or datetime.now(UTC)


def _is_kueue_or_core(raw: Object) -> bool:
    group = str(raw.get("apiVersion") or "").rpartition("/")[0]
    return group in ("", objects.GROUP)


def _validate(model: type[objects.Item], raw: Object) -> Any:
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
