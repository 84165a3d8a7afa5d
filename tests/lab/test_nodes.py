"""The simulated nodes as SSH servers."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from clusterhub.lab import Lab, Machine, Scenario, Site
from clusterhub.remote.ssh import Shell, SshError, fan_out, generate_key
from tests.rig import wait_until

GUEST_PRIVATE, GUEST_PUBLIC = generate_key("guest")


@pytest.fixture
def lab(tmp_path):
    with Lab(Scenario.of("pair", "a,b"), authorized_keys=[GUEST_PUBLIC], folder=tmp_path / "a folder's name") as lab:
        yield lab


def run(target, command="true", **options):
    return Shell(target).run(command, timeout=60, **options)


def refusal(target):
    with pytest.raises(SshError) as caught:
        run(target)
    return caught.value.code


def test_a_command_gets_its_input_and_gives_both_streams_and_its_status(lab):
    done = run(lab.target("b"), "hostname; wc -c; echo oops >&2; exit 3", stdin=b"x" * 3_000_000)
    assert (done.stdout.split(), done.stderr, done.exit_status) == (["b", "3000000"], "oops\n", 3)


def test_quick_commands_never_outrun_their_acceptance(lab):
    results = dict(fan_out(range(200), lambda number: run(lab.target("a"), f"echo {number}").stdout))
    assert results == {number: f"{number}\n" for number in range(200)}


def test_only_the_given_keys_log_in(lab):
    assert run(replace(lab.target("a"), private_keys=(GUEST_PRIVATE,))).exit_status == 0
    assert refusal(replace(lab.target("a"), private_keys=(generate_key("other")[0],))) == "ssh_login_denied"


def test_a_node_forwards_no_connection(lab):
    with pytest.raises(SshError):
        run(replace(lab.target("b"), jump=lab.target("a")))


def test_a_node_has_neither_the_secrets_nor_the_programs_of_its_host(monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "secret")
    with Lab(Scenario.of("one", "a")) as lab:
        assert "secret" not in run(lab.target("a"), "env").stdout
        assert run(lab.target("a"), "command -v python3 || command -v scontrol").stdout == ""


def test_a_node_that_goes_down_loses_its_processes_and_comes_back_on_its_port(lab):
    target = lab.target("a")
    with Shell(target).start("sleep 300"):
        wait_until(lab.processes)
        lab.change("a", up=False)
        wait_until(lambda: not lab.processes())
    assert refusal(target) == "ssh_refused"
    assert run(lab.target("b"), "ssh a true").exit_status == 255
    lab.change("a", up=True)
    assert run(target, "hostname").stdout == "a\n"
    assert run(lab.target("b"), "ssh -o BatchMode=yes -- a hostname").stdout == "a\n"


def test_a_changed_host_key_is_noticed(lab):
    before = lab.target("a")
    lab.change("a", host_key_serial=1)
    assert refusal(before) == "host_key_changed"
    assert run(lab.target("a")).exit_status == 0


def test_nothing_outlives_a_killed_parent(tmp_path):
    program = f"""
import pathlib, time
from clusterhub.lab import Lab, Scenario
from clusterhub.remote.ssh import Shell
lab = Lab(Scenario.of("one", "a"), folder=pathlib.Path({str(tmp_path / "lab")!r}))
print(Shell(lab.target("a")).run("setsid sleep 300 >/dev/null 2>&1 & echo $!", timeout=60).stdout, end="", flush=True)
time.sleep(300)
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as hub:
        others = [psutil.Process(int(hub.stdout.readline())), *psutil.Process(hub.pid).children()]
        hub.kill()
    assert len(others) == 2
    wait_until(lambda: not any(map(is_alive, others)))
    assert not (tmp_path / "lab").exists()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_lent_tool_answers_as_its_node_with_no_other_setting(tmp_path):
    site, machine = Site(tmp_path / "lab"), Machine("n1", gpus=2)
    site.write(machine)
    listing = subprocess.check_output([site.lend("n1", "nvidia-smi") / "nvidia-smi", "-L"], text=True)
    assert [machine.gpu_uuid(gpu) in line for gpu, line in enumerate(listing.splitlines())] == [True, True]
