"""Reading and holding, against a real Ray cluster."""

import pytest

from clusterhub.errors import Busy, Unreachable
from clusterhub.schedulers.ray import ray_view
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.schedulers.ray import RayClaim, ask_ray
from tests.rig import wait_until

DEFAULTS = SchedulerSettings()


def held(ray):
    status = ask_ray(ray.rig["n2"].shell(), DEFAULTS)
    return [ray_view(status, host.fabric_address).gpus_held for host in ray.rig.hosts]


def claim(ray):
    return RayClaim(ray.rig["n1"].shell(), [host.fabric_address for host in ray.rig.hosts], DEFAULTS, 300)


def test_a_placement_group_counts_as_held_and_keeps_a_hold_waiting(ray, holder):
    with ray.occupying(ray.rig["n2"], 3):
        wait_until(lambda: held(ray) == [0, 3])
        with pytest.raises(Busy, match="not placed"), holder(claim(ray), 8):
            pass
    wait_until(lambda: held(ray) == [0, 0])


def test_a_hold_takes_every_gpu_and_gives_them_back(ray, holder):
    with holder(claim(ray)):
        wait_until(lambda: held(ray) == [8, 8])
    wait_until(lambda: held(ray) == [0, 0])
    assert not holder.losses


def test_a_wrong_python_is_named(ray):
    with pytest.raises(Unreachable, match="/missing/python"):
        ask_ray(ray.rig["n1"].shell(), SchedulerSettings(ray_python="/missing/python"))


def test_nothing_tried_to_leave_the_rig(ray):
    for host in ray.rig.hosts:
        names, values = [line.split() for line in host.run("grep ^Ip: /proc/net/snmp").stdout.splitlines()]
        assert dict(zip(names, values, strict=True))["OutNoRoutes"] == "0"
