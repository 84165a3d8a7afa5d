from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from clusterhub.errors import Invalid
from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from clusterhub.models import Cluster
from clusterhub.models.schedules import Firing, Schedule
from clusterhub.services import schedules
from tests.hub import Hub


@pytest.fixture
def cluster(admin):
    return Cluster.objects.create(environment=admin.environment, name="c")


@pytest.mark.parametrize(
    "given",
    [{"cron": "nightly"}, {"cron": "* * * * * *"}, {"cron": "0 0 31 2 *"}, {"cron": "0 3 * * *", "time_zone": "../x"}],
)
def test_a_bad_schedule_is_refused(admin, cluster, given):
    with pytest.raises(Invalid):
        schedules.set_schedule.call(admin, {"id": "c"} | given)


def test_the_hour_holds_across_a_change_of_the_clocks():
    times = schedules.next_times("0 4 * * *", "Europe/Berlin", datetime(2027, 3, 27, tzinfo=UTC), 2)
    assert [time.astimezone(UTC).hour for time in times] == [3, 2]


def test_after_downtime_one_miss_is_recorded_whoever_looks(admin, cluster):
    schedules.set_schedule.call(admin, {"id": "c", "cron": "0 3 * * *"})
    Schedule.objects.update(next_at=timezone.now() - timedelta(days=9))
    for as_each_worker_read_it in [Schedule.objects.get(), Schedule.objects.get()]:
        schedules.fire(as_each_worker_read_it)
    assert [firing.skipped_because for firing in Firing.objects.all()] == ["The hub was not running at that time."]
    assert Schedule.objects.get().next_at > timezone.now()


def test_two_workers_test_an_idle_cluster_once_and_skip_a_busy_one(tmp_path):
    with Lab(HEALTHY, pace=0) as lab, Hub(tmp_path) as hub, hub.worker():
        lab.change("gpu-04", busy_gpus=(0,))
        for name, host in [("idle", "gpu-01"), ("busy", "gpu-04")]:
            hub.add_cluster(**lab.registration(HEALTHY) | {"name": name, "hosts": lab.address(host)})
            assert len(hub.call_tool("set_test_schedule", id=name, cron="* * * * *")["next_times"]) == 3

        hub.wait_for("/clusters/idle/schedule", lambda found: any(each["test_id"] for each in found["recent"]))
        hub.api.delete("/clusters/idle/schedule")
        recent = hub.call_tool("get_test_schedule", id="idle")["recent"]
        assert len({each["due_at"] for each in recent}) == len(recent)
        test = hub.wait_for(f"/tests/{recent[-1]['test_id']}")
        assert (test["status"], test["requested_by"], test["full"]) == ("passed", "schedule", True)

        hub.wait_for("/clusters/busy/schedule", lambda found: lab.address("gpu-04") in str(found["recent"]))
        assert not hub.get("/tests", cluster="busy")["items"]
