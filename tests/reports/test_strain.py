from datetime import UTC, datetime, timedelta

import pytest

from clusterhub.probes.gpu import Gpu, NvLink
from clusterhub.probes.inspection import Inspection, Port
from clusterhub.probes.kernel_log import parse_xids
from clusterhub.probes.strain import strain_between

START = datetime(2026, 3, 1, tzinfo=UTC)
OLD_XID = "1x [100.0] NVRM: Xid (PCI:0000:19:00): 31, pid=1, name=a, MMU Fault"


def reading(seconds=0, log=OLD_XID, gpu=None, port=None, **fields):
    healthy = {"ecc_uncorrectable": 0, "ecc_uncorrectable_lifetime": 3, "thermal_slowdown_us": 500}
    healthy["nvlink"] = NvLink(state="up", active_links=18)
    active = {"active": True, "state": "ACTIVE", "errors": {"link_downed": 2}}
    node = {
        "observed_at": START + timedelta(seconds=seconds),
        "uptime_seconds": 1000 + seconds,
        "gpu_count": 1,
        "gpus": [Gpu(index=0, bus_id="0000:19:00.0", **healthy | (gpu or {}))],
        "ports": [Port(name="mlx5_0", kind="infiniband", **active | (port or {}))],
        "xids": log and parse_xids(log, START, 1000),
    }
    return Inspection(**node | fields)


def test_what_happened_before_the_load_does_not_count():
    strain = strain_between(reading(), reading(60, gpu={"ecc_correctable": 9, "clock_events": ["sw_power_cap"]}))
    assert (strain.faults, strain.unchecked) == ([], [])


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"log": OLD_XID.replace("1x [100.0]", "2x [1030.0]")}, "xid"),
        ({"log": f"{OLD_XID}\n1x [1030.0] NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus."}, "xid"),
        ({"gpu": {"ecc_uncorrectable": 1}}, "ecc_uncorrectable"),
        ({"gpu": {"ecc_uncorrectable_lifetime": 4}}, "ecc_uncorrectable"),
        ({"gpu": {"thermal_slowdown_us": 2_000_000}}, "thermal_slowdown"),
        ({"gpu": {"thermal_slowdown_us": None, "clock_events": ["sw_thermal_slowdown"]}}, "thermal_slowdown"),
        ({"gpu": {"nvlink": NvLink(state="up", active_links=17)}}, "nvlink_down"),
        ({"port": {"errors": {"link_downed": 3}}}, "link_flap"),
        ({"port": {"active": False, "state": "DOWN"}}, "port_down"),
        ({"gpus": []}, "gpu_lost"),
        ({"uptime_seconds": 20}, "rebooted"),
    ],
)
def test_a_change_under_load_is_a_fault(change, code):
    assert [fault.code for fault in strain_between(reading(), reading(60, **change)).faults] == [code]


@pytest.mark.parametrize(
    ("blind", "subject"),
    [
        ({"log": None}, "Xids"),
        ({"gpu": {"ecc_uncorrectable": None, "ecc_uncorrectable_lifetime": None}}, "memory errors"),
        ({"gpu": {"thermal_slowdown_us": None}}, "thermal slowdown"),
        ({"port": {"errors": {"link_downed": 255}}}, "link flaps"),
        ({"port": {"errors": {}}}, "link flaps"),
    ],
)
def test_what_cannot_be_read_is_said_to_be_unchecked(blind, subject):
    strain = strain_between(reading(**blind), reading(60, **blind))
    assert not strain.faults
    assert [subject in line for line in strain.unchecked] == [True]
