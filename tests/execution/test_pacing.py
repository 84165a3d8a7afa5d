from hypothesis import given
from hypothesis import strategies as st

from clusterhub.nccl.options import GIB, MIB
from clusterhub.nccl.pacing import Pace, Sweep, pilot_for
from clusterhub.nccl.result import Reading, SizeResult

FULL = Sweep(min_bytes=8, max_bytes=8 * GIB)


def true_seconds(sweep, latency, speed):
    return 10 + sum(latency + size / speed for size in sweep.sizes) * (2 * sweep.iterations + 5)


def plan(latency, speed, seconds=600):
    pilot = pilot_for(FULL, seconds)
    readings = {
        size: Reading(time_us=(latency + size / speed) * 1e6, algbw_gb_s=0, busbw_gb_s=0) for size in pilot.sizes
    }
    rows = [SizeResult.of(size, reading, reading) for size, reading in readings.items()]
    return Pace.of(pilot, rows, true_seconds(pilot, latency, speed)).fit(FULL, seconds)


def test_a_fast_fabric_gets_the_whole_sweep_even_at_the_latency_of_thousands_of_ranks():
    assert plan(latency=2e-3, speed=190e9) == FULL


def test_iterations_are_given_up_before_sizes():
    sweep = plan(latency=1e-4, speed=1.2e9)
    assert (sweep.max_bytes, sweep.iterations) == (8 * GIB, 10)
    assert plan(latency=1e-4, speed=12e6).max_bytes == 128 * MIB


@given(st.floats(1e-6, 0.05), st.floats(1e5, 1e12), st.integers(1, 600))
def test_what_is_planned_fits(latency, speed, seconds):
    sweep = plan(latency, speed, seconds)
    assert sweep is None or true_seconds(sweep, latency, speed) <= seconds


def test_the_rest_of_a_sweep_starts_at_the_next_size():
    assert FULL.after(Sweep(min_bytes=8, max_bytes=2 * GIB)).sizes == [4 * GIB, 8 * GIB]
    assert FULL.after(FULL) is None
