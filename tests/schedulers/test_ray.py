import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.schedulers.ray import parse_status, ray_view, status_command
from clusterhub.schedulers.settings import SchedulerSettings


def status(*raylets):
    nodes = [{"ip": "10.0.0.1", "state": state, "gpus": 4, "gpus_held": held} for state, held in raylets]
    return parse_status(f"WARNING: something\nclusterhub-ray {json.dumps({'nodes': nodes})}\n")


def test_a_fraction_of_a_gpu_holds_the_whole_of_it():
    view = ray_view(status(("RUNNING", 0.25), ("RUNNING", 2)), "10.0.0.1")
    assert (view.gpus_total, view.gpus_held, view.held_indices) == (8, 3, None)


def test_a_draining_node_takes_no_work():
    assert ray_view(status(("DRAINING", 0)), "10.0.0.1").unavailable == "draining"


@given(st.text().filter(lambda text: "{" not in text))
def test_anything_else_is_no_answer(text):
    assert parse_status(text) is parse_status(f"clusterhub-ray {text}") is None


@pytest.mark.parametrize(
    ("cgroup", "expected"), [("/system.slice/ray", "10.0.0.9:6379 10.0.0.1"), ("/kubepods/x", "nested")]
)
def test_the_raylet_tells_where_ray_is_unless_another_scheduler_confines_it(tmp_path, cgroup, expected):
    python = tmp_path / "python"
    python.write_text('#!/bin/sh\necho "$3 $4"\n')
    python.chmod(0o755)
    raylet = tmp_path / "proc/7"
    raylet.mkdir(parents=True)
    flags = ["--node_ip_address=10.0.0.1", f"--python_worker_command={python} worker.py", "--gcs-address=10.0.0.9:6379"]
    for name, text in {"comm": "raylet\n", "cgroup": f"0::{cgroup}\n", "cmdline": "\0".join(flags)}.items():
        (raylet / name).write_text(text)
    environment = {"SYSROOT": str(tmp_path), "PATH": "/usr/bin:/bin"}
    assert expected in subprocess.check_output(
        status_command(SchedulerSettings()), shell=True, env=environment, text=True
    )
