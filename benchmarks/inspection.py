"""Inspecting eight-GPU nodes through REST, beside other tools: python -m benchmarks.inspection [--hosts N]

Each host is a real OpenSSH server on loopback, whose nvidia-smi, /proc and /sys are those of a simulated node. The hub
is a real `serve` that parses and stores every reading; clush and pdsh only collect the same probe's output. A real
node's report is many times longer than a simulated one, so give one with --report.
"""

import argparse
import os
import shutil
import subprocess
import sys

from benchmarks.fanout import fleet_of, median_seconds, report
from clusterhub.lab.machine import Machine
from clusterhub.lab.site import Site
from clusterhub.probes import probe
from clusterhub.remote.ssh.parallel import WIDTH
from tests.hub import Hub


def give_gpus(fleet, report):
    site = Site(fleet.folder / "lab")
    for number, server in enumerate(fleet.servers):
        site.write(Machine(f"gpu-{number}"))
        if report:
            shutil.copy(report, site.root(f"gpu-{number}") / "lab/gpus.xml")
        server.add_profile(f"export SYSROOT={site.root(f'gpu-{number}')}", ".bashrc")
        (server.home / "bin/nvidia-smi").symlink_to(site.folder / "bin/nvidia-smi")


def ansible_facts(fleet):
    settings = {"PIPELINING": "1", "SSH_ARGS": fleet.kept_open, "PYTHON_INTERPRETER": sys.executable}
    environment = os.environ | {f"ANSIBLE_{name}": value for name, value in settings.items()}
    environment |= {"ANSIBLE_HOME": str(fleet.folder / "ansible"), "LC_ALL": "C.UTF-8"}
    facts = ["-m", "setup", "-a", "gather_subset=!all,!min,hardware", "-f", str(WIDTH)]
    command = ["ansible", "all", "-i", f"{fleet.hosts},", *facts]
    return subprocess.check_output(command, env=environment, stdin=subprocess.DEVNULL, text=True).count("| SUCCESS")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--report", help="a file with the output of nvidia-smi -q -x on an eight-GPU node")
    options = parser.parse_args()

    with fleet_of(options.hosts) as fleet, Hub(fleet.folder / "hub") as hub:
        give_gpus(fleet, options.report)
        (fleet.folder / "probe.sh").write_bytes(probe.script())
        ssh = {"user": fleet.servers[0].user, "port": fleet.servers[0].port, "private_key": fleet.private_key}
        cluster = hub.add_cluster(name="bench", hosts=fleet.hosts, ssh=ssh, trust_host_keys=True)
        assert cluster["gpus_per_node"] == 8, cluster

        def refresh():
            return sum(node["status"] in ("up", "faulty") for node in hub.post("/clusters/bench/refresh")["nodes"])

        def collect(client):
            return lambda: client(fleet.fresh, f"sh {fleet.folder}/probe.sh").count("</nvidia_smi_log>")

        def beside(name, peer, rounds):
            return median_seconds({"ClusterHub": refresh, name: peer}, lambda count: count == options.hosts, rounds)

        work = f"Inspect {options.hosts} nodes"
        for name, client in (("clush", fleet.clush), ("pdsh", fleet.pdsh)):
            report(work, beside(f"{name} with new connections", collect(client), options.rounds), 2)
        if shutil.which("ansible"):
            report(work, beside("Ansible's hardware facts", lambda: ansible_facts(fleet), 1), 5)
        else:
            print("Ansible was not measured, because ansible-core is not installed.")


if __name__ == "__main__":
    main()
