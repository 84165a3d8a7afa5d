from contextlib import contextmanager
from pathlib import Path

import pytest

from clusterhub.lab.machine import Machine
from clusterhub.lab.site import Site
from tests.hub import Hub
from tests.rig import Rig, torch_python


def register(hub, rig, jump_host=None, **settings):
    """Adds the rig's hosts as a new cluster, and returns its id once it is ready."""
    login = {"user": "root", "private_key": rig.private_key, "jump_host": jump_host}
    cluster = hub.add_cluster(name="rig", hosts=rig.endpoints, ssh=login, trust_host_keys=True, **settings)
    assert cluster["status"] == "ready", cluster
    return cluster["id"]


@pytest.fixture
def hub(tmp_path):
    """One for each test: a shared hub would go on polling the ports of rigs that are gone."""
    with Hub(tmp_path / "hub") as hub:
        yield hub


@pytest.fixture
def cpu_rig():
    """Four hosts without GPUs or SSH between them. PyTorch is on the PATH of a login shell only."""
    with Rig(4, ssh_between_hosts=False) as rig:
        for host in rig.hosts:
            host.add_profile(f"export PATH={Path(torch_python()).parent}:$PATH")
        yield rig


@pytest.fixture
def gpu_rig(tmp_path):
    """Makes hosts whose nvidia-smi and all_reduce_perf are simulated. Their sshd and mpirun are real."""
    site = Site(tmp_path / "lab")

    @contextmanager
    def make(hosts, **options):
        with Rig(hosts, **options) as rig:
            for host in rig.hosts:
                site.write(Machine(host.name, gpus=2))
                for tool in site.lend(host.name, "nvidia-smi", "all_reduce_perf", "ldd").iterdir():
                    host.install(tool.name, tool.read_text())
            yield rig

    return make
