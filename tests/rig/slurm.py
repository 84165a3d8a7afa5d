"""A real slurmctld and a slurmd on each compute host, with fake GPUs, used by an ordinary user."""

import shlex
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.rig import Rig, needs, torch_python, wait_until
from tests.rig.hosts import HOME

USER = "researcher"
_UID = 4242


class Slurm:
    """`rig["login"]` is the controller and the login node. The other hosts are the compute nodes."""

    def __init__(self, rig, gpus):
        self.rig = rig
        self.login, *self.nodes = rig.hosts
        self._gpus = gpus
        self._folder = rig.folder / "slurm"

    def run(self, script):
        """Runs Slurm's commands as root."""
        return self.login.run(script).stdout.strip()

    def shell(self):
        return self.login.shell(user=USER)

    def jobs(self):
        """The name and state of each job that is queued, running or ending."""
        return dict(line.split() for line in self.run("squeue --noheader --format='%j %T'").splitlines())

    @contextmanager
    def occupying(self, node, gpus):
        """Someone else's job, which holds a CPU and these GPUs, and uses none of their memory."""
        request = f"--job-name=other --nodelist={node} --output=/dev/null" + (f" --gres=gpu:{gpus}" if gpus else "")
        job = self.run(f"sbatch --parsable {request} --wrap 'sleep 600'")
        try:
            wait_until(lambda: self.jobs().get("other") == "RUNNING", explain=self.jobs)
            yield job
        finally:
            self.run(f"scancel --quiet {job}")
            wait_until(lambda: "other" not in self.jobs(), explain=self.jobs)

    @contextmanager
    def drained(self, node, reason):
        self.run(f"scontrol update nodename={node} state=drain reason={shlex.quote(reason)}")
        try:
            yield
        finally:
            self.run(f"scontrol update nodename={node} state=undrain")

    def guard_ssh(self, hosts):
        """Puts the real pam_slurm_adopt in charge of SSH logins to these hosts, and takes it off the others."""
        if hosts and not Path("/lib/security/pam_slurm_adopt.so").exists():
            pytest.skip("pam_slurm_adopt is not installed")
        for host in self.rig.hosts:
            account = "pam_slurm_adopt.so" if host in hosts else "pam_permit.so"
            rules = ["auth required pam_permit.so", f"account required {account}", "session required pam_permit.so"]
            (host.folder / "pam").write_text("\n".join(rules) + "\n")

    def _start(self):
        self._write_configuration()
        self._add_user()
        folder = self._folder
        for host in self.rig.hosts:
            host.run(f"mount --bind {folder} /etc/slurm; mount --bind {host.folder}/pam /etc/pam.d/sshd")
        self.login.run(f"""
            for number in $(seq 0 {self._gpus - 1}); do mknod {folder}/gpu$number c 1 3; done
            head -c 128 /dev/urandom > {folder}/munge.key; chmod 600 {folder}/munge.key
            munged --force --key-file={folder}/munge.key --socket={folder}/munge.socket \
                --pid-file=/run/munge.pid --log-file={folder}/munge.log --seed-file=/run/munge.seed""")
        self.start_controller()
        logs = [node.spawn("exec slurmd -D") for node in self.nodes]
        wait_until(
            lambda: self.login.run("sinfo --noheader --format=%T", check=False).stdout.split() == ["idle"],
            explain=lambda: [log.read_text() for log in logs],
        )

    def start_controller(self):
        log = self.login.spawn("exec slurmctld -D")
        wait_until(lambda: "UP" in self.login.run("scontrol ping", check=False).stdout, explain=log.read_text)

    def _add_user(self):
        self.rig.folder.chmod(0o755)
        with (self.rig.folder / "passwd").open("a") as accounts:
            print(f"{USER}:*:{_UID}:65534::{HOME}:/bin/bash", file=accounts)
        for host in self.rig.hosts:
            host.run(f"chown -R {_UID} {HOME}")
        self.guard_ssh([])

    def lend_python(self):
        """The Python that has PyTorch. Its interpreter may lie in root's home, which the hosts then see no more of."""
        python = torch_python()
        prefix = Path(python).resolve().parents[1]
        if closed := next((folder for folder in prefix.parents[::-1] if not folder.stat().st_mode & 0o001), None):
            for host in self.nodes:
                host.run(f"""
                    mkdir /run/python; mount --bind {prefix} /run/python
                    mount -t tmpfs -o mode=755 tmpfs {closed}; mkdir -p {prefix}; mount --bind /run/python {prefix}""")
        return python

    def _write_configuration(self):
        folder, names = self._folder, [node.name for node in self.nodes]
        (folder / "state").mkdir(parents=True)
        half = (len(names) + 1) // 2
        files = {
            "slurm.conf": f"""
                ClusterName=rig
                SlurmctldHost=login
                SlurmUser=root
                AuthInfo=socket={folder}/munge.socket
                StateSaveLocation={folder}/state
                SlurmdSpoolDir=/run/slurmd
                TmpFS=/dev/shm
                MessageTimeout=10
                ProctrackType=proctrack/linuxproc
                TaskPlugin=task/none
                SelectType=select/cons_tres
                SchedulerParameters=batch_sched_delay=0,sched_interval=1
                TopologyPlugin=topology/tree
                SlurmdParameters=config_overrides
                ReturnToService=2
                DefMemPerCPU=10
                GresTypes=gpu
                NodeName={",".join(names)} CPUs=16 RealMemory=1000 Gres=gpu:h100:{self._gpus}
                PartitionName=gpu Nodes=ALL Default=YES State=UP
                PartitionName=short Nodes=ALL MaxTime=2 State=UP""",
            "gres.conf": f"Name=gpu Type=h100 File={folder}/gpu[0-{self._gpus - 1}]",
            "cgroup.conf": "CgroupPlugin=cgroup/v1",
            "topology.conf": f"""
                SwitchName=leaf1 Nodes={",".join(names[:half])}
                SwitchName=leaf2 Nodes={",".join(names[half:])}
                SwitchName=spine Switches=leaf[1-2]""",
        }
        for name, text in files.items():
            (folder / name).write_text("".join(line.strip() + "\n" for line in text.splitlines()))


@contextmanager
def slurm_rig(nodes=2, gpus=8):
    for program in "slurmctld", "slurmd", "salloc", "munged":
        needs(program)
    names = ["login", *(f"n{number}" for number in range(1, nodes + 1))]
    # Without a configuration file, Slurm's commands look for their controller in DNS.
    environment = {"SLURM_CONF": "/etc/slurm/slurm.conf"}
    with Rig(names, environment=environment, sshd_options=["UsePAM yes"], ssh_between_hosts=False) as rig:
        slurm = Slurm(rig, gpus)
        slurm._start()
        yield slurm
