import threading

import pytest

from clusterhub.services.schedulers.claims import holding
from tests.rig import Rig
from tests.rig.kubernetes import DEPLOY, KubeApi
from tests.rig.ray import ray_rig
from tests.rig.slurm import slurm_rig
from tests.schedulers.kubernetes_objects import add_nodes


@pytest.fixture(scope="module")
def slurm():
    with slurm_rig() as slurm:
        yield slurm


@pytest.fixture(scope="module")
def ray():
    with ray_rig() as ray:
        yield ray


@pytest.fixture(scope="module")
def kubernetes():
    """The API, whose `nodes` are two hosts that have SSH and no kubelet."""
    with Rig(["control", "n1", "n2"]) as rig:
        api = KubeApi(rig["control"], scheduler=True)
        api.apply(DEPLOY / "kubernetes-rbac.yaml")
        api.apply(DEPLOY / "kubernetes-rbac-holds.yaml", "default")
        api.nodes = rig.hosts[1:]
        add_nodes(api, api.nodes)
        yield api


class Holder:
    """Takes claims as a run does, and records what it is told."""

    def __init__(self):
        self.stop = threading.Event()
        self.waits, self.losses = [], []

    def __call__(self, claim, wait_seconds=120):
        return holding(
            claim, wait_seconds=wait_seconds, stop=self.stop, on_wait=self.waits.append, on_lost=self.losses.append
        )


@pytest.fixture
def holder():
    return Holder()
