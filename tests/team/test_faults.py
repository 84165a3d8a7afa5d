"""The hub's own processes, storage and browsers going wrong in mid-run."""

import contextlib
import json
import os
import subprocess

import pytest
from websockets.sync.client import connect

from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from tests.hub import Hub
from tests.rig import wait_until
from tests.servers import PostgreSql, Redis
from tests.team.kills import kill_repeatedly


@pytest.fixture
def lab():
    with Lab(HEALTHY, pace=1) as lab:
        yield lab
        wait_until(lambda: not lab.processes(), explain=lab.processes)


def start_and_await_rows(hub, lab):
    hub.add_cluster(**lab.registration(HEALTHY))
    test = hub.post("/clusters/healthy/tests")
    hub.wait_for(f"/tests/{test['id']}", lambda test: test["result"]["sizes"])
    return test["id"]


def watch(hub, test, after=0, **options):
    url = f"ws://127.0.0.1:{hub.port}/ws/runs/{test}?after={after}"
    return connect(url, additional_headers={"Authorization": f"Bearer {hub.token}"}, proxy=None, **options)


def events_of(socket):
    return [event for message in socket for event in json.loads(message)["events"]]


def is_whole(events):
    return [event["seq"] for event in events] == list(range(1, len(events) + 1)) and events[-1]["kind"] == "finished"


def test_kills_at_random_moments_lose_and_repeat_nothing(tmp_path):
    assert kill_repeatedly(tmp_path, kills=4, seed=7).total() == 4


def test_sigterm_interrupts_the_run_and_keeps_its_rows(tmp_path, lab):
    with Hub(tmp_path) as hub:
        test = start_and_await_rows(hub, lab)
        hub.stop()
        assert hub.process.returncode == 0
        hub.start()
        ended = hub.get(f"/tests/{test}")
        assert (ended["status"], ended["phase"]) == ("failed", "interrupted") and ended["result"]["sizes"]
        assert hub.get("/clusters/healthy")["status"] == "ready"


@pytest.mark.parametrize("restarted", ["DATABASE_URL", "REDIS_URL"])
def test_a_run_and_its_watcher_on_another_server_outlast_a_restart(tmp_path, lab, restarted):
    with PostgreSql() as database, Redis() as layer:
        servers = {"DATABASE_URL": database, "REDIS_URL": layer}
        env = {name: server.url for name, server in servers.items()}
        with Hub(tmp_path, env=env) as hub, Hub(tmp_path, env=env) as other, hub.worker():
            test = start_and_await_rows(hub, lab)
            with watch(other, test) as socket:
                servers[restarted].stop()
                if restarted == "DATABASE_URL":
                    assert hub.api.get("/clusters").json()["retryable"]
                    for method, path in [("GET", "/health"), ("GET", "/metrics"), ("POST", "/mcp")]:
                        assert hub.api.request(method, hub.url + path).status_code == 503, path
                wait_until(lambda: not lab.processes())  # The sweep ends while the server is away.
                servers[restarted].start()
                assert is_whole(events_of(socket))
            assert other.get(f"/tests/{test}")["status"] == "passed"
            assert other.run_test("healthy", max_bytes="1M")["result"]["sizes"]


@contextlib.contextmanager
def small_disk(folder):
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=16m", "small", folder], capture_output=True).returncode:
        pytest.skip("Mounting a small disk needs root")
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_is_named_and_loses_no_run(tmp_path, lab):
    with small_disk(tmp_path / "data"), Hub(tmp_path, env={"DATABASE_URL": ""}) as hub:
        test = start_and_await_rows(hub, lab)
        with (hub.home / "filler").open("wb", buffering=0) as filler, contextlib.suppress(OSError):
            while os.write(filler.fileno(), bytes(4096)):
                pass
        refusal = wait_until(lambda: hub.api.post("/tokens", json={"name": "t"}).json().get("hint"))
        assert "disk" in refusal
        wait_until(lambda: not lab.processes())
        (hub.home / "filler").unlink()
        assert hub.wait_for(f"/tests/{test}")["status"] == "passed"
        assert hub.run_test("healthy", max_bytes="1M")["result"]["sizes"]


def test_a_browser_that_reconnects_misses_nothing_and_a_deaf_one_holds_up_nobody(tmp_path, lab):
    with Hub(tmp_path) as hub:
        test = start_and_await_rows(hub, lab)
        with watch(hub, test, max_queue=0, close_timeout=1):
            with watch(hub, test) as socket:
                first = json.loads(socket.recv())["events"]
            with watch(hub, test, after=first[-1]["seq"]) as socket:
                assert is_whole(first + events_of(socket))
            assert hub.get(f"/tests/{test}")["status"] == "passed"
