"""Requests generated from the OpenAPI schema must never break the hub."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from django.db import transaction
from hypothesis import HealthCheck, given, settings
from schemathesis import GenerationMode, openapi

from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from clusterhub.services.access.tokens import create_token
from clusterhub.services.clusters.lifecycle import create_cluster
from tests.hub import Hub

# A running hub would dial the hosts and URLs generated for these, so they are tried where no worker runs.
DIALLING = ["create_cluster", "create_instance", "change_cluster", "add_nodes", "add_receiver"]
ENDING = ["revoke_token", "retire_cluster"]  # Tried there too, since they would pull the rug from under the rest.


@pytest.mark.timeout(900)
def test_no_generated_request_gives_a_server_error(tmp_path):
    with Lab(HEALTHY, pace=0) as lab, Hub(tmp_path) as hub:
        hub.run_test(hub.add_cluster(**lab.registration(HEALTHY))["id"])
        (tmp_path / "schemathesis.toml").write_text(
            '[parameters]\n"path.id" = "1"\n"path.node_id" = "1"\n"query.environment" = ""\n'
        )
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{hub.url}/api/v1/openapi.json"]
        command += ["--header", f"Authorization: Bearer {hub.token}", "--checks", "not_a_server_error"]
        command += ["--seed", "1", "--max-examples", "8", "--phases", "fuzzing", "--suppress-health-check", "all"]
        command += [f"--exclude-operation-id={name}" for name in DIALLING + ENDING]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-8000:]


@pytest.mark.parametrize("name", DIALLING + ENDING)
@pytest.mark.parametrize("mode", list(GenerationMode))
def test_nor_does_one_that_names_a_machine(admin, client, name, mode):
    headers = {"Authorization": f"Bearer {create_token.call(admin, {'name': 't', 'role': 'admin'}).token}"}
    client.defaults["HTTP_HOST"] = "localhost"
    schema = openapi.from_dict(client.get("/api/v1/openapi.json").json())
    cluster = create_cluster.call(admin, {"name": "c", "hosts": "127.0.0.1:1"})

    @given(schema.find_operation_by_id(name).as_strategy(generation_mode=mode))
    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    def send(case):
        body = json.dumps(case.body, default=str)
        with transaction.atomic():
            response = client.generic(
                case.method, case.path.format(id=cluster.id), body, "application/json", headers=headers
            )
            transaction.set_rollback(True)
        assert response.status_code < 500 and response.status_code not in (401, 405)

    send()
