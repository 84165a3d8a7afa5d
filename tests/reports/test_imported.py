"""The report of a log that was run elsewhere."""

import pytest

from clusterhub.errors import NotFound
from clusterhub.services.reports.operations import download_report, get_report
from clusterhub.services.reports.report import MAX_LOG_CHARACTERS
from clusterhub.services.verdicts.importing import import_log

TABLE = """# Collective test starting: all_reduce_perf
#  Rank  0 Group  0 Pid 11 on n1 device  0 [0000:19:00] NVIDIA H100 80GB HBM3
#  Rank  1 Group  0 Pid 11 on n1 device  1 [0000:3b:00] NVIDIA H100 80GB HBM3
#       size         count      type   redop    root     time   algbw   busbw #wrong     time   algbw   busbw #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)            (us)  (GB/s)  (GB/s)
  8589934592    2147483648     float     sum      -1    26030  330.00  330.00      0    26030  330.00  330.00      0
# Out of bounds values : 0 OK
# Avg bus bandwidth    : 330
"""


def imported(admin, log):
    return {"id": import_log.call(admin, {"log": log}).tests[0].id}


def test_it_says_that_it_was_imported_and_keeps_no_printed_secret(admin):
    run = imported(admin, f"export HF_HOME=/data/our secret project\n</pre><script>x</script>\n{TABLE}")
    page = download_report.call(admin, run).content
    for shown in ("The log was imported", "HF_HOME=[redacted]", "330 GB/s", "&lt;script&gt;", "<circle"):
        assert shown in page
    assert "secret project" not in page
    assert "<script" not in page


def test_a_long_log_keeps_its_start_and_its_end(admin):
    run = imported(admin, "the first line\n" + "n1:1:1 [0] NCCL INFO Channel 00 connected\n" * 100_000 + TABLE)
    (measurement,) = get_report.call(admin, run).measurements
    assert measurement.log.startswith("the first line")
    assert measurement.log.rstrip().endswith(TABLE.rstrip())
    assert "characters are left out here" in measurement.log
    assert len(measurement.log) < MAX_LOG_CHARACTERS + 100


def test_there_is_no_report_without_a_run(admin):
    with pytest.raises(NotFound):
        get_report.call(admin, {"id": 7})
