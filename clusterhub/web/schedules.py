from typing import Any

from django.urls import path

from clusterhub.models import Cluster
from clusterhub.services import schedules
from clusterhub.services.actors import Actor
from clusterhub.web.pages import action
from clusterhub.web.panels import panel


@panel("cluster", 80, "schedules/panel.html")
def schedule(actor: Actor, row: Cluster) -> dict[str, Any] | None:
    return None if row.retired else {"row": row, "schedule": schedules.describe_schedule(row)}


def _say_set(schedule: schedules.ScheduleDetail) -> str:
    return f"The schedule is set: {schedule.meaning} ({schedule.time_zone})."


urlpatterns = [
    path("clusters/<id>/schedule", action(schedules.set_schedule, notice=_say_set), name="set-schedule"),
    path("clusters/<id>/schedule/remove", action(schedules.remove_schedule), name="remove-schedule"),
]
