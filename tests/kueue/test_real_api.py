"""A real hub against a real kube-apiserver with Kueue's CRDs, mostly as the account that deploy/ describes."""

import io
import json
import os
import signal
import sys
import tarfile

import psutil
import pytest

from clusterhub.errors import HubError
from clusterhub.kueue.objects import GROUP
from clusterhub.lab import queue_objects as k
from clusterhub.lab.stuck_queues import stuck_queues
from clusterhub.remote.kubernetes import NAMESPACES, PODS, Kubernetes, Resource
from clusterhub.remote.kubernetes.must_gather import BINDINGS
from clusterhub.remote.kubernetes.queues import read_queues
from tests.hub import Hub
from tests.kueue.conftest import STUCK, by_job, codes, offline
from tests.kueue.seeding import install_kueue, seed
from tests.rig import COMPONENTS, free_port, needs, wait_until
from tests.rig.kubernetes import DEPLOY, HUB, NOBODY

SECRET = "planted-s3cret"
KUBELET = f"""
import http.server, ssl
class Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200); self.end_headers(); self.wfile.write(b"controller started, and saw {SECRET}\\n")
server = http.server.HTTPServer(("", 10250), Logs)
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("certs/apiserver.crt", "certs/apiserver.key")
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
"""


def planted():
    """A secret in every place where people put one, and a controller whose log repeats it."""
    job = k.job("vision/leaky", "spot", 1, tolerations=[{"key": "spot", "operator": "Exists"}])
    job["spec"]["template"]["spec"]["containers"][0] |= {"env": [{"name": "TOKEN", "value": SECRET}], "args": [SECRET]}
    job["metadata"]["annotations"] = {
        "kubectl.kubernetes.io/last-applied-configuration": json.dumps(job),
        "example.com/note": SECRET,
        "kubernetes.io/description": f"uses {SECRET}",
    }
    job, workload, pod = k.running(job, "spot", "h100-spot", ["gpu-97"])
    involved = {"kind": "Job", "namespace": "vision", "name": "leaky", "uid": job["metadata"]["uid"]}
    volumes = [{"name": "config", "configMap": {"name": "kueue-manager-config"}}]
    controller = {"nodeName": "gpu-98", "containers": [{"name": "manager", "image": "kueue"}], "volumes": volumes}

    def core(kind, name, **fields):
        return {"apiVersion": "v1", "kind": kind, "metadata": k.make(kind, name, {})["metadata"], **fields}

    return [
        *(job, workload, pod),
        core("Secret", "vision/token", stringData={"token": SECRET}),
        core("Event", "vision/leaky.1", involvedObject=involved, message=f"bad token {SECRET}"),
        k.make("Namespace", "kueue-system", {}),
        core("ConfigMap", "kueue-system/kueue-manager-config", data={"config.yaml": "waitForPodsReady: {}"}),
        k.make("Pod", "kueue-system/kueue-controller-manager-0", controller),
    ]


@pytest.fixture(scope="module")
def kueue(api, corpus):
    with pytest.raises(HubError) as before:
        read_queues(api.admin)
    assert before.value.code == "kueue_not_installed"
    install_kueue(api, corpus)
    objects = stuck_queues() + planted()
    for node in (item for item in objects if item["kind"] == "Node"):
        node["status"]["addresses"][0]["address"] = api.host.outer_address
    seed(api, objects)
    api.apply(DEPLOY / "kubernetes-rbac.yaml")
    api.apply(DEPLOY / "kubernetes-rbac-bundles.yaml", "kueue-system")
    (api.host.home / "kubelet.py").write_text(KUBELET)
    api.host.spawn(f"{sys.executable} kubelet.py")
    return api


@pytest.fixture(scope="module")
def hub(kueue, tmp_path_factory):
    oc = needs(str(COMPONENTS / "openshift/bin/oc"))
    with Hub(tmp_path_factory.mktemp("hub"), env={"PATH": f"{oc.removesuffix('/oc')}:{os.environ['PATH']}"}) as hub:
        for name, config in (
            ("reader", kueue.kubeconfig(HUB)),
            ("owner", kueue.kubeconfig()),
            ("nobody", kueue.kubeconfig(NOBODY)),
        ):
            # A host is given, so that the hub does not go on to dial the nodes that Kubernetes lists.
            hub.post(
                "/clusters",
                name=name,
                hosts=f"127.0.0.1:{free_port()}",
                kubeconfig=config,
                must_gather_image="gather:1",
            )
        yield hub


@pytest.mark.parametrize("cluster", ["owner", "reader"])
def test_every_cause(hub, cluster):
    for job, expected in STUCK.items():
        answer = hub.get(f"/clusters/{cluster}/namespaces/{job.replace('/', '/jobs/')}")
        assert (answer["workload"]["causes"][0]["code"], answer["workload"]["waiting_helps"]) == expected, job
        assert not answer["gaps"]


def test_the_shipped_role_cannot_read_secrets_or_write(kueue):
    with Kubernetes(kueue.kubeconfig(HUB)) as kube:
        for attempt in (
            lambda: list(kube.list(Resource("secrets", "Secret"))),
            lambda: kube.log("vision", "leaky-0", "train", lines=1),
            lambda: kube.delete(PODS, "leaky-0", "vision"),
        ):
            with pytest.raises(HubError, match="lacks the permission"):
                attempt()


def test_the_three_questions_over_mcp(hub):
    status = hub.call_tool("get_cluster_queue_status", cluster="reader", cluster_queue_name="speech")
    assert status["queue"]["cohorts"] == ["research", "company"]
    gpus = status["queue"]["quota"][0]
    assert [gpus[key] for key in ("nominal", "reserved", "borrowed", "available", "maximum")] == [16, 24, 8, 0, 32]
    local = hub.call_tool("explain_local_queue", cluster="reader", namespace="interns", local_queue_name="training")
    assert local["namespace_selected"] is False
    job = hub.call_tool("explain_job_scheduling", cluster="reader", namespace="vision", job_name="detector")
    assert "gpu-95: cordoned" in job["summary"]
    assert job["pods"] == [{"state": "Pending (Unschedulable)", "count": 1, "examples": ["detector-0"]}]


def test_a_job_newer_than_the_reading_is_found(hub, kueue):
    hub.get("/clusters/reader/queues")
    seed(kueue, [job := k.job("vision/fresh", "training", 32), k.workload(job)])
    assert (
        hub.get("/clusters/reader/namespaces/vision/jobs/fresh")["workload"]["causes"][0]["code"] == "exceeds_max_quota"
    )


def test_each_failure_has_its_own_error(hub):
    forbidden = hub.api.get("/clusters/nobody/queues").json()
    assert (forbidden["code"], f"list clusterqueues.{GROUP}" in forbidden["message"]) == ("kubernetes_forbidden", True)
    assert "Did you mean vision?" in hub.api.get("/clusters/reader/cluster-queues/vison").json()["hint"]
    unsure = hub.mcp(lambda client: client.call_tool("list_queues", {}))
    assert "nobody, owner, reader" in unsure.content[0].text


def test_a_bundle_holds_no_secret_and_explains_the_same(hub):
    started = hub.call_tool("collect_must_gather_ocp_kueue", cluster="reader", dest_dir="incident/42")
    bundle = hub.call_tool("get_kueue_bundle", id=started["id"], wait_seconds=120)
    assert (bundle["status"], [entry for entry in bundle["manifest"] if entry["error"]]) == ("passed", [])
    assert "/incident/42/" in bundle["file"]
    content = hub.api.get(hub.url + bundle["download_path"]).content
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        texts = {member.name: archive.extractfile(member).read().decode() for member in archive}
    assert [name for name, text in texts.items() if SECRET in text] == []
    for name, text in {
        "logs/kueue-system_kueue-controller-manager-0_manager.log": "controller started",
        "objects/configmaps.json": "waitForPodsReady",
        "objects/events.json": "bad token REDACTED",
        "objects/customresourcedefinitions.apiextensions.k8s.io.json": f"workloads.{GROUP}",
        "explanations.jsonl": "can never have more than 16",
    }.items():
        assert text in texts[name]
    found = by_job(offline(content))
    assert {job: (codes(found[job])[0], found[job].waiting_helps) for job in STUCK} == STUCK
    with hub.client(hub.new_token("viewer")) as viewer:
        assert viewer.get(hub.url + bundle["download_path"]).status_code == 403


def test_a_bundle_without_access_fails_and_says_why(hub):
    bundle = hub.wait_for(f"/bundles/{hub.post('/clusters/nobody/bundles')['id']}")
    assert (bundle["status"], "lacks the permission" in bundle["summary"]) == ("failed", True)


def left_by_oc(api):
    """No controller runs here to finish deleting a namespace, so one that is marked for deletion counts as gone."""
    found = [item["metadata"] for resource in (BINDINGS, NAMESPACES, PODS) for item in api.admin.list(resource)]
    return [each["name"] for each in found if "must-gather" in each["name"] and not each.get("deletionTimestamp")]


def start_oc(hub, api, *flags):
    started = hub.post("/clusters/owner/bundles", method="oc", extra_args=flags)
    assert "cluster-admin" in started["warning"]
    wait_until(lambda: len(left_by_oc(api)) == 3, explain=lambda: hub.get(f"/bundles/{started['id']}"))
    return started["id"]


def test_oc_is_for_admins_with_allowed_flags(hub):
    with hub.client(hub.new_token("operator")) as operator:
        assert operator.post("/clusters/owner/bundles", json={"method": "oc"}).status_code == 403
    assert hub.api.post("/clusters/owner/bundles", json={"method": "oc", "extra_args": ["true"]}).status_code == 422


def test_oc_leaves_nothing_after_a_time_out(hub, kueue):
    bundle = hub.wait_for(f"/bundles/{start_oc(hub, kueue, '--timeout=8s')}")
    assert (bundle["status"], "gather did not start" in bundle["summary"]) == ("failed", True)
    assert left_by_oc(kueue) == []
    assert not list(hub.home.glob("bundles/must-gather-*"))


def test_oc_leaves_nothing_after_a_cancel(hub, kueue):
    run = start_oc(hub, kueue)
    hub.post(f"/runs/{run}/cancel")
    assert hub.wait_for(f"/bundles/{run}")["status"] == "cancelled"
    assert left_by_oc(kueue) == []
    assert "oc" not in [child.name() for child in psutil.Process(hub.process.pid).children()]


def test_oc_leaves_nothing_after_the_hub_is_killed(hub, kueue):
    start_oc(hub, kueue)
    (oc,) = [child for child in psutil.Process(hub.process.pid).children() if child.name() == "oc"]
    hub.stop(signal.SIGKILL)
    wait_until(lambda: not oc.is_running() or oc.status() == psutil.STATUS_ZOMBIE)
    hub.start()
    wait_until(lambda: not left_by_oc(kueue), 180)


def test_v1beta1_is_used_for_a_kind_that_has_nothing_newer(kueue):
    unserve = json.dumps([{"op": "replace", "path": "/spec/versions/1/served", "value": False}])
    kueue.kubectl(f"patch crd workloads.{GROUP} --type=json -p '{unserve}'")
    wait_until(lambda: kueue.admin.discover(GROUP)["Workload"].version == "v1beta1")
    assert kueue.admin.discover(GROUP)["ClusterQueue"].version == "v1beta2"
    assert len(read_queues(kueue.admin).workloads) >= len(STUCK)
