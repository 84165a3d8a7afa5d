"""What is broken on the way from a namespace through a LocalQueue to a ClusterQueue."""

import re
from functools import cache

from clusterhub.kueue.objects import ClusterQueue, LocalQueue, Workload
from clusterhub.kueue.quota import Ledger
from clusterhub.kueue.results import CauseCode, QueueCause
from clusterhub.kueue.selectors import describe, selects
from clusterhub.kueue.snapshot import Snapshot
from clusterhub.kueue.words import clip, listing, suggestion

_RESUME = "Set its stopPolicy to None."
_FIXES_BY_WORDING = {
    "is stopped": _RESUME,
    "terminating": "It is being deleted: submit to another queue.",
    "ResourceFlavor": "Create the missing ResourceFlavors or take them out of the queue; one stops the whole queue.",
    "missing AdmissionCheck": "Create the missing AdmissionChecks or take them out of the queue.",
    "inactive AdmissionCheck": "Repair the inactive AdmissionChecks: their Active conditions say what is wrong.",
    "MultiKueue": "Use one MultiKueue check, for all flavors, and without a ProvisioningRequest check.",
    "Topology": "Create the Topology, or take topologyName out of the flavor.",
    "cycle": "Change a cohort's parentName so that the cohorts form a tree.",
}
_FIXES_BY_REASON = {
    "Stopped": _RESUME,
    "FlavorNotFound": _FIXES_BY_WORDING["ResourceFlavor"],
    "AdmissionCheckNotFound": _FIXES_BY_WORDING["missing AdmissionCheck"],
    "AdmissionCheckInactive": _FIXES_BY_WORDING["inactive AdmissionCheck"],
}
_NAME = r"(?P<name>[\w.-]{1,253})"
_REPORTED: list[tuple[CauseCode, re.Pattern[str]]] = [
    ("local_queue_missing", re.compile(rf"(?:Local)?Queue {_NAME} (?:doesn't exist|is terminating or missing)")),
    ("local_queue_inactive", re.compile(rf"(?:LocalQueue {_NAME}|The LocalQueue) is (?:inactive|stopped)")),
    (
        "cluster_queue_missing",
        re.compile(rf"ClusterQueue {_NAME} (?:doesn't exist|not found|is terminating or missing)"),
    ),
    ("cluster_queue_inactive", re.compile(rf"(?:ClusterQueue {_NAME}|The ClusterQueue) is (?:inactive|stopped)")),
    ("namespace_not_selected", re.compile(r"(?P<name>)[Ww]orkload namespace doesn't match ClusterQueue selector")),
]


class QueueCauses:
    """Judged from the objects where they were read, and otherwise from what Kueue said of them."""

    def __init__(self, snapshot: Snapshot, ledger: Ledger) -> None:
        self._snapshot, self._ledger = snapshot, ledger
        # Suggesting a name is slow, and a whole sweep shares one slip.
        self._missing_local_queue = cache(self._no_local_queue)
        self._missing_cluster_queue = cache(self._no_cluster_queue)
        self._chains: dict[tuple[str, str, bool], list[QueueCause]] = {}

    def of_chain(self, namespace: str, queue_name: str, *, presume_complete: bool = False) -> list[QueueCause]:
        """With `presume_complete`, files that hold some LocalQueues are taken to hold them all."""
        key = namespace, queue_name, presume_complete
        if key not in self._chains:
            snapshot = self._snapshot
            if local_queue := snapshot.local_queue(namespace, queue_name):
                self._chains[key] = self.of_local_queue(local_queue, presume_complete=presume_complete)
            elif queue_name and ("LocalQueue" in snapshot.complete or (presume_complete and snapshot.local_queues)):
                self._chains[key] = [self._missing_local_queue(queue_name, namespace)]
            else:
                self._chains[key] = []
        return self._chains[key]

    def of_local_queue(self, queue: LocalQueue, *, presume_complete: bool = False) -> list[QueueCause]:
        snapshot, causes = self._snapshot, []
        inactive = queue.unmet("Active")
        reason = inactive.reason if inactive else ""
        if queue.stop_policy != "None":
            causes.append(_stopped_local_queue(queue.name, f" (stopPolicy {queue.stop_policy})"))
        elif inactive and not reason.startswith("ClusterQueue"):
            causes.append(_stopped_local_queue(queue.name, f" ({clip(inactive.message or reason, 300)})"))

        if cluster_queue := snapshot.cluster_queues.get(queue.cluster_queue):
            causes += self.of_cluster_queue(cluster_queue)
            if self.selects(cluster_queue, queue.namespace) is False:
                causes.append(self._not_selected(queue.namespace, cluster_queue))
        elif reason == "ClusterQueueIsInactive" and "ClusterQueue" not in snapshot.complete:
            causes.append(_inactive_unseen(queue.cluster_queue))
        elif (
            reason == "ClusterQueueDoesNotExist"
            or "ClusterQueue" in snapshot.complete
            or (presume_complete and snapshot.cluster_queues and not queue.met("Active"))
        ):
            causes.append(self._missing_cluster_queue(queue.cluster_queue))
        return causes

    def of_cluster_queue(self, queue: ClusterQueue) -> list[QueueCause]:
        inactive, snapshot = queue.unmet("Active"), self._snapshot
        problems = []
        if inactive:
            said = re.sub(r"^Can't admit new workloads[:;]? ?", "", inactive.message).rstrip(".")
            problems.append(clip(said) or inactive.reason)
        if queue.stop_policy != "None" and not (
            inactive and "stopped" in f"{inactive.message}{inactive.reason}".lower()
        ):
            problems.append(f"is stopped (stopPolicy {queue.stop_policy})")
        absent = [
            flavor.name for group in queue.groups for flavor in group.flavors if flavor.name not in snapshot.flavors
        ]
        if absent and not inactive and "ResourceFlavor" in snapshot.complete:
            problems.append(f"references missing ResourceFlavors: {listing(absent)}")
        if self._ledger.has_cycle(queue.parent):
            problems.append(f"the parents of its cohort {queue.parent} form a cycle")
        if not problems:
            return []
        text = "; ".join(problems)
        fixes = [fix for wording, fix in _FIXES_BY_WORDING.items() if wording in text]
        fallback = _FIXES_BY_REASON.get(inactive.reason if inactive else "", "Correct what Kueue names.")
        return [
            QueueCause(
                code="cluster_queue_inactive",
                explanation=f"ClusterQueue {queue.name} admits nothing: {re.sub('^(?=is |references )', 'it ', text)}.",
                fix=" ".join(fixes) or fallback,
                evidence=clip(f"{inactive.reason}: {inactive.message}") if inactive else "",
            )
        ]

    def selects(self, queue: ClusterQueue, namespace: str) -> bool | None:
        selector = queue.namespace_selector
        if selector is None:
            return False if queue.has_spec else None
        if known := self._snapshot.namespaces.get(namespace):
            return selects(selector, {"kubernetes.io/metadata.name": namespace, **known.labels})
        keys = {*selector.match_labels, *(requirement.key for requirement in selector.match_expressions)}
        # Every namespace has its name as a label, so such a selector needs no Namespace object.
        if not keys or (namespace and keys == {"kubernetes.io/metadata.name"}):
            return selects(selector, {"kubernetes.io/metadata.name": namespace})
        return None

    def of_message(self, message: str, namespace: str, queue: ClusterQueue | None) -> QueueCause | None:
        for code, pattern in _REPORTED:
            if match := pattern.match(message):
                name = match["name"] or ""
                if code == "local_queue_missing":
                    return self._missing_local_queue(name, namespace)
                if code == "local_queue_inactive":
                    return _stopped_local_queue(name, "")
                if code == "cluster_queue_missing":
                    return self._missing_cluster_queue(name)
                if code == "namespace_not_selected":
                    return self._not_selected(namespace, queue)
                named = self._snapshot.cluster_queues.get(name)
                return next(iter(self.of_cluster_queue(named) if named else []), _inactive_unseen(name))
        return None

    def disproves(self, message: str, workload: Workload, queue: ClusterQueue) -> bool:
        """Whether the message blames a link of the chain, and every link was read and is sound."""
        local_queue = self._snapshot.local_queue(workload.namespace, workload.queue_name)
        return bool(
            any(pattern.match(message) for _, pattern in _REPORTED)
            and local_queue
            and not local_queue.deleted_at
            and queue.met("Active")
            and (self.selects(queue, workload.namespace) or "selector" not in message)
            and not self.of_chain(workload.namespace, workload.queue_name)
        )

    def _no_local_queue(self, name: str, namespace: str) -> QueueCause:
        queues = self._snapshot.local_queues.values()
        near = suggestion(name, (queue.name for queue in queues if queue.namespace == namespace))
        if not near and name in self._snapshot.cluster_queues:
            near = f"{name} is a ClusterQueue; the label must name a LocalQueue that points to it."
        elif not near and (elsewhere := [queue.namespace for queue in queues if queue.name == name]):
            near = f"There is one of that name in {listing(elsewhere)}, but a job can use only its own namespace's."
        return QueueCause(
            code="local_queue_missing",
            explanation=f"LocalQueue {name} does not exist in {_namespace(namespace)}. {near}".strip(),
            fix="Correct the job's kueue.x-k8s.io/queue-name label, or create the LocalQueue in the job's namespace.",
        )

    def _no_cluster_queue(self, name: str) -> QueueCause:
        which = f"ClusterQueue {name}" if name else "a ClusterQueue"
        near = suggestion(name, self._snapshot.cluster_queues)
        return QueueCause(
            code="cluster_queue_missing",
            explanation=f"The LocalQueue points to {which}, which does not exist. {near}".strip(),
            fix="Create the ClusterQueue, or create the LocalQueue again with another: the field cannot be edited.",
        )

    def _not_selected(self, namespace: str, queue: ClusterQueue | None) -> QueueCause:
        explanation = f"The ClusterQueue's namespaceSelector does not admit {_namespace(namespace)}."
        fix = "Label the namespace to match, or widen the queue's namespaceSelector."
        if queue and queue.has_spec:
            selector = describe(queue.namespace_selector)
            explanation = (
                f"ClusterQueue {queue.name} does not admit {_namespace(namespace)}: its selector is {selector}."
            )
            if queue.namespace_selector is None:
                fix = "Set namespaceSelector: {} on the queue to admit every namespace."
        return QueueCause(code="namespace_not_selected", explanation=explanation, fix=fix)


def _namespace(name: str) -> str:
    return f"namespace {name}" if name else "the workload's namespace"


def _stopped_local_queue(name: str, why: str) -> QueueCause:
    which = f"LocalQueue {name}" if name else "The LocalQueue"
    return QueueCause(code="local_queue_inactive", explanation=f"{which} is stopped{why}.", fix=_RESUME)


def _inactive_unseen(name: str) -> QueueCause:
    which = f"ClusterQueue {name}" if name else "The ClusterQueue"
    return QueueCause(
        code="cluster_queue_inactive",
        explanation=f"{which} is inactive, so it admits nothing.",
        fix="Read its Active condition. Usually it is stopped, or names a flavor or admission check that is missing.",
    )
