"""Why workloads wait: for a cluster, a ClusterQueue, a LocalQueue, a job, or files that the user brings."""

import io
import threading
from collections.abc import Iterable
from typing import IO, Annotated

from pydantic import Base64Bytes, Field, StringConstraints

from clusterhub.errors import Busy, Invalid, NotFound
from clusterhub.fields import explained
from clusterhub.kueue import answers
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.files import Loader
from clusterhub.kueue.garbage import collecting_seldom
from clusterhub.kueue.results import CauseCode, ClusterQueueStatus, JobExplanation, LocalQueueExplanation, QueueOverview
from clusterhub.models import Cluster, Role
from clusterhub.remote.kubernetes.queues import with_job
from clusterhub.services.actors import Actor
from clusterhub.services.connections import kubernetes_for
from clusterhub.services.operations import Input, operation
from clusterhub.services.paging import Cursor
from clusterhub.services.queues.readings import ClusterChoice, explainer_for, find_kubernetes

ObjectName = Annotated[str, StringConstraints(min_length=1, max_length=320)]
Namespace = Annotated[
    str,
    StringConstraints(max_length=63, pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$"),
    explained("Give one namespace, such as team-a"),
]

# Parsed objects take several times the memory of their text.
_uploads = threading.Semaphore(2)


class OnCluster(Input):
    cluster: ClusterChoice = None
    refresh: bool = Field(False, description="Read the cluster again, even if it was read moments ago. Default: false.")


class Listing(Input):
    cause: CauseCode | None = Field(None, description="List only workloads with this main cause. Default: all.")
    search: str = Field("", max_length=320, description="List only workloads whose name holds this. Default: all.")
    cursor: Cursor = None
    limit: int = Field(10, ge=1, le=500, description="Most waiting workloads to list, 1 to 500. Default: 10.")

    def window(self) -> answers.Window:
        return answers.Window(self.cause, self.search, int(self.cursor or 0), self.limit)


class AskQueues(Listing, OnCluster):
    most_queues: int = Field(10, ge=1, le=500, description="Most queues of each kind to list, 1 to 500. Default: 10.")


class AskClusterQueue(Listing, OnCluster):
    cluster_queue_name: ObjectName = Field(description="The ClusterQueue's name, such as gpu-queue.")


class AskLocalQueue(Listing, OnCluster):
    namespace: Namespace = Field(description="The Kubernetes namespace that holds the LocalQueue.")
    local_queue_name: ObjectName = Field(description="The LocalQueue's name, as in a job's queue-name label.")


class AskJob(OnCluster):
    namespace: Namespace = Field(description="The Kubernetes namespace that the job was submitted to.")
    job_name: ObjectName = Field(
        description="The name of a Job, JobSet, RayJob, PyTorchJob or other owner, or of a Pod or Workload."
    )
    kind: str = Field("", max_length=100, description="Such as RayJob, if kinds share the name. Default: any kind.")


class ExplainFiles(Listing):
    # Stripping the first line's indentation would break the YAML.
    text: Annotated[str, StringConstraints(strip_whitespace=False)] = Field(
        "", description="YAML or JSON from kubectl, a status alone, or one of Kueue's messages."
    )
    file_base64: Base64Bytes | None = Field(None, description="A bundle or a must-gather archive, in base64.")


@operation(Role.VIEWER)
@collecting_seldom()
def list_queues(actor: Actor, request: AskQueues) -> QueueOverview:
    """Lists a cluster's Kueue queues, cohorts and waiting workloads, with the cause of each wait."""
    explainer = explainer_for(find_kubernetes(actor, request.cluster), refresh=request.refresh)
    return answers.overview(explainer, request.window(), request.most_queues)


@operation(Role.VIEWER)
@collecting_seldom()
def get_cluster_queue_status(actor: Actor, request: AskClusterQueue) -> ClusterQueueStatus:
    """Explains why a ClusterQueue is not admitting workloads."""
    cluster, name = find_kubernetes(actor, request.cluster), request.cluster_queue_name
    explainer = explainer_for(cluster, refresh=request.refresh)
    return answers.cluster_queue_status(explainer, name, request.window())


@operation(Role.VIEWER)
@collecting_seldom()
def explain_local_queue(actor: Actor, request: AskLocalQueue) -> LocalQueueExplanation:
    """Explains a LocalQueue's chain to its ClusterQueue, and what waits in it."""
    explainer = explainer_for(find_kubernetes(actor, request.cluster), refresh=request.refresh)
    return answers.local_queue_explanation(explainer, request.namespace, request.local_queue_name, request.window())


@operation(Role.VIEWER)
@collecting_seldom()
def explain_job_scheduling(actor: Actor, request: AskJob) -> JobExplanation:
    """Explains why a job is not running, whether waiting will help, and what to change."""
    cluster = find_kubernetes(actor, request.cluster)
    try:
        answer = _explain_job(cluster, request, refresh=request.refresh)
        if request.refresh or answer.workload.state != "no_workload":
            return answer
    except NotFound:
        if request.refresh:
            raise
    # It may be newer than the reading, and "it has no Workload" must not be said of an old one.
    return _explain_job(cluster, request, refresh=True)


@operation(Role.VIEWER)
def explain_files(actor: Actor, request: ExplainFiles) -> QueueOverview:
    """Explains queues from saved objects. No cluster is contacted, and nothing is stored."""
    files = [("The file", io.BytesIO(request.file_base64))] if request.file_base64 else []
    return explain_uploads(files, request)


@collecting_seldom()
def explain_uploads(files: Iterable[tuple[str, IO[bytes]]], request: ExplainFiles) -> QueueOverview:
    files = [*files, *([("The text", io.BytesIO(request.text.encode(errors="replace")))] if request.text else [])]
    if not files:
        raise Invalid("There is nothing to explain.", hint="Give a file, or paste YAML.")
    if not _uploads.acquire(timeout=30):
        raise Busy("The hub is busy reading other uploads.", hint="Try again in a minute.")
    try:
        loader = Loader()
        for name, file in files:
            loader.add_file(name, file)
        return answers.overview(Explainer(loader.snapshot()), request.window())
    finally:
        _uploads.release()


def _explain_job(cluster: Cluster, request: AskJob, *, refresh: bool) -> JobExplanation:
    snapshot = explainer_for(cluster, refresh=refresh).snapshot
    with kubernetes_for(cluster) as kube:
        explainer = Explainer(with_job(kube, snapshot, request.namespace))
    return answers.job_explanation(explainer, request.namespace, f"{request.kind}/{request.job_name}".lstrip("/"))
