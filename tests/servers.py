"""Real PostgreSQL and Redis on loopback. `python -m tests.servers COMMAND...` runs a command with both."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import psycopg
import pytest
import redis

from tests.rig import free_port, wait_until


def new_database(url):
    """The URL of an empty database on the same server."""
    name = f"hub_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return f"{url.rpartition('/')[0]}/{name}"


def shared_servers():
    """A new hub's settings, when the suite itself runs on PostgreSQL and Redis."""
    settings = {name: os.environ[name] for name in ("DATABASE_URL", "REDIS_URL") if name in os.environ}
    return settings | ({"DATABASE_URL": new_database(settings["DATABASE_URL"])} if "DATABASE_URL" in settings else {})


class Server:
    user = None
    stop_signal = signal.SIGTERM

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="clusterhub-server-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command(), cwd=self.folder, user=self.user, stdout=log, stderr=log)
        wait_until(self.answers, explain=(self.folder / "log").read_text)

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)


class PostgreSql(Server):
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    stop_signal = signal.SIGINT  # Drops its clients instead of waiting for them.

    @property
    def url(self):
        return f"postgresql://hub@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))]
        initdb = Path(next(filter(None, found), None) or pytest.skip("PostgreSQL is not installed"))
        self.programs = initdb.parent
        if self.user:
            shutil.chown(self.folder, self.user)
        command = [initdb, "--no-sync", "--auth=trust", "--username=hub", "--encoding=UTF8", "--no-locale", "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        return [self.programs / "postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]

    def answers(self):
        try:
            with psycopg.connect(self.url):
                return True
        except psycopg.OperationalError:
            return False


class Redis(Server):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}"

    def command(self):
        program = shutil.which("redis-server") or pytest.skip("Redis is not installed")
        return [program, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


if __name__ == "__main__":
    with PostgreSql() as database, Redis() as layer:
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"DATABASE_URL": database.url, "REDIS_URL": layer.url}))
