from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes.utils import parse_quantity

from clusterhub.errors import Invalid
from clusterhub.schedulers.kubernetes import pod_requests, quantity, tolerates
from clusterhub.schedulers.kubernetes.nodes import kubernetes_view, read_nodes
from clusterhub.schedulers.settings import SchedulerSettings
from tests.schedulers.kubernetes_objects import GPU, container, node, pod, resource_slice


def view(the_node, pods=(), slices=(), claims=(), **settings):
    return kubernetes_view(read_nodes([the_node], pods, slices, claims)["n1"], SchedulerSettings(**settings))


@given(st.integers(0, 10**6), st.sampled_from(["", ".5"]), st.sampled_from(["", "m", "k", "Ki", "M", "Gi", "E", "e3"]))
def test_quantities_agree_with_the_official_client(whole, fraction, suffix):
    assert quantity(f"{whole}{fraction}{suffix}") == parse_quantity(f"{whole}{fraction}{suffix}")


@pytest.mark.parametrize("text", ["", "8 GPUs", "1GB", "NaN", "1e999"])
def test_other_text_is_no_quantity(text):
    with pytest.raises(Invalid):
        quantity(text)


@pytest.mark.parametrize(
    ("init", "expected"),
    [
        ([], 3),
        ([container(2)], 3),
        ([container(4)], 4),
        ([container(1, restartPolicy="Always")], 4),
        ([container(1, restartPolicy="Always"), container(4)], 5),
    ],
)
def test_a_pod_holds_its_containers_or_its_start_up_peak(init, expected):
    spec = {"initContainers": init, "containers": [container(1), container(2)], "overhead": {"cpu": "250m"}}
    assert pod_requests(spec) == {GPU: expected, "cpu": Decimal("0.25")}


def test_tolerations():
    taint = {"key": "team", "value": "vision", "effect": "NoSchedule"}
    assert tolerates([{"operator": "Exists"}], taint)
    assert tolerates([{"key": "team", "value": "vision"}], taint)
    assert not tolerates([{"key": "team", "value": "speech"}], taint)
    assert not tolerates([{"key": "team", "operator": "Exists", "effect": "NoExecute"}], taint)


def test_pending_pods_hold_gpus_and_finished_ones_do_not():
    pods = [pod("a", 2), pod("b", 1, phase="Pending"), pod("c", 4, phase="Succeeded"), pod("d", 4, on="n2")]
    seen = view(node(), pods)
    assert (seen.gpus_total, seen.gpus_held, seen.held_indices) == (8, 3, None)
    assert seen.holders == ["pod default/a", "pod default/b"]
    assert seen.gpu_type == "NVIDIA H100 80GB HBM3"


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"unschedulable": True}, "cordoned"),
        ({"ready": False}, "not ready"),
        ({"allocatable": 7}, "withdrawn 1 of 8"),
        ({"taints": [{"key": "team", "value": "vision", "effect": "NoSchedule"}]}, "tainted team=vision:NoSchedule"),
    ],
)
def test_why_a_node_takes_no_pods(changes, why):
    assert why in view(node(**changes)).unavailable


def test_harmless_and_tolerated_taints_close_nothing():
    keys = {GPU: "NoSchedule", "busy": "PreferNoSchedule", "team": "NoExecute"}
    tainted = node(taints=[{"key": key, "effect": effect} for key, effect in keys.items()])
    assert view(tainted, kubernetes_tolerations="other, team").unavailable is None


def test_dynamically_allocated_gpus_are_counted():
    driver = {"driver": "gpu.nvidia.com"}
    offered = {
        "spec": driver | {"nodeName": "n1", "pool": {"name": "p"}, "devices": [{"name": "gpu-0"}, {"name": "gpu-1"}]}
    }
    results = [
        driver | {"pool": "p", "device": "gpu-1"},
        driver | {"pool": "p", "device": "gpu-0", "adminAccess": True},
    ]
    claim = {"metadata": {"namespace": "ml", "name": "c"}, "status": {"allocation": {"devices": {"results": results}}}}
    seen = view(node(gpus=0), slices=[offered], claims=[claim, {"metadata": {"name": "waiting"}}])
    assert (seen.gpus_total, seen.gpus_held, seen.holders) == (2, 1, ["claim ml/c"])


def test_a_gpu_that_is_offered_in_several_forms_counts_once():
    offered = resource_slice("n1", {"gpu-0-mig-1g": "mig", "gpu-0": "gpu", "gpu-vfio-0": "vfio", "gpu-1-mig-3g": "mig"})
    offered["spec"]["devices"][0]["consumesCounters"] = [{"counterSet": "gpu-0"}]
    assert view(node(gpus=0), slices=[offered, offered]).gpus_total == 2


def test_a_request_that_became_a_claim_counts_once():
    trainer = pod("trainer", 1)
    trainer["status"]["extendedResourceClaimStatus"] = {"resourceClaimName": "c"}
    results = [{"driver": "gpu.nvidia.com", "pool": "n1", "device": "gpu-0"}]
    claim = {"metadata": {"name": "c"}, "status": {"allocation": {"devices": {"results": results}}}}
    offered = resource_slice("n1", {"gpu-0": "gpu", "gpu-1": "gpu"})
    assert view(node(gpus=0), [trainer], slices=[offered], claims=[claim]).gpus_held == 1
