from typing import Any

from django.urls import path

from clusterhub.models import Cluster
from clusterhub.services.actors import Actor
from clusterhub.services.schedulers import joining, overview
from clusterhub.web.pages import action
from clusterhub.web.panels import panel


@panel("cluster", 40, "schedulers/panel.html")
def schedulers(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    if row.retired:
        return None
    can_discover = actor.is_admin and row.nodes.filter(discovered=True).exists()
    return {"row": row, "schedulers": overview.describe_schedulers(row), "can_discover": can_discover}


urlpatterns = [path("clusters/<id>/discover", action(joining.add_listed_nodes), name="discover-nodes")]
