"""A real `clusterhub serve` on loopback, driven as a user drives it."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.rig import free_port, wait_until
from tests.servers import shared_servers

ROOT = Path(__file__).parent.parent
PASSWORD = "correct-horse-battery"
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Hub:
    """`with Hub(folder) as hub`. It has its own data folder and its own account's home, and an admin token."""

    def __init__(self, folder, *serve_options, env=None, program=None):
        self.folder = Path(folder)
        self.home = self.folder / "data"
        self.account = self.folder / "account"
        self.account.mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "serve.log"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.serve_options = serve_options
        inherited = {name: os.environ[name] for name in ("PATH", "LANG", "TMPDIR") if name in os.environ}
        own = {"CLUSTERHUB_HOME": str(self.home), "HOME": str(self.account)}
        own |= {} if program else {"PYTHONPATH": str(ROOT)}
        self.program = program or [sys.executable, "-m", "clusterhub"]
        self.env = inherited | own | shared_servers() | (env or {})
        self.process = None
        self._has_administrator = False

    def __enter__(self):
        self.token = self.new_token("admin")
        self.api = self.client(self.token)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.close()
        print(self.log.read_text()[-5000:])  # Shown when a test fails.

    def start(self):
        command = [*self.program, "serve", "--port", str(self.port), *self.serve_options]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log, stdin=subprocess.DEVNULL)
        wait_until(self._answers, 120)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        try:
            self.process.wait(60)
        finally:
            self.process.kill()

    @contextlib.contextmanager
    def worker(self):
        """One more worker process on the same data."""
        with self.log.open("a") as log:
            process = subprocess.Popen([*self.program, "worker"], env=self.env, stdout=subprocess.PIPE, stderr=log)
        with process:
            try:
                assert process.stdout.readline(), self.log.read_text()
                yield process
            finally:
                process.terminate()

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.api.get("/workspace").is_success

    def command(self, *arguments, **options):
        command = [*self.program, *map(str, arguments)]
        return subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=120, **options)

    def new_token(self, role):
        return self.command("token", "create", role, "--role", role, check=True).stdout.strip()

    def client(self, token):
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=120, trust_env=False)

    def get(self, path, **parameters):
        return _json(self.api.get(path, params=parameters or None))

    def post(self, path, **body):
        return _json(self.api.post(path, json=body))

    def add_cluster(self, **body):
        """Adds a cluster, and waits until its machines have been reached or given up on."""
        path = f"/clusters/{self.post('/clusters', **body)['id']}"
        return self.wait_for(path, lambda cluster: cluster["status"] != "provisioning")

    def wait_for(self, path, condition=lambda run: run["status"] != "running", seconds=180):
        """Polls a route until the condition holds: by default, until a run has ended."""
        replies = []

        def holds():
            replies[:] = [self.get(path)]
            return condition(replies[0])

        try:
            wait_until(holds, seconds)
        except (AssertionError, TimeoutError) as error:
            raise AssertionError(f"{path} stayed {replies}") from error
        return replies[0]

    def run_test(self, cluster, **options):
        return self.wait_for(f"/tests/{self.post(f'/clusters/{cluster}/tests', **options)['id']}")

    def mcp(self, use, token=None, **options):
        """Gives the official MCP client to the async function `use`, and returns its result."""
        from mcp import Client
        from mcp.client.oauth import BearerAuth

        async def session():
            async with Client(f"{self.url}/mcp", auth=BearerAuth(token or self.token), **options) as client:
                return await use(client)

        return asyncio.run(session())

    def call_tool(self, name, /, **arguments):
        result = self.mcp(lambda client: client.call_tool(name, arguments))
        assert not result.is_error, result.content[0].text
        return result.structured_content

    @contextlib.contextmanager
    def browser(self, **context_options):
        """A Chromium page, logged in as the administrator. Anything that it reports in its console fails the test."""
        from playwright.sync_api import sync_playwright

        chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
            page = browser.new_context(**{"base_url": self.url} | context_options).new_page()
            page.set_default_timeout(45_000)
            page.complaints = []
            page.on("console", lambda line: line.type == "error" and page.complaints.append(line.text))
            page.on("pageerror", lambda error: page.complaints.append(str(error)))
            self._log_in(page)
            yield page
            assert not page.complaints

    def _log_in(self, page):
        page.goto("/login" if self._has_administrator else re.findall(r"/join/\S+", self.log.read_text())[-1])
        page.get_by_label("User name").fill("admin")
        for field in page.locator("[type=password]").all():
            field.fill(PASSWORD)
        page.keyboard.press("Enter")
        page.wait_for_url("/")
        self._has_administrator = True


def _json(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json()
