import pytest

from clusterhub.probes.comparison import is_gpu_as_ordered, odd_ones, short_hosts


def test_the_odd_one_is_named_and_the_unknown_are_left_out():
    traits = {f"gpu-{n:02d}": {"driver": "driver 580.105", "gpu_count": "8 GPUs"} for n in range(1, 65)}
    traits |= {"gpu-07": {"driver": "driver 570.86"}, "gpu-65": {}}
    assert [odd.sentence for odd in odd_ones(traits)] == ["gpu-07 has driver 570.86; 63 nodes have driver 580.105."]


def test_output_stays_small_when_every_node_differs():
    found = odd_ones({f"10.0.{n // 200}.{n % 200}": {"kernel": f"kernel {n}"} for n in range(512)})
    assert sum(odd.count for odd in found) == 511
    assert sum(len(odd.sentence) for odd in found) < 1000
    assert short_hosts([f"gpu-{n:03d}" for n in range(512)]) == "gpu-[000-511]"


@pytest.mark.parametrize(
    ("ordered", "name", "mib", "fits"),
    [
        ("H100", "NVIDIA H100 80GB HBM3", 81559, True),
        ("8x h100-sxm5-80gb", "NVIDIA H100 80GB HBM3", 81559, True),
        ("H100_80GB", "NVIDIA H100 PCIe", 81559, True),
        ("H100 SXM", "NVIDIA H100 PCIe", 81559, False),
        ("H100SXM", "NVIDIA H100 NVL", 95830, False),
        ("HGX H200 141GB HBM3e", "NVIDIA H200", 143771, True),
        ("H200", "NVIDIA GH200 480GB", 97871, False),
        ("GH200 480GB", "NVIDIA GH200 480GB", 97871, True),
        ("A100 80GB", "NVIDIA A100-SXM4-40GB", 40960, False),
        ("A100", "NVIDIA A10", 23028, False),
        ("A10", "NVIDIA A100-SXM4-40GB", 40960, False),
        ("RTX4090", "NVIDIA GeForce RTX 4090", 24564, True),
        ("L40S", "NVIDIA L40", 46068, False),
        ("B200 192GB", "NVIDIA B200", 183359, True),
        ("GB200 NVL72", "NVIDIA GB200", 189471, True),
        ("Titan V", "NVIDIA TITAN V", 12288, True),
    ],
)
def test_a_gpu_against_the_order(ordered, name, mib, fits):
    assert is_gpu_as_ordered(ordered, name, mib) is fits
