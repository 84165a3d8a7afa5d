import contextlib
import ipaddress
import signal
import socket
import sys
from argparse import ArgumentParser
from typing import Any

import uvicorn
from django.conf import settings
from django.db import connection

from clusterhub.errors import Conflict
from clusterhub.management.base import HubCommand
from clusterhub.models import Environment
from clusterhub.services.access.links import administrator, administrator_link


class Command(HubCommand):
    help = "Runs the hub on one port: pages, REST, websockets, MCP and a worker."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help="The address to listen on. Default: loopback only.")
        parser.add_argument("--port", type=int, default=8000, help="Default: 8000.")
        parser.add_argument("--demo", action="store_true", help="Add a demo environment of simulated nodes.")
        parser.add_argument("--demo-nodes", type=int, default=0, metavar="N", help="Add a demo cluster of N nodes.")

    def handle(self, *, host: str, port: int, demo: bool, demo_nodes: int, **_: Any) -> None:
        listener = _listen(host, port)
        address, port = listener.getsockname()[:2]
        if not settings.PUBLIC_URL and (address not in ("127.0.0.1", "::1")):
            settings.ALLOWED_HOSTS = ["*"]  # Nothing says by which name people will come.
        shown = socket.gethostname() if ipaddress.ip_address(address).is_unspecified else host
        url = settings.PUBLIC_URL or f"http://{f'[{shown}]' if ':' in shown else shown}:{port}"

        # uvicorn raises the signal again once it has stopped, which by default would skip the lab's clean-up.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with contextlib.ExitStack() as stack:
            if demo or demo_nodes:
                from clusterhub.lab.demo import running_demo

                stack.enter_context(running_demo(demo_nodes))
            else:
                Environment.objects.filter(simulated=True).update(hidden=True)
            config = uvicorn.Config(
                "clusterhub.config.asgi:application",
                log_config=None,
                access_log=False,
                lifespan="on",
                timeout_graceful_shutdown=2,
                ws_max_size=4096,  # Browsers only listen.
                ws_per_message_deflate=False,
            )
            config.load()
            print(f"ClusterHub is at {url}, with its data in {settings.HOME}", flush=True)
            if not administrator():
                print(f"Create the administrator with this one-time link: {url}{administrator_link().path}", flush=True)
            connection.close()
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise Conflict(f"Cannot listen on {host}:{port}: {error}.", hint="Choose another --port or --host.") from None
    # asyncio sets this only on sockets that it made itself. Without it, each reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
