import subprocess
import threading
from pathlib import Path

from clusterhub.nccl.options import TestOptions
from clusterhub.nccl.site import Member, Settings
from clusterhub.services.execution.driver import run_test
from clusterhub.services.execution.progress import Progress
from clusterhub.services.execution.survey import prepare
from tests.rig import needs


def build_stand_in(folder):
    source = Path(__file__).with_name("all_reduce_perf.c")
    subprocess.run([needs("mpicc"), "-o", folder / "all_reduce_perf", source], check=True)
    return str(folder)


def rig_testbed(hosts, gpus=0, **settings):
    members = [
        Member(host=host.name, gpus=gpus, address=host.fabric_address, interface=host.fabric_interface)
        for host in hosts
    ]
    return prepare(members, {host.name: host.shell() for host in hosts}, Settings(**settings))


class Drive:
    """Runs a test, and keeps all that it reported. `at_first_row(stop)` is called once there is a row."""

    def __init__(self, bed, at_first_row=None, **options):
        self.log, self.commands, self.phases, self.sizes = [], [], [], []
        stop = threading.Event()

        def on_sizes(sizes, share):
            if at_first_row and not self.sizes:
                at_first_row(stop)
            self.sizes, self.share = sizes, share

        progress = Progress(
            on_log=self.log.append, on_command=self.commands.append, on_phase=self.phases.append, on_sizes=on_sizes
        )
        options = TestOptions(**options)
        report = run_test(bed, options, options.max_seconds, stop, progress)
        self.launch, self.logs = report.launch, report.logs
        self.text = "\n".join(self.log)
