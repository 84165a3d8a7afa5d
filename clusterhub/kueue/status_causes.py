"""Causes that a Workload's own status gives: evictions, checks, and messages that are not about flavors."""

import re
from datetime import datetime
from functools import lru_cache

from clusterhub.kueue.objects import Condition, Pod, Workload
from clusterhub.kueue.results import CauseCode, QueueCause
from clusterhub.kueue.snapshot import Snapshot
from clusterhub.kueue.words import clip, count, listing, sentence

_WHY_DEACTIVATED = {
    "RequeuingLimitExceeded": "Kueue deactivated it because its pods were not ready in time on too many tries",
    "MaximumExecutionTimeExceeded": "Kueue deactivated it because it ran past its maximum execution time",
    "AdmissionCheck": "Kueue deactivated it because an admission check rejected it",
}
_WHY_PREEMPTED = {
    "InCohortReclamation": ", because another queue in the cohort took back quota",
    "InCohortReclaimWhileBorrowing": ", which has a higher priority in another queue of the cohort",
    "InCohortFairSharing": ", because its own queue was borrowing more than its fair share",
}
# A wording, the finer reason that newer releases can give with it, and what the two mean.
_Meaning = tuple[str, str, CauseCode, bool | None, str, str]
_MEANINGS: list[_Meaning] = [
    (
        "Pending the (preemption|migration)|overlapping preemption targets",
        "WaitingForPreemptedWorkloads",
        "waiting_for_quota",
        True,
        "Kueue is evicting other workloads to make room for it.",
        "Wait. If this lasts, look for evicted pods that are slow to stop.",
    ),
    (
        "no longer fits after processing|didn't fit in the remaining quota|cohort used in this cycle"
        "|other workloads in the cohort were prioritized|no candidate workloads",
        "WaitingForQuota",
        "waiting_for_quota",
        True,
        "Other workloads hold the quota that it needs.",
        "Wait for running workloads to finish.",
    ),
    (
        "waiting for all admitted workloads to be in PodsReady",
        "WaitingForPodsReady",
        "blocked_by_queue_head",
        None,
        "Kueue admits nothing more until every admitted workload has its pods ready.",
        "Repair or delete the admitted workload whose pods do not start, or turn off waitForPodsReady.blockAdmission.",
    ),
    (
        "Admission is gated by|requires preemption, but it's gated",
        "AdmissionGated",
        "waiting_for_admission_check",
        None,
        "A gate that another controller must open is holding it.",
        "Check the controller that the gate names.",
    ),
    (
        "has failed admission checks",
        "",
        "waiting_for_admission_check",
        None,
        "An admission check failed.",
        "Read the messages in the Workload's status.admissionChecks.",
    ),
    (
        "resources? validation failed|satisfy LimitRange constraints|requests must not exceed its limits",
        "",
        "unknown",
        False,
        "Its resource requests are invalid, or break the namespace's LimitRange.",
        "Correct the requests and limits, and submit the job again.",
    ),
    (
        "",
        "ExceedsMaxQuota",
        "exceeds_max_quota",
        False,
        "It needs more than the queue can ever have, so waiting will not help.",
        "Raise nominalQuota or ask for fewer.",
    ),
    ("", "NoMatchingFlavor", "flavor_mismatch", False, "No flavor suits its pods.", "Compare them with the flavors."),
    (
        "",
        "TopologyPlacementFailed",
        "topology_does_not_fit",
        None,
        "The nodes cannot take the pods in the layout asked for.",
        "Wait if other workloads fill the nodes, or ask for a wider topology level.",
    ),
    ("", "OnHold", "deactivated", False, "Its owner has put it on hold.", "Scale the owner up, or resume it."),
]


def by_wording(condition: Condition) -> QueueCause | None:
    return _meaning(_worded(condition.message), condition)


@lru_cache(maxsize=1024)
def _worded(message: str) -> list[_Meaning]:
    return [row for row in _MEANINGS if row[0] and re.search(row[0], message)]


def by_reason(condition: Condition) -> QueueCause | None:
    return _meaning([row for row in _MEANINGS if row[1] and row[1] == condition.reason], condition)


def _meaning(rows: list[_Meaning], said: Condition) -> QueueCause | None:
    if not rows:
        return None
    _, _, code, waiting_helps, explanation, fix = rows[0]
    explanation += f" Kueue says: {sentence(said.message)}" if said.message else ""
    return QueueCause(code=code, explanation=explanation, fix=fix, waiting_helps=waiting_helps)


def deactivation(workload: Workload) -> QueueCause | None:
    evicted, unreserved = workload.met("Evicted"), workload.unmet("QuotaReserved")
    # An eviction stays on a Workload that is switched on again, so it counts only where the spec does not say.
    latest = unreserved if unreserved and not (evicted and evicted.message == unreserved.message) else evicted
    reported = latest and re.match(
        "Deactivated|InactiveWorkload|.*workload is deactivated", f"{latest.reason} {latest.message}"
    )
    if workload.active or (workload.active is None and not reported):
        return None
    said = evicted or unreserved
    why = next((text for key, text in _WHY_DEACTIVATED.items() if said and key in said.reason), "It was deactivated")
    rejections = [f" {check.name}: {sentence(check.message)}" for check in workload.checks if check.state == "Rejected"]
    return QueueCause(
        code="deactivated",
        explanation=f"{why}, and is not tried again.{''.join(rejections[:3])}",
        fix="Remove the cause, then set the Workload's spec.active to true or submit the job again.",
        evidence=clip(said.message) if said else "",
    )


def backoff(workload: Workload, now: datetime) -> QueueCause | None:
    evicted, held = workload.met("Evicted"), workload.unmet("Requeued")
    retries = [check for check in workload.checks if check.state == "Retry"]
    reason = held.reason if held else evicted.reason if evicted else ""
    waits = workload.requeue_at and (workload.requeue_at > now or held)
    if not (waits or retries or (held and reason in ("PodsReadyTimeout", "AdmissionCheck"))):
        return None
    if retries or reason == "AdmissionCheck":
        said = "".join(f" ({check.name}: {clip(check.message, 300)})" for check in retries[:1] if check.message)
        why, fix = f"An admission check asked for a retry{said}", "Wait, or remove what makes the check fail."
    else:
        why = "Its pods were not all ready in time, so it was evicted"
        fix = "Find out why its pods did not start (nodes, image, volumes), or raise waitForPodsReady.timeout."
    when = f"at {workload.requeue_at:%Y-%m-%d %H:%M:%S %Z}" if workload.requeue_at else "after a delay"
    tries = f" (retry {workload.requeue_count})" if workload.requeue_count else ""
    return QueueCause(
        code="backing_off",
        explanation=f"{why}. It rejoins the queue {when}{tries}.",
        fix=fix,
        waiting_helps=True,
        evidence=clip(evicted.message) if evicted else "",
    )


def eviction(workload: Workload, names_by_uid: dict[str, str]) -> QueueCause | None:
    """Why it lost the quota that it had."""
    evicted = workload.met("Evicted")
    if not evicted:
        return None
    if evicted.reason == "Preempted":
        uid = re.search(r"\(UID: ([\w-]+)", evicted.message)
        kind = workload.met("Preempted")
        winner = names_by_uid.get(uid[1] if uid else "", "another workload")
        why = _WHY_PREEMPTED.get(kind.reason, "") if kind else ""
        return QueueCause(
            code="preempted",
            explanation=f"It was preempted to make room for {winner}{why}.",
            fix="It is queued again by itself. To avoid this, give it a higher priority or stay within nominalQuota.",
            waiting_helps=True,
            evidence=clip(evicted.message),
        )
    if evicted.reason in ("PodsReadyTimeout", "AdmissionCheck", "NodeFailures"):
        return QueueCause(
            code="backing_off",
            explanation=f"It was evicted ({evicted.reason}) and is tried again. {sentence(evicted.message)}",
            fix="If this repeats, find out why its pods or its checks do not become ready.",
            waiting_helps=True,
            evidence=clip(evicted.message),
        )
    return None


def pending_checks(workload: Workload, snapshot: Snapshot) -> QueueCause | None:
    """For a workload that holds quota."""
    waiting = [check for check in workload.checks if check.state != "Ready"]
    if workload.met("Admitted") or not (waiting or workload.unmet("Admitted")):
        return None
    sentences = [f"Check {check.name} is {check.state}. {sentence(check.message)}".strip() for check in waiting[:3]]
    broken = [
        f"AdmissionCheck {check.name} is itself inactive. {sentence(inactive.message)}"
        for check in waiting
        if check.name in snapshot.checks and (inactive := snapshot.checks[check.name].unmet("Active"))
    ]
    controllers = {snapshot.checks[check.name].controller for check in waiting if check.name in snapshot.checks}
    rejected = any(check.state == "Rejected" for check in waiting)
    said = workload.unmet("Admitted")
    controller = listing(sorted(controllers)) or "the controller that the AdmissionCheck names"
    return QueueCause(
        code="waiting_for_admission_check",
        explanation=" ".join(
            [
                "It holds quota but is not admitted yet.",
                *(sentences or [sentence(said.message if said else "")]),
                *broken,
            ]
        ),
        fix=f"If it stays so, read the log of {controller}. A provisioning check waits for the cloud to have capacity.",
        waiting_helps=not (broken or rejected),
        evidence=clip(said.message) if said else "",
    )


def unschedulable(pods: list[Pod], hardware_trouble: str) -> QueueCause | None:
    refused = [said for pod in pods if pod.phase == "Pending" and (said := pod.unmet("PodScheduled"))]
    if not refused:
        return None
    said = next((each for each in refused if each.reason != "SchedulingGated"), refused[0])
    reason = sentence(said.message.partition(" preemption: ")[0] or said.reason)
    return QueueCause(
        code="pods_unschedulable",
        explanation=f"Kueue admitted it, but {count(len(refused), 'pod')} cannot be placed on a node. "
        f"{reason} {hardware_trouble}".strip(),
        fix="Repair, free or uncordon those nodes, or lower nominalQuota to what the nodes really have."
        if hardware_trouble and re.search("Insufficient|unschedulable|taint", reason)
        else "Compare the scheduler's message with the pods' requests, selectors and tolerations.",
        waiting_helps=None,
        evidence=clip(said.message),
    )
