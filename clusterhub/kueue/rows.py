"""Queues, cohorts and holders as the rows that answers show."""

from collections import defaultdict
from collections.abc import Iterable

from clusterhub.kueue import results
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.objects import ClusterQueue, Item, LocalQueue
from clusterhub.kueue.quota import ZERO, Key, Share
from clusterhub.kueue.selectors import describe
from clusterhub.kueue.words import clip, is_gpu, listing, measure

MOST_QUOTA_ROWS = 48
MOST_HOLDERS = 20


def cluster_queue_row(explainer: Explainer, queue: ClusterQueue) -> results.ClusterQueueRow:
    ledger, line = explainer.ledger, explainer.line(queue.name)
    causes = explainer.queue_causes.of_cluster_queue(queue)
    return results.ClusterQueueRow(
        name=queue.name,
        active=False if causes else True if queue.met("Active") else None,
        cohorts=ledger.ancestry(queue.parent),
        strategy=queue.strategy,
        stop_policy=queue.stop_policy,
        namespace_selector=describe(queue.namespace_selector) if queue.has_spec else "unknown",
        waiting=sum(bool(explanation.causes) for _, explanation in line),
        holding=sum(workload.holds_quota for workload, _ in line),
        causes=causes,
        quota=_quota_rows(ledger.queues[queue.name], ledger.knows_usage(queue), ledger.knows_cohort(queue)),
    )


def local_queue_row(explainer: Explainer, queue: LocalQueue, waiting: int) -> results.LocalQueueRow:
    return results.LocalQueueRow(
        namespace=queue.namespace,
        name=queue.name,
        cluster_queue=queue.cluster_queue,
        stop_policy=queue.stop_policy,
        waiting=waiting,
        causes=explainer.queue_causes.of_local_queue(queue),
    )


def cohort_rows(explainer: Explainer, names: Iterable[str]) -> list[results.CohortRow]:
    """These cohorts and their ancestors, each parent before its children."""
    ledger, queues = explainer.ledger, explainer.snapshot.cluster_queues.values()
    members = defaultdict(list)
    for queue in queues:
        members[queue.parent].append(queue.name)
    paths = {name: ledger.ancestry(name)[::-1] for start in set(names) for name in ledger.ancestry(start)}
    knows_usage = all(ledger.knows_usage(queue) for queue in queues if queue.parent)
    knows_all = all(map(ledger.knows_cohort, queues))
    return [
        results.CohortRow(
            name=name,
            parent="".join(path[-2:-1]),
            depth=len(path) - 1,
            cluster_queues=sorted(members[name])[:100],
            quota=_quota_rows(ledger.cohorts.get(name, {}), knows_usage, knows_all),
        )
        for name, path in sorted(paths.items(), key=lambda entry: entry[1])
    ]


def condition_rows(item: Item) -> list[results.ConditionRow]:
    return [
        results.ConditionRow(
            type=each.type, status=each.status.capitalize(), reason=each.reason, message=clip(each.message)
        )
        for each in item.conditions[:16]
    ]


def holders(explainer: Explainer, queue: ClusterQueue) -> list[results.Holder]:
    """The queue's own workloads, and those of queues that borrow what it could use. Most GPUs first."""
    ledger, snapshot = explainer.ledger, explainer.snapshot
    own, root = ledger.queues[queue.name], ledger.ancestry(queue.parent)[-1:]
    borrowing = [
        other.name
        for other in snapshot.cluster_queues.values()
        if root
        and other is not queue
        and ledger.ancestry(other.parent)[-1:] == root
        and any(share.borrowed for key, share in ledger.queues[other.name].items() if key in own)
    ]
    found = []
    for workload, explanation in (pair for name in [queue.name, *borrowing] for pair in explainer.line(name)):
        if not workload.holds_quota:
            continue
        held = workload.held()
        if workload.admitted_by not in borrowing or held.keys() & own.keys():
            found.append((sum(value for key, value in held.items() if is_gpu(key[1])), workload, explanation, held))
    return [
        results.Holder(
            workload=workload.full_name,
            cluster_queue=explanation.cluster_queue,
            state=explanation.state,
            priority=workload.priority,
            holds=listing(f"{measure(held[key], key[1])} ({key[0]})" for key in sorted(held, key=_gpus_first)),
            since=reserved.last_transition_time if (reserved := workload.met("QuotaReserved")) else None,
        )
        for _, workload, explanation, held in sorted(found, key=lambda entry: -entry[0])[:MOST_HOLDERS]
    ]


def _gpus_first(key: Key) -> bool:
    return not is_gpu(key[1])


def _quota_rows(shares: dict[Key, Share], knows_usage: bool, knows_cohort: bool) -> list[results.QuotaRow]:
    return [
        results.QuotaRow(
            flavor=key[0],
            resource=key[1],
            nominal=float(share.subtree),
            reserved=float(share.usage) if knows_usage else None,
            borrowed=float(share.borrowed) if knows_usage else None,
            lendable=float(share.lendable) if share.parent else 0,
            borrowing_limit=None if share.ceiling is None else float(share.ceiling - share.subtree),
            available=float(max(ZERO, share.available)) if knows_usage and knows_cohort else None,
            maximum=float(share.maximum) if knows_cohort else None,
        )
        for key, share in sorted(shares.items(), key=lambda entry: _gpus_first(entry[0]))[:MOST_QUOTA_ROWS]
    ]
