import pytest

from clusterhub.lab import Lab, Scenario
from clusterhub.lab.machine import Machine
from clusterhub.models import Cluster
from clusterhub.services.clusters.lifecycle import create_cluster

FOUR = Scenario.of("four", "gpu-[1-4]")


@pytest.fixture(scope="module")
def running_lab():
    with Lab(FOUR) as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    """Four healthy simulated nodes."""
    yield running_lab
    for name, machine in running_lab.machines.items():
        if machine != Machine(name):
            running_lab.change(**vars(Machine(name)))


@pytest.fixture
def add_cluster(admin, lab):
    """Registers the lab in this process, where no worker runs, so nodes are read only when a test asks."""

    def add(**settings):
        return Cluster.objects.get(pk=create_cluster.call(admin, lab.registration(FOUR) | settings).id)

    return add


@pytest.fixture
def cluster(add_cluster):
    return add_cluster()
