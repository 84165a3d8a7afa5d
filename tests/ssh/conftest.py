import socket
import threading
from contextlib import ExitStack, suppress
from itertools import count

import pytest

from clusterhub.remote import ssh
from tests.rig import Sshd


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack
        ssh.close_all()


@pytest.fixture
def start_sshd(tmp_path, cleanup):
    numbers = count()
    return lambda *options: cleanup.enter_context(Sshd(tmp_path / f"sshd{next(numbers)}", *options))


@pytest.fixture
def server(start_sshd):
    return start_sshd()


@pytest.fixture
def impostor(cleanup):
    """Makes a target whose port accepts connections and hands each to `behave`."""

    def start(behave):
        listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
        cleanup.callback(listener.shutdown, socket.SHUT_RDWR)

        def serve():
            with suppress(OSError):
                while True:
                    behave(cleanup.enter_context(listener.accept()[0]))

        threading.Thread(target=serve, daemon=True).start()
        return ssh.Target("127.0.0.1", listener.getsockname()[1], trust_new_key=True)

    return start


def failure(target, command="true", timeout=30):
    with pytest.raises(ssh.SshError) as caught:
        ssh.Shell(target).run(command, timeout=timeout)
    return caught.value
