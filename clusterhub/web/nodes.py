"""The node list, a node's page, and the parts of the cluster page that show its nodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from clusterhub.hosts import natural_order, short_hosts
from clusterhub.models import Cluster, Node, NodeStatus
from clusterhub.probes.gpu import GpuStatus
from clusterhub.probes.outline import Outline
from clusterhub.probes.schedulability import PRECEDENCE
from clusterhub.services.actors import Actor
from clusterhub.services.lookup import find_node
from clusterhub.services.readings import nodes, overview, selftest
from clusterhub.web.pages import action, ask, page
from clusterhub.web.panels import panel

_DENSE_ABOVE = 48
_TROUBLES_SHOWN = 12


class Trouble(NamedTuple):
    status: str
    hosts: str
    reason: str
    node_id: int  # Of the first, which the reason is about.
    nodes: int


@page()
def node_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    listed = ask(request, actor, nodes.list_nodes)
    context = {"nodes": listed, "statuses": NodeStatus.values, "states": PRECEDENCE[::-1]}
    return render(request, "nodes/list.html", context)


@page()
def node_page(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    row = find_node(actor, id)
    node = nodes.describe_node(row)
    unread = {name: part for name, part in node.parts.items() if part.status != "ok"}
    if node.is_cpu_node:
        unread.pop("gpus", None)
    return render(request, "nodes/node.html", {"row": row, "node": node, "unread": unread})


@panel("cluster-actions", 20, "nodes/selftest_button.html")
def selftest_button(actor: Actor, cluster: Cluster) -> dict[str, Any]:
    return {"url": reverse("selftest-cluster", args=[cluster.pk])}


@panel("cluster", 5, "nodes/selftest_slot.html")
def selftest_slot(actor: Actor, cluster: Cluster) -> dict[str, Any]:
    return {}


@panel("cluster", 10, "nodes/cluster.html")
def cluster_nodes(actor: Actor, cluster: Cluster) -> dict[str, Any]:
    outlines = dict(sorted(overview.outlines_of(cluster).items(), key=lambda item: natural_order(item[0].host)))
    summary = overview.overview_of(cluster, outlines)
    troubles = _troubles(outlines)
    return {
        "row": cluster,
        "overview": summary,
        "legend": [(state, summary.gpu_states.get(state, 0)) for state in PRECEDENCE[::-1]],
        "gpu_total": sum(summary.gpu_states.values()),
        "node_total": len(outlines),
        "dense": len(outlines) > _DENSE_ABOVE,
        "tiles": _tiles(cluster, outlines),
        "troubles": troubles[:_TROUBLES_SHOWN],
        "more_troubles": sum(trouble.nodes for trouble in troubles[_TROUBLES_SHOWN:]),
    }


def _tiles(cluster: Cluster, outlines: Mapping[Node, Outline]) -> SafeString:
    """Built here, because a template loop over thousands of GPUs would be most of the page's time."""
    url = reverse("node", args=["0"]).removesuffix("0")
    labels = _labels([node.host for node in outlines])
    tiles = []
    for (node, outline), label in zip(outlines.items(), labels, strict=True):
        cells = tuple(overview.gpu_cells(cluster, outline)) or (outline.state,)
        look = "excluded" if node.excluded else node.status
        tiles.append((look, url, node.pk, _describe(node, cells), label, _strip(cells)))
    return format_html_join(
        "", '<a class="tile is-{0}" href="{1}{2}" title="{3}" aria-label="{3}"><span>{4}</span>{5}</a>', tiles
    )


def _labels(hosts: list[str]) -> list[str]:
    """A dense grid shows only the closing numbers, as long as they tell the hosts apart."""
    numbers = [match[1] if (match := re.search(r"(\d+)(?:\.[A-Za-z][\w.-]*)?$", host)) else host for host in hosts]
    return numbers if len(hosts) > _DENSE_ABOVE and len(set(numbers)) == len(hosts) else hosts


def _describe(node: Node, cells: tuple[GpuStatus, ...]) -> str:
    states = ", ".join(f"{count} {state}" for state, count in Counter(cells).items())
    return f"{node.host}: {node.status}{', excluded' * node.excluded}; {states}"


@lru_cache(maxsize=256)
def _strip(cells: tuple[GpuStatus, ...]) -> SafeString:
    marks = format_html_join("", '<i class="{}"></i>', ((state,) for state in cells))
    return format_html('<b class="gpus" aria-hidden="true">{}</b>', marks)


def _troubles(outlines: Mapping[Node, Outline]) -> list[Trouble]:
    """The nodes that are not simply up and free, the gravest first, and alike ones together."""
    alike = defaultdict(list)
    for node, outline in outlines.items():
        status, reason = (outline.state, outline.reason) if node.status == "up" else (node.status, node.status_reason)
        if status != "available" and not node.excluded:
            gist = "" if status in ("occupied", "allocated", "untrusted") else re.sub(r"\S*\d\S*", "", reason)
            alike[status, gist].append((node, reason))
    order = ("down", "untrusted", *PRECEDENCE, "pending")
    return [
        Trouble(status, short_hosts([node.host for node, _ in group], 100), group[0][1], group[0][0].pk, len(group))
        for (status, _), group in sorted(alike.items(), key=lambda item: order.index(item[0][0]))
    ]


urlpatterns = [
    path("nodes", node_list, name="nodes"),
    path("nodes/<id>", node_page, name="node"),
    path("nodes/<node_id>/refresh", action(nodes.inspect_node), name="refresh-node"),
    path("nodes/<node_id>/selftest", action(selftest.selftest_node, show="nodes/selftest.html"), name="selftest-node"),
    path("clusters/<id>/refresh", action(overview.refresh_cluster), name="refresh-cluster"),
    path(
        "clusters/<id>/selftest", action(selftest.selftest_cluster, show="nodes/selftest.html"), name="selftest-cluster"
    ),
]
