"""What the hub adds to a test of about ten seconds: python -m benchmarks.overhead [--rounds N]

The hub's time runs from the REST request to the verdict, so it includes the live check, the choice of engine, the guard
and the database. The other side is the same check and launches by plain ssh. Needs root, PyTorch and Open MPI.
"""

import argparse
import shlex
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.fanout import median_seconds
from clusterhub.lab.machine import Machine
from clusterhub.lab.site import Site
from clusterhub.nccl.commands import shown
from clusterhub.nccl.engines import pytorch
from clusterhub.nccl.options import TestOptions
from clusterhub.probes import probe
from tests.execution.support import build_stand_in, rig_testbed
from tests.hub import Hub
from tests.rig import Rig, needs, torch_python

MEGABITS = 200  # Throttled, so that the network sets the time and not the processors.
SIZES = {"pytorch": {"min_bytes": "384K", "max_bytes": "3M"}, "nccl-tests": {"min_bytes": "768K", "max_bytes": "3M"}}


def ssh(rig, host, command):
    known_hosts = rig.folder / f"known-{host.name}"
    known_hosts.write_text(f"[127.0.0.1]:{host.port} {host.host_key}\n")
    options = ["-F", "none", "-i", rig.folder / "key", "-p", str(host.port), "-o", f"UserKnownHostsFile={known_hosts}"]
    argv = [needs("ssh"), *options, "-o", "KexAlgorithms=curve25519-sha256", "root@127.0.0.1", command]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(argv, text=True, bufsize=1, **pipes)


def plain_check(rig):
    sessions = [ssh(rig, host, probe.COMMAND) for host in rig.hosts]
    for session in sessions:
        print(probe.script().decode(), file=session.stdin)
    return all(finished(session) for session in sessions)


def plain_pytorch(rig, programs):
    first, *others = sessions = [ssh(rig, rig[name], shown(argv)) for name, (argv, _) in programs.items()]
    for session, (_, program) in zip(sessions, programs.values(), strict=True):
        print(program, file=session.stdin)
    port = pytorch.PORT_LINE.match(first.stdout.readline())[1]
    for session in others:
        print(port, file=session.stdin)
    return all(finished(session) for session in sessions)


def plain_mpirun(rig, commands):
    return all(finished(ssh(rig, rig.hosts[0], command)) for command in commands)


def finished(session):
    session.communicate()
    return session.returncode == 0


def by_hub(hub, cluster, options):
    test = hub.post(f"/clusters/{cluster}/tests", **options)
    while test["status"] == "running":
        time.sleep(0.1)
        test = hub.get(f"/tests/{test['id']}")
    assert test["result"]["ran_correctly"], test["summary"]
    return test


def compare(hub, folder, engine, rounds):
    options = SIZES[engine]
    with Rig(2) as rig:
        for host in rig.hosts:
            host.throttle(MEGABITS)
        settings = {"python": torch_python()}
        if engine == "nccl-tests":
            settings = {"nccl_tests_dir": build_stand_in(folder), "env": {"OMPI_MCA_mpi_yield_when_idle": "1"}}
            lend_a_gpu(rig, Site(folder / "lab"))
        login = {"user": "root", "private_key": rig.private_key}
        cluster = hub.add_cluster(name=engine, hosts=rig.endpoints, ssh=login, trust_host_keys=True, **settings)["id"]
        if engine == "pytorch":
            site = rig_testbed(rig.hosts, **settings).site
            plain = partial(plain_pytorch, rig, pytorch.sweep_programs(site, TestOptions(**options), 600))
        else:
            plain = partial(plain_mpirun, rig, by_hub(hub, cluster, options)["command"].split("\n\n"))
        sides = {"hub": partial(by_hub, hub, cluster, options), "ssh": lambda: plain_check(rig) and plain()}
        seconds = median_seconds(sides, bool, rounds)
        hub.api.delete(f"/clusters/{cluster}")
    added = seconds["hub"] / seconds["ssh"] - 1
    print(f"{engine:10}  ssh {seconds['ssh']:.2f} s  hub {seconds['hub']:.2f} s  {added:+.1%}")


def lend_a_gpu(rig, lab):
    for host in rig.hosts:
        lab.write(Machine(host.name, gpus=1))
        tools = lab.lend(host.name, "nvidia-smi")
        host.install("nvidia-smi", f'#!/bin/sh\nexec {shlex.quote(str(tools))}/nvidia-smi "$@"')


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder, Hub(folder) as hub:
        for engine in SIZES:
            compare(hub, Path(folder), engine, rounds)


if __name__ == "__main__":
    main()
