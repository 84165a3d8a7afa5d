"""Reading and holding, against a real kube-apiserver and kube-scheduler, with only the documented permissions."""

import pytest

from clusterhub.errors import Busy, HubError
from clusterhub.remote.kubernetes import NODES, PODS, Kubernetes
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.schedulers.kubernetes import KubernetesClaim, Placeholders, ask_kubernetes
from tests.rig import wait_until
from tests.rig.components import COMPONENTS
from tests.rig.kubernetes import HUB
from tests.schedulers.kubernetes_objects import GPU, node, pod, pod_names, resource_slice


@pytest.fixture
def client(kubernetes):
    with Kubernetes(kubernetes.kubeconfig(HUB)) as client:
        yield client


def claim(client, **settings):
    placeholders = Placeholders(client, "test", SchedulerSettings(**settings))
    return KubernetesClaim(placeholders, list(ask_kubernetes(client).values()), 300)


def test_placeholders_take_every_gpu_have_a_deadline_and_pass_the_strictest_pod_policy(kubernetes, client, holder):
    kubernetes.kubectl("label namespace default pod-security.kubernetes.io/enforce=restricted")
    try:
        with holder(claim(client)):
            assert [node.requested for node in ask_kubernetes(client).values()] == [{GPU: 8}] * 2
            assert [held["spec"]["activeDeadlineSeconds"] for held in client.list(PODS)] == [300] * 2
    finally:
        kubernetes.kubectl("label namespace default pod-security.kubernetes.io/enforce-")
    assert not pod_names(kubernetes)


def test_the_scheduler_does_not_place_one_on_held_gpus(kubernetes, client, holder):
    kubernetes.admin.create(PODS, pod("trainer", 1), "default")
    with pytest.raises(Busy, match=f"Insufficient {GPU}"), holder(claim(client), 5):
        pass
    assert pod_names(kubernetes) == ["trainer"]
    kubernetes.admin.delete(PODS, "trainer", "default", grace_seconds=0)


def test_an_evicted_placeholder_is_reported(kubernetes, client, holder):
    with holder(claim(client)):
        kubernetes.admin.delete(PODS, pod_names(kubernetes)[0], "default", grace_seconds=0)
        assert "evicted" in wait_until(lambda: holder.losses)[0]
    assert not pod_names(kubernetes)


def test_a_missing_permission_is_named(client, holder):
    request = claim(client, kubernetes_namespace="kube-system")
    with pytest.raises(HubError, match="create pods in namespace kube-system"), holder(request):
        pass


def test_gpus_that_only_a_dra_driver_offers_are_held_and_given_back(kubernetes, client, holder):
    kubernetes.host.spawn(
        f"{COMPONENTS}/kubernetes/bin/kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false "
        "--secure-port=0 --controllers=garbage-collector-controller,resourceclaim-controller"
    )
    admin, kinds = kubernetes.admin, kubernetes.admin.discover("resource.k8s.io")
    selectors = [{"cel": {"expression": "device.attributes['gpu.nvidia.com'].type == 'gpu'"}}]
    admin.create(kinds["DeviceClass"], {"metadata": {"name": "gpu.nvidia.com"}, "spec": {"selectors": selectors}})
    admin.create(NODES, node("dynamic", gpus=0))
    admin.create(kinds["ResourceSlice"], resource_slice("dynamic", {f"gpu-{n}": "gpu" for n in range(8)}))

    def request(owner):
        return KubernetesClaim(Placeholders(client, owner, SchedulerSettings()), [dynamic()], 300)

    def dynamic():
        return ask_kubernetes(client)["dynamic"]

    try:
        with holder(request("first")):
            assert len(dynamic().claimed) == 8
            with pytest.raises(Busy, match="cannot allocate all claims"), holder(request("second"), 5):
                pass
        assert not (dynamic().claimed or pod_names(kubernetes) or list(admin.list(kinds["ResourceClaim"])))
    finally:
        admin.delete(NODES, "dynamic")
