"""Adding, changing and retiring clusters on a real hub, with the lab's nodes."""

import pytest

from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from clusterhub.remote.ssh import fingerprint
from tests.rig import free_port


@pytest.fixture(scope="module")
def lab():
    with Lab(HEALTHY, pace=0) as lab:
        yield lab


@pytest.fixture
def body(lab, request):
    return lab.registration(HEALTHY) | {"name": request.node.name[:60]}


def statuses(cluster):
    return [node["status"] for node in cluster["nodes"]]


def test_hardware_is_discovered_and_priced(hub, body):
    cluster = hub.add_cluster(**body | {"hourly_rate_per_node": 20})
    assert (cluster["status"], cluster["gpus_per_node"], cluster["hourly_rate"]) == ("ready", 8, 80)
    assert "H100" in cluster["gpu_type"]
    assert hub.call_tool("get_cluster", id=cluster["name"])["id"] == cluster["id"]


def test_host_keys_wait_to_be_accepted_and_a_changed_one_must_be_named(hub, lab, body):
    path = f"/clusters/{hub.post('/clusters', **body | {'trust_host_keys': False})['id']}"
    hub.wait_for(path, lambda cluster: statuses(cluster) == ["untrusted"] * 4)
    assert all(key["offered"] and not key["pinned"] for key in hub.get(f"{path}/host-keys")["items"])
    hub.post(f"{path}/host-keys/accept")
    hub.wait_for(path, lambda cluster: cluster["status"] == "ready")

    lab.change("gpu-01", host_key_serial=1)
    assert "has changed" in hub.post(f"{path}/refresh")["nodes"][0]["status_reason"]
    assert hub.api.post(f"{path}/host-keys/accept").status_code == 409
    hub.post(f"{path}/host-keys/accept", fingerprints=[fingerprint(lab.target("gpu-01").host_key)])
    hub.wait_for(path, lambda cluster: cluster["status"] == "ready")


def test_a_silent_machine_degrades_the_cluster_until_it_is_excluded(hub, lab, body):
    silent = f"127.0.0.1:{free_port()}"
    added = hub.post("/clusters", **body | {"hosts": [lab.address("gpu-02"), silent], "provision_seconds": 5})
    path = f"/clusters/{added['id']}"
    cluster = hub.wait_for(
        path, lambda cluster: statuses(cluster) == ["up", "down"] and cluster["status"] == "degraded"
    )
    assert "refused" in cluster["status_reason"]
    assert hub.call_tool("exclude_nodes", id=added["id"], hosts=silent)["status"] == "ready"
    assert hub.post(f"{path}/nodes/remove", hosts=silent)["node_count"] == 1
    hub.post(f"{path}/nodes", hosts=lab.address("gpu-03"))
    assert statuses(hub.wait_for(path, lambda cluster: cluster["status"] == "ready")) == ["up", "up"]


def test_a_cluster_that_never_answers_fails_and_can_be_retried(hub):
    cluster = hub.add_cluster(name="silent", hosts=f"127.0.0.1:{free_port()}", provision_seconds=1)
    assert cluster["status"] == "failed"
    names = [[each["name"] for each in hub.call_tool("list_clusters", status=s)["clusters"]] for s in ("active", "all")]
    assert ["silent" in each for each in names] == [False, True]
    assert hub.post("/clusters/silent/retry")["status"] == "provisioning"


def test_instances_and_clusters_are_listed_apart(hub, lab, body):
    hub.post("/instances", name="box", host=lab.address("gpu-04"), ssh=body["ssh"], trust_host_keys=True)
    assert [each["host"] for each in hub.call_tool("list_instances")["instances"]] == [lab.address("gpu-04")]
    assert "box" not in [each["name"] for each in hub.get("/clusters", status="all")["items"]]


def test_a_change_touches_only_what_is_given_and_no_key_comes_back(hub, body):
    path = f"/clusters/{hub.add_cluster(**body | {'location': 'Oslo', 'hourly_rate_per_node': 3})['id']}"
    changed = hub.api.patch(path, json={"hourly_rate_per_node": None, "env": "export NCCL_IB_HCA=mlx5\r\n"}).json()
    assert (changed["location"], changed["hourly_rate"], changed["status"]) == ("Oslo", None, "ready")
    stored = hub.api.get(f"{path}/settings")
    assert stored.json()["has_private_key"] and stored.json()["settings"]["env"] == {"NCCL_IB_HCA": "mlx5"}
    secret = body["ssh"]["private_key"].splitlines()[2]
    assert secret not in stored.text
    assert not any(secret.encode() in file.read_bytes() for file in hub.home.glob("*.sqlite3*"))


def test_retiring_keeps_the_history_and_frees_the_name(hub, body):
    path = f"/clusters/{hub.add_cluster(**body)['id']}"
    test = hub.run_test(body["name"])
    hub.api.delete(path)
    retired = hub.wait_for(path, lambda cluster: cluster["status"] == "terminated")
    assert retired["last_test"]["id"] == test["id"]
    assert not hub.get(f"{path}/settings")["has_private_key"]
    assert hub.api.post(f"{path}/tests").status_code == 409
    assert hub.add_cluster(**body)["id"] != retired["id"]
    assert hub.api.post("/clusters", json=body).status_code == 409
    assert {"cluster.add", "test.start", "cluster.retire"} <= {entry["action"] for entry in hub.get("/audit")["items"]}


def test_pages_follow_each_other_without_gaps(hub):
    for name in "abc":
        hub.post("/clusters", name=f"paged-{name}", hosts=f"127.0.0.1:{free_port()}")
    first = hub.get("/clusters", limit=2)
    second = hub.get("/clusters", limit=1, cursor=first["next_cursor"])
    assert [each["name"] for each in first["items"] + second["items"]] == ["paged-c", "paged-b", "paged-a"]


def test_a_new_user_adds_and_edits_a_cluster_in_the_browser(hub, lab, body):
    with hub.browser() as page:
        page.get_by_role("link", name="Add a cluster").click()
        page.get_by_label("Name", exact=False).first.fill("typed")
        page.get_by_role("textbox", name="Hosts").fill("gpu-[1-999999999]")
        page.get_by_role("button", name="Add cluster").click()
        assert "4,096" in page.get_by_role("alert").inner_text()

        page.get_by_role("textbox", name="Hosts").fill(f"# ours\n{lab.address('gpu-02')} slots=8\n")
        page.get_by_text("SSH: port").click()
        page.get_by_label("Private key").fill(lab.private_key)
        page.get_by_role("button", name="Add cluster").click()
        page.get_by_role("button", name="Accept the ticked keys").click()
        page.locator("#status .state", has_text="ready").wait_for()

        page.get_by_role("main").get_by_role("link", name="Settings").click()
        page.get_by_label("Location").fill("<b>Oslo</b>")
        page.get_by_role("button", name="Save", exact=True).click()
        page.get_by_text("<b>Oslo</b>").wait_for()
    assert hub.get("/clusters/typed/settings")["has_private_key"]
