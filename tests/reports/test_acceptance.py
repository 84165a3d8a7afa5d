"""Acceptance runs and vendor reports, through a real hub on simulated nodes."""

import re

import pytest
from lxml import html

from clusterhub.lab import Lab, Scenario

SECRETS = {"WANDB_API_KEY": "wandb-0a1b2c3d", "vendor_account": "acme 4471 'blue'"}
LOCATION = "<script>alert(1)</script>"

GOOD = Scenario.of("good", "good-[1-4]")
BAD = (
    Scenario.of("bad", "bad-[1-8]")
    .but("bad-1", ecc_gpus=(5,))
    .but("bad-2", gpus=7)
    .but("bad-3", network_speed=0.5)
    .but("bad-4", overheating_gpus=(2,))
)
PAIR = Scenario.of("pair", "pair-[1-2]", kernel_log_readable=False)
CHANGING = Scenario.of("changing", "changing-[1-3]")


@pytest.fixture(scope="module")
def lab():
    with Lab(GOOD, BAD, PAIR, CHANGING) as lab:
        yield lab


def add(hub, lab, scenario, **settings):
    order = {"gpu_type": "H100", "gpus_per_node": 8, "interconnect": "8x400G InfiniBand", "hourly_rate_per_node": 20}
    return hub.add_cluster(**lab.registration(scenario) | order | settings)["id"]


def accept(hub, cluster, **options):
    return hub.wait_for(f"/acceptances/{hub.post(f'/clusters/{cluster}/acceptances', **options)['id']}")


def statuses(acceptance):
    return [check["status"] for check in acceptance["checks"]]


@pytest.fixture(scope="module")
def accepted(hub, lab):
    return accept(hub, add(hub, lab, GOOD, env=SECRETS | {"NCCL_IB_TIMEOUT": "22"}, location=LOCATION))


@pytest.fixture(scope="module")
def rejected(hub, lab):
    cluster = add(hub, lab, BAD)
    lab.change("bad-8", up=False)
    return accept(hub, cluster)


def test_a_healthy_cluster_is_accepted_and_its_full_test_counts(hub, accepted):
    assert (accepted["verdict"], accepted["status"], statuses(accepted)) == ("accepted", "passed", ["ok"] * 5)
    assert 0 < accepted["load_seconds"] <= accepted["seconds"]
    assert re.search(r"\d+ seconds? of load", accepted["summary"])
    last_test = hub.get("/clusters/good")["last_test"]
    assert (last_test["id"], last_test["full"]) == (accepted["checks"][2]["run_id"], True)


def test_an_acceptance_says_which_nodes_it_passed_over(hub, lab, accepted):
    host = hub.get("/clusters/good")["nodes"][-1]["host"]
    hub.post("/clusters/good/nodes/exclude", hosts=host)
    try:
        partial = hub.wait_for(f"/acceptances/{hub.post('/clusters/good/acceptances')['id']}")
    finally:
        hub.post("/clusters/good/nodes/exclude", hosts=host, excluded=False)
    assert partial["verdict"] == "accepted" and f"Excluded, and so not checked: {host}." in partial["summary"]


def test_one_acceptance_finds_every_kind_of_faulty_node_and_prices_them(hub, lab, rejected):
    assert (rejected["verdict"], statuses(rejected)) == ("rejected", ["fail", "ok", "fail", "fail", "fail"])
    found = {(fault["host"], fault["found_by"]) for fault in rejected["faults"]}
    expected = {"bad-1": "inspection", "bad-2": "inspection", "bad-8": "inspection", "bad-3": "search", "bad-4": "load"}
    assert found == {(lab.address(name), how) for name, how in expected.items()}
    assert rejected["faulty_nodes_hourly_cost"] == 5 * 20
    assert not hub.get(f"/tests/{rejected['checks'][2]['run_id']}")["full"]


def test_the_report_stands_alone_and_names_the_parts(hub, lab, rejected):
    reply = hub.api.get(rejected["report_path"].removeprefix("/api/v1"))
    page = html.fromstring(reply.text)
    assert "attachment" in reply.headers["content-disposition"]
    assert page.xpath("//script | //@src | //@href[not(starts-with(., 'data:'))]") == []
    assert page.xpath("//svg/polygon[@class='band']") and page.xpath("//svg/polyline")
    faults = page.xpath("//h2[.='Faulty parts']/following-sibling::table[1]")[0].text_content()
    for name, gpu in (("bad-1", 5), ("bad-4", 2)):
        assert f"serial {lab.machines[name].gpu_serial(gpu)}, {lab.machines[name].gpu_uuid(gpu)}" in faults
    text = page.text_content()
    for part in ("Rejected", "$100.00 an hour", "It has 7 GPUs", "580.105.08", "mpirun", "# Avg bus bandwidth"):
        assert part in text


def test_a_report_holds_no_secret_even_after_the_settings_have_changed(hub, accepted):
    for settings in ({}, {"env": None}):
        assert hub.api.patch("/clusters/good", json=settings).is_success
        for run in (accepted["id"], accepted["checks"][2]["run_id"], accepted["checks"][3]["run_id"]):
            for form in ("report", "report.html"):
                text = hub.api.get(f"/runs/{run}/{form}").text
                assert "vendor_account=[redacted]" in text
                assert "NCCL_IB_TIMEOUT=22" in text
                assert not re.search(r"0a1b2c3d|acme|blue|PRIVATE KEY", text)


def test_what_users_type_stays_text(hub, accepted):
    page = html.fromstring(hub.api.get(f"/runs/{accepted['id']}/report.html").text)
    assert LOCATION in page.text_content()
    assert not page.xpath("//script")


def test_a_past_search_has_a_report_also_once_its_culprit_is_excluded_and_repaired(hub, lab, rejected):
    search, culprit = rejected["checks"][3]["run_id"], lab.address("bad-3")
    old_serial = lab.machines["bad-3"].gpu_serial(0)
    lab.change("bad-3", replaced_gpus=(0,))
    hub.post("/clusters/bad/refresh")
    hub.post("/clusters/bad/nodes/exclude", hosts=culprit)
    report = hub.get(f"/runs/{search}/report")
    assert (report["faulty_nodes"], report["faulty_nodes_hourly_cost"]) == (culprit, 20)
    assert culprit in report["hardware"]["delivery"][0]["delivered"][0]["hosts"]
    assert any(old_serial in note for note in report["notes"])
    assert hub.get(f"/runs/{rejected['id']}/report")["hardware"]["gpus"][culprit][0]["serial"] == old_serial


def test_an_agent_accepts_a_pair_and_hears_what_could_not_be_checked(hub, lab):
    add(hub, lab, PAIR)
    started = hub.call_tool("run_acceptance", id="pair")
    ended = hub.call_tool("get_acceptance", id=started["id"], wait_seconds=180)
    assert (started["status"], ended["verdict"]) == ("running", "accepted")
    assert "Not checked: new Xids" in ended["summary"]
    assert hub.call_tool("get_vendor_report", id=started["id"])["report_path"] == ended["report_path"]


@pytest.fixture(scope="module")
def cluster(hub, lab):
    return add(hub, lab, CHANGING)


@pytest.fixture
def under_load(hub, lab, cluster):
    """An acceptance whose test has been launched, and hangs until a node is changed."""
    lab.change("changing-1", failure="hang")
    path = f"/acceptances/{hub.post(f'/clusters/{cluster}/acceptances')['id']}"
    hub.wait_for(path, lambda run: run["phase"] == "full test")
    test = hub.wait_for(f"/clusters/{cluster}", lambda found: (found["last_test"] or {}).get("status") == "running")
    hub.wait_for(f"/tests/{test['last_test']['id']}", lambda run: run["command"])
    yield path
    lab.change("changing-1", failure="none")


def test_gpus_in_use_refuse_an_acceptance(hub, lab, cluster):
    lab.change("changing-2", busy_gpus=(0,))
    reply = hub.api.post(f"/clusters/{cluster}/acceptances")
    lab.change("changing-2", busy_gpus=())
    assert reply.status_code == 409
    assert lab.address("changing-2") in reply.json()["message"]


def test_an_acceptance_holds_the_cluster_and_a_cancelled_one_is_incomplete(hub, lab, cluster, under_load):
    run = hub.get(under_load)["id"]
    assert hub.api.post(f"/clusters/{cluster}/tests").json()["code"] == "busy"
    assert hub.api.get(f"/runs/{run}/report").status_code == 409
    hub.call_tool("cancel_acceptance", id=run)
    ended = hub.wait_for(under_load)
    assert (ended["status"], ended["verdict"], len(ended["checks"])) == ("cancelled", "incomplete", 2)
    assert hub.api.get(f"/runs/{run}/report.html").is_success


def test_a_new_xid_and_a_link_flap_under_load_reject_the_cluster(hub, lab, under_load):
    lab.change("changing-2", xids=((1, 31),), flapped_rails=(4,))
    lab.change("changing-1", failure="none")
    ended = hub.wait_for(under_load)
    assert (ended["verdict"], statuses(ended)) == ("rejected", ["ok", "ok", "ok", "ok", "fail"])
    assert [fault["problem"] for fault in ended["faults"]] == ["GPU 1 logged Xid 31.", "mlx5_4 lost its link."]


def test_a_cluster_with_no_engine_is_incomplete_and_blames_no_part(hub, lab, accepted):
    hub.api.patch("/clusters/good", json={"engine": "pytorch"})
    ended = accept(hub, "good")
    hub.api.patch("/clusters/good", json={"engine": None})
    assert (ended["verdict"], ended["status"], ended["faults"], ended["load_seconds"]) == (
        "incomplete",
        "failed",
        [],
        0,
    )


def test_from_the_cluster_page_to_the_report_in_a_browser(hub, accepted):
    with hub.browser() as page:
        page.goto(f"/clusters/{accepted['cluster_id']}")
        page.get_by_role("link", name="Acceptance", exact=True).click()
        page.get_by_role("button", name="Run acceptance").click()
        page.get_by_role("link", name="Vendor report").click(timeout=180_000)
        assert "Accepted" in page.locator(".verdict").inner_text()
        assert page.locator("svg .measured").is_visible()


def test_a_repair_is_checked_before_the_node_is_included_again(hub, accepted):
    cluster = f"/clusters/{accepted['cluster_id']}"
    node = hub.get(cluster)["nodes"][0]
    with hub.browser() as page:
        page.goto(f"/nodes/{node['id']}")
        with page.expect_navigation():
            page.get_by_role("button", name="Exclude").click()
        page.goto(cluster)
        page.get_by_role("link", name="Check the repair").click()
        page.get_by_role("button", name="Run acceptance").click()
        page.get_by_text("Passed here, but excluded").wait_for(timeout=180_000)
        assert hub.get(cluster)["hosts_by_status"]["excluded"] == node["host"]
        with page.expect_navigation():
            page.get_by_role("button", name="Include again").click()
        assert "excluded" not in hub.get(cluster)["hosts_by_status"]
