import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.errors import HubError, Invalid, TooLarge
from clusterhub.nccl.logs import LogParser, parse_log, parser
from clusterhub.nccl.logs.json_output import without_environment
from tests.verdict.logs import BANNER, FOOTER, HEADER, info, rank_lines, row, sweep

LOG = sweep(362, nodes=2, each=2, debug=info("gpu-01", "Using network IB"))
HALF = {"time": 10.5, "alg_bw": 2.0, "bus_bw": 3.0, "nwrong": 0.0}
DOCUMENT = {
    "version": 1,
    "args": ["/opt/all_gather_perf_mpi", "-J", "out.json"],
    "env": ['TOKEN=hunter2 "quoted]" \\', "NCCL_ALGO=Ring", "NCCL_PASSWORD=hunter2"],
    "nccl_version": 22705,
    "config": {"nthreads": 1, "ngpus": 4, "devices": [{"hostname": "a", "device_info": "X"}, {"hostname": "b"}]},
    "results": [{"size": size, "out_of_place": HALF, "in_place": HALF | {"bus_bw": size}} for size in (8, 16)],
    "out_of_bounds": {"count": 0},
    "average_bus_bandwidith": {"bandwidith": 7.5},
    "errors": [""],
}


def only_run(text):
    [run] = parse_log(text).runs
    return run


@pytest.mark.parametrize(
    ("header", "line", "time_us", "wrong"),
    [
        (
            "bytes N type op time algbw busbw res time algbw busbw res",
            "64 16 float sum 0.020 1.00 2.00 N/A 0.030 1.00 1.50 N/A",
            20,
            None,
        ),
        (
            "size count type time algbw busbw error time algbw busbw error",
            "64 8 float 20.0 1.00 2.00 0e+00 30.0 1.00 1.50 0e+00",
            20,
            None,
        ),
        (
            "size count type root time algbw busbw error time algbw busbw error",
            "64 16 float 0 20 1.00 2.00 2e-07 30 1.00 1.50 2e-07",
            20,
            None,
        ),
        ("", "64 16 float sum 132154 1.00 2.00 2e-07 30.0 1.00 1.50 2e-07", 132154, None),
        ("", "64 16 float none 0 20.0 1.00 2.00 3 30.0 1.00 1.50 4", 20, 7),
        ("", "64 16 float -1 20.0 1.00 2.00 0 30.0 1.00 1.50 0", 20, 0),
        ("", "64 32 bfloat16 sum -1 1.6e+07 1.00 2.00 1.04858e+06 30.0 1.00 1.50 N/A", 1.6e7, 1048580),
        ("", "64 64 f8e4m3 avg -1 20.0 1.00 2.00 0 30.0 1.00 1.50 0 2026-01-02 03:04:05", 20, 0),
        ("", "64 16 float sum -1 20.0 1.00 2.00 0 1.0 2.0 3.0 0.4 30.0 1.00 1.50 0 1.0 2.0 3.0 0.4", 20, 0),
        (HEADER, "64 16 float sum -1 20.0 1.00 2.00 5* 30.0 1.00 1.50 0 RING SIMPLE 32", 20, 5),
        ("size count type redop root cputime algbw busbw #wrong", "64 16 float sum -1 20.0 1.00 2.00 0", 20, 0),
        ("", "[0] 64 16 float sum -1[0] 20.0 1.00 2.00 0[0] 30.0 1.00 1.50 0", 20, 0),
        ("", "| 64 | 16 | float | sum | -1 | 20.0 | 1.00 | 2.00 | 0 | 30.0 | 1.00 | 1.50 | 0 |", 20, 0),
    ],
)
def test_every_layout_of_a_row(header, line, time_us, wrong):
    [size] = only_run(f"{header}\n{line}\n").sizes
    assert (size.size_bytes, size.busbw_gb_s, size.time_us, size.wrong) == (64, 2.0, time_us, wrong)


@pytest.mark.parametrize(
    "prefix",
    [
        " 12: ",
        "[1,0]<stdout>:",
        "[prterun-gpu-01-77@1,0]<stdout>: ",
        "[0] ",
        "gpu-01: ",
        "2026-08-06T09:30:28.572913519-07:00 ",
        "[pod/launcher-x7/mpi] ",
        "\x1b[36m(head, rank=0, pid=7)\x1b[0m ",
        "Aug  6 09:30:28 gpu-01 bash[4]: ",
        "> ",
    ],
)
def test_a_prefix_changes_nothing(prefix):
    prefixed = "".join(prefix + line for line in LOG.splitlines(keepends=True))
    facts = {"last_lines"}
    assert only_run(prefixed).model_dump(exclude=facts) == only_run(LOG).model_dump(exclude=facts)


@pytest.mark.parametrize(
    "saved",
    [
        LOG.replace("\n", "\r\n").encode("utf-8-sig"),
        LOG.replace("\n", "\r"),
        LOG.encode("utf-16"),
        LOG.replace(" ", "\xa0"),
    ],
)
def test_a_log_as_windows_or_a_browser_saves_it(saved):
    run, clean = only_run(saved), only_run(LOG)
    assert (run.sizes, run.hosts, run.gpu, run.complete) == (clean.sizes, clean.hosts, clean.gpu, True)


@pytest.mark.parametrize("host", ["gpu-01", "10-0-0-1"])
@pytest.mark.parametrize(
    "noise", ["{}:1:1 [0] NCCL INFO Connected 2 rings\n", "[2026-01-02 03:04:05] {}:1:1 [0] NCCL WARN hm\n"]
)
def test_a_row_survives_debug_lines_landing_inside_it(host, noise):
    pieces = ["  64  16  float  sum  -1", "  20.0  1.00  2.00  0", "  30.0  1.00  3.00  0\n"]
    [size] = only_run(HEADER + noise.format(host).join(pieces)).sizes
    assert (size.out_of_place.busbw_gb_s, size.in_place.busbw_gb_s, size.wrong) == (2, 3, 0)


def test_fragments_of_several_ranks_on_one_line():
    text = "[1,0]<stdout>: 64 16 float sum -1 2[1,3]<stdout>:a:1:1 [3] NCCL INFO 7"
    text += "[1,0]<stdout>:0.5 1.00 2.00 0 30.0 1.00 1.50 0"
    assert only_run(text).sizes[0].time_us == 20.5


def test_rows_are_given_as_they_complete_and_streams_do_not_mix():
    reader, line = LogParser(), row(64, 2)
    assert reader.feed(HEADER + line[:30]) == []
    assert reader.feed("Host key verification failed.\n", stream="stderr", node="gpu-02") == []
    assert [size.size_bytes for size in reader.feed(line[30:])] == [64]
    assert reader.close().causes[0].nodes == ["gpu-02"]


def test_a_rank_list_with_the_host_name_blanked_out():
    assert only_run(rank_lines(1, 8).replace("gpu-01", "")).ranks == 8


def test_a_row_cut_short_is_left_out():
    assert len(only_run(HEADER + row(64, 2) + row(128, 2)[:-12]).sizes) == 1


def test_runs_are_told_apart_with_or_without_their_openings():
    crashed = BANNER + "gpu-01: Test NCCL failure common.cu:1 'unhandled system error'\n"
    log = parse_log(LOG + crashed + LOG + HEADER + row(8, 1) + HEADER + row(8, 2) + FOOTER + row(8, 3))
    assert [(len(run.sizes), run.complete, run.crashed) for run in log.runs] == [
        (14, True, False), (0, False, True), (14, True, False), (1, False, False), (1, True, False), (1, False, False)
    ]  # fmt: skip


def test_a_retry_after_a_hang_is_not_taken_for_a_build_without_mpi():
    attempt = BANNER + rank_lines(1, 1)
    assert parse_log(attempt + attempt.replace("900", "901") + HEADER + row(8, 1) + FOOTER).causes == []


def test_what_the_debug_lines_say_is_recorded():
    lines = [
        "NCCL version 2.27.5+cuda12.9",
        "NCCL_ALGO set by environment to Ring",
        "NCCL_NVLS_ENABLE set by environment to 0.",
        "NET/IB : Using [0]mlx5_0:1/RoCE [RO]; OOB eth0",
        "NET/IB : Made virtual device [0] name=mlx5_0 speed=400000 ndevs=1",
        "NET/IB: [1] mlx5_1:uverbs1:1/RoCE provider=Mlx5 speed=200000 context=0x1",
        "Using network IBext_v8",
        "Channel 00/0 : 0[0] -> 2[0] [send] via NET/IBext_v8/0(1)/GDRDMA",
    ]
    run = only_run(sweep(1, debug="".join(info("gpu-01", line) for line in lines)))
    assert (run.nccl_version, run.env) == ("2.27.5", {"NCCL_ALGO": "Ring", "NCCL_NVLS_ENABLE": "0"})
    assert (run.network.transport, run.network.gpudirect, run.network.link_layer) == ("IBext_v8", True, "RoCE")
    assert run.network.port_rates_gbit_s == [200, 400]


@pytest.mark.parametrize("indent", [None, 2])
def test_json_output_is_read_without_its_environment(indent):
    text = json.dumps(DOCUMENT, indent=indent)
    run = only_run(text)
    assert (run.collective, run.ranks, run.hosts, run.nccl_version) == ("all_gather", 8, {"a": 4, "b": 4}, "2.27.5")
    assert (run.peak_busbw_gb_s, run.avg_busbw_gb_s, run.complete, run.env) == (16, 7.5, True, {"NCCL_ALGO": "Ring"})
    assert "hunter2" not in parse_log(text).model_dump_json()
    assert json.loads(without_environment(text)) == DOCUMENT | {"env": []}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(DOCUMENT) * 2,
        json.dumps([DOCUMENT] * 2),
        json.dumps([DOCUMENT] * 2, indent=2),
        (json.dumps(DOCUMENT, sort_keys=True) + '\n{"config": "of another program"}\n') * 2,
    ],
    ids=range(4),
)
def test_json_files_joined_together_are_all_read(text):
    assert [run.peak_busbw_gb_s for run in parse_log(text).runs] == [16, 16]


def test_json_cut_at_any_point_keeps_whole_rows_and_leaks_nothing():
    text = json.dumps(DOCUMENT)
    for end in range(len(text)):
        log = parse_log(text[:end])
        assert "hunter2" not in log.model_dump_json() + without_environment(text[:end])
        assert all(size.in_place and size.out_of_place for run in log.runs for size in run.sizes)
    assert len(only_run(text[: text.index('"out_of_bounds')]).sizes) == 2


def test_json_of_the_wrong_shape_is_refused_without_quoting_it():
    with pytest.raises(Invalid, match="env") as refusal:
        parse_log(json.dumps(DOCUMENT | {"env": {"TOKEN": "hunter2"}}))
    assert "hunter2" not in str(refusal.value)


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(parser, "MAX_ROWS", 10)
    with pytest.raises(TooLarge, match="rows"):
        parse_log(LOG)


def test_memory_does_not_grow_with_the_log():
    def peak_memory(blocks):
        lines = "".join(info("gpu-01", f"Channel {n}/0 : 0 -> 1 via NET/IB/0") + f"NCCL WARN {n}\n" for n in range(200))
        tracemalloc.start()
        parse_log(lines.replace("WARN", f"WARN {block}").encode() for block in range(blocks))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak_memory(1)  # Compiles the patterns.
    assert peak_memory(40) < 1.2 * peak_memory(4)


@given(st.lists(st.integers(1, 200), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_chunking_never_changes_the_result(lengths, newline):
    data = (
        (LOG + "nœud: Test CUDA failure common.cu:1 'out of memory'\n" + json.dumps(DOCUMENT))
        .replace("\n", newline)
        .encode()
    )
    chunks, rest = [], data
    while rest:
        length = lengths[len(chunks) % len(lengths)]
        chunks.append(rest[:length])
        rest = rest[length:]
    assert parse_log(chunks) == parse_log(data)


@given(st.lists(st.tuples(st.integers(0, 2**36), st.integers(1, 99999), st.integers(0, 999999)), min_size=1))
def test_printed_rows_are_read_back(rows):
    run = only_run(HEADER + "".join(row(size, busbw / 100, wrong=wrong) for size, busbw, wrong in rows))
    assert [(size.size_bytes, round(size.busbw_gb_s * 100), size.wrong // 2) for size in run.sizes] == rows


@given(
    st.lists(
        st.sampled_from([*LOG.split(" "), *json.dumps(DOCUMENT).split(), "\n"]) | st.text(max_size=4), max_size=200
    )
)
def test_any_text_gives_a_result_or_a_clear_refusal(words):
    try:
        log = parse_log(" ".join(words))
    except HubError as refusal:
        assert "JSON" in refusal.message
    else:
        assert all(size.busbw_gb_s >= 0 for run in log.runs for size in run.sizes)
