"""`serve --demo`, and what each of its clusters is there to show."""

import signal
import subprocess

import pytest

from clusterhub.lab.scenarios import DEMO
from tests.hub import Hub, free_port


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("hub"), "--demo-nodes", "3") as hub:
        yield hub


def demo_clusters(hub):
    def settled(page):
        return all(cluster["status"] != "provisioning" for cluster in page["items"])

    return {cluster["name"]: cluster for cluster in hub.wait_for("/clusters?environment=demo", settled)["items"]}


@pytest.fixture(scope="module")
def results(hub):
    ids = {name: cluster["id"] for name, cluster in demo_clusters(hub).items()}
    shown = ("healthy", "slow-node", "slow-link", "socket-fallback", "launch-failure")
    started = {name: hub.post(f"/clusters/{ids[name]}/tests")["id"] for name in shown}
    return {name: hub.wait_for(f"/tests/{test}") for name, test in started.items()}


def test_the_demo_is_labelled_and_stands_apart(hub):
    clusters = demo_clusters(hub)
    assert list(clusters)[: len(DEMO)] == [scenario.name for scenario in DEMO]
    assert all(cluster["simulated"] for cluster in clusters.values())
    assert (clusters["healthy"]["status"], clusters["busy-and-faulty"]["status"]) == ("ready", "degraded")
    assert (clusters["large"]["node_count"], clusters["stuck-queues"]["stack"]) == (3, "kubernetes")
    assert hub.get("/clusters")["items"] == []


@pytest.mark.parametrize(
    ("name", "status", "rating", "causes"),
    [
        ("healthy", "passed", "good", []),
        ("slow-node", "failed", "low", []),
        ("slow-link", "passed", "no_reference", []),
        ("socket-fallback", "failed", "low", ["socket_fallback"]),
        ("launch-failure", "failed", "inconclusive", ["memlock_limit"]),
    ],
)
def test_each_cluster_shows_its_own_outcome(results, name, status, rating, causes):
    test, result = results[name], results[name]["result"]
    assert (test["status"], result["rating"], [cause["code"] for cause in result["causes"]]) == (status, rating, causes)
    assert ("Stopped early" in result["note"]) == (name == "slow-link")


def test_a_second_demo_on_the_same_data_is_refused_and_harms_nothing(hub):
    second = hub.command("serve", "--demo", "--port", free_port(), stdin=subprocess.DEVNULL)
    assert second.returncode != 0
    assert "Another process runs the demo" in second.stderr
    healthy = demo_clusters(hub)["healthy"]["id"]
    assert hub.post(f"/clusters/{healthy}/refresh")["status"] == "ready"


def test_it_is_hidden_without_the_option_and_comes_back_with_its_history(hub, results):
    before = demo_clusters(hub)
    healthy = f"/clusters/{before['healthy']['id']}"
    assert hub.api.patch(healthy, json={"name": "mine"}).is_success

    hub.stop(signal.SIGKILL)
    hub.serve_options = ()
    hub.start()
    assert hub.get("/workspace")["environments"] == ["default"]
    assert hub.api.get(healthy).status_code == 404

    hub.stop()
    hub.serve_options = ("--demo",)
    hub.start()
    after = demo_clusters(hub)
    assert {each["id"] for each in before.values()} - {each["id"] for each in after.values()} == {before["large"]["id"]}
    cluster = hub.post(f"{healthy}/refresh")
    assert (cluster["name"], cluster["status"]) == ("mine", "ready")
    assert cluster["last_test"]["id"] == results["healthy"]["id"]
