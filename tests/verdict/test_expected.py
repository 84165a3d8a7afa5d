from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import Invalid
from clusterhub.nccl.expected import Fabric, Hardware, expect, hardware_of, parse_interconnect
from clusterhub.nccl.imported import Hints, judge_imported
from clusterhub.nccl.launch import Shape
from clusterhub.nccl.logs import parse_log
from clusterhub.probes.gpu import Gpu
from clusterhub.probes.inspection import Inspection, PciDevice, Port
from tests.verdict.logs import GIB, H100, info, sweep

A100, H200, B200 = "NVIDIA A100-SXM4-80GB", "NVIDIA H200", "NVIDIA B200"
RING, NO_NVLS = "NCCL_ALGO set by environment to Ring", "NCCL_NVLS_ENABLE set by environment to 0."
MIB = GIB >> 10

# GPU, nodes, GPUs a node, interconnect, GB/s, the size at which it was reached, setting. Sources: figures.toml.
PUBLISHED = [
    (A100, 1, 8, None, 234.9, 16 * GIB, ""),
    (A100, 1, 8, None, 228, 8 * GIB, ""),
    (H100, 1, 8, None, 480, 8 * GIB, ""),
    (H100, 1, 8, None, 370, 8 * GIB, RING),
    (H100, 1, 8, None, 430, 8 * GIB, ""),
    (H200, 1, 8, None, 482.3, 16 * GIB, ""),
    (H200, 1, 8, None, 473.1, 8 * GIB, ""),
    (H200, 1, 8, None, 367.6, 16 * GIB, NO_NVLS),
    (H200, 1, 8, None, 365.6, 8 * GIB, RING),
    (H200, 1, 4, None, 363.3, 8 * GIB, ""),
    (B200, 1, 8, None, 838.0, 8 * GIB, ""),
    (B200, 1, 8, None, 682.2, 8 * GIB, RING),
    (B200, 1, 8, None, 723, GIB, ""),
    (B200, 1, 8, None, 568, 128 * MIB, ""),
    ("Tesla V100-SXM2-32GB", 1, 8, None, 110, 8 * GIB, ""),
    ("AMD Instinct MI300X", 1, 8, None, 314, 16 * GIB, ""),
    ("Tesla T4", 1, 4, None, 6, GIB, ""),
    ("NVIDIA L40S", 1, 8, None, 12, GIB, ""),
    ("NVIDIA A100 80GB PCIe", 1, 4, None, 25, 8 * GIB, ""),
    ("NVIDIA GeForce RTX 5090", 1, 8, None, 28, GIB, ""),
    ("NVIDIA GeForce RTX 5090", 1, 4, None, 35, GIB, ""),
    (A100, 4, 1, "8x200G InfiniBand", 24, GIB, ""),
    (A100, 4, 1, "8x100G InfiniBand", 12, GIB, ""),
    (A100, 8, 8, "8x200G InfiniBand", 192, 8 * GIB, ""),
    (A100, 2, 8, "16x100G RoCE", 189.6, 8 * GIB, ""),
    (A100, 2, 8, "400G EFA", 78.3, 2 * GIB, ""),
    (H100, 12, 8, "8x400G InfiniBand", 386.6, 8 * GIB, ""),
    (H100, 16, 8, "8x400G InfiniBand", 370, 8 * GIB, ""),
    (H100, 2, 8, "8x400G InfiniBand", 467.5, 8 * GIB, ""),
    (H100, 2, 8, "3200G EFA", 479.3, 8 * GIB, ""),
    (H100, 2, 8, "32x100G EFA", 487.1, 16 * GIB, ""),
    (H100, 2, 8, "3200G EFA", 289, 128 * MIB, ""),
    (H100, 4, 8, "8x400G RoCE", 320, 8 * GIB, ""),
    (H100, 2, 8, "8x400G RoCE", 430, 8 * GIB, ""),
    (H200, 2, 8, "8x400G InfiniBand", 455.9, GIB, ""),
    (H200, 4, 8, "16x200G EFA", 364.9, 4 * GIB, ""),
    (H200, 16, 8, "16x200G EFA", 369.9, 16 * GIB, ""),
    (B200, 2, 8, "3.2T RoCE", 683.5, 8 * GIB, ""),
    (B200, 2, 8, "8x400G InfiniBand", 696.1, 2 * GIB, ""),
    (B200, 4, 8, "8x400G EFA", 380.4, 8 * GIB, ""),
    ("NVIDIA GB200", 18, 4, "4x400G InfiniBand", 834.6, 8 * GIB, ""),
    ("NVIDIA GB200", 36, 4, "4x400G InfiniBand", 793.1, 8 * GIB, ""),
    ("NVIDIA GB200", 360, 4, "4x400G InfiniBand", 381.5, 8 * GIB, ""),
    ("NVIDIA GB300", 16, 4, None, 932.1, 16 * GIB, ""),
    (A100, 2, 8, "32G Ethernet", 2.4, GIB, ""),
    (A100, 2, 8, "100G Ethernet", 1, GIB, ""),
]


def verdict(gpu, nodes, each, interconnect, busbw, size, setting):
    [run] = parse_log(sweep(busbw, nodes, each, gpu, [size], debug=info("gpu-01", setting))).runs
    return judge_imported(run, Hints(interconnect=interconnect))


@pytest.mark.parametrize("case", PUBLISHED, ids=lambda case: f"{case[0]}-{case[1]}-{case[4]}")
def test_no_published_figure_fails_on_its_own_hardware(case):
    result = verdict(*case)
    on_tcp, too_small = "Ethernet" in (case[3] or ""), case[5] < GIB
    assert result.passed, result.summary
    assert result.rating == ("no_reference" if on_tcp else "inconclusive" if too_small else "good")


@pytest.mark.parametrize("case", [case for case in PUBLISHED if case[5] >= 8 * GIB and "PCIe" not in case[0]])
def test_seven_tenths_of_a_published_figure_fails(case):
    assert verdict(*case[:4], case[4] * 0.7, *case[5:]).rating == "low"


HARDWARE = Hardware(gpu=H100, gpus_per_node=8, fabric=Fabric(kind="InfiniBand", rails=8, gbit_s=400))


@pytest.mark.parametrize(
    ("nodes", "each", "collective", "env", "busbw"),
    [
        (1, 8, "all_reduce", {}, 480),
        (1, 8, "all_gather", {}, 370),
        (1, 8, "all_reduce", {"NCCL_ALGO": "^NVLS,NVLSTree"}, 370),
        (1, 8, "all_reduce", {"NCCL_ALGO": "allgather:ring"}, 480),
        (2, 8, "all_reduce", {}, 470),
        (2, 8, "all_reduce", {"NCCL_ALGO": "Ring"}, 370),
        (2, 1, "all_reduce", {}, 46.25),
        (4, 4, "all_reduce", {}, 185),
        (4, 8, "all_reduce", {"NCCL_IB_HCA": "=mlx5_0:1,mlx5_1:1"}, 92.5),
        (4, 8, "all_reduce", {"NCCL_IB_HCA": "mlx5"}, 370),
        (1, 8, "all_reduce", {"NCCL_P2P_DISABLE": "1", "NCCL_SHM_DISABLE": "1"}, 40.67),
        (10, 1, "alltoall", {}, 41.65),
        (1, 1, "all_reduce", {}, None),
        (4, 8, "sendrecv", {}, None),
        (4, 8, "all_reduce", {"NCCL_ALGO": "Tree"}, None),
        (4, 8, "all_reduce", {"NCCL_PROTO": "LL"}, None),
        (4, 8, "all_reduce", {"NCCL_TESTS_SPLIT_MASK": "0x7"}, None),
        (4, 8, "all_reduce", {"NCCL_TESTS_SPLIT_MASK": "0x0"}, 370),
    ],
)
def test_the_figure_follows_the_run(nodes, each, collective, env, busbw):
    expected = expect(HARDWARE, Shape(collective=collective, nodes=nodes, ranks_per_node=each, env=env))
    assert (expected and expected.busbw_gb_s) == busbw


def test_unknown_hardware_has_no_figure():
    assert expect(HARDWARE.model_copy(update={"gpu": "NVIDIA H20"}), Shape(nodes=4, ranks_per_node=8)) is None


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("8x400G IB", "8 x 400G InfiniBand"),
        ("8 \u00d7 400 Gb/s NDR Infiniband", "8 x 400G InfiniBand"),
        ("InfiniBand NDR x8", "8 x 400G InfiniBand"),
        ("8xHDR100", "8 x 100G InfiniBand"),
        ("400Gx8 RoCEv2", "8 x 400G RoCE"),
        ("8x 400GbE", "8 x 400G RoCE"),
        ("3.2 Tbps InfiniBand (8x400G)", "8 x 400G InfiniBand"),
        ("8x ConnectX-7 400G InfiniBand", "8 x 400G InfiniBand"),
        ("ConnectX7 InfiniBand", "InfiniBand"),
        ("3,200 Gbps EFAv2", "3200G EFA"),
        ("2x25G Ethernet", "2 x 25G Ethernet"),
        ("tcp", "Ethernet"),
    ],
)
def test_interconnects_as_people_write_them(text, read):
    assert str(parse_interconnect(text)) == read
    assert parse_interconnect(read) == parse_interconnect(text)


@given(st.text("0148 x.,gtIBefa", max_size=20))
def test_any_interconnect_is_read_or_refused(text):
    try:
        fabric = parse_interconnect(text)
    except Invalid as refusal:
        assert "8 x 400G InfiniBand" in refusal.hint
    else:
        assert parse_interconnect(str(fabric)).kind == fabric.kind


def node(*rates, storage=(), **more):
    """A rate of 0 is a port that is down."""
    kinds = ["infiniband"] * len(rates) + ["roce"] * len(storage)
    ports = [
        Port(name=f"mlx5_{index}", kind=kind, active=bool(rate), state="", rate_gbit_s=rate or None)
        for index, (kind, rate) in enumerate(zip(kinds, [*rates, *storage], strict=True))
    ]
    ports.append(Port(name="eth0", kind="ethernet", active=True, state="up"))
    gpus = [Gpu(index=index, name=H100) for index in range(8)]
    return Inspection(observed_at=datetime.now(UTC), gpus=gpus, gpu_count=8, ports=ports, **more)


FULL = [400] * 8
NO_DRIVER = [PciDevice(bus_id="0000:1a:00.0", kind="rdma", device_id="15b3:1021")]


@pytest.mark.parametrize(
    ("nodes", "declared", "fabric", "faults"),
    [
        ([node(*FULL, storage=[200, 200])] * 2, None, "8 x 400G InfiniBand", []),
        ([node(*FULL, 400, 400)] * 2, None, "8 x 400G InfiniBand", []),
        ([node(*FULL[:4], 0, 0)] * 2, None, "4 x 400G InfiniBand", []),
        ([node(*FULL[:7], 0)] * 2, None, "8 x 400G InfiniBand", ["mlx5_7 is down"]),
        ([node(*FULL[:4], 0, 0, 0, 0)] * 2, None, "8 x 400G InfiniBand", [f"mlx5_{n} is down" for n in range(4, 8)]),
        ([node(*FULL[:7], 200), node(*FULL)], None, "8 x 400G InfiniBand", ["mlx5_7 runs at 200G, not 400G"]),
        ([node(*FULL[:4]), node(*FULL)], None, "8 x 400G InfiniBand", ["only 4 of 8 rails are present"]),
        ([node(0, 0, storage=[100])] * 2, None, "2 x InfiniBand", ["mlx5_0 is down", "mlx5_1 is down"]),
        ([node(pci_devices=NO_DRIVER)] * 2, None, "RDMA", ["no RDMA port is present"]),
        ([node()] * 2, None, "Ethernet", []),
        ([node()] * 2, "8x400G IB", "8 x 400G InfiniBand", ["no RDMA port is present"]),
        ([node(*FULL)] * 2, "InfiniBand", "8 x 400G InfiniBand", []),
        ([node(*FULL)] * 2, "3.2T InfiniBand", "8 x 400G InfiniBand", []),
        ([node(storage=[25])] * 2, "25G Ethernet", "25G Ethernet", []),
    ],
)
def test_the_fabric_does_not_follow_the_fault(nodes, declared, fabric, faults):
    hardware = hardware_of({f"n{index}": each for index, each in enumerate(nodes)}, interconnect=declared)
    assert (str(hardware.fabric), hardware.rail_faults.get("n0", [])) == (fabric, faults)
