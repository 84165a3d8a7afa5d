"""Reads what the explanations need from a cluster. Nothing here writes."""

from dataclasses import replace
from datetime import UTC, datetime

from clusterhub.errors import Invalid
from clusterhub.kueue.objects import GROUP
from clusterhub.kueue.snapshot import OWNER_KINDS, Snapshot
from clusterhub.remote.kubernetes.client import NAMESPACES, NODES, PODS, Kubernetes, Resource
from clusterhub.remote.kubernetes.errors import KubernetesError, KubernetesForbidden, KubernetesNotFound

_REQUIRED = ("ClusterQueue", "LocalQueue", "ResourceFlavor", "Workload")
# Kinds that stand between a pod and the job that has the Workload.
_GO_BETWEENS = {"Job": "batch", "RayCluster": "ray.io"}


def kueue_resources(kube: Kubernetes) -> dict[str, Resource]:
    resources = kube.discover(GROUP)
    if missing := [kind for kind in _REQUIRED if kind not in resources]:
        raise KubernetesError(
            f"Kueue is not installed: {kube.server} does not serve {missing[0]}.{GROUP}.",
            hint="Install Kueue, or check that the kubeconfig is for the right cluster.",
            code="kueue_not_installed",
        )
    return resources


def read_queues(kube: Kubernetes) -> Snapshot:
    snapshot, resources = Snapshot(observed_at=datetime.now(UTC)), kueue_resources(kube)
    for kind in _REQUIRED:
        _read(kube, snapshot, resources[kind], required=True)
    for resource in filter(None, [resources.get("Cohort"), resources.get("AdmissionCheck"), NAMESPACES, NODES]):
        _read(kube, snapshot, resource)
    if "Cohort" not in resources:  # A release without Cohort objects has none to miss.
        snapshot.complete.add("Cohort")

    _read(kube, snapshot, PODS, fields="status.phase=Pending")
    # Running pods are many, and matter only when they may be what keeps others off the nodes.
    if any(pod.unmet("PodScheduled") for pod in snapshot.pods.values()):
        _read(kube, snapshot, PODS, fields="status.phase=Running")
    between = {owner.kind for pod in snapshot.pods.values() if not snapshot.workloads_of(pod) for owner in pod.owners}
    for kind in between & _GO_BETWEENS.keys():
        if served := kube.discover(_GO_BETWEENS[kind]).get(kind):
            _read(kube, snapshot, served)
    return snapshot


def with_job(kube: Kubernetes, snapshot: Snapshot, namespace: str) -> Snapshot:
    """A copy of the snapshot, with the namespace's jobs and pods as they are now."""
    copy = replace(
        snapshot,
        gaps=list(snapshot.gaps),
        pods={key: pod for key, pod in snapshot.pods.items() if pod.namespace != namespace},
        owners={key: owner for key, owner in snapshot.owners.items() if owner.namespace != namespace},
    )
    for resource in [*owner_resources(kube), PODS]:
        _read(kube, copy, resource, namespace)
    return copy


def owner_resources(kube: Kubernetes) -> list[Resource]:
    served = {group: kube.discover(group) for group in OWNER_KINDS}
    return [served[group][kind] for group, kinds in OWNER_KINDS.items() for kind in kinds if kind in served[group]]


def _read(
    kube: Kubernetes,
    snapshot: Snapshot,
    resource: Resource,
    namespace: str | None = None,
    *,
    fields: str = "",
    required: bool = False,
) -> None:
    problems = []
    try:
        for raw in kube.list(resource, namespace, fields=fields):
            try:
                snapshot.add(raw)
            except Invalid as error:  # One malformed job must not hide everyone else's.
                problems.append(error.message)
    except (KubernetesForbidden, KubernetesNotFound) as error:
        if required:
            raise
        problems.append(error.message)
    snapshot.gaps += problems[:3]
    if not (problems or namespace or fields):
        snapshot.complete.add(resource.kind)
