"""The nodes that are under suspicion: excluded, or named by a search. A slow node's own readings show nothing."""

from django.db.models import QuerySet

from clusterhub.models import Cluster, Node, Run, RunKind, RunStatus

_SEARCHES_RECALLED = 5


def excluded_hosts(cluster: Cluster | None) -> set[str]:
    """Empty for a retired cluster, where nothing can be done about them."""
    if cluster is None or cluster.retired:
        return set()
    return set(cluster.nodes.filter(excluded=True).values_list("host", flat=True))


def last_search(cluster: Cluster) -> Run | None:
    return _searches(cluster).first()


def search_against(node: Node) -> Run | None:
    """The recent search that named the node, unless a later one has cleared it."""
    searches = _searches(node.cluster)
    standings = searches.values_list("pk", "result__report__bad_nodes", "result__report__good_nodes")
    for pk, named, cleared in standings[:_SEARCHES_RECALLED]:
        if node.host in (named or ()):
            return searches.get(pk=pk)
        if node.host in (cleared or ()):
            break
    return None


def _searches(cluster: Cluster) -> QuerySet[Run]:
    ended = cluster.runs.filter(kind=RunKind.DIAGNOSIS, status__in=[RunStatus.PASSED, RunStatus.FAILED])
    return ended.defer("result", "command", "hosts").order_by("-pk")
