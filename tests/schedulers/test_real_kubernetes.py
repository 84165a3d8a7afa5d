"""Reading and holding, against a real kube-apiserver and kube-scheduler, with only the documented permissions."""

import pytest

from clusterhub.errors import Busy, HubError
from clusterhub.remote.kubernetes import PODS, Kubernetes
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.schedulers.kubernetes import KubernetesClaim, Placeholders, ask_kubernetes
from tests.rig import wait_until
from tests.rig.kubernetes import HUB
from tests.schedulers.kubernetes_objects import GPU, pod, pod_names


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
