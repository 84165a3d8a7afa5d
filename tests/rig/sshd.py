"""A real OpenSSH server on loopback, with default limits. It runs commands as the user who runs the tests."""

import getpass
import os
import socket
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from clusterhub.remote.ssh import Shell, Target, generate_key
from tests.rig.components import SYSTEM_PATH, needs
from tests.rig.waiting import wait_until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def write_key(path):
    """Writes a new key pair, and returns its public half."""
    private, public = generate_key("")
    path.touch(0o600)
    path.write_text(private)
    Path(f"{path}.pub").write_text(public + "\n")
    return public


class Server:
    """The files of one sshd, and how the hub logs in to it. `home/bin` comes first on the PATH of its commands."""

    address = "127.0.0.1"
    user = getpass.getuser()

    def __init__(self, folder, private_key, public_key):
        self.folder = Path(folder)
        self.home = self.folder / "home"
        self.log = self.folder / "sshd.log"
        self.private_key = private_key
        (self.home / "bin").mkdir(parents=True)
        self.authorize(public_key)
        self.change_host_key()

    @property
    def endpoint(self):
        """What to register with a hub."""
        return f"{self.address}:{self.port}"

    def target(self, **changes):
        login = {"user": self.user, "private_keys": (self.private_key,), "host_key": self.host_key}
        return Target(**{"host": self.address, "port": self.port, **login, **changes})

    def shell(self, **changes):
        return Shell(self.target(**changes))

    def authorize(self, public_line):
        with (self.folder / "authorized_keys").open("a") as file:
            print(public_line, file=file)

    def change_host_key(self):
        """Takes effect for new connections, for each of which sshd reads the key again."""
        self.host_key = write_key(self.folder / "host_key")

    def install(self, name, script):
        """Puts a program, such as a simulated nvidia-smi, on the PATH."""
        program = self.home / "bin" / name
        program.write_text(script)
        program.chmod(0o755)

    def add_profile(self, lines, file=".profile"):
        """Login shells read .profile; bash reads .bashrc before every SSH command."""
        with (self.home / file).open("a") as profile:
            print(lines, file=profile)

    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def connections(self):
        return len(self._listener().children())

    def drop_connections(self):
        """Kills the sshd of each connection, and leaves the commands that it started."""
        for child in self._listener().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if child.name().startswith("sshd"):
                    child.kill()

    @contextmanager
    def silenced(self):
        """The kernel goes on accepting connections, and sshd says nothing on them."""
        self._listener().suspend()
        self.drop_connections()
        try:
            yield
        finally:
            self._listener().resume()

    def _configure(self, options, home, environment=None):
        variables = {"HOME": home, "PATH": f"{home}/bin:{SYSTEM_PATH}", **(environment or {})}
        self.add_profile(f"export PATH={variables['PATH']}")  # /etc/profile sets its own.
        lines = [
            *options,
            f"HostKey {self.folder}/host_key",
            f"AuthorizedKeysFile {self.folder}/authorized_keys",
            "SetEnv " + " ".join(f'"{name}={value}"' for name, value in variables.items()),
            "StrictModes no",
            "UsePAM no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "PidFile none",
        ]
        (self.folder / "sshd_config").write_text("\n".join(lines) + "\n")
        self.log.write_text("")
        return [needs("sshd"), "-D", "-E", str(self.log), "-f", str(self.folder / "sshd_config")]

    def _wait_for_sshd(self):
        wait_until(lambda: "Server listening" in self.log.read_text(), explain=self.log.read_text)


class Sshd(Server):
    """`with Sshd(tmp_path / "a", "MaxSessions 1") as server: server.shell().run(...)`"""

    def __init__(self, folder, *options, address="127.0.0.1", port=None):
        super().__init__(folder, *generate_key("tests"))
        self.address, self.port = address, port or free_port()
        self._options = [f"ListenAddress {self.endpoint}", *options]

    def __enter__(self):
        command = self._configure(self._options, self.home)
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        self._wait_for_sshd()
        return self

    def __exit__(self, *_):
        for process in [*self._listener().children(recursive=True), self._listener()]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()

    def _listener(self):
        return psutil.Process(self._process.pid)
