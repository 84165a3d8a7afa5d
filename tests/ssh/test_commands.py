import os
import threading

import psutil
import pytest

from clusterhub.remote.ssh import Shell
from tests.rig import wait_until
from tests.ssh.conftest import failure


def test_a_command_gives_its_status_and_both_streams(server):
    done = server.shell().run("cat; echo oops >&2; exit 3", stdin="grüß".encode(), timeout=30)
    assert (done.exit_status, done.stdout, done.stderr, done.truncated) == (3, "grüß", "oops\n", False)
    assert done.host_key == server.host_key


def test_large_input_and_output_pass_each_other(server):
    text = "é0123456789\n" * 500_000
    assert server.shell().run("cat", stdin=text.encode(), timeout=60, max_bytes=10**7).stdout == text


def test_input_that_is_never_read_is_no_error(server):
    assert server.shell().run("echo early", stdin=b"x" * 10**7, timeout=30).stdout == "early\n"


@pytest.mark.parametrize("command", ["yes", "yes >&2"])
def test_endless_output_is_cut_off(server, command):
    done = server.shell().run(command, timeout=30, max_bytes=1000)
    assert (done.truncated, done.exit_status, done.stdout + done.stderr) == (True, -1, "y\n" * 500)


def test_output_of_exactly_the_limit_is_whole(server):
    done = server.shell().run("printf abc", timeout=30, max_bytes=3)
    assert (done.stdout, done.truncated, done.exit_status) == ("abc", False, 0)


def test_binary_output_becomes_text(server):
    assert server.shell().run(r"printf 'a\377b\303'", timeout=30).stdout == "a\ufffdb\ufffd"


def test_a_banner_and_a_noisy_profile_stay_out_of_the_output(start_sshd, tmp_path):
    (tmp_path / "banner").write_text("Authorised use only\n")
    server = start_sshd(f"Banner {tmp_path}/banner")
    server.add_profile("seq 100000; printf Welcome; export NOISY=yes", ".bashrc")
    for command in "echo $NOISY", "exec bash -c 'echo $NOISY'":
        assert server.shell().run(command, timeout=30).stdout == "yes\n"


def test_what_is_printed_in_place_of_the_command_is_kept(start_sshd):
    done = start_sshd("ForceCommand echo Log in as ubuntu; exit 142").shell().run("true", timeout=30)
    assert (done.exit_status, done.stdout) == (142, "Log in as ubuntu\n")


def test_a_profile_that_prints_without_end_times_out(server):
    server.add_profile("yes", ".bashrc")
    assert failure(server.target(), timeout=3).code == "ssh_command_timed_out"


def test_a_command_that_times_out_is_ended(server):
    error = failure(server.target(), "sleep 100 & echo $! >~/pid; wait", timeout=3)
    assert error.code == "ssh_command_timed_out"
    wait_until(lambda: not psutil.pid_exists(int((server.home / "pid").read_text())), 20)


def test_a_killed_command_is_neither_a_success_nor_a_lost_connection(server):
    assert server.shell().run("kill -9 $$", timeout=30).exit_status == 255


def test_through_passes_the_command_on_unchanged(server):
    shell = Shell(server.target(), through=("env", "WHO=it's me"))
    assert shell.run("""echo "$WHO" '$WHO'""", timeout=30).stdout == "it's me $WHO\n"


def test_a_process_is_read_as_it_prints(server):
    with server.shell().start("cat") as process:
        assert process.read().stdout == ""
        process.write("aé".encode()[:2])
        assert process.read(30).stdout == "a"
        process.write("é".encode()[1:])
        assert process.read(30).stdout == "é"
        process.close_stdin()
        assert process.read(30).ended
        assert (process.exit_status, process.error) == (0, None)


def test_closing_a_process_ends_its_input(server):
    with server.shell().start("echo up; cat; touch ~/ended") as process:
        assert process.read(30).stdout == "up\n"
    wait_until((server.home / "ended").exists)


def test_a_lost_connection_is_an_error_and_keeps_the_output(server):
    process = server.shell().start("echo row; cat")
    assert process.read(30).stdout == "row\n"
    server.drop_connections()
    assert process.read(30).ended
    assert (process.exit_status, process.error.code) == (None, "ssh_connection_lost")


def test_many_processes_are_read_together_past_descriptor_1024(server, cleanup):
    server.shell().run("true", timeout=30)  # Raises the limit on open files.
    for _ in range(1100):
        cleanup.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    processes = [server.shell().start(f"read go; echo {number}") for number in range(12)]
    news = threading.Event()
    for process in processes:
        process.announce_to(news)
        process.write(b"\n")
    outputs = {process: [] for process in processes}
    while not all(process.ended for process in processes):
        assert news.wait(60)
        news.clear()
        for process in processes:
            outputs[process] += filter(None, [process.poll()])
    for number, own in enumerate(outputs.values()):
        assert "".join(output.stdout for output in own) == f"{number}\n"
        assert sum(output.ended for output in own) == 1
