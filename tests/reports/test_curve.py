from hypothesis import given
from hypothesis import strategies as st

from clusterhub.nccl.expected import Hardware, expect, parse_interconnect
from clusterhub.nccl.launch import Shape
from clusterhub.nccl.result import SizeResult, TestResult
from clusterhub.services.reports.curve import BOTTOM, LEFT, RIGHT, TOP, curve_of

EXPECTED = expect(
    Hardware(gpu="NVIDIA H100 80GB HBM3", gpus_per_node=8, fabric=parse_interconnect("8x400G InfiniBand")),
    Shape(collective="all_reduce", nodes=4, ranks_per_node=8),
)


def result(busbw_by_size, expected):
    rows = sorted(busbw_by_size.items())
    sizes = [SizeResult(size_bytes=size, busbw_gb_s=gb_s, algbw_gb_s=gb_s, time_us=1) for size, gb_s in rows]
    return TestResult(sizes=sizes, expected=expected)


@given(st.dictionaries(st.integers(1, 2**40), st.decimals(0, 10**7, places=2).map(float), min_size=1), st.booleans())
def test_any_sweep_is_drawn_inside_the_plot_with_both_axes_labelled(busbw_by_size, with_band):
    curve = curve_of(result(busbw_by_size, EXPECTED if with_band else None))
    assert len(curve.measured) == len(busbw_by_size)
    assert bool(curve.band) == with_band
    assert all(LEFT <= x <= RIGHT and TOP <= y <= BOTTOM for x, y in curve.measured + curve.band)
    assert 1 <= len(curve.size_ticks) <= 9
    assert 2 <= len(curve.bandwidth_ticks) <= 7


def test_a_point_stands_at_the_labels_of_its_figures():
    curve = curve_of(result({2**20: 0, 2**21: 100, 2**22: 400}, None))
    x, y = curve.measured[1]
    assert (dict(curve.size_ticks)[x], dict(curve.bandwidth_ticks)[y]) == ("2 MiB", "100")


def test_no_rows_give_no_curve():
    assert curve_of(result({0: 0}, EXPECTED)) is None
