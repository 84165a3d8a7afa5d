"""The pages and stored bundles, on the lab's simulated cluster."""

import base64
import json
from datetime import timedelta

import pytest
from django.utils import timezone

from clusterhub.lab import Lab
from clusterhub.lab import queue_objects as k
from clusterhub.lab.kubernetes import STUCK_QUEUES, running_kubernetes
from clusterhub.lab.stuck_queues import stuck_queues
from clusterhub.models import Cluster, Run
from clusterhub.models.bundles import Bundle
from clusterhub.services.jobs import Job
from clusterhub.services.queues import bundles, collecting
from tests.rig import free_port


@pytest.fixture(scope="module")
def stuck(hub):
    markup = k.workload(k.job("vision/markup", "training", 1), k.refused("<b>bold</b>"))
    with Lab(STUCK_QUEUES, pace=0) as lab, running_kubernetes([*stuck_queues(backlog=300), markup]) as kubeconfig:
        hub.add_cluster(**lab.registration(STUCK_QUEUES), kubeconfig=kubeconfig)
        yield kubeconfig


def test_a_fault_that_only_the_inspection_sees_is_named(hub, stuck):
    answer = hub.call_tool("explain_job_scheduling", namespace="vision", job_name="detector")
    assert "gpu-94: faulty" in answer["summary"]


def test_replies_are_small_and_paged(hub, stuck):
    assert len(json.dumps(hub.call_tool("list_queues"))) < 25_000
    positions, cursor = [], {}
    while cursor is not None:
        answer = hub.get("/clusters/stuck-queues/cluster-queues/batch", limit=200, **cursor)
        positions += [workload["position"] for workload in answer["workloads"]]
        cursor = answer["next_cursor"] and {"cursor": answer["next_cursor"]}
    assert positions == list(range(1, 304))


def test_from_the_queues_page_to_a_job_a_bundle_and_back(hub, stuck, tmp_path):
    with hub.browser() as page:
        page.goto("/queues")
        page.get_by_role("link", name="Unknown ·").click()
        page.get_by_text("<b>bold</b>").wait_for()
        page.get_by_role("link", name="Exceeds max quota").click()
        page.get_by_role("link", name="Job/llm-70b").click()
        page.get_by_text("can never have more than 16").wait_for()
        page.get_by_role("link", name="vision/training").click()
        page.get_by_role("link", name="vision", exact=True).first.click()
        page.get_by_text("(borrowing)").wait_for()

        page.goto("/queues")
        page.get_by_label("Namespace", exact=True).fill("vision")
        page.get_by_label("Job, pod or Workload").fill("llm-7b")
        page.keyboard.press("Enter")
        page.get_by_text("Did you mean llm-70b?").wait_for()

        page.goto("/queues")
        page.get_by_role("button", name="Collect a bundle").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download (").click()
        download.value.save_as(tmp_path / "bundle.tar.gz")
        page.goto("/queues/upload")
        page.get_by_label("Files").set_input_files(tmp_path / "bundle.tar.gz")
        page.get_by_role("button", name="Explain").click()
        page.get_by_text("gpu-94", exact=True).wait_for()

    encoded = base64.b64encode((tmp_path / "bundle.tar.gz").read_bytes()).decode()
    answer = hub.post("/queues/explain", file_base64=encoded, cause="exceeds_max_quota")
    assert [workload["owner"] for workload in answer["workloads"]] == ["Job/llm-70b"]


def test_an_unreachable_api_has_its_own_error(hub, stuck):
    config = json.loads(stuck)
    config["clusters"][0]["cluster"]["server"] = f"http://127.0.0.1:{free_port()}"
    hub.post("/clusters", name="gone", hosts=f"127.0.0.1:{free_port()}", kubeconfig=json.dumps(config))
    problem = hub.api.get("/clusters/gone/queues").json()
    assert (problem["code"], problem["retryable"]) == ("kubernetes_unreachable", True)


@pytest.fixture
def collect(admin, settings, tmp_path):
    settings.HOME = tmp_path
    with running_kubernetes() as kubeconfig:
        cluster = Cluster.objects.create(
            environment=admin.environment, name="k", stack="kubernetes", kubeconfig=kubeconfig
        )

        def collected(**fields):
            run = Run.objects.create(
                environment=admin.environment, cluster=cluster, kind="bundle", options={"method": "api"}, **fields
            )
            Job(run).execute()
            return bundles.describe_bundle(Run.objects.get(pk=run.pk))

        yield collected


def test_old_and_surplus_bundles_are_deleted(collect, tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "KEPT_PER_CLUSTER", 2)
    made = [
        collect(),
        collect(),
        collect(),
        collect(created_at=timezone.now() - bundles.RETENTION - timedelta(hours=1)),
    ]
    assert len({bundle.file for bundle in made}) == 4
    collecting.tidy_bundles()
    assert [(tmp_path / bundle.file).exists() for bundle in made] == [False, True, True, False]
    assert Bundle.objects.count() == 2


def test_a_bundle_past_its_size_limit_leaves_no_file(collect, tmp_path, monkeypatch):
    monkeypatch.setattr(collecting, "MAX_BYTES", 5_000)
    bundle = collect()
    assert (bundle.status, bundle.file, "size limit" in bundle.summary) == ("failed", None, True)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
