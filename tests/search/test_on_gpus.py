"""What only a GPU would show, tried against stand-ins."""

import threading
import time
from dataclasses import replace

from clusterhub.search import NETWORK, PCIE, rail
from clusterhub.search.traffic import traffic_for
from clusterhub.services.diagnosis.pytorch_meter import PytorchMeter
from clusterhub.services.execution.progress import Progress
from tests.execution.support import rig_testbed
from tests.rig import Rig, torch_python

# Its CUDA starts on import and so works in no forked process. Each rank that gets past CUDA ends with this message.
EAGER_TORCH = """
import os, sys, types

importer = os.getpid()

def init():
    if os.getpid() != importer:
        raise RuntimeError("CUDA error: initialization error")

def store(*_):
    raise RuntimeError("past CUDA")

set_num_threads = device = lambda *_: None
cuda = types.SimpleNamespace(init=init, device_count=lambda: 1, set_device=device)
distributed = types.SimpleNamespace(ReduceOp=types.SimpleNamespace(SUM=0), TCPStore=store)
sys.modules["torch.distributed"] = distributed
"""


def test_a_pytorch_that_starts_cuda_on_import_serves_every_order(tmp_path):
    (tmp_path / "torch.py").write_text(EAGER_TORCH)
    with Rig(1) as rig:
        bed = rig_testbed(rig.hosts, python=torch_python())
        site = replace(
            bed.site,
            members=(replace(bed.site.members[0], gpus=1),),
            settings=replace(bed.site.settings, env={"PYTHONPATH": str(tmp_path)}),
        )
        with PytorchMeter(replace(bed, site=site), time.monotonic() + 200, threading.Event(), Progress()) as meter:
            errors = [meter.measure([("n1",)], traffic_for(NETWORK, 1))[0].error for _ in range(2)]
        assert (errors, meter.lost) == (["RuntimeError: past CUDA"] * 2, {})
        rig.wait_until_idle()


def test_a_rail_is_numbered_as_nvidia_smi_numbers_its_gpu():
    assert traffic_for(rail(3), 8).env["CUDA_DEVICE_ORDER"] == "PCI_BUS_ID"


def test_the_pcie_path_keeps_off_the_adapters():
    assert traffic_for(PCIE, 8).env["NCCL_NET_DISABLE_INTRA"] == "1"
