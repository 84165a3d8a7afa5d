"""A cluster's placeholder pods, and the removal of those that outlived their run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.db.models import Q

from clusterhub.errors import HubError
from clusterhub.models import Cluster, RunStatus
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.connections import kubernetes_for
from clusterhub.services.jobs import every
from clusterhub.services.schedulers import answers
from clusterhub.services.schedulers.kubernetes import Placeholders

logger = logging.getLogger(__name__)

_tidied_after: dict[int, int] = {}
"""The id of a run, by cluster."""


@contextmanager
def placeholders_of(cluster: Cluster) -> Iterator[Placeholders]:
    # The time tells this cluster from one with the same id in another hub.
    owner = f"{cluster.pk}-{cluster.created_at:%Y%m%d%H%M%S%f}"
    with kubernetes_for(cluster) as api:
        yield Placeholders(api, owner, SchedulerSettings.model_validate(cluster.scheduler_settings))


@every(seconds=5)
def remove_left_placeholders() -> None:
    """Looks once after each run. The hub may have been killed during it, or the API away at its end."""
    for cluster in Cluster.objects.in_service().filter(Q(stack="kubernetes") | ~Q(kubeconfig="")):
        runs = cluster.runs.filter(exclusive=True)
        last = runs.order_by("-pk").values("pk", "status").first()
        if not last or last["status"] == RunStatus.RUNNING or _tidied_after.get(cluster.pk) == last["pk"]:
            continue
        try:
            with placeholders_of(cluster) as placeholders:
                # Listed first, so that none of them can belong to a run that began meanwhile.
                if (pods := placeholders.pods()) and not runs.filter(pk__gt=last["pk"]).exists():
                    placeholders.remove(pods)
                    answers.forget(cluster.pk)
        except HubError as error:
            if error.retryable:
                continue
            logger.warning("Cannot look for placeholder pods left in %s: %s", cluster.name, error)
        _tidied_after[cluster.pk] = last["pk"]
