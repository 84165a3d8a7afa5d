"""`python -m tests.installed PROGRAM` uses an installed `clusterhub` as a new user would. CI calls it."""

import sys
import tempfile

from tests.hub import Hub

with tempfile.TemporaryDirectory() as folder, Hub(folder, "--demo", program=[sys.argv[1]]) as hub:
    healthy = hub.wait_for("/clusters/healthy?environment=demo", lambda cluster: cluster["status"] == "ready")
    with hub.browser() as page:
        page.get_by_role("link", name="healthy").click()
        page.get_by_role("button", name="Run all-reduce test").click()
        page.wait_for_url("**/tests/*")
        page.locator(".scatterlayer .point").first.wait_for()
        page.locator("#run .state", has_text="passed").wait_for()
        page.goto("/api/v1/docs")
        page.get_by_text("/api/v1/clusters").first.wait_for()
    assert hub.call_tool("get_cluster", id=healthy["id"])["last_test"]["status"] == "passed"
print(f"{sys.argv[1]} works")
