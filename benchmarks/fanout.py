"""One short command on many hosts, beside clush and pdsh: python -m benchmarks.fanout [--hosts N] [--rounds N]

Each host is a real OpenSSH server with its own loopback address. Every client uses the same key exchange, cipher, keys
and fan-out width, and checks host keys. The clients take turns, so a busy moment does not fall on one of them.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from clusterhub.remote import ssh
from clusterhub.remote.ssh.parallel import WIDTH
from tests.rig import Sshd, free_port, needs


class Fleet:
    """Servers on loopback, and the peers' command lines for them."""

    def __init__(self, folder, cleanup, count):
        self.folder, port = folder, free_port()
        self.private_key, public_key = ssh.generate_key("benchmark")
        self.servers = [
            cleanup.enter_context(Sshd(folder / str(n), address=f"127.0.{1 + n // 250}.{1 + n % 250}", port=port))
            for n in range(count)
        ]
        for server in self.servers:
            server.authorize(public_key)
        self.hosts = ",".join(server.address for server in self.servers)
        (folder / "key").touch(0o600)
        (folder / "key").write_text(self.private_key)
        (folder / "known_hosts").write_text("".join(f"[{s.address}]:{port} {s.host_key}\n" for s in self.servers))
        (folder / "config").write_text(f"""
            Port {port}
            IdentityFile {folder}/key
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {folder}/known_hosts
            GlobalKnownHostsFile none
            UpdateHostKeys no
            PreferredAuthentications publickey
            KexAlgorithms curve25519-sha256
            Ciphers aes128-gcm@openssh.com
            BatchMode yes
        """)
        (folder / "config-kept-open").write_text(f"""
            Include {folder}/config
            ControlMaster auto
            ControlPersist 600
            ControlPath {folder}/%h
        """)
        self.fresh, self.kept_open = f"-F {folder}/config", f"-F {folder}/config-kept-open"

    def clush(self, options, command):
        program = [sys.executable, "-m", "ClusterShell.CLI.Clush", "--nostdin", "-S", "-N", f"--fanout={WIDTH}"]
        return subprocess.check_output([*program, f"--options={options}", "-w", self.hosts, command], text=True)

    def pdsh(self, options, command):
        program = [needs("pdsh"), "-R", "exec", "-S", "-N", "-f", str(WIDTH), "-w", self.hosts]
        return subprocess.check_output([*program, needs("ssh"), *options.split(), "%h", command], text=True)

    def clusterhub(self, command):
        shells = [server.shell(private_keys=(self.private_key,)) for server in self.servers]
        return "".join(done.stdout for _, done in ssh.fan_out(shells, lambda shell: shell.run(command, timeout=120)))


@contextmanager
def fleet_of(count):
    with tempfile.TemporaryDirectory() as folder, ExitStack() as cleanup:
        yield Fleet(Path(folder), cleanup, count)
        ssh.close_all()


def median_seconds(contenders, check, rounds, between=lambda: None):
    """The first round only warms up."""
    times = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, contender in contenders.items():
            between()
            time.sleep(0.5)  # The last client's servers finish closing.
            start = time.perf_counter()
            answer = contender()
            times[name].append(time.perf_counter() - start)
            assert check(answer), f"{name} gave a wrong answer"
    return {name: statistics.median(seconds[1:]) for name, seconds in times.items()}


def report(work, seconds, target):
    best_peer = min(time for name, time in seconds.items() if name != "ClusterHub")
    figures = ", ".join(f"{name} {time:.2f} s" for name, time in seconds.items())
    print(f"{work}: {figures}; {best_peer / seconds['ClusterHub']:.1f}x faster (target {target}x)", flush=True)


def report_processor_time(work, rounds=10):
    """The servers share the machine, so their part is a floor under any client's time."""

    def busy():
        times = psutil.cpu_times()
        return times.user + times.nice + times.system + times.softirq

    machine, own = busy(), time.process_time()
    for _ in range(rounds):
        work()
    machine, own = (busy() - machine) / rounds, (time.process_time() - own) / rounds
    print(f"  Processor time: ClusterHub {own:.2f} s, the servers {machine - own:.2f} s, on {psutil.cpu_count()} cores")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=128)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    command = "echo up"

    def all_up(output):
        return output == "up\n" * options.hosts

    with fleet_of(options.hosts) as fleet:
        hub = {"ClusterHub": lambda: fleet.clusterhub(command)}
        peers = {"clush": lambda: fleet.clush(fleet.fresh, command), "pdsh": lambda: fleet.pdsh(fleet.fresh, command)}
        seconds = median_seconds(hub | peers, all_up, options.rounds, between=ssh.close_all)
        report(f"{options.hosts} hosts, new connections", seconds, 1.3)
        peers = {"clush with ControlMaster": lambda: fleet.clush(fleet.kept_open, command)}
        report(f"{options.hosts} hosts, connections open", median_seconds(hub | peers, all_up, options.rounds), 4)
        report_processor_time(hub["ClusterHub"])


if __name__ == "__main__":
    main()
