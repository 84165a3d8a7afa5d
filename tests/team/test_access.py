"""Takes every row of the access table as each kind of caller, against a real hub."""

import json
import re

import httpx
import pytest
from django.urls import get_resolver
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from clusterhub.api.routing import routes_by_feature
from clusterhub.mcp.server import all_tools
from clusterhub.web.sockets import websockets
from tests.team import access_table as table
from tests.team.world import MARK

RANKS = ["viewer", "operator", "admin", "administrator"]
# Those who are refused go first, so that they meet the object before anyone removes it.
CALLERS = ["anonymous", "revoked", "outsider", "viewer", "operator", "admin"]
ROUTES = [route for routes in routes_by_feature().values() for route in routes]


def rows(text):
    return [line.split() for line in text.strip().splitlines()]


def shape(path):
    return re.sub(r"{\w+}|<[\w:]+>", "{}", path)


@pytest.fixture
def world(hub, request):
    program = f"import json; from tests.team.world import build; print(json.dumps(build({request.node.name[5:15]!r})))"
    world = json.loads(hub.command("shell", "-v0", "-c", program, check=True).stdout)
    host, test = world["host"], world["ids"]["test"]
    world["ids"]["any"] = "any"
    world["values"] = {"name": "new", "hosts": host, "host": host, "url": f"json://{host}", "role": "viewer"}
    world["values"] |= {"cron": "0 3 1 1 *", "log": "text", "test_id": test, "ids": [test, test]}
    return world


def arguments(world, names):
    return {name: world["values"].get(name, "any") for name in names}


def required(model):
    return [name for name, field in model.model_fields.items() if field.is_required()]


def check(world, row, call):
    """`call(caller)` gives the hub's answer (login, forbidden, missing, allowed or broken) and its text."""
    least = row[0]
    names_an_object = "{" in " ".join(row) or "compare" in " ".join(row)
    for who in CALLERS:
        rank = RANKS.index("admin" if who == "outsider" else who) if who in (*RANKS, "outsider") else None
        if rank is None:
            expected = {"login"}
        elif rank < RANKS.index(least):
            expected = {"forbidden", "missing"} if "{token}" in row[-1] else {"forbidden"}  # Only their own tokens.
        else:
            expected = {"missing"} if who == "outsider" and names_an_object else {"allowed"}
        answer, text = call(world["callers"][who])
        assert answer in expected, f"{row} as {who}: {text[-1500:]}"
        assert who in RANKS or MARK not in text, f"{row} leaks to {who}"


def answer_of(response):
    if response.status_code == 401 or response.headers.get("location", "").startswith("/login"):
        return "login", response.text
    plain = "broken" if response.is_server_error else "allowed"
    return {403: "forbidden", 404: "missing", 405: "broken"}.get(response.status_code, plain), response.text


def bearer(caller):
    return {"Authorization": f"Bearer {caller['token']}"} if caller else {}


def cookies(caller):
    return {"Cookie": f"clusterhub_csrf={'c' * 32}; clusterhub_login={caller.get('session')}", "X-CSRFToken": "c" * 32}


def test_the_table_leaves_nothing_out():
    assert {(method, shape(path)) for _, method, path in rows(table.REST)} == {
        (route.method, shape(route.path)) for route in ROUTES
    }
    entries = [entry for entry in get_resolver().url_patterns if not getattr(entry, "namespace", None)]
    patterns = {str(each.pattern) for entry in entries for each in getattr(entry, "url_patterns", [entry])}
    paths = {shape(pattern if pattern.startswith("^") else f"/{pattern}") for pattern in patterns}
    assert {shape(row[2]) for row in rows(table.PAGES)} | set(table.OPEN) == paths
    assert {shape(path) for _, path in rows(table.WEBSOCKETS)} == {shape(route.path) for route in websockets.routes}
    assert {row[1] for row in rows(table.TOOLS)} == all_tools().keys()


def test_rest_routes(hub, world):
    routes = {(route.method, shape(route.path)): route for route in ROUTES}
    with httpx.Client(base_url=f"{hub.url}/api/v1", trust_env=False, timeout=120) as client:
        for row in rows(table.REST):
            route = routes[row[1], shape(row[2])]
            given = arguments(world, set(required(route.operation.input)) - set(route.path_fields))
            request = {
                "method": row[1],
                "url": row[2].format(**world["ids"]),
                "json" if route.has_body else "params": given,
            }
            check(
                world, row, lambda caller, request=request: answer_of(client.request(**request, headers=bearer(caller)))
            )


def test_pages_and_downloads(hub, world):
    with httpx.Client(base_url=hub.url, trust_env=False, timeout=120) as client:
        for row in rows(table.PAGES):
            _, method, path, *fields = row
            request = {"method": method, "url": path.format(**world["ids"])}
            request["data" if method == "POST" else "params"] = arguments(world, fields)
            credentials = bearer if path == "/metrics" else cookies
            check(
                world,
                row[:3],
                lambda caller, r=request, c=credentials: answer_of(client.request(**r, headers=c(caller))),
            )
        forged = client.post("/settings/tokens/new", headers={"Cookie": cookies(world["callers"]["admin"])["Cookie"]})
        assert forged.status_code == 403


def test_websockets(hub, world):
    def opens(path, headers, **options):
        try:
            with connect(f"ws://127.0.0.1:{hub.port}{path}", additional_headers=headers, proxy=None, **options):
                return True
        except InvalidStatus:
            return False

    for _, pattern in rows(table.WEBSOCKETS):
        path = pattern.format(**world["ids"]) + f"?workspace={world['workspace']}"
        for credentials in (bearer, cookies):
            admitted = [who for who in CALLERS if opens(path, credentials(world["callers"][who]))]
            assert admitted == ["viewer", "operator", "admin"]
        assert not opens(path, cookies(world["callers"]["admin"]), origin="http://127.0.0.1:1")


def test_mcp_tools(hub, world):
    answers = {"forbidden": "forbidden", "not_found": "missing", "internal": "broken", "unauthenticated": "login"}

    def send(caller, method, **params):
        headers = bearer(caller) | {"Accept": "application/json, text/event-stream"}
        response = client.post(
            "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, headers=headers
        )
        return json.loads(response.text.partition("data:")[2])["result"] if response.is_success else response.json()

    def call(caller, name, given):
        result = send(caller, "tools/call", name=name, arguments=given)
        error = json.loads(result["content"][0]["text"]) if result.get("isError") else result
        return answers.get(error.get("code"), "allowed"), json.dumps(result)

    with httpx.Client(base_url=hub.url, trust_env=False, timeout=120) as client:
        for row in rows(table.TOOLS):
            given = arguments(world, required(all_tools()[row[1]].arguments))
            given |= dict(pair.format(**world["ids"]).split("=") for pair in row[2:])
            check(world, row, lambda caller, name=row[1], given=given: call(caller, name, given))
        listed = send(world["callers"]["viewer"], "tools/list")["tools"]
    assert {tool["name"] for tool in listed} == {row[1] for row in rows(table.TOOLS) if row[0] == "viewer"}
    assert all(tool["annotations"]["readOnlyHint"] for tool in listed)
