"""What a newcomer guesses either works or says what to do."""

import json
import re

import pytest

from clusterhub.services.access.tokens import create_token
from clusterhub.services.clusters.lifecycle import create_cluster


@pytest.fixture
def send(admin, client):
    token = create_token.call(admin, {"name": "t", "role": "admin"}).token
    for port, name in enumerate(["one", "two"], 1):
        create_cluster.call(admin, {"name": name, "hosts": f"127.0.0.1:{port}"})
    headers = {"Authorization": f"Bearer {token}", "Host": "localhost"}
    return lambda method, path, body="": client.generic(
        method, f"/api/v1{path}", body, "application/json", headers=headers
    )


def test_lists_are_also_under_their_cluster(send):
    assert [node["host"] for node in send("GET", "/clusters/two/nodes").json()["items"]] == ["127.0.0.1:2"]
    assert send("GET", "/clusters/two/tests").json() == {"items": [], "next_cursor": None}
    assert send("GET", "/clusters/three/tests").status_code == 404


def test_a_made_up_cursor_is_explained(send):
    assert "`next_cursor` of the previous page" in send("GET", "/clusters?cursor=page-2").json()["message"]


@pytest.mark.parametrize(
    "change",
    [{"name": "!"}, {"python": "-c"}, {"scheduler": {"slurm_qos": "a b"}}, {"scheduler": {"ray_address": "-x"}}],
)
def test_a_rule_is_given_in_words_and_not_as_a_pattern(send, change):
    message = send("PATCH", "/clusters/one", json.dumps(change)).json()["message"]
    assert re.fullmatch(r"[\w.]+: (Use|Give) [^^$]+", message), message


def test_a_wrong_method_is_refused_like_any_other_mistake(send):
    response = send("GET", "/clusters/one/diagnoses")
    assert (response.status_code, response["Allow"]) == (405, "POST")
    assert response.json()["message"] == "This route takes only POST."


def test_the_environment_is_sent_to_the_address(send):
    assert "?environment=" in send("POST", "/clusters/one/tests", '{"environment": "demo"}').json()["hint"]


def test_a_cluster_in_place_of_a_run_is_pointed_out(send):
    assert "not its cluster" in send("GET", "/tests/one").json()["hint"]


def test_a_node_in_another_environment_is_pointed_to(send):
    send("POST", "/environments", '{"name": "staging"}')
    problem = send("GET", "/nodes/127.0.0.1:1/inspection?environment=staging").json()
    assert problem["hint"] == "Pass environment=default."


@pytest.mark.parametrize("path", ["/", "/cluster", "/clusters/"])
def test_a_wrong_address_points_to_the_list_of_routes(send, path):
    assert "/api/v1/docs" in send("GET", path).json()["hint"]


def test_a_report_that_is_asked_for_too_early_can_be_asked_for_again(send, admin):
    run = admin.environment.runs.create(kind="test")
    assert send("GET", f"/runs/{run.pk}/report").json()["retryable"]
