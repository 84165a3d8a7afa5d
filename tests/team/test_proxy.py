"""The nginx block in docs/deployment.md, in real nginx."""

import re
import shutil
import subprocess

import httpx
import pytest

from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from tests.hub import ROOT, Hub
from tests.rig import free_port
from tests.servers import Server


class Nginx(Server):
    def __init__(self, port, hub):
        self.public_port, self.hub = port, hub

    def prepare(self):
        self.program = shutil.which("nginx") or pytest.skip("nginx is not installed")
        self.folder.chmod(0o755)
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout tls.key -out tls.crt"
        subprocess.run(["openssl", *request.split()], cwd=self.folder, check=True, capture_output=True)
        block = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
        block = block.replace("443", f"127.0.0.1:{self.public_port}").replace(":8000", f":{self.hub.port}")
        own_paths = "".join(f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        text = f"daemon off; pid pid; events {{}} http {{ access_log off; {own_paths} {block} }}"
        (self.folder / "nginx.conf").write_text(text.replace("/etc/clusterhub", str(self.folder)))

    def command(self):
        return [self.program, "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def answers(self):
        return (self.folder / "pid").exists()


def test_pages_websockets_and_mcp_work_behind_tls(tmp_path):
    port = free_port()
    url = f"https://localhost:{port}"
    with Lab(HEALTHY, pace=1) as lab, Hub(tmp_path, env={"CLUSTERHUB_URL": url}) as hub, Nginx(port, hub):
        hub.add_cluster(**lab.registration(HEALTHY))
        with hub.browser(base_url=url, ignore_https_errors=True) as page:
            assert all(cookie["secure"] for cookie in page.context.cookies())
            page.get_by_role("link", name="healthy").click()
            with page.expect_websocket(lambda socket: "/ws/runs/" in socket.url) as opened:
                page.get_by_role("button", name="Run all-reduce test").click()
            assert opened.value.url.startswith("wss://")
            page.locator("#log", has_text="busbw").wait_for()
            page.locator("#run .state", has_text="passed").wait_for()

        headers = {"Authorization": f"Bearer {hub.token}", "Accept": "application/json, text/event-stream"}
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_clusters"}}
        with httpx.Client(base_url=url, headers=headers, verify=False, trust_env=False) as client:
            assert "healthy" in client.post("/mcp", json=call).text
            assert client.post("/mcp", json=call, headers={"Origin": "https://localhost:1"}).status_code == 403
            assert client.get("/api/v1/clusters", headers={"Host": "127.0.0.2"}).status_code == 403
