"""Nothing that a guarded command started is left on a node, however the run ends."""

import pickle
import subprocess
import sys
import time

import pytest

from clusterhub.nccl.commands import GUARD_COMMAND, guard_input, in_login
from clusterhub.remote.ssh import Shell, Target
from clusterhub.services.execution.crew import Crew, Ended, Line, ask_each, follow
from tests.rig import Rig, Sshd, free_port, wait_until

# Deaf to SIGTERM, silent, and with a child in a session of its own.
STUBBORN = ["bash", "-c", "trap '' TERM HUP; setsid --fork sleep 500 >/dev/null 2>&1; echo up; sleep 501"]


@pytest.fixture
def rig():
    with Rig(1) as rig:
        yield rig


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sshd") / "node") as server:
        yield server


def events(crew):
    return follow(crew, time.monotonic() + 90, None)


def start_stubborn(crew, rig):
    crew.start("n1", rig["n1"].shell(), STUBBORN)
    assert next(events(crew)) == Line("n1", "stdout", "up")
    assert "sleep 500" in rig["n1"].processes()


def test_stop_is_confirmed_only_once_the_node_is_clean(rig):
    with Crew(300) as crew:
        start_stubborn(crew, rig)
        crew.stop("n1")
        assert list(events(crew)) == [Ended("n1", 143)]
        assert not [process for process in rig["n1"].processes() if process.startswith("sleep 50")]
    rig.wait_until_idle()


def test_a_command_that_exits_takes_its_daemons_with_it(rig):
    argv = ["bash", "-c", "setsid --fork sleep 500; exit 3"]
    assert ask_each({"n1": (rig["n1"].shell(), argv)}, 60)["n1"].status == 3
    rig.wait_until_idle()


def test_the_id_of_a_relay_that_has_ended_gets_no_signal(tmp_path):
    spy = f'kill() {{ echo "$BASHPID $*" >>{tmp_path}/kills; builtin kill "$@"; }}\n'
    guard = guard_input(["sleep", "500"], "r3lay", seconds=500).decode().removesuffix("\0")
    subprocess.run(["bash", "-c", spy + guard], stdin=subprocess.DEVNULL, timeout=60)
    (relay, *_), *later = map(str.split, (tmp_path / "kills").read_text().splitlines())
    assert later and not any(relay in call for call in later)


def test_the_node_keeps_the_deadline_by_itself(rig):
    with rig["n1"].shell().start(GUARD_COMMAND) as process:
        process.write(guard_input(STUBBORN, "t0ken", seconds=2, patience=500))
        wait_until(lambda: process.read(1).ended, 60)
        rig.wait_until_idle()


def test_a_silent_cut_ends_the_command(rig):
    with Crew(300, patience=3) as crew:
        start_stubborn(crew, rig)
        rig["n1"].cut()
        rig.wait_until_idle()
        crew.finish(0)


def test_killing_the_hub_ends_the_command(rig):
    hub_program = f"""
import pickle, sys, time
from clusterhub.services.execution.crew import Crew
with Crew(300, patience=300) as crew:
    crew.start("n1", pickle.load(sys.stdin.buffer), {STUBBORN})
    time.sleep(300)"""
    with subprocess.Popen([sys.executable, "-c", hub_program], stdin=subprocess.PIPE) as hub:
        try:
            hub.stdin.write(pickle.dumps(rig["n1"].shell()))
            hub.stdin.flush()
            wait_until(lambda: "sleep 500" in rig["n1"].processes(), 60)
        finally:
            hub.kill()
    rig.wait_until_idle()


def test_heartbeats_keep_a_silent_command_alive_and_do_not_reach_it(sshd):
    with Crew(60, patience=4) as crew:
        crew.start("a", sshd.shell(), ["sh", "-c", "sleep 5; head -n 1"])
        crew.send("a", r"  $(id) \n 'é' ")
        assert list(events(crew)) == [Line("a", "stdout", r"  $(id) \n 'é' "), Ended("a", 0)]


def test_a_node_that_refuses_is_lost_and_delays_no_other(sshd):
    closed = Shell(Target("127.0.0.1", free_port(), "nobody"))
    answers = ask_each({"up": (sshd.shell(), ["printf", "no newline"]), "down": (closed, ["true"])}, 60)
    assert (answers["up"].lines, answers["up"].status) == (["no newline"], 0)
    assert answers["down"].lost.code == "ssh_refused"


def test_endless_output_is_cut_off(sshd):
    answer = ask_each({"a": (sshd.shell(), ["yes", "x" * 999])}, 60)["a"]
    assert answer.status == 143
    assert 1000 < len(answer.lines) < 1100


def test_a_profile_gives_its_variables_but_not_its_banner_and_cannot_eat_the_input(sshd):
    sshd.add_profile("echo Welcome; read -r answer; set -eu -- clobbered; export NCCL_IB_HCA=mlx5")
    with Crew(60) as crew:
        crew.start("a", sshd.shell(), in_login(["sh", "-c", 'read -r line; echo "$NCCL_IB_HCA $line"']))
        crew.send("a", "order")
        assert list(events(crew)) == [Line("a", "stdout", "mlx5 order"), Ended("a", 0)]


def test_the_info_log_is_sifted_on_the_node(sshd):
    info = "n1:7:7 [0] NCCL INFO "
    kept = [
        f"{info}NCCL version 2.27.3+cuda12.9",
        f"{info}Using network IB",
        f"{info}Channel 00/0 : 0[0] -> 8[0] [send] via NET/IB/0/GDRDMA",
        f"{info}Channel 01/0 : 1[1] -> 9[1] [send] via NET/IB/1",
        "n1:7:7 [0] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr failed",
        "n1:7:7 [0] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr failed",
    ]
    dropped = [f"{info}Trees [0] 1/-1/-1->0->-1", f"{info}Channel 17/0 : 3[3] -> 11[3] [receive] via NET/IB/3/GDRDMA"]
    argv = ["sh", "-c", 'printf "%s\\n" "$@" >&2; exit 3', "sh", *kept, *dropped]
    answer = ask_each({"a": (sshd.shell(), in_login(argv, sift=True))}, 60)["a"]
    assert (answer.lines, answer.status) == (kept, 3)
