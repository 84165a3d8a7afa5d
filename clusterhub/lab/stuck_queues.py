"""A Kueue cluster on a bad day: a job for every cause of waiting."""

from collections.abc import Iterator

from clusterhub.lab.queue_objects import (
    GPU,
    POOL,
    cluster_queue,
    condition,
    flavor,
    job,
    local_queue,
    make,
    minutes_ago,
    no_flavor,
    node,
    quotas,
    refused,
    reserved,
    running,
    workload,
)
from clusterhub.lab.scenarios import Scenario
from clusterhub.schedulers.kubernetes import Object

# Kubernetes calls gpu-94 ready. Only the hub's inspection knows of its fault.
STUCK_QUEUES = Scenario.of("stuck-queues", "gpu-[91-98]").but("gpu-94", ecc_gpus=(5, 5), xids=((5, 48),))

_SPOT = [{"key": "spot", "operator": "Exists"}]
_FULL = f"insufficient unused quota for {GPU} in flavor %s, %d more needed"


def stuck_queues(backlog: int = 0) -> list[Object]:
    """`backlog` adds that many small jobs behind the head of the StrictFIFO queue."""
    sweep = [job(f"vision/sweep-{number}", "batch", 1 + number % 4, age=20) for number in range(backlog)]
    return [*_set_up(), *_holders(), *_waiting(), *sweep, *map(workload, sweep)]


def _set_up() -> Iterator[Object]:
    for name in ("vision", "speech", "interns"):
        yield make("Namespace", name, {}, labels={"gpu-access": "none" if name == "interns" else "full"})
    yield from (node(f"gpu-9{number}", "h100") for number in (1, 2, 3, 4))
    yield node("gpu-95", "h100", cordoned=True)
    yield node("gpu-96", "h100", healthy_gpus=7)
    yield from (node(f"gpu-9{number}", "h100-spot") for number in (7, 8))
    yield flavor("h100")
    yield flavor("h100-spot", nodeTaints=[{"key": "spot", "value": "true", "effect": "NoSchedule"}])
    active = {"conditions": [condition("Active", True, "Active")]}
    yield make("AdmissionCheck", "provisioning", {"controllerName": "kueue.x-k8s.io/provisioning-request"}, active)
    yield make("Cohort", "company", {})
    yield make("Cohort", "research", {"parentName": "company"})

    selector = {"matchLabels": {"gpu-access": "full"}}
    missing = "Can't admit new workloads: references missing ResourceFlavor(s): a100."
    checks = {"admissionChecks": [{"name": "provisioning"}]}
    yield cluster_queue(
        "vision", quotas({"h100": 16}, borrowingLimit=0), cohortName="research", namespaceSelector=selector
    )
    yield cluster_queue("speech", quotas({"h100": 16}), cohortName="research")
    yield cluster_queue(
        "batch", quotas({"h100": 16}, lendingLimit=0), cohortName="company", queueingStrategy="StrictFIFO"
    )
    yield cluster_queue("spot", quotas({"h100-spot": 16}), admissionChecksStrategy=checks)
    yield cluster_queue("legacy", quotas({"a100": 8}), condition("Active", False, "FlavorNotFound", missing))
    for full_name, target in {
        "vision/training": "vision",
        "vision/batch": "batch",
        "vision/spot": "spot",
        "speech/training": "speech",
        "speech/legacy": "legacy",
        "speech/inference": "inference",
        "interns/training": "vision",
    }.items():
        yield local_queue(full_name, target)
    yield local_queue("speech/paused", "speech", stopPolicy="Hold")


def _holders() -> Iterator[Object]:
    yield from running(
        job("speech/asr-large", "training", 24, age=900), "speech", "h100", ["gpu-91", "gpu-92", "gpu-93"]
    )
    yield from running(job("vision/embeddings", "batch", 8, age=400), "batch", "h100", ["gpu-94"])
    why_not = "0/8 nodes are available: 1 node(s) were unschedulable, 5 Insufficient nvidia.com/gpu."
    yield from running(job("vision/detector", "training", 8, age=95), "vision", "h100", [], why_not)
    scaling = job("vision/scale-up", "spot", 8, age=12, tolerations=_SPOT)
    check = {
        "name": "provisioning",
        "state": "Pending",
        "message": "Waiting for capacity",
        "lastTransitionTime": minutes_ago(12),
    }
    yield from (scaling, reserved(scaling, "spot", "h100-spot", admissionChecks=[check]))


def _waiting() -> Iterator[Object]:
    too_big = (
        f"insufficient quota for {GPU} in flavor h100, previously considered podsets requests (0) "
        "+ current podset request (24) > maximum capacity (16)"
    )
    tainted = "untolerated taint {spot true NoSchedule <nil>} in flavor h100-spot"
    scattered = 'topology "racks" doesn\'t allow to fit any of 1 pod(s)'
    uncovered = "resource rdma/ib unavailable in ClusterQueue"
    unselected = "workload namespace doesn't match ClusterQueue selector"
    for owner, *conditions in [
        (job("vision/llm-70b", "training", 24, age=2900), no_flavor(too_big)),
        (job("vision/segmenter", "training", 8, age=70), no_flavor(_FULL % ("h100", 8))),
        (job("vision/thumbnails", "batch", 1, age=180),),
        (job("vision/captions", "batch", 2, age=150, nodeSelector={POOL: "h100"}),),
        (job("vision/cheap-run", "spot", 4, age=310), no_flavor(tainted)),
        (job("vision/one-rack", "spot", 8, age=55, tolerations=_SPOT), no_flavor(scattered)),
        (job("speech/rdma-bench", "training", 8, age=130, requests={"rdma/ib": "1"}), no_flavor(uncovered)),
        (job("speech/typo", "trainig", 8, age=600), refused("LocalQueue trainig doesn't exist", "Inadmissible")),
        (job("speech/on-hold", "paused", 8, age=480), refused("LocalQueue paused is inactive", "Inadmissible")),
        (job("speech/serve", "inference", 1, age=85), refused("ClusterQueue inference doesn't exist", "Inadmissible")),
        (job("speech/old-model", "legacy", 8, age=4000), refused("ClusterQueue legacy is inactive", "Inadmissible")),
        (job("interns/first-try", "training", 1, age=45), refused(unselected)),
        (job("speech/licensed", "training", 1, age=25), refused("the licence server has no seat free")),
    ]:  # fmt: skip
        yield from (owner, workload(owner, *conditions))

    yield (head := job("vision/nightly", "batch", 16, age=240))
    yield workload(head, no_flavor(_FULL % ("h100", 8)), spec={"priority": 10})
    yield job("speech/unlabelled", "", 1, age=15)
    yield (bumped := job("speech/distil", "training", 8, age=200))
    why = "Preempted to accommodate a workload (UID: UNKNOWN) due to prioritization in the ClusterQueue"
    yield workload(bumped, refused(why), condition("Evicted", True, "Preempted", why))
    yield (slow := job("speech/slow-image", "training", 8, age=140))
    why = "Exceeded the PodsReady timeout"
    evicted = [
        condition("Evicted", True, "PodsReadyTimeout", why),
        condition("Requeued", False, "PodsReadyTimeout", why),
    ]
    yield workload(slow, refused(why), *evicted, requeueState={"count": 3, "requeueAt": minutes_ago(-60)})
    yield (dropped := job("speech/gave-up", "training", 8, age=1500))
    why = "The workload is deactivated due to exceeding the maximum number of re-queuing retries"
    evicted = [refused(why), condition("Evicted", True, "DeactivatedDueToRequeuingLimitExceeded", why)]
    yield workload(dropped, *evicted, spec={"active": False})
