"""The node list, a node's page, and the self-test."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse

from clusterhub.models import Cluster, NodeStatus
from clusterhub.probes.schedulability import PRECEDENCE
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.suspects import search_against
from clusterhub.services.lookup import find_node
from clusterhub.services.readings import nodes, overview, selftest
from clusterhub.web.pages import action, answer_or_problem, page
from clusterhub.web.panels import panel


@page()
def node_list(request: HttpRequest, actor: Actor) -> HttpResponse:
    choices = {"statuses": NodeStatus.values, "states": PRECEDENCE[::-1]}
    return render(request, "nodes/list.html", choices | answer_or_problem(request, actor, nodes.list_nodes))


@page()
def node_page(request: HttpRequest, actor: Actor, id: str) -> HttpResponse:
    row = find_node(actor, id)
    node = nodes.describe_node(row)
    unread = {name: part for name, part in node.parts.items() if part.status != "ok"}
    if node.is_cpu_node:
        unread.pop("gpus", None)
    context = {"row": row, "node": node, "unread": unread, "search": search_against(row)}
    return render(request, "nodes/node.html", context)


@panel("cluster-actions", 20, "nodes/selftest_button.html")
def selftest_button(actor: Actor, cluster: Cluster) -> dict[str, Any]:
    return {"url": reverse("selftest-cluster", args=[cluster.pk])}


@panel("cluster", 5, "nodes/selftest_slot.html")
def selftest_slot(actor: Actor, cluster: Cluster) -> dict[str, Any]:
    return {}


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
