"""Explains every workload in a snapshot."""

from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from clusterhub.kueue import status_causes
from clusterhub.kueue.flavor_causes import FlavorCauses, unrecognised
from clusterhub.kueue.flavors import refusals
from clusterhub.kueue.hardware import Hardware
from clusterhub.kueue.jobs import no_workload, unmanaged
from clusterhub.kueue.messages import read_obstacles
from clusterhub.kueue.objects import QUEUE_LABEL, ClusterQueue, Condition, Owner, Pod, Workload
from clusterhub.kueue.order import in_order
from clusterhub.kueue.outdated import is_outdated
from clusterhub.kueue.queue_causes import QueueCauses
from clusterhub.kueue.quota import Ledger
from clusterhub.kueue.results import QueueCause, State, WorkloadExplanation
from clusterhub.kueue.snapshot import Snapshot
from clusterhub.kueue.words import amount, clip, count, is_gpu, listing

# Kueue sets these workloads aside, so they hold nobody up.
_OUT_OF_LINE = {
    "local_queue_missing",
    "local_queue_inactive",
    "cluster_queue_missing",
    "namespace_not_selected",
    "deactivated",
}
_NOT_TRIED = ("PendingEvaluation", "Reactivated")


class Explainer:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.ledger = Ledger(snapshot)
        self.hardware = Hardware(snapshot)
        self.queue_causes = QueueCauses(snapshot, self.ledger)
        self._lines: dict[str, list[tuple[Workload, WorkloadExplanation]]] = {}
        self._by_queue: dict[str, list[Workload]] = defaultdict(list)
        for workload in snapshot.workloads.values():
            self._by_queue[snapshot.cluster_queue_name(workload)].append(workload)

    def everything(self) -> list[WorkloadExplanation]:
        """Queue by queue, and then the jobs that Kueue has made no Workload for."""
        explained = [explanation for name in sorted(self._by_queue) for _, explanation in self.line(name)]
        return explained + [self.without_workload(job) for job in unmanaged(self.snapshot)]

    def line(self, queue_name: str) -> list[tuple[Workload, WorkloadExplanation]]:
        """A ClusterQueue's workloads, in the order in which Kueue tries them."""
        if queue_name not in self._lines:
            queue = self.snapshot.cluster_queues.get(queue_name)
            words = FlavorCauses(queue, self.ledger.queues.get(queue_name, {}))
            workloads = in_order(self._by_queue.get(queue_name, []), queue, self.snapshot)
            line = [(workload, self._explain(workload, queue_name, queue, words)) for workload in workloads]
            if queue:
                self._number(line, queue)
            for _, explanation in line:
                explanation.waiting_helps = _waiting_helps(explanation.causes)
            self._lines[queue_name] = line
        return self._lines[queue_name]

    def of(self, workload: Workload) -> WorkloadExplanation:
        line = self.line(self.snapshot.cluster_queue_name(workload))
        return next(explanation for other, explanation in line if other is workload)

    def pods(self, workload: Workload) -> list[Pod]:
        return self._pods_by_workload.get(workload.full_name, [])

    def without_workload(self, job: Owner) -> WorkloadExplanation:
        queue_name = job.labels.get(QUEUE_LABEL, "")
        causes = [no_workload(job, self.snapshot), *self.queue_causes.of_chain(job.namespace, queue_name)]
        return WorkloadExplanation(
            namespace=job.namespace,
            name=job.name,
            owner=f"{job.kind}/{job.name}",
            state="no_workload",
            local_queue=queue_name,
            created_at=job.created_at,
            causes=causes,
            waiting_helps=_waiting_helps(causes),
        )

    def flavor_names(self, workload: Workload) -> list[str]:
        """Those it was given, or else those of its queue."""
        given = [flavor for assignment in workload.assignments for flavor in assignment.flavors.values()]
        shares = self.ledger.queues.get(self.snapshot.cluster_queue_name(workload), {})
        return list(dict.fromkeys(given or (flavor for flavor, _ in shares)))

    def _explain(
        self, workload: Workload, queue_name: str, queue: ClusterQueue | None, words: FlavorCauses
    ) -> WorkloadExplanation:
        state: State
        causes: list[QueueCause | None]
        if workload.met("Finished"):
            state, causes = "finished", []
        elif deactivated := status_causes.deactivation(workload):
            state, causes = "deactivated", [deactivated]
        elif not workload.holds_quota:
            state, causes = "pending", list(self._pending(workload, queue, words))
        elif checks := status_causes.pending_checks(workload, self.snapshot):
            state, causes = "quota_reserved", [checks]
        elif evicted := status_causes.eviction(workload, self._names_by_uid):
            state, causes = "admitted", [evicted]
        else:
            pods = self.pods(workload)
            trouble = self.hardware.trouble(self.flavor_names(workload)) if pods else ""
            state, causes = "admitted", [status_causes.unschedulable(pods, trouble)]

        totals: dict[str, Decimal] = defaultdict(Decimal)
        for pod_set in workload.pod_sets:
            for resource, value in workload.requests(pod_set).items():
                totals[resource] += value
        return WorkloadExplanation(
            namespace=workload.namespace,
            name=workload.name,
            owner=next((f"{owner.kind}/{owner.name}" for owner in workload.owners), ""),
            state=state,
            local_queue=workload.queue_name,
            cluster_queue=queue_name,
            priority=workload.priority,
            created_at=workload.created_at,
            requests={name: amount(totals[name], name) for name in sorted(totals, key=lambda r: not is_gpu(r))[:16]},
            causes=[cause for cause in causes if cause],
        )

    def _pending(self, workload: Workload, queue: ClusterQueue | None, words: FlavorCauses) -> list[QueueCause]:
        said = _kueues_verdict(workload)
        if said and queue and is_outdated(said.message, workload, queue, self.ledger, self.queue_causes):
            said = None
        causes = list(self.queue_causes.of_chain(workload.namespace, workload.queue_name, presume_complete=not said))
        if backoff := status_causes.backoff(workload, self.snapshot.now):
            return [*causes, backoff]

        obstacles = read_obstacles(said.message) if said else ()
        sums = words.of(refusals(workload, obstacles, queue, self.snapshot, self.ledger), len(workload.pod_sets))
        if said is None:
            causes += [cause for cause in sums if not causes or cause.waiting_helps is False]
        else:
            reported = self._reported(workload, said, queue, sums, bool(obstacles))
            known = {cause.code for cause in causes}
            fresh = [cause for cause in reported if cause.code not in known and (not causes or not cause.waiting_helps)]
            # A broken chain explains "is inactive", whichever of the two queues Kueue blamed.
            if not (causes and said.message.endswith("is inactive")):
                causes += [cause.model_copy(update={"evidence": clip(said.message)}) for cause in fresh]
        if evicted := status_causes.eviction(workload, self._names_by_uid):
            # Until Kueue has tried it again, the eviction is the news.
            causes.insert(len(causes) if said or _waiting_helps(causes) is False else 0, evicted)
        return causes or [self._not_tried(workload, queue)]

    def _reported(
        self, workload: Workload, said: Condition, queue: ClusterQueue | None, sums: list[QueueCause], on_flavors: bool
    ) -> list[QueueCause]:
        if cause := status_causes.by_wording(said):
            if "PodsReady" in said.message and self._not_ready:
                cause.explanation += f" Not ready: {self._not_ready}."
            return [cause]
        if on_flavors and sums[0].code != "unknown":
            return [self._with_nodes(each, workload) if each.code == "topology_does_not_fit" else each for each in sums]
        cause = self.queue_causes.of_message(said.message, workload.namespace, queue) or status_causes.by_reason(said)
        # Where Kueue gave only a reason, as for a workload just like one that it has tried, the sums have the numbers.
        if cause and (numbered := [each for each in sums if each.code == cause.code]):
            return numbered
        return [cause] if cause else [unrecognised(said.message or said.reason)]

    def _with_nodes(self, cause: QueueCause, workload: Workload) -> QueueCause:
        trouble = self.hardware.trouble(self.flavor_names(workload))
        return cause.model_copy(update={"explanation": f"{cause.explanation} {trouble}".strip()})

    def _not_tried(self, workload: Workload, queue: ClusterQueue | None) -> QueueCause:
        if queue is None or not queue.has_spec or not workload.pod_sets:
            explanation = "Kueue has written no reason on it, which is usual behind the head of a StrictFIFO queue."
            fix = "Add the ClusterQueue, its LocalQueues and its other Workloads, so that the quota can be worked out."
            if not workload.queue_name and workload.pod_sets:
                explanation, fix = "It names no LocalQueue.", f"Give its job the label {QUEUE_LABEL}."
                return QueueCause(code="local_queue_missing", explanation=explanation, fix=fix)
        else:
            free = "It fits in the free quota" if self.ledger.knows_usage(queue) else "It fits in the queue's quota"
            trouble = self.hardware.trouble(self.flavor_names(workload))
            explanation = f"{free}, and Kueue gives no reason that still holds. {trouble}".strip()
            fix = "If it is more than a minute old, check that the Kueue controller is running, and read its log."
        return QueueCause(code="unknown", explanation=explanation, fix=fix, waiting_helps=None)

    def _number(self, line: list[tuple[Workload, WorkloadExplanation]], queue: ClusterQueue) -> None:
        """Gives out positions. Under StrictFIFO only the head is tried, so it becomes the others' main cause."""
        strict = queue.strategy == "StrictFIFO" and not self.queue_causes.of_cluster_queue(queue)
        head: WorkloadExplanation | None = None
        stuck: WorkloadExplanation | None = None
        position = 0
        for workload, explanation in line:
            if explanation.state != "pending" or self._is_set_aside(workload, explanation):
                continue
            explanation.position = position = position + 1
            own = explanation.causes
            if strict and head:
                lasting = [cause for cause in own if cause.waiting_helps is False]
                rest = [cause for cause in own if cause.waiting_helps is not False and cause.code != "unknown"]
                explanation.causes = [*lasting, _blocked(queue, explanation, head, stuck), *rest]
            head = head or explanation
            if not stuck and _waiting_helps(own) is False:
                stuck = explanation

    def _is_set_aside(self, workload: Workload, explanation: WorkloadExplanation) -> bool:
        said = workload.unmet("QuotaReserved")
        return bool(
            any(cause.code in _OUT_OF_LINE for cause in explanation.causes)
            or (said and said.message.startswith("Admission is gated by"))
            or workload.met("WaitingForReplacementPods")
            or status_causes.backoff(workload, self.snapshot.now)
        )

    @cached_property
    def _pods_by_workload(self) -> dict[str, list[Pod]]:
        pods = defaultdict(list)
        for pod in self.snapshot.pods.values():
            for workload in self.snapshot.workloads_of(pod)[:1]:
                pods[workload.full_name].append(pod)
        return pods

    @cached_property
    def _names_by_uid(self) -> dict[str, str]:
        return {workload.uid: workload.full_name for workload in self.snapshot.workloads.values() if workload.uid}

    @cached_property
    def _not_ready(self) -> str:
        admitted = (workload for workload in self.snapshot.workloads.values() if workload.holds_quota)
        return listing(workload.full_name for workload in admitted if not workload.met("PodsReady"))


def _kueues_verdict(workload: Workload) -> Condition | None:
    """Its condition from the last try, unless that only repeats an eviction."""
    said = workload.unmet("QuotaReserved") or workload.unmet("Admitted")
    evicted = workload.met("Evicted")
    if not said or said.reason == "NoReservation" or (said.reason in _NOT_TRIED and "failed" not in said.message):
        return None
    repeats = evicted and evicted.message == said.message and "Stopped" not in evicted.reason
    return None if repeats or "workload is deactivated" in said.message else said


def _waiting_helps(causes: list[QueueCause]) -> bool | None:
    answers = {cause.waiting_helps for cause in causes}
    return False if False in answers else True if answers == {True} else None


def _blocked(
    queue: ClusterQueue, own: WorkloadExplanation, head: WorkloadExplanation, stuck: WorkloadExplanation | None
) -> QueueCause:
    blocker, ahead = stuck or head, (own.position or 1) - 1
    name = f"{blocker.namespace}/{blocker.name}".lstrip("/")
    why = next(cause for cause in blocker.causes if not stuck or cause.waiting_helps is False)
    sooner = "give this one a higher priority"
    if queue.orders_by_usage and (blocker.namespace, blocker.local_queue) != (own.namespace, own.local_queue):
        sooner = "raise this LocalQueue's fairSharing.weight (those that have used least go first)"
    return QueueCause(
        code="blocked_by_queue_head",
        explanation=f"ClusterQueue {queue.name} is StrictFIFO, so it is not tried until the "
        f"{count(ahead, 'workload')} ahead of it {'is' if ahead == 1 else 'are'} admitted. "
        f"{name} {'cannot be admitted as it stands' if stuck else 'is first'}: {why.explanation}",
        fix=f"{'Fix or delete' if stuck else 'Wait for'} {name}, {sooner}, "
        "or set the queue's queueingStrategy to BestEffortFIFO.",
        waiting_helps=False if stuck else _waiting_helps(head.causes),
    )
