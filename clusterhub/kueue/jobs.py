"""Jobs that Kueue has made no Workload for."""

from clusterhub.kueue.objects import QUEUE_LABEL, Owner, Pod
from clusterhub.kueue.results import QueueCause
from clusterhub.kueue.snapshot import Snapshot


def no_workload(job: Owner, snapshot: Snapshot) -> QueueCause:
    namespace, queue_name = snapshot.namespaces.get(job.namespace), job.labels.get(QUEUE_LABEL)
    fix = f"Add the label {QUEUE_LABEL}, naming a LocalQueue, to the {job.kind} itself, and submit it again."
    if not queue_name and job.queue_annotation:
        why = f"It has {QUEUE_LABEL} as an annotation, and Kueue reads only the label."
    elif not queue_name:
        why = f"It has no {QUEUE_LABEL} label, so Kueue does not manage it."
    elif "Workload" not in snapshot.complete and not snapshot.workloads:
        why, fix = "Its Workload is not among the objects given.", "Add `kubectl get workloads -A -o yaml`."
        return QueueCause(code="no_workload", explanation=why, fix=fix, waiting_helps=None)
    elif namespace and _on_openshift(namespace.labels, snapshot):
        why = f"On OpenShift, Kueue ignores namespace {job.namespace} until it is labelled."
        fix = f"Run: oc label namespace {job.namespace} kueue.openshift.io/managed=true"
    else:
        why = "It has the queue label, so Kueue is not running, or ignores this kind of job or this namespace."
        fix = (
            f"Check that the controller runs, that its integrations.frameworks covers {job.kind}, and that its "
            "managedJobsNamespaceSelector matches the namespace."
        )
    explanation = f"Kueue has made no Workload for this {job.kind}. {why}"
    return QueueCause(code="no_workload", explanation=explanation, fix=fix)


def unmanaged(snapshot: Snapshot) -> list[Owner]:
    jobs = [*snapshot.owners.values(), *snapshot.pods.values()]
    return [
        job
        for job in jobs
        if (job.meant_for_kueue or len(jobs) == 1)
        and job.kind not in ("Deployment", "ReplicaSet", "StatefulSet", "LeaderWorkerSet")
        and not (job.owners or has_ended(job) or snapshot.workloads_of(job))
    ]


def has_ended(job: Owner) -> bool:
    ended = any(job.met(type_) for type_ in ("Complete", "Completed", "Succeeded", "Failed"))
    return ended or (isinstance(job, Pod) and job.phase in ("Succeeded", "Failed"))


def _on_openshift(labels: dict[str, str], snapshot: Snapshot) -> bool:
    """Whether this is an OpenShift namespace that lacks the label."""
    return "openshift-kueue-operator" in snapshot.namespaces and labels.get("kueue.openshift.io/managed") != "true"
