"""A cluster's recurring full test."""

from datetime import datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.errors import HubError, Invalid
from clusterhub.models import Cluster, Role
from clusterhub.models.schedules import Firing, Schedule
from clusterhub.services import audit, live
from clusterhub.services.actors import Actor, system_actor
from clusterhub.services.clusters.reading import ClusterRef
from clusterhub.services.jobs import every
from clusterhub.services.jobs.job import storable
from clusterhub.services.lookup import find_cluster, find_live_cluster
from clusterhub.services.nccl_tests import start_test
from clusterhub.services.operations import operation
from clusterhub.services.threads import for_each

# A nightly test that the hub slept through must not take the GPUs in the middle of the next day.
LATEST_START = timedelta(hours=1)
_EXAMPLE = "Write minute, hour, day, month and weekday: '0 3 * * *' is every day at 03:00."


class SetSchedule(ClusterRef):
    cron: str = Field(max_length=200, description="Five cron fields, such as '0 3 * * *' for every day at 03:00.")
    time_zone: str = Field("UTC", max_length=64, description="An IANA name, such as Europe/Berlin. Default: UTC.")


class FiringLine(BaseModel):
    due_at: datetime = Field(description="When it was due.")
    test_id: int | None = Field(description="The test that it started.")
    skipped_because: str = Field(description="Why it started none.")


class ScheduleDetail(BaseModel):
    cron: str | None = Field(description="Null if the cluster has no schedule.")
    time_zone: str | None = Field(description="The zone in which the expression is read.")
    meaning: str | None = Field(description="The expression in words.")
    next_times: list[datetime] = Field(description="The next three times, in that zone.")
    recent: list[FiringLine] = Field(description="The last five times that it was due, newest first.")


def next_times(cron: str, time_zone: str, after: datetime, count: int) -> list[datetime]:
    return list(islice(CronSim(cron, after.astimezone(ZoneInfo(time_zone))), count))


def describe_schedule(cluster: Cluster) -> ScheduleDetail:
    recent = [
        FiringLine(due_at=firing.due_at, test_id=firing.run_id, skipped_because=firing.skipped_because)
        for firing in cluster.firings.order_by("-pk")[:5]
    ]
    schedule = None if cluster.retired else Schedule.objects.filter(cluster=cluster).first()
    if schedule is None:
        return ScheduleDetail(cron=None, time_zone=None, meaning=None, next_times=[], recent=recent)
    return ScheduleDetail(
        cron=schedule.cron,
        time_zone=schedule.time_zone,
        meaning=CronSim(schedule.cron, timezone.now()).explain(),
        next_times=next_times(schedule.cron, schedule.time_zone, timezone.now(), 3),
        recent=recent,
    )


@operation(Role.VIEWER)
def get_schedule(actor: Actor, request: ClusterRef) -> ScheduleDetail:
    """Gives a cluster's schedule, its next times, and what came of the last ones."""
    return describe_schedule(find_cluster(actor, request.id))


@operation(Role.ADMIN)
def set_schedule(actor: Actor, request: SetSchedule) -> ScheduleDetail:
    """Runs the cluster's full test on a schedule, in place of any earlier one. A busy cluster is skipped."""
    cluster = find_live_cluster(actor, request.id)
    cron = " ".join(request.cron.split())
    if request.time_zone not in available_timezones():
        raise Invalid(f"{request.time_zone!r} is not a time zone.", hint="Use a name such as UTC or Europe/Berlin.")
    try:
        if len(cron.split()) != 5:
            raise CronSimError("It must have five fields")
        (first,) = next_times(cron, request.time_zone, timezone.now(), 1)
    except CronSimError as error:
        raise Invalid(f"{cron!r} is not a cron expression. {error}.", hint=_EXAMPLE) from None
    except ValueError:
        raise Invalid(f"{cron!r} is never due.", hint=_EXAMPLE) from None
    fields = {"cron": cron, "time_zone": request.time_zone, "next_at": first}
    Schedule.objects.update_or_create(cluster=cluster, defaults=fields)
    audit.record(actor, "schedule.set", cluster.name, f"{cron} {request.time_zone}")
    return describe_schedule(cluster)


@operation(Role.ADMIN)
def remove_schedule(actor: Actor, request: ClusterRef) -> ScheduleDetail:
    """Stops a cluster's scheduled tests."""
    cluster = find_cluster(actor, request.id)
    if Schedule.objects.filter(cluster=cluster).delete()[0]:
        audit.record(actor, "schedule.remove", cluster.name)
    return describe_schedule(cluster)


@every(seconds=2)
def fire_schedules() -> None:
    due = Schedule.objects.filter(next_at__lte=timezone.now(), cluster__in=Cluster.objects.in_service())
    for_each(due.select_related("cluster__environment__workspace"), fire)


def fire(schedule: Schedule) -> None:
    """Whoever moves the next time on starts the test. That time counts from now, so nothing piles up."""
    now, cluster = timezone.now(), schedule.cluster
    (next_at,) = next_times(schedule.cron, schedule.time_zone, now, 1)
    if not Schedule.objects.filter(pk=schedule.pk, next_at=schedule.next_at).update(next_at=next_at):
        return
    # Stored first, so that a hub that dies in the next step leaves a trace.
    firing = Firing.objects.create(cluster=cluster, due_at=schedule.next_at, skipped_because="No test has started.")
    try:
        if now - schedule.next_at > LATEST_START:
            raise HubError("The hub was not running at that time.")
        firing.run_id = start_test.call(system_actor("schedule", cluster.environment), {"id": cluster.pk}).id
        firing.skipped_because = ""
    except HubError as error:
        firing.skipped_because = storable(error.message)
    firing.save()
    live.cluster_changed(cluster)
