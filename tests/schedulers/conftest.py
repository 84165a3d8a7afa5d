import threading

import pytest

from clusterhub.services.schedulers.claims import holding
from tests.rig.ray import ray_rig
from tests.rig.slurm import slurm_rig
from tests.schedulers.sites import kubernetes_rig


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
    with kubernetes_rig() as api:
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
