"""From a pasted host list to a nightly test, by clicks alone: each step must be offered by the page before it."""

import pytest
from playwright.sync_api import expect

from clusterhub.lab import Lab, Scenario

RUN = 300_000


@pytest.fixture(autouse=True)
def patient_expectations():
    expect.set_options(timeout=60_000)


def press(page, name):
    with page.expect_navigation(timeout=RUN):
        page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click(timeout=RUN)


def test_a_slow_node_is_found_reported_repaired_and_taken_back(hub):
    delivered = Scenario.of("delivered", "gpu-[1-4]").but("gpu-3", network_speed=0.5)
    with Lab(delivered, authorized_keys=[hub.get("/workspace")["public_key"]]) as lab, hub.browser() as page:
        slow = lab.address("gpu-3")
        press(page, "Add your first cluster")
        page.get_by_label("Name").first.fill("delivered")
        page.get_by_label("Hosts").first.fill(lab.registration(delivered)["hosts"])
        page.get_by_label("SSH user").fill("ssh lab")
        page.get_by_role("button", name="Add cluster").click()
        expect(page.get_by_role("alert")).to_have_text("ssh.user: Give only the login name, such as ubuntu.")
        page.get_by_label("SSH user").fill("lab")
        press(page, "Add cluster")
        page.get_by_text("4 host keys to accept").wait_for()
        press(page, "Accept the ticked keys")
        page.get_by_text("4 of 4 nodes can take work, with 32 of 32 GPUs").wait_for()
        assert page.evaluate("typeof Plotly") == "undefined"

        press(page, "Run all-reduce test")
        press(page, "Find slow nodes")
        search = page.url
        press(page, f"Exclude {slow} and test the rest")
        press(page, "Open its report for the vendor")
        expect(page.locator(".verdict")).to_contain_text(f"{slow} reaches")

        page.goto(search)
        expect(page.locator("#findings")).to_contain_text(f"Excluded: {slow}")
        expect(page.get_by_role("button", name="and test the rest")).to_have_count(0)
        press(page, "delivered")
        with page.expect_navigation():
            page.locator(".tile.is-excluded").click()
        node = page.url
        expect(page.locator("#status")).to_contain_text(f"{slow} reaches")
        expect(page.locator("#status")).not_to_contain_text("It can take work")

        lab.change("gpu-3", network_speed=1)
        press(page, "Check the repair")
        press(page, "Run acceptance")
        press(page, "Include again")
        expect(page.get_by_text("No node of delivered is excluded now.")).to_be_visible()
        page.goto(node)
        expect(page.locator("#status")).to_contain_text("It can take work")

        press(page, "delivered")
        press(page, "Run all-reduce test")
        press(page, "test it every night")
        press(page, "Set schedule")
        expect(page.get_by_text("The schedule is set: At 03:00 every day (UTC).")).to_be_visible()
        expect(page.locator("#trend .legendtext")).to_have_text(["Full tests", "Experiments", "Failed"])


def test_the_grid_counts_the_nodes_that_a_refusal_offers(hub):
    mixed = Scenario.of("mixed", "gpu-[1-5]").but("gpu-1", busy_gpus=(0,)).but("gpu-2", hot_gpus=(3,))
    with Lab(mixed) as lab, hub.browser() as page:
        hub.add_cluster(**lab.registration(mixed))
        assert "the 3 that can" in hub.api.post("/clusters/mixed/tests").json()["hint"]
        page.goto("/clusters/mixed")
        expect(page.locator("#grid")).to_contain_text("3 of 5 nodes can take work, with 24 of 40 GPUs")
        expect(page.locator("#grid")).to_contain_text("14 available GPUs are left out")
        press(page, "Test the 3 that can")
        expect(page.locator("#run")).to_contain_text("passed", timeout=RUN)
        expect(page.locator("#run")).to_contain_text("3 nodes")

        press(page, "Run again…")
        page.get_by_label("Largest message").fill("64M")
        page.get_by_label("NCCL tuning variables").fill("NCCL_ALGO=Ring")
        press(page, "Run test")
        expect(page.locator("#run")).to_contain_text("3 nodes")
        press(page, "Run again…")
        expect(page.get_by_label("Largest message")).to_have_value("64M")
        expect(page.get_by_label("NCCL tuning variables")).to_have_value("NCCL_ALGO=Ring")

        lab.change("gpu-1", busy_gpus=())
        page.goto(f"/acceptances/{hub.post('/clusters/mixed/acceptances')['id']}")
        press(page, f"Exclude {lab.address('gpu-2')}")
        assert hub.get("/clusters/mixed")["hosts_by_status"]["excluded"] == lab.address("gpu-2")
