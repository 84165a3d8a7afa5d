"""A real Ray cluster with logical GPUs, its head on the first host.

Ray reaches outward unless told otherwise, even with its usage statistics off: it asks cloud metadata services unless
~/ray_bootstrap_config.yaml exists, reports that statistics are off, and finds its own address by way of public DNS.
"""

import shlex
from contextlib import contextmanager

from tests.rig import Rig, torch_python, wait_until

_LOCAL_ONLY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:8099/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_raylet_start_wait_time_s": "180",  # A busy machine needs more than the default.
    "RAY_TMPDIR": "/run/ray",
}
# The third of those also forbids joining a head, so the joining process lifts it and is told its address instead.
_JOIN = """
from ray._private import ray_constants, services
ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda *_: {address!r}
from ray.scripts.scripts import main
main()
"""
_OCCUPY = """
import time, ray
from ray.util.placement_group import placement_group
ray.init(address={head!r}, _node_ip_address={address!r})
group = placement_group([{{"GPU": {gpus}, "node:{address}": 0.001}}])
while ray.util.placement_group_table(group)["state"] != "CREATED":
    time.sleep(0.1)
print("placed", flush=True)
time.sleep(600)
"""


class Ray:
    def __init__(self, rig, gpus):
        self.rig = rig
        self.head = f"{rig.hosts[0].fabric_address}:6379"
        self._python = torch_python()
        self._gpus = gpus

    @contextmanager
    def occupying(self, host, gpus):
        """Someone else's placement group, which holds GPUs and runs nothing on them."""
        program = _OCCUPY.format(head=self.head, address=host.fabric_address, gpus=gpus)
        log = host.spawn(f"echo $$ > /run/occupier; exec {self._python} -c {shlex.quote(program)}")
        wait_until(lambda: "placed" in log.read_text(), 120, explain=log.read_text)
        try:
            yield
        finally:
            host.run("kill -KILL $(cat /run/occupier)")

    def _start(self):
        first, *others = self.rig.hosts
        for host in self.rig.hosts:
            (host.home / "ray_bootstrap_config.yaml").write_text("{}\n")
            host.run("mkdir /run/ray /run/empty")
            host.spawn(f"exec {self._python} -m http.server 8099 --bind 127.0.0.1 --directory /run/empty")
        ray = f"{self._python} -m ray.scripts.scripts"
        first.run(f"{ray} get-auth-token --generate")
        self._start_node(first, f"{ray} start --head --port=6379 --include-dashboard=false")
        for host in others:
            host.run(f"cp -r {first.home}/.ray .")
            join = shlex.quote(_JOIN.format(address=host.fabric_address))
            self._start_node(host, f"{self._python} -c {join} start --address={self.head}")

    def _start_node(self, host, command):
        options = f"--num-gpus={self._gpus} --num-cpus=0 --object-store-memory=100000000 --disable-usage-stats"
        host.run(f"{command} --node-ip-address={host.fabric_address} {options} >ray.log 2>&1 || ! cat ray.log")


@contextmanager
def ray_rig(nodes=2, gpus=8):
    with Rig(nodes, environment=_LOCAL_ONLY) as rig:
        ray = Ray(rig, gpus)
        ray._start()
        yield ray
