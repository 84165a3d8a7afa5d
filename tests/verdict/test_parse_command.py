import json
import os
import subprocess
import sys

from tests.hub import ROOT
from tests.verdict.logs import sweep


def parse(folder, text, *options):
    (folder / "run.log").write_text(text)
    command = [sys.executable, "-m", "clusterhub", "parse", folder / "run.log", *options]
    env = os.environ | {"CLUSTERHUB_HOME": str(folder / "data")}
    return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)


def test_json_has_the_runs_and_causes_and_needs_no_data_folder(tmp_path):
    printed = json.loads(parse(tmp_path, sweep(362) + "Host key verification failed.\n", "--json").stdout)
    [run] = printed["runs"]
    figures = [run[name] for name in ("collective", "ranks", "peak_busbw_gb_s", "wrong", "complete")]
    assert (figures, len(run["sizes"])) == (["all_reduce", 32, 362, 0, True], 14)
    assert [cause["code"] for cause in printed["causes"]] == ["ssh_host_key"]
    assert not (tmp_path / "data").exists()


def test_it_asks_for_what_the_log_does_not_show_and_then_rates_it(tmp_path):
    assert "add --interconnect." in parse(tmp_path, sweep(362)).stdout
    assert "98% of what 8 x 400G InfiniBand" in parse(tmp_path, sweep(362), "--interconnect", "8x400G IB").stdout


def test_a_failed_launch_prints_its_fix(tmp_path):
    assert "Fix: Log in as an ordinary user" in parse(tmp_path, "mpirun has detected an attempt to run as root.").stdout


def test_a_file_with_no_results_says_what_was_expected(tmp_path):
    done = parse(tmp_path, "Dear vendor,\n")
    assert done.returncode != 0
    assert "Expected the output of nccl-tests" in done.stderr
