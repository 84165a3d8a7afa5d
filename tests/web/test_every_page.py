"""Every kind of page that links lead to, in Chromium: for each role, on a phone, in the dark, and under axe-core."""

from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from clusterhub.lab import Lab, Scenario
from clusterhub.models import Role
from tests.hub import PASSWORD, Hub

NOT_PAGES = ("/api/", "/log", "/export", "/hostfile", "/slurm-exclude", "/download", ".html", ".json")
LOOKS = {
    "light phone": {"viewport": {"width": 360, "height": 740}},
    "dark desktop": {"color_scheme": "dark"},
}


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """The demo has the queues. Only the administrator sees it, so the runs are on a cluster beside it."""
    cluster = Scenario.of("mine", "gpu-[1-4]").but("gpu-2", hot_gpus=(3,))
    with Hub(tmp_path_factory.mktemp("hub"), "--demo") as hub, Lab(cluster) as lab:
        hub.add_cluster(**lab.registration(cluster))
        hub.wait_for(f"/acceptances/{hub.post('/clusters/mine/acceptances')['id']}")
        hub.wait_for(f"/setups/{hub.post('/clusters/mine/setups')['id']}")
        yield hub


def route(url):
    return resolve(urlsplit(url).path)


def visit_each_kind(page, *starts):
    """Follows links, and stops once on each route. The caller looks at the page meanwhile."""
    seen = set()
    for start in starts:
        waiting = [start]
        while waiting:
            url = waiting.pop()
            name = route(url).url_name
            if name in seen and name != "run":  # That one redirects to the page of the run's kind.
                continue
            assert page.goto(url).ok, url
            seen.add(name)
            if name == "run" and route(page.url).url_name in seen:
                continue
            seen.add(route(page.url).url_name)
            links = page.locator("a[href]").evaluate_all("links => links.map(link => link.href)")
            waiting += [link for link in links if not any(part in link for part in NOT_PAGES)]
            yield route(page.url).url_name


@pytest.mark.parametrize("look", LOOKS)
def test_pages_fit_the_screen_and_pass_axe(hub, look):
    axe, faults, names = Axe(), [], set()
    with hub.browser(**LOOKS[look]) as page:
        for name in visit_each_kind(page, "/?environment=default", "/queues/stuck-queues?environment=demo"):
            names.add(name)
            for chart in page.locator(".chart:visible").all():
                chart.locator(".main-svg").first.wait_for()
            faults += [(name, violation["id"]) for violation in axe.run(page).response["violations"]]
            if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
                faults.append((name, "wider than the screen"))
    assert not faults
    assert names >= {"cluster", "node", "test", "diagnosis", "acceptance", "report", "setup", "job", "audit"}


@pytest.mark.parametrize("role", [Role.VIEWER, Role.OPERATOR])
def test_a_member_is_offered_nothing_that_would_be_refused(hub, role):
    with hub.browser() as page:
        page.goto("about:blank")  # An update of the open page would bring the administrator's cookies back.
        page.context.clear_cookies()
        page.goto(hub.post("/invitations", role=role)["path"])
        page.get_by_label("User name").fill(role)
        for field in page.locator("[type=password]").all():
            field.fill(PASSWORD)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        offered = set()
        for _ in visit_each_kind(page, "/"):
            offered |= {
                each.get_attribute("hx-post")
                for each in page.locator("main [hx-post]:has(button), main button[hx-post]").all()
            }
    assert max(route(url).func.role.rank for url in offered) == role.rank


def test_a_filter_that_is_refused_stays_beside_its_form(hub):
    with hub.browser() as page:
        page.goto("/nodes?environment=default&cluster=nope")
        assert "nope" in page.get_by_role("alert").inner_text()
        assert page.get_by_label("Cluster").input_value() == "nope"


def test_a_log_that_is_imported_beside_the_demo_is_not_called_simulated(hub):
    log = hub.api.get(f"/runs/{hub.get('/tests')['items'][0]['id']}/log").text
    imported = hub.post("/tests/import?environment=demo", log=log)["tests"][0]
    with hub.browser() as page:
        page.goto(f"/tests/{imported['id']}")
        assert page.locator(".simulated-note").count() == 0
        page.goto("/runs?environment=demo")
        assert page.locator(".simulated-note").count() == 1
