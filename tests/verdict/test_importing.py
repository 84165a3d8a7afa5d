import csv
import json

import pytest

from clusterhub.errors import Invalid, TooLarge
from clusterhub.models import Run
from clusterhub.services.nccl_tests import get_test
from clusterhub.services.runs import raw_log
from clusterhub.services.verdicts import importing
from clusterhub.services.verdicts.comparing import compare_tests
from clusterhub.services.verdicts.exporting import export_comparison, export_test
from clusterhub.services.verdicts.importing import delete_import, describe_hardware, import_log
from tests.verdict.logs import HEADER, SIZES, info, row, sweep
from tests.verdict.test_parser import DOCUMENT


def imported(admin, log, **hints):
    return import_log.call(admin, {"log": log, **hints}).tests


def test_each_run_becomes_a_test_and_only_what_is_missing_is_asked_for(admin):
    tests = imported(admin, sweep(480, nodes=1) + sweep(200) + HEADER + row(2**33, 362, ranks=32))
    assert [(test.rating, test.missing) for test in tests] == [
        ("good", []),
        ("no_reference", ["interconnect"]),
        ("no_reference", ["gpu_type", "node_count", "interconnect"]),
    ]
    rated = describe_hardware.call(admin, {"id": tests[1].id, "interconnect": "8x400G IB"})
    assert (rated.status, rated.rating, rated.imported) == ("failed", "low", True)
    describe_hardware.call(admin, {"id": tests[2].id, "gpu_type": "h100", "node_count": 4})
    assert describe_hardware.call(admin, {"id": tests[2].id, "interconnect": "8x400G IB"}).rating == "good"


def test_a_debug_log_shows_its_own_fabric_and_a_missing_rail_does_not_lower_the_bar(admin):
    ports = [f"NET/IB : Made virtual device [{n}] name=mlx5_{n} speed=400000 ndevs=1" for n in range(7)]
    debug = "".join(info("gpu-01", line) for line in [*ports, "NET/IB : Using [0]mlx5_0:1/IB [RO]"])
    [test] = imported(admin, sweep(300, debug=debug))
    assert test.summary == "300 GB/s: 81% of what 8 x 400G InfiniBand should give."


def test_declared_rdma_turns_sockets_into_a_failure(admin):
    [test] = imported(admin, sweep(3, debug=info("gpu-01", "Using network Socket")))
    assert test.status == "passed"
    result = describe_hardware.call(admin, {"id": test.id, "interconnect": "InfiniBand"}).result
    assert (result.passed, result.causes[0].code) == (False, "socket_fallback")


def test_a_failed_launch_is_imported_with_its_cause_even_after_a_good_run(admin):
    for before in ("", sweep(480, nodes=1)):
        test = imported(admin, before + "Host key verification failed.")[-1]
        assert get_test.call(admin, {"id": test.id}).result.causes[0].code == "ssh_host_key"


def test_the_environment_of_json_output_is_stored_nowhere(admin):
    [test] = imported(admin, json.dumps(DOCUMENT))
    run = Run.objects.get(pk=test.id)
    assert "all_gather_perf" in raw_log(run)
    assert "hunter2" not in str([vars(run), list(run.events.values())])


def test_thousands_of_rows_are_thinned_around_the_peak(admin):
    rows = "".join(row(size << 20, 99 if size == 777 else 5) for size in range(1, 3000))
    result = get_test.call(admin, {"id": imported(admin, HEADER + rows)[0].id}).result
    assert (result.peak_busbw_gb_s, result.sizes[-1].size_bytes) == (99, 2999 << 20)
    assert len(result.sizes) <= importing.MAX_SIZES


def test_refusals_store_nothing(admin, monkeypatch):
    with pytest.raises(Invalid, match="Expected the output of nccl-tests"):
        imported(admin, "a,b\n1,2\n")
    with pytest.raises(Invalid, match="do not divide"):
        imported(admin, sweep(1, nodes=5) + sweep(1), node_count=5)
    with pytest.raises(TooLarge, match="101 runs"):
        imported(admin, sweep(1, 1, 2, sizes=[8]) * 101)
    monkeypatch.setattr(importing, "MAX_LOG_MB", 1)
    with pytest.raises(TooLarge, match="1 MB"):
        imported(admin, sweep(1) + "x" * 10**6)
    assert not Run.objects.exists()


def test_an_import_can_be_deleted(admin):
    delete_import.call(admin, {"id": imported(admin, sweep(1))[0].id})
    assert not Run.objects.exists()


def test_comparison_lines_up_trimmed_sizes_and_names_what_differed(admin):
    debug = info("gpu-01", "NCCL version 2.27.5") + info("gpu-01", "NCCL_ALGO set by environment to Ring")
    log = sweep(400) + sweep(300, nodes=3, sizes=[size - 32 for size in SIZES[1:]], debug=debug)
    ids = ",".join(str(test.id) for test in imported(admin, log))
    comparison = compare_tests.call(admin, {"ids": ids})
    assert [size.change_percent[1] for size in comparison.sizes] == [None] + [-25] * 13
    differences = {difference.what: difference.values for difference in comparison.differences}
    assert differences["Nodes"] == ["gpu-[01-04]", "gpu-[01-03]"]
    assert (differences["NCCL"], differences["NCCL_ALGO"]) == ([None, "2.27.5"], [None, "Ring"])
    assert export_comparison.call(admin, {"ids": ids}).content.splitlines()[-1] == "8589934592,400.0,300.0,-25.0"


def test_export_keeps_both_halves(admin):
    [test] = imported(admin, sweep(362))
    last = list(csv.DictReader(export_test.call(admin, {"id": test.id}).content.splitlines()))[-1]
    assert (last["size_bytes"], last["in_place_busbw_gb_s"], last["out_of_place_wrong"]) == ("8589934592", "362.0", "0")
    assert json.loads(export_test.call(admin, {"id": test.id, "format": "json"}).content)["peak_busbw_gb_s"] == 362
