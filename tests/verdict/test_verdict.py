from dataclasses import replace

import pytest

from clusterhub.nccl.causes import explain
from clusterhub.nccl.expected import Fabric, Hardware, Standard
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.logs import parse_log
from clusterhub.nccl.verdict import judge
from tests.verdict.logs import GIB, H100, SIZES, hosts, info, row, sweep

HARDWARE = Hardware(gpu=H100, gpus_per_node=8, nodes=4, fabric=Fabric(kind="InfiniBand", rails=8, gbit_s=400))
ON_TCP = HARDWARE.model_copy(update={"fabric": Fabric(kind="Ethernet")})
LAUNCH = Launch(collective="all_reduce", ranks_by_node=dict.fromkeys(hosts(4), 8))
SOCKETS = info("gpu-02", "Using network Socket")


def verdict(*logs, hardware=HARDWARE, standard=None, **launch):
    return judge([parse_log(log) for log in logs], replace(LAUNCH, **launch), hardware, standard)


def outcome(result):
    return result.passed, result.ran_correctly, result.rating, [cause.code for cause in result.causes]


def test_a_healthy_run():
    result = verdict(sweep(362))
    assert result.summary == "362 GB/s: 98% of what 8 x 400G InfiniBand should give."
    assert outcome(result) == (True, True, "good", [])


def test_the_pass_mark_is_85_percent():
    assert verdict(sweep(314.5)).passed
    low = verdict(sweep(314.4))
    assert outcome(low) == (False, True, "low", [])
    assert "84%" in low.summary


@pytest.mark.parametrize(
    ("log", "launch", "codes", "words"),
    [
        (sweep(362, wrong=3), {}, ["wrong_values"], "wrong values"),
        ("", {}, [], "no results"),
        ("USAGE: all_reduce_perf\n", {}, ["unknown_option"], "usage text"),
        (sweep(362, sizes=[]), {}, [], "no results"),
        (sweep(362, footer=""), {}, [], "before its last size"),
        (sweep(362), {"exit_status": 3}, [], "status 3"),
        (sweep(362, nodes=3), {}, ["missing_ranks"], "Fewer ranks"),
        (sweep(0, nodes=1, each=1) * 32, {}, ["built_without_mpi"], "rank 0"),
        (sweep(362, each=7), {"ranks_by_node": dict.fromkeys(hosts(4), 7)}, ["gpu_missing"], "gpu-[01-04]"),
        (sweep(362, footer=""), {"stopped": "deadline", "exit_status": None}, ["timed_out"], "in its time"),
        (sweep(362), {"causes": (explain("gpu_busy"),)}, ["gpu_busy"], "refused"),
        ("", {"stopped": "slow", "exit_status": None}, [], "no results"),
    ],
    ids=range(12),
)
def test_exit_zero_and_a_fast_curve_are_not_a_pass(log, launch, codes, words):
    result = verdict(log, **launch)
    assert outcome(result) == (False, False, "inconclusive", codes)
    assert words in result.summary


def test_an_unknown_failure_shows_its_last_lines():
    assert verdict("Segmentation fault\n", exit_status=139).last_lines == ["Segmentation fault"]


def test_wrong_values_in_the_pilot_count_though_its_rows_are_replaced():
    result = verdict(sweep(100, sizes=SIZES[:2], wrong=1), sweep(362))
    assert (result.passed, result.sizes[0].busbw_gb_s, len(result.sizes)) == (False, 362, len(SIZES))


def test_sockets_fail_only_where_there_is_rdma_between_nodes():
    result = verdict(sweep(3, debug=SOCKETS))
    assert outcome(result) == (False, True, "low", ["socket_fallback"])
    assert (result.transport, result.causes[0].nodes) == ("Socket", ["gpu-02"])
    assert "TCP sockets" in result.summary
    assert outcome(verdict(sweep(3, debug=SOCKETS), hardware=ON_TCP)) == (True, True, "no_reference", [])
    assert verdict(sweep(480, nodes=1, debug=SOCKETS), ranks_by_node={"gpu-01": 8}).passed


def test_libfabric_over_tcp_is_a_socket_fallback():
    debug = info("gpu-01", "NET/OFI Selected Provider is tcp") + info("gpu-01", "Using network AWS Libfabric")
    assert outcome(verdict(sweep(3, debug=debug)))[3] == ["socket_fallback"]


def test_one_node_without_gpudirect_fails_however_fast():
    channel = "Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0"
    result = verdict(sweep(362, debug=info("gpu-01", channel + "/GDRDMA") + info("gpu-03", channel)))
    assert outcome(result) == (False, True, "good", ["gpudirect_rdma_off"])
    assert (result.gpudirect, result.causes[0].nodes) == (False, ["gpu-03"])


def test_a_short_sweep_is_inconclusive_unless_it_is_hopeless():
    short = [size for size in SIZES if size <= GIB // 4]
    assert outcome(verdict(sweep(362, sizes=short, half_speed=10**8))) == (True, True, "inconclusive", [])
    assert verdict(sweep(20, sizes=short)).rating == "low"
    assert verdict(sweep(362, sizes=[8, 16], half_speed=10**8)).rating == "inconclusive"


def test_a_thousand_ranks_that_may_still_be_climbing_are_neither_low_nor_good():
    def rated(peak, **more):
        log = sweep(peak, nodes=128, half_speed=3 * GIB // 2)
        return verdict(log, ranks_by_node=dict.fromkeys(hosts(128), 8), **more)

    assert [rated(peak).rating for peak in (330, 300, 260)] == ["good", "inconclusive", "low"]
    assert "ended at 8 GiB and it takes 64 GiB" in rated(300).summary
    assert rated(300, standard=Standard(contracted_gb_s=370)).rating == "low"


@pytest.mark.parametrize(("half_speed", "rating"), [(GIB // 8, "low"), (2 * GIB, "low"), (6 * GIB, "inconclusive")])
def test_a_large_cluster_whose_curve_has_levelled_off_is_low(half_speed, rating):
    result = verdict(sweep(202, nodes=512, half_speed=half_speed), ranks_by_node=dict.fromkeys(hosts(512), 8))
    assert (result.rating, result.passed) == (rating, rating != "low")


def test_stopping_for_slowness_fails_where_there_is_a_reference():
    log, stopped = sweep(0.1, sizes=SIZES[:3], footer=""), {"stopped": "slow", "exit_status": None, "note": "Slow."}
    assert outcome(verdict(log, **stopped)) == (False, True, "low", [])
    assert outcome(verdict(log, hardware=ON_TCP, **stopped)) == (True, True, "no_reference", [])
    collapsed = verdict(sweep(362, sizes=SIZES[:-1], footer="") + row(8 * GIB, 9), **stopped)
    assert not collapsed.passed
    assert "had to stop" in collapsed.summary


def test_a_tight_time_limit_does_not_condemn_a_healthy_cluster():
    for sizes in ([8, 16], SIZES[:7]):
        result = verdict(sweep(362, sizes=sizes, half_speed=10**8, footer=""), stopped="slow", exit_status=None)
        assert outcome(result) == (True, True, "inconclusive", [])


def test_one_rank_measures_no_link():
    alone = HARDWARE.model_copy(update={"gpus_per_node": 1})
    assert outcome(verdict(sweep(0, 1, 1), hardware=alone, ranks_by_node={"gpu-01": 1})) == (
        True,
        True,
        "inconclusive",
        [],
    )


def test_a_cancelled_run_keeps_its_rows_and_has_no_verdict():
    result = verdict(sweep(3, footer=""), stopped="cancelled")
    assert (result.passed, result.rating, len(result.sizes)) == (None, "inconclusive", len(SIZES))


def test_a_faulty_rail_is_named_and_blamed_for_a_low_result():
    hardware = HARDWARE.model_copy(update={"rail_faults": {"gpu-03": ["mlx5_5 is down"], "gpu-09": ["elsewhere"]}})
    assert verdict(sweep(330), hardware=hardware).warnings == ["On gpu-03, mlx5_5 is down."]
    assert outcome(verdict(sweep(200), hardware=hardware)) == (False, True, "low", ["rail_degraded"])


def test_adapters_left_out_by_the_nodes_own_settings_do_not_lower_the_bar():
    half = {"NCCL_IB_HCA": "mlx5_0,mlx5_1,mlx5_2,mlx5_3"}
    assert verdict(sweep(185), node_env=half).rating == "low"
    assert verdict(sweep(185), env=half).rating == "good"


def test_the_contract_and_margin_replace_the_derived_figure_for_tests_like_the_whole():
    standard = Standard(contracted_gb_s=390, margin_percent=5)
    result = verdict(sweep(362), standard=standard)
    assert (result.passed, result.summary) == (False, "362 GB/s: 92% of the contracted 390 GB/s.")
    assert not verdict(sweep(480, nodes=1), standard=standard, ranks_by_node={"gpu-01": 8}).expected.contracted
    assert verdict(sweep(1), hardware=ON_TCP, standard=Standard(contracted_gb_s=3)).rating == "low"


@pytest.mark.parametrize(
    ("peak", "state"), [(400, "ok"), (361, "ok"), (360, "flagged"), (342, "flagged"), (341, "failed")]
)
def test_a_comparable_run_is_held_to_the_baseline(peak, state):
    result = verdict(sweep(peak), standard=Standard(baseline=verdict(sweep(380)), baseline_id=7))
    assert (result.baseline.outcome, result.passed, result.rating) == (state, state != "failed", "good")
    assert ("under the baseline" in result.summary) == (state != "ok")


@pytest.mark.parametrize(
    ("log", "launch"),
    [
        (sweep(320), {"env": {"NCCL_ALGO": "Ring"}}),
        (sweep(320), {"engine": "pytorch"}),
        (sweep(320), {"collective": "all_gather"}),
        (sweep(320, sizes=SIZES[1:]), {}),
        (sweep(320, nodes=3), {"ranks_by_node": dict.fromkeys(hosts(3), 8)}),
    ],
    ids=range(5),
)
def test_a_different_run_is_not(log, launch):
    result = verdict(log, standard=Standard(baseline=verdict(sweep(380))), **launch)
    assert (result.baseline.outcome, result.passed) == ("not_comparable", True)
    assert result.baseline.differences


def test_slowness_that_cuts_the_sweep_does_not_escape_the_baseline():
    standard = Standard(baseline=verdict(sweep(3), hardware=ON_TCP))
    result = verdict(sweep(1, sizes=SIZES[:5]), hardware=ON_TCP, standard=standard, stopped="slow")
    assert (result.baseline.outcome, result.passed) == ("failed", False)
