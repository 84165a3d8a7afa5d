"""However a run ends, no process stays on a node, its rows are kept and the cluster is free.

Where it can, each test first hangs the ranks of one host: a rank that prints would end by itself, of a broken pipe.
"""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.end_to_end.conftest import register


@pytest.fixture
def cluster(hub, cpu_rig):
    cpu_rig["n1"].throttle(megabits=20)  # The test is then still running long after its first row.
    return register(hub, cpu_rig)


def first_rows(hub, test):
    """Waits until the test is measuring, and returns its path."""
    path = f"/tests/{test['id']}"
    test = hub.wait_for(path, lambda test: test["result"]["sizes"] or test["status"] != "running")
    assert test["status"] == "running", test
    return path


def start(hub, cluster, **options):
    return first_rows(hub, hub.post(f"/clusters/{cluster}/tests", **options))


def assert_clean_end(hub, rig, test):
    assert test["result"]["sizes"], test
    rig.wait_until_idle()
    again = hub.post(f"/clusters/{test['cluster_id']}/tests")
    hub.post(f"/tests/{again['id']}/cancel")
    assert hub.wait_for(f"/tests/{again['id']}")["status"] == "cancelled"
    rig.wait_until_idle()


def test_one_of_50_racing_requests_wins_and_can_be_cancelled(hub, cpu_rig, cluster):
    together = threading.Barrier(50)

    def request(_):
        together.wait()
        return hub.api.post(f"/clusters/{cluster}/tests", json={})

    with ThreadPoolExecutor(50) as threads:
        replies = sorted(threads.map(request, range(50)), key=lambda reply: reply.status_code)
    assert [reply.status_code for reply in replies] == [202] + [409] * 49, replies[-1].text
    assert all("busy" in reply.text for reply in replies[1:])
    assert len(hub.get("/runs", cluster=cluster)["items"]) == 1

    path = first_rows(hub, replies[0].json())
    cpu_rig["n3"].hang()
    hub.post(f"{path}/cancel")
    test = hub.wait_for(path)
    assert test["status"] == "cancelled"
    assert_clean_end(hub, cpu_rig, test)


def test_the_deadline(hub, cpu_rig, cluster):
    path = start(hub, cluster, max_seconds=45)
    cpu_rig["n3"].hang()
    test = hub.wait_for(path)
    assert test["status"] == "failed", test
    assert test["seconds"] <= 45
    assert_clean_end(hub, cpu_rig, test)


def test_a_dropped_connection(hub, cpu_rig, cluster):
    path, host = start(hub, cluster), cpu_rig["n3"]
    host.hang()
    host.drop_connections()
    test = hub.wait_for(path)
    assert (test["status"], test["result"]["causes"][0]["nodes"]) == ("failed", [host.endpoint]), test
    assert_clean_end(hub, cpu_rig, test)


def test_a_node_that_is_cut_off_is_named_and_cleans_up_by_itself(hub, cpu_rig, cluster):
    path, host = start(hub, cluster), cpu_rig["n3"]
    host.cut()
    test = hub.wait_for(path)
    assert (test["status"], test["result"]["causes"][0]["nodes"]) == ("failed", [host.endpoint]), test
    assert host.endpoint in test["summary"]
    cpu_rig.wait_until_idle()
    host.restore()
    assert_clean_end(hub, cpu_rig, test)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=["kill -9", "SIGTERM"])
def test_the_end_of_the_hub(hub, cpu_rig, cluster, how):
    path = start(hub, cluster)
    cpu_rig["n3"].hang()
    rows = hub.get(path)["result"]["sizes"]
    hub.stop(how)
    try:
        cpu_rig.wait_until_idle()
    finally:
        hub.start()
    test = hub.wait_for(path)
    assert (test["status"], test["phase"]) == ("failed", "interrupted")
    assert test["result"]["sizes"][: len(rows)] == rows
    assert hub.get(f"/clusters/{cluster}")["status"] == "ready"
    assert_clean_end(hub, cpu_rig, test)
