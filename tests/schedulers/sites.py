"""Two nodes under each scheduler, behind one interface, for the tests that go through a real hub."""

import subprocess
from contextlib import contextmanager

from clusterhub.lab.machine import Machine
from clusterhub.lab.site import Site
from clusterhub.remote.kubernetes import PODS
from clusterhub.schedulers.settings import SchedulerSettings
from clusterhub.services.schedulers.ray import ask_ray
from tests.rig import Rig, torch_python
from tests.rig.kubernetes import DEPLOY, HUB, KubeApi
from tests.rig.ray import ray_rig
from tests.rig.slurm import USER, slurm_rig
from tests.schedulers.kubernetes_objects import add_nodes, pod, pod_names


class Nodes:
    user = "root"
    settings = {}

    def __init__(self, rig, hosts):
        self.rig, self.hosts = rig, hosts
        self.python = torch_python()

    def registration(self, name, **changes):
        return {
            "name": name,
            "hosts": ",".join(host.endpoint for host in self.hosts),
            "ssh": {"user": self.user, "private_key": self.rig.private_key},
            "trust_host_keys": True,
            "python": self.python,
            **self.settings,
            **changes,
        }

    @contextmanager
    def simulated_gpus(self, *tools):
        """Eight idle GPUs on each host, as the lab's simulated nvidia-smi and the other `tools` show them."""
        folder = self.rig.folder / "lab"
        lab = Site(folder)
        for host in self.hosts:
            lab.write(Machine(host.name))
            for tool in lab.lend(host.name, "nvidia-smi", *tools).iterdir():
                (host.home / "bin" / tool.name).symlink_to(tool)
        subprocess.run(["chmod", "-R", "a+rwX", folder], check=True)
        try:
            yield
        finally:
            for host in self.hosts:
                for tool in "nvidia-smi", *tools:
                    (host.home / "bin" / tool).unlink()
            subprocess.run(["rm", "-r", folder], check=True)


class SlurmNodes(Nodes):
    """The stack is not declared: the hub must notice slurmd."""

    user = USER

    def __init__(self, slurm):
        super().__init__(slurm.rig, slurm.nodes)
        self.slurm = slurm
        self.python = slurm.lend_python()

    def occupying(self, gpus):
        return self.slurm.occupying("n1", gpus)

    def is_held(self):
        return any(name.startswith("clusterhub-") for name in self.slurm.jobs())


class KubernetesNodes(Nodes):
    def __init__(self, api):
        super().__init__(api.host._rig, api.nodes)
        self.api = api
        self.settings = {"kubeconfig": api.kubeconfig(HUB)}

    @contextmanager
    def occupying(self, gpus):
        self.api.admin.create(PODS, pod("trainer", gpus), "default")
        try:
            yield
        finally:
            self.api.admin.delete(PODS, "trainer", "default", grace_seconds=0)

    def is_held(self):
        return any(name.startswith("clusterhub-hold-") for name in pod_names(self.api))


class RayNodes(Nodes):
    """The stack is not declared: the hub must notice the raylets."""

    def __init__(self, ray):
        super().__init__(ray.rig, ray.rig.hosts)
        self.ray = ray

    def occupying(self, gpus):
        return self.ray.occupying(self.hosts[0], gpus)

    def is_held(self):
        return ask_ray(self.hosts[1].shell(), SchedulerSettings()).by_ip[self.hosts[1].fabric_address][0].gpus_held > 0


@contextmanager
def kubernetes_rig():
    """The API, whose `nodes` are two hosts that have SSH and no kubelet."""
    with Rig(["control", "n1", "n2"]) as rig:
        api = KubeApi(rig["control"], scheduler=True)
        api.apply(DEPLOY / "kubernetes-rbac.yaml")
        api.apply(DEPLOY / "kubernetes-rbac-holds.yaml", "default")
        api.nodes = rig.hosts[1:]
        add_nodes(api, api.nodes)
        yield api


SITES = {"slurm": (slurm_rig, SlurmNodes), "kubernetes": (kubernetes_rig, KubernetesNodes), "ray": (ray_rig, RayNodes)}


@contextmanager
def registered(hub, registration):
    """Retired afterwards, so that the hub does not go on asking a rig that has ended."""
    cluster = hub.add_cluster(**registration)
    try:
        yield cluster
    finally:
        hub.api.delete(f"/clusters/{cluster['id']}").raise_for_status()


def gpu_states(hub, node):
    gpus = hub.get(f"/nodes/{node['id']}/inspection", refresh=True)["gpus"]
    assert all(gpu["memory_used_mib"] < 10 for gpu in gpus)
    return [gpu["schedulability"]["status"] for gpu in gpus]
