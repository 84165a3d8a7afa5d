"""The answers to the questions about a cluster's queues, one ClusterQueue, one LocalQueue and one job."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from clusterhub.errors import Invalid
from clusterhub.kueue import results
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.jobs import has_ended
from clusterhub.kueue.objects import Item, Owner, Pod, Workload
from clusterhub.kueue.results import WorkloadExplanation
from clusterhub.kueue.rows import cluster_queue_row, cohort_rows, condition_rows, holders, local_queue_row
from clusterhub.kueue.snapshot import OWNER_KINDS
from clusterhub.kueue.words import clip, count, listing, no_such, sentence

MOST_FLAVORS = 32
_KIND_ORDER = [*(kind for kinds in OWNER_KINDS.values() for kind in kinds), "Pod"]


@dataclass(frozen=True)
class Window:
    """Which of the waiting workloads to list."""

    cause: str | None = None
    search: str = ""
    offset: int = 0
    limit: int = 20


def overview(explainer: Explainer, window: Window, most_queues: int = 200) -> results.QueueOverview:
    snapshot = explainer.snapshot
    waiting = [explanation for explanation in explainer.everything() if explanation.causes]
    counts = Counter((each.namespace, each.local_queue) for each in waiting)
    queues = [cluster_queue_row(explainer, queue) for queue in snapshot.cluster_queues.values()]
    local_queues = [
        local_queue_row(explainer, queue, counts[queue.namespace, queue.name])
        for queue in snapshot.local_queues.values()
    ]
    broken = [row.causes[0].explanation for row in queues if row.causes]
    broken = broken or [row.causes[0].explanation for row in local_queues if row.causes]
    summary = _tally(waiting) if waiting else next(iter(broken), "No workload is waiting.")
    if not (snapshot.workloads or waiting or broken or "Workload" in snapshot.complete):
        summary = "There is no Workload among these objects, and no fault shows in the rest."
    elif not (snapshot.cluster_queues or waiting or broken) and "ClusterQueue" in snapshot.complete:
        summary = "Kueue is installed, but has no ClusterQueue yet."
    answer = results.QueueOverview(
        **_common(explainer, summary, snapshot.flavors),
        **_listed(waiting, window),
        cluster_queues=sorted(queues, key=lambda row: (not row.causes, -row.waiting, row.name))[:most_queues],
        cohorts=cohort_rows(
            explainer, [*snapshot.cohorts, *(queue.parent for queue in snapshot.cluster_queues.values())]
        )[:most_queues],
        local_queues=sorted(local_queues, key=lambda row: (not row.causes, -row.waiting, row.namespace))[:most_queues],
    )
    if max(len(queues), len(local_queues)) > most_queues:
        answer.gaps.append(f"Only {most_queues} queues of each kind are listed. Ask for the others by name.")
    return answer


def cluster_queue_status(explainer: Explainer, name: str, window: Window) -> results.ClusterQueueStatus:
    queue = explainer.snapshot.cluster_queues.get(name)
    if queue is None:
        error = no_such("ClusterQueue", name, explainer.snapshot.cluster_queues)
        if local := next((each for each in explainer.snapshot.local_queues.values() if each.name == name), None):
            error.hint = f"{local.full_name} is a LocalQueue, which points to ClusterQueue {local.cluster_queue}."
        raise error
    row = cluster_queue_row(explainer, queue)
    waiting = [explanation for _, explanation in explainer.line(name) if explanation.causes]
    flavors = list(dict.fromkeys(flavor for flavor, _ in explainer.ledger.queues[name]))
    if row.causes:
        summary = row.causes[0].explanation
    elif waiting:
        first = min(waiting, key=lambda each: each.position is None)
        summary = f"{_tally(waiting)} First is {first.namespace}/{first.name}: {first.causes[0].explanation}"
    elif queue.namespace_selector is None and queue.has_spec:
        summary = f"ClusterQueue {name} has no namespaceSelector, so it admits no namespace. Set it to {{}} for all."
    else:
        summary = f"Nothing is waiting in ClusterQueue {name}. {explainer.hardware.trouble(flavors)}".strip()
    return results.ClusterQueueStatus(
        **_common(explainer, summary, flavors),
        **_listed(waiting, window),
        queue=row,
        conditions=condition_rows(queue),
        cohorts=cohort_rows(explainer, [queue.parent]),
        holders=holders(explainer, queue),
    )


def local_queue_explanation(
    explainer: Explainer, namespace: str, name: str, window: Window
) -> results.LocalQueueExplanation:
    snapshot = explainer.snapshot
    queue = snapshot.local_queue(namespace, name)
    if queue is None:
        raise no_such("LocalQueue", f"{namespace}/{name}", snapshot.local_queues)
    waiting = [
        explanation
        for workload, explanation in explainer.line(queue.cluster_queue)
        if explanation.causes and snapshot.local_queue(workload.namespace, workload.queue_name) is queue
    ]
    row = local_queue_row(explainer, queue, len(waiting))
    behind = snapshot.cluster_queues.get(queue.cluster_queue)
    summary = " ".join(cause.explanation for cause in row.causes) or (
        f"LocalQueue {queue.full_name} feeds ClusterQueue {queue.cluster_queue}. "
        + (_tally(waiting) if waiting else "Nothing is waiting in it.")
    )
    flavors = dict.fromkeys(flavor for flavor, _ in explainer.ledger.queues.get(queue.cluster_queue, {}))
    return results.LocalQueueExplanation(
        **_common(explainer, summary, flavors),
        **_listed(waiting, window),
        queue=row,
        conditions=condition_rows(queue),
        cluster_queue=cluster_queue_row(explainer, behind) if behind else None,
        namespace_selected=explainer.queue_causes.selects(behind, namespace) if behind else None,
    )


def job_explanation(explainer: Explainer, namespace: str, name: str) -> results.JobExplanation:
    """`name` is that of a job of any kind, a pod or a Workload, alone or as Kind/name."""
    snapshot = explainer.snapshot
    job, workloads = _find_job(explainer, namespace, name)
    if not workloads:
        assert isinstance(job, Owner)
        explanation = explainer.without_workload(job)
        if has_ended(job):
            explanation = explanation.model_copy(update={"state": "finished", "causes": [], "waiting_helps": None})
        workload, pods, flavors = None, [], []
    else:
        explained = [(each, explainer.of(each)) for each in workloads[:100]]
        workload, explanation = min(explained, key=lambda pair: (not pair[1].causes, pair[1].state == "finished"))
        pods, flavors = explainer.pods(workload), explainer.flavor_names(workload)
    queue = snapshot.cluster_queues.get(explanation.cluster_queue)
    groups = _pod_groups(pods)
    return results.JobExplanation(
        **_common(explainer, _job_summary(explanation, workload, groups), flavors),
        job=f"{job.kind}/{job.name}",
        workload=explanation,
        conditions=condition_rows(workload) if workload else [],
        cluster_queue=cluster_queue_row(explainer, queue) if queue else None,
        checks=[
            results.CheckRow(name=check.name, state=check.state, message=clip(check.message))
            for check in (workload.checks[:16] if workload else [])
        ],
        pods=groups,
    )


def _find_job(explainer: Explainer, namespace: str, given: str) -> tuple[Item, list[Workload]]:
    snapshot = explainer.snapshot
    kind, _, name = given.rpartition("/")
    items: list[Item] = [*snapshot.owners.values(), *snapshot.pods.values()]
    workloads = [workload for workload in snapshot.workloads.values() if workload.namespace == namespace]
    items = sorted(
        (item for item in items if item.namespace == namespace), key=lambda item: _KIND_ORDER.index(item.kind)
    )
    # A Workload names its owner, which serves for kinds that the hub does not know or may not read.
    items += [
        Item.model_validate({"kind": owner.kind, "metadata": {**vars(owner), "namespace": namespace}})
        for workload in workloads
        for owner in workload.owners
        if owner.name == name
    ]
    wanted = kind.partition(".")[0].lower()
    found = {
        item.kind: item
        for item in reversed([*items, *workloads])
        if item.name == name and wanted in ("", item.kind.lower(), f"{item.kind.lower()}s")
    }
    if not found:
        known = {item.name for item in [*items, *workloads]} | {o.name for each in workloads for o in each.owners}
        error = no_such(f"job, pod or Workload in namespace {namespace}", given, known)
        elsewhere = {w.namespace for w in snapshot.workloads.values() if any(o.name == name for o in w.owners)}
        if elsewhere - {namespace}:
            error.hint = f"There is one in namespace {listing(sorted(elsewhere - {namespace}))}."
        elif "Namespace" in snapshot.complete and namespace not in snapshot.namespaces:
            error = no_such("namespace", namespace, snapshot.namespaces)
        raise error
    candidates = [
        (item, [item] if isinstance(item, Workload) else snapshot.workloads_of(item))
        for item in reversed(found.values())
    ]
    managed = [candidate for candidate in candidates if candidate[1]]
    if len({id(its[0]) for _, its in managed}) > 1:
        choices = " or ".join(f"{item.kind}/{name}" for item, _ in managed)
        raise Invalid(f"Several kinds of job in namespace {namespace} are named {name}.", hint=f"Ask for {choices}.")
    job, its = (managed or candidates)[0]
    if not its and job.kind in ("Deployment", "StatefulSet", "LeaderWorkerSet"):
        # Kueue makes these a Workload for each pod or group, not one of their own.
        pods = (pod for pod in snapshot.pods.values() if pod.namespace == namespace and pod.name.startswith(f"{name}-"))
        its = [workload for pod in pods for workload in snapshot.workloads_of(pod)]
    return job, its


def _job_summary(explanation: WorkloadExplanation, workload: Workload | None, pods: list[results.PodGroup]) -> str:
    if explanation.causes:
        return f"{explanation.causes[0].explanation} {explanation.causes[0].fix}"
    if explanation.state == "finished":
        said = workload.met("Finished") if workload else None
        return f"It has finished. {sentence(said.message) if said else ''}".strip()
    states = listing(f"{group.count} {group.state}" for group in pods)
    return f"Kueue has admitted it. {f'Pods: {states}.' if pods else 'No pods of it were seen.'}"


def _pod_groups(pods: list[Pod]) -> list[results.PodGroup]:
    names = defaultdict(list)
    for pod in pods:
        unplaced = pod.unmet("PodScheduled")
        reason = unplaced.reason if unplaced else next((each.waiting for each in pod.containers if each.waiting), "")
        names[f"{pod.phase} ({reason})" if reason else pod.phase].append(pod.name)
    return [results.PodGroup(state=state, count=len(its), examples=its[:5]) for state, its in list(names.items())[:10]]


def _tally(waiting: list[WorkloadExplanation]) -> str:
    answers = Counter(explanation.waiting_helps for explanation in waiting)
    text = f"{count(len(waiting), 'workload')} {'is' if len(waiting) == 1 else 'are'} waiting"
    if answers[False]:
        which = "it" if len(waiting) == 1 else f"{answers[False]:,} of them"
        return f"{text}, and {which} will not start until someone acts."
    return f"{text}." if answers[None] else f"{text}, and waiting will help."


def _common(explainer: Explainer, summary: str, flavors: Iterable[str]) -> dict[str, Any]:
    health = sorted(map(explainer.hardware.health, flavors), key=lambda each: not each.troubled)
    snapshot = explainer.snapshot
    gaps = snapshot.gaps[:20]
    if not all(map(explainer.ledger.knows_cohort, snapshot.cluster_queues.values())):
        gaps.append("A ClusterQueue or Cohort that was not read could lend more quota than is counted here.")
    return {
        "summary": summary,
        "observed_at": snapshot.observed_at,
        "gaps": gaps,
        "flavors": health[:MOST_FLAVORS],
    }


def _listed(waiting: list[WorkloadExplanation], window: Window) -> dict[str, Any]:
    groups = defaultdict(list)
    for explanation in waiting:
        groups[explanation.causes[0].code].append(explanation)
    by_cause = [
        results.CauseGroup(
            code=code,
            count=len(members),
            first=f"{members[0].namespace}/{members[0].name}".lstrip("/"),
            explanation=members[0].causes[0].explanation,
            fix=members[0].causes[0].fix,
        )
        for code, members in sorted(groups.items(), key=lambda entry: -len(entry[1]))
    ]
    shown = [
        each
        for each in waiting
        if window.cause in (None, each.causes[0].code) and window.search in f"{each.namespace}/{each.name} {each.owner}"
    ]
    end = window.offset + window.limit
    return {
        "by_cause": by_cause,
        "workloads": shown[window.offset : end],
        "next_cursor": str(end) if end < len(shown) else None,
    }
