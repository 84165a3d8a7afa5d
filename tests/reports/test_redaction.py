import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterhub.nccl.commands import redacted
from clusterhub.nccl.result import Cause, TestResult
from clusterhub.services.reports.redaction import Redactor, variables_in


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("env HF=abc NCCL_ALGO=Ring ./run -b 8", "env HF=[redacted] NCCL_ALGO=Ring ./run -b 8"),
        ("env 'MY_NOTE=two words' ./run", "env 'MY_NOTE=[redacted]' ./run"),
        ('mpirun -x MY_NOTE="two words" ./run', "mpirun -x MY_NOTE=[redacted] ./run"),
        ("MY_NOTE=two words\nnext", "MY_NOTE=[redacted]\nnext"),
        ("[gpu-01] export MY_NOTE=two words", "[gpu-01] export MY_NOTE=[redacted]"),
        ("Set on every node: UCX_NOTE=two words", "Set on every node: UCX_NOTE=[redacted]"),
        ("NCCL_ALGO=Ring WANDB_API_KEY=abc ./run", "NCCL_ALGO=Ring WANDB_API_KEY=[redacted] ./run"),
        ("srun --export=ALL,MY_NOTE=abc ./run", "srun --export=ALL,MY_NOTE=[redacted] ./run"),
        ("INFO NCCL_TOPO_FILE set by environment to /a/b", "INFO NCCL_TOPO_FILE set by environment to [redacted]"),
        ("using password=abc now", "using password=[redacted] now"),
        ("from https://me:pw@mirror/simple", "from https://[redacted]@mirror/simple"),
    ],
)
def test_a_variable_that_is_no_tuning_setting_loses_its_value(text, shown):
    assert Redactor().text(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "env NCCL_IB_HCA==mlx5_0:1 'NCCL_ALGO=Ring, Tree' NCCL_DEBUG_FILE=/dev/stderr NCCL_TESTS_DEVICE=3 ./run",
        "NCCL_DEBUG_FILE=/dev/stderr",
        "NCCL INFO NCCL_IB_DISABLE set by environment to 1.",
        "Xid (PCI:0000:bb:00): 48, pid=48211, name=python3, status=12",
        "# nccl-tests version 2.17.6 nccl-headers=22707",
    ],
)
def test_tuning_settings_and_evidence_stay(text):
    assert Redactor().text(text) == text


def test_a_known_value_goes_wherever_it_stands_but_spares_hosts_and_sizes():
    variables = {"vendor_id": "acct-123456", "MASTER_ADDR": "gpu-01", "LIMIT": "1048576", "PIN": "734912"}
    redactor = Redactor(variables.items(), public={"gpu-01"})
    cause = Cause(code="x", explanation="", fix="", nodes=["gpu-01"], evidence=["no acct-123456, 734912 at 1048576"])
    (shown,) = redactor.everywhere(TestResult(causes=[cause])).causes
    assert (shown.nodes, shown.evidence) == (["gpu-01"], ["no [redacted], [redacted] at 1048576"])
    assert "acct-123456" in cause.evidence[0]


@given(st.from_regex(r"[A-Za-z_]\w{0,8}", fullmatch=True).filter(str.isascii), st.text(" '\"=$\\;ab#", max_size=12))
def test_no_part_of_a_value_survives_in_a_command(name, middle):
    command = shlex.join(["env", f"{name}=\u00a7{middle}\u00a7", "NCCL_ALGO=Ring", "./run"])
    shown = Redactor(variables_in(command)).text(command)
    assert "\u00a7" not in shown
    assert shlex.split(shown)[2:] == ["NCCL_ALGO=Ring", "./run"]


@pytest.mark.parametrize("login", ["me:p@ss", "aws:" + "t" * 1500], ids=["with an @", "a long token"])
def test_no_part_of_a_login_survives_in_a_log_or_a_report(login):
    line = f"Looking in indexes: https://{login}@mirror/simple/a@b"
    assert redacted(line) == "Looking in indexes: https://***@mirror/simple/a@b"
    assert Redactor().text(line) == "Looking in indexes: https://[redacted]@mirror/simple/a@b"


@pytest.mark.parametrize(
    ("setting", "to_members", "to_anyone"),
    [
        ("NCCL_IB_PKEY=1", True, True),
        ("NCCL_TESTS_DEVICE=3", True, True),
        ("UCX_TLS=rc", True, False),
        ("LD_LIBRARY_PATH=/opt/lib", True, False),
        ("NCCL_PROFILER_TOKEN=abc", False, False),
        ("HF_HOME=/data", False, False),
    ],
)
def test_members_see_more_than_a_report_does_and_never_a_secret(setting, to_members, to_anyone):
    assert (redacted(setting) == setting, Redactor().text(setting) == setting) == (to_members, to_anyone)
