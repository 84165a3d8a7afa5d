"""Hosts in network, PID and mount namespaces, each with a real OpenSSH server.

    hub -> 127.0.0.1:PORT -> eth0 (10.76.0.N)   the hub's way in; hosts cannot reach each other here
                             eth1 (10.77.0.N)   the fabric between hosts, where their names resolve

There is no route out. The namespaces have no names, so rigs can run side by side, and they end with the process that
made them. Each host has its own home, /run and /dev/shm; other files, /tmp among them, are shared.
"""

import os
import shlex
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from clusterhub.remote.ssh import generate_key
from tests.rig.components import SYSTEM_PATH, needs
from tests.rig.forwarding import Forwarder
from tests.rig.sshd import Server
from tests.rig.waiting import wait_until

HOME = "/run/home"


class Namespaces:
    """Lives until its standard input closes."""

    def __init__(self, setup=""):
        kinds = ["--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        self._process = subprocess.Popen(
            [needs("unshare"), *kinds, "bash", "-ec", f"ip link set lo up\n{setup}\necho ready; read || true"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": SYSTEM_PATH},
            start_new_session=True,
        )
        assert self._process.stdout.readline() == b"ready\n"
        self.pid = psutil.Process(self._process.pid).children()[0].pid

    def command(self, script):
        return [needs("nsenter"), f"--target={self.pid}", "--net", "--uts", "--pid", "--mount", "bash", "-ec", script]

    def run(self, script, env=None, check=True, timeout=120, input=""):
        env = {"PATH": SYSTEM_PATH, **(env or {})}
        done = subprocess.run(
            self.command(script), env=env, input=input, capture_output=True, text=True, timeout=timeout
        )
        assert not (check and done.returncode), f"{script}\nexited with {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def close(self):
        self._process.communicate()


class Host(Server):
    user = "root"
    fabric_interface = "eth1"

    def __init__(self, rig, name, number):
        super().__init__(rig.folder / name, rig.private_key, rig.public_key)
        self.name = name
        self.fabric_address = f"10.77.0.{number}"
        self.outer_address = f"10.76.0.{number}"
        self._rig = rig
        self._number = number

    def run(self, script, env=None, **options):
        """Runs a bash script on the host, without SSH, so also while it is cut off. Takes check, timeout and input."""
        variables = {"HOME": HOME, "PATH": f"{HOME}/bin:{SYSTEM_PATH}", **self._rig.environment, **(env or {})}
        return self._namespaces.run(f"cd; {script}", variables, **options)

    def spawn(self, script, env=None):
        """Starts a daemon, which ends with the rig. Returns the path of its log."""
        handle, log = tempfile.mkstemp(".log", dir=self.folder)
        os.close(handle)
        self.run(f"setsid --fork bash -c {shlex.quote(script)} </dev/null >{log} 2>&1", env)
        return Path(log)

    def processes(self):
        """The command line of each process on the host, apart from its init and sshd's own."""
        return list(self._programs().values())

    def hang(self):
        """Stops each Python process on the host, as a hung GPU stops a rank. Only SIGKILL ends it after that."""
        pythons = [process for process, line in self._programs().items() if "python" in line.partition(" ")[0]]
        assert pythons, self.processes()
        for process in pythons:
            process.suspend()

    def forward(self, port):
        """A loopback port that leads to this port at the host's outer address."""
        return self._rig.forwarder.forward(self.outer_address, port)

    def throttle(self, megabits):
        """Limits the host's fabric link in both directions. None lifts the limit."""
        queue = f"tbf rate {megabits}mbit burst 64kb latency 100ms" if megabits else "pfifo"
        self.run(f"tc qdisc replace dev eth1 root {queue}")
        self._rig.switch.run(f"tc qdisc replace dev fabric{self._number} root {queue}")

    def cut(self, outer=True, fabric=True):
        """Drops every packet, and tells neither end."""
        for network in ["outer"] * outer + ["fabric"] * fabric:
            self._rig.switch.run(f"ip link set {network}{self._number} nomaster")

    def restore(self):
        self._rig.switch.run(f"""
            ip link set fabric{self._number} master fabric up
            ip link set outer{self._number} master outer up
            bridge link set dev outer{self._number} isolated on
            ip neighbour flush all""")

    def _programs(self):
        found = {}
        for process in psutil.Process(self._namespaces.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.status() != psutil.STATUS_ZOMBIE and not process.name().startswith("sshd"):
                    found[process] = " ".join(process.cmdline())
        return found

    def _listener(self):
        return min(psutil.Process(self._namespaces.pid).children(), key=psutil.Process.create_time)

    def _boot(self, cleanup, sshd_options):
        sshd = self._configure(sshd_options, HOME, self._rig.environment)
        self._namespaces = Namespaces(f"""
            hostname {self.name}
            for file in hosts resolv.conf passwd ssh/ssh_config; do
                mount --bind {self._rig.folder}/${{file#*/}} /etc/$file
            done
            mount -t sysfs sysfs /sys; mount -t tmpfs tmpfs /dev/shm; mount -t tmpfs -o mode=755 tmpfs /run
            mkdir /run/sshd {HOME}; mount --bind {self.home} {HOME}
            {shlex.join(sshd)} </dev/null >/dev/null &""")
        cleanup.callback(self._namespaces.close)
        for network, device, address in ("outer", "eth0", self.outer_address), ("fabric", "eth1", self.fabric_address):
            ends = f"{network}{self._number} netns {self._rig.switch.pid} type veth peer name {device}"
            subprocess.run([needs("ip"), "link", "add", *ends.split(), "netns", str(self._namespaces.pid)], check=True)
            self.run(f"ip address add {address}/24 dev {device}; ip link set {device} up")
        self.restore()
        self.port = self.forward(22)
        self._wait_for_sshd()


class Rig:
    """`with Rig(4) as rig:` gives hosts n1 to n4, as `rig.hosts` or `rig["n1"]`. Names can be given instead of a count.

    `environment` is set for every command. With `ssh_between_hosts`, which mpirun needs, the hosts can log in to each
    other.
    """

    def __init__(self, hosts=4, *, environment=None, sshd_options=(), ssh_between_hosts=True):
        self.environment = environment or {}
        self.private_key, self.public_key = generate_key("rig")
        self._names = [f"n{number}" for number in range(1, hosts + 1)] if isinstance(hosts, int) else hosts
        self._sshd_options = sshd_options
        self._ssh_between_hosts = ssh_between_hosts

    def __enter__(self):
        if os.geteuid() or subprocess.run([needs("unshare"), "--net", "--mount", "true"]).returncode:
            pytest.skip("making network namespaces needs root")
        needs("tc")
        with ExitStack() as cleanup:
            self.folder = Path(tempfile.mkdtemp(prefix="rig-"))
            cleanup.callback(shutil.rmtree, self.folder)
            self.switch = Namespaces("""
                for network in outer fabric; do ip link add $network up type bridge; done
                ip link set outer address 02:00:00:00:00:fe  # Or it would take a port's, and change it at a cut.
                ip address add 10.76.0.254/24 dev outer""")
            cleanup.callback(self.switch.close)
            self.forwarder = Forwarder(self.switch.pid)
            cleanup.callback(self.forwarder.close)
            self.hosts = [Host(self, name, number) for number, name in enumerate(self._names, 1)]
            self._write_shared_files()
            for host in self.hosts:
                host._boot(cleanup, self._sshd_options)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def __getitem__(self, name):
        return self.hosts[self._names.index(name)]

    @property
    def endpoints(self):
        """The host list to register with a hub."""
        return ",".join(host.endpoint for host in self.hosts)

    def processes(self):
        """The processes of each host that has any."""
        return {host.name: found for host in self.hosts if (found := host.processes())}

    def wait_until_idle(self, seconds=60):
        wait_until(lambda: not self.processes(), seconds, explain=self.processes)

    def _write_shared_files(self):
        accounts = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("root:")]
        client = ["BatchMode yes", "KexAlgorithms curve25519-sha256"]
        if self._ssh_between_hosts:
            client += [f"IdentityFile {self.folder}/key", f"UserKnownHostsFile {self.folder}/known_hosts"]
        files = {
            "hosts": ["127.0.0.1 localhost", *(f"{host.fabric_address} {host.name}" for host in self.hosts)],
            "resolv.conf": ["nameserver 127.0.0.1"],
            "passwd": [f"root:*:0:0:root:{HOME}:/bin/bash", *accounts],
            "ssh_config": client,
            "known_hosts": [f"{host.name},{host.fabric_address} {host.host_key}" for host in self.hosts],
            "key": [self.private_key],
        }
        for name, lines in files.items():
            (self.folder / name).write_text("\n".join(lines) + "\n")
        (self.folder / "key").chmod(0o600)
