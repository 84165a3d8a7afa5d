"""What to run so that the traffic takes one path."""

from typing import NamedTuple

from clusterhub.nccl.options import GIB, MIB
from clusterhub.search.model import GPUS, PCIE, Path


class Traffic(NamedTuple):
    """An all-reduce on these GPUs of each node of a team. A node without GPUs has one rank, numbered 0."""

    gpus: list[int]
    env: dict[str, str]
    max_bytes: int


def traffic_for(path: Path, gpus_per_node: int) -> Traffic:
    if not gpus_per_node:
        return Traffic([0], {}, 16 * MIB)
    every_gpu = list(range(gpus_per_node))
    if path == GPUS:
        return Traffic(every_gpu, {}, GIB)
    if path == PCIE:
        # Without P2P, NCCL sends through the adapters wherever they beat host memory, even inside one node.
        through_host = {"NCCL_P2P_DISABLE": "1", "NCCL_NVLS_ENABLE": "0", "NCCL_NET_DISABLE_INTRA": "1"}
        return Traffic(every_gpu, through_host, 256 * MIB)
    # Left to itself, NCCL reduces inside each of two nodes first, and a weak adapter keeps up with what remains.
    over_network = {"NCCL_ALGO": "Ring", "NCCL_MNNVL_ENABLE": "0"}
    if path.rail is None:
        return Traffic(every_gpu, over_network, GIB)
    # A finding names the GPU and its port by nvidia-smi's numbering, which CUDA follows only when told to.
    return Traffic([path.rail], over_network | {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, 256 * MIB)
