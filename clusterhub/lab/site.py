"""The folder in which simulated nodes live: their tools, and for each node the files that the tools answer from.

bin/            the whole PATH of a node: a few of this machine's programs, and the simulated ones
nodes/NAME/     a node's $SYSROOT, with its home and, in lab/, its tools' answers; nodes/ADDRESS links to it
shared/         the proc, sys, etc and opt trees, each stored once for all the nodes that have it
"""

import hashlib
import ipaddress
import os
import shlex
import shutil
from pathlib import Path

from clusterhub.errors import Invalid
from clusterhub.lab import nvidia, sysroot
from clusterhub.lab.machine import Machine

_TOOLS = Path(__file__).parent / "tools"
# Only these come from the real machine, so that its own GPUs, MPI, Slurm and Python stay out of the simulation.
_ESSENTIAL = ("sh", "bash", "awk", "grep", "env", "nice", "sleep", "timeout")
_USEFUL = """base64 basename cat chmod cut date dirname echo false find flock head id kill ln ls mkdir mkfifo mktemp mv
printenv printf ps readlink rm sed seq setsid sort stat tail tee touch tr true uname uniq wc xargs yes""".split()  # noqa: SIM905
_NETWORK = ipaddress.IPv4Network("198.18.0.0/16")  # Reserved for benchmarks. Nodes report it, and nothing dials it.


class Site:
    def __init__(self, folder: Path, pace: float = 0) -> None:
        self.folder = folder.resolve()
        self.pace = pace
        self.addresses: dict[str, str] = {}
        if missing := [name for name in _ESSENTIAL if not shutil.which(name)]:
            raise Invalid(f"The lab needs {', '.join(missing)} on the PATH.", hint="Install it, or leave out --demo.")
        for part in ("bin", "nodes", "shared/opt/nccl-tests/build"):
            (self.folder / part).mkdir(parents=True)
        for name in (*_ESSENTIAL, *_USEFUL):
            if program := shutil.which(name):
                (self.folder / "bin" / name).symlink_to(program)
        for tool in _TOOLS.iterdir():
            _install(self.folder / "bin" / tool.name.removesuffix(".sh"), tool.read_text())
        for collective in sysroot.COLLECTIVES:
            binary = self.folder / f"shared/opt/nccl-tests/build/{collective}_perf"
            _install(binary, (_TOOLS / "nccl-test.sh").read_text())

    def write(self, machine: Machine) -> None:
        """Creates a node's files, or replaces each in one step, so that a running command never sees half of one."""
        root = self.root(machine.name)
        if machine.name not in self.addresses:
            self.addresses[machine.name] = str(_NETWORK[len(self.addresses) + 11])
            for part in ("lab", "home", "proc/sys/kernel"):
                (root / part).mkdir(parents=True)
            self.root(self.addresses[machine.name]).symlink_to(machine.name)
            (root / "lab/launches").touch()
            (root / "opt").symlink_to(self.folder / "shared/opt")
            (root / "proc/sys/kernel/hostname").write_text(f"{machine.name}\n")
        _link(root / "sys", self._shared(sysroot.sys(machine), "sys"))
        _link(root / "etc", self._shared(sysroot.etc(machine), "etc"))
        proc = self._shared(sysroot.proc(machine), "proc")
        for entry in (*(name for name in os.listdir(proc) if name != "sys"), "sys/kernel/osrelease"):  # noqa: PTH208
            _link(root / "proc" / entry, proc / entry)
        for name, text in self._answers(machine).items():
            (root / "lab/new").write_text(text)
            (root / "lab/new").replace(root / "lab" / name)

    def root(self, name: str) -> Path:
        return self.folder / "nodes" / name

    def environment(self, name: str) -> dict[str, str]:
        """The whole environment of a command on a node."""
        root = self.root(name)
        return {"SYSROOT": str(root), "HOME": str(root / "home"), "PATH": str(self.folder / "bin"), "USER": "lab"}

    def lend(self, name: str, *tools: str) -> Path:
        """A folder for the PATH of a real host, with tools such as nvidia-smi or all_reduce_perf that answer as a node.

        The host needs no other setting. With `root(name)` as its $SYSROOT it has the node's /proc and /sys too.
        """
        folder = self.root(name) / "lent"
        folder.mkdir(exist_ok=True)
        for tool in tools:
            program = self.folder / ("shared/opt/nccl-tests/build" if tool.endswith("_perf") else "bin") / tool
            root = shlex.quote(str(self.root(name)))
            _install(folder / tool, f'#!/bin/sh\nSYSROOT={root} exec {shlex.quote(str(program))} "$@"\n')
        return folder

    def _answers(self, machine: Machine) -> dict[str, str]:
        traits = {
            "name": machine.name,
            "address": self.addresses[machine.name],
            "up": int(machine.up),
            "nvidia_smi": machine.nvidia_smi,
            "kernel_log_readable": int(machine.kernel_log_readable),
            "failure": machine.failure,
            "gpus": machine.gpus,
            "busy": len(machine.busy_gpus),
            "overheats": len(machine.overheating_gpus),
            "nvlink": machine.nvlink_speed,
            "ethernet": machine.ethernet_gbit / 8 * machine.network_speed,
            "rails": ",".join(str(machine.rail_gb_s(rail)) for rail in range(machine.rails)),
            "leaf": machine.switch,
            "spine": machine.spine_speed,
            "pace": self.pace,
        }
        return {
            "traits": "".join(f"{name}={value}\n" for name, value in traits.items()),
            "gpus.xml": nvidia.report(machine),
            "gpus.txt": nvidia.listing(machine),
            "nvlink.txt": nvidia.listing(machine, links=True),
            "kernel.log": nvidia.kernel_log(machine),
        }

    def _shared(self, files: sysroot.Tree, name: str) -> Path:
        tree = self.folder / "shared" / hashlib.sha256(repr(files).encode()).hexdigest()[:16] / name
        if not tree.exists():
            for path, content in files.items():
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, str):
                    (tree / path).write_text(f"{content}\n")
                else:
                    (tree / path).symlink_to(tree / content)
        return tree


def _install(path: Path, text: str) -> None:
    """Written anew, because an installed package need not keep its files' execute permission."""
    path.write_text(text)
    path.chmod(0o755)


def _link(path: Path, target: Path) -> None:
    new = path.with_name("new")
    new.symlink_to(target)
    new.replace(path)
