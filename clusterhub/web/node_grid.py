"""The part of a cluster's page that shows its nodes side by side."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from clusterhub.hosts import natural_order, short_hosts
from clusterhub.models import Cluster, Node
from clusterhub.probes.gpu import GpuStatus
from clusterhub.probes.outline import Outline
from clusterhub.probes.schedulability import PRECEDENCE
from clusterhub.services.actors import Actor
from clusterhub.services.readings import overview
from clusterhub.web.panels import panel

_DENSE_ABOVE = 48
_TROUBLES_SHOWN = 12


class Trouble(NamedTuple):
    status: str
    hosts: str
    reason: str
    node_id: int  # Of the first, which the reason is about.
    nodes: int


@panel("cluster", 10, "nodes/cluster.html")
def cluster_nodes(actor: Actor, cluster: Cluster) -> dict[str, Any]:
    outlines = dict(sorted(overview.outlines_of(cluster).items(), key=lambda item: natural_order(item[0].host)))
    summary = overview.overview_of(cluster, outlines)
    troubles = _troubles(outlines)
    counted = {node: outline for node, outline in outlines.items() if not node.excluded}
    # A run takes whole nodes, so these are the ones that a refusal would offer.
    usable = [node for node, outline in counted.items() if node.status == "up" and outline.state == "available"]
    usable_gpus = sum(outlines[node].gpus.count("available") for node in usable)
    return {
        "row": cluster,
        "overview": summary,
        "legend": [(state, summary.gpu_states[state]) for state in PRECEDENCE[::-1] if state in summary.gpu_states],
        "counted": len(counted),
        "usable": [node.host for node in usable],
        "can_test_the_rest": actor.can_operate and not cluster.retired and 0 < len(usable) < len(counted),
        "usable_gpus": usable_gpus,
        "stranded_gpus": summary.gpu_states.get("available", 0) - usable_gpus,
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
