"""A row reaching 200 watchers, beside a bare Channels broadcast: python -m benchmarks.broadcast

The hub's row goes the whole way: a job reports it, it is stored, and each logged-in websocket gets it in order. The
bare one is a group_send to a plain consumer. Both run in uvicorn with the in-memory layer, in a process of their own.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time

from websockets.asyncio.client import connect

from tests.rig import free_port

WATCHERS, ROWS, SECONDS_APART = 200, 60, 0.2


def rows():
    sys.stdin.readline()  # Everyone is watching.
    for _ in range(ROWS):
        time.sleep(SECONDS_APART)
        yield {"sent": time.time(), "size_bytes": 2**33, "busbw_gb_s": 362.1, "algbw_gb_s": 186.9, "time_us": 45960.2}


def serve_hub(port):
    import django
    from django.core.management import call_command

    django.setup()
    from clusterhub.discovery import modules_of
    from clusterhub.models import Cluster, RunKind
    from clusterhub.services.access.workspaces import default_environment
    from clusterhub.services.jobs import Outcome, handles
    from clusterhub.services.jobs.queue import new_run
    from clusterhub.services.operations import Nothing

    call_command("token", "create", "bench")  # Prints it.
    modules_of("clusterhub.services")  # First, so that the handler below is the one that stays.

    @handles(RunKind.SETUP)
    def report_rows(job):
        for row in rows():
            job.emit("sizes", row)
        return Outcome(True, "")

    new_run("bench", Cluster.objects.create(environment=default_environment(), name="c"), RunKind.SETUP, Nothing(), [])
    sys.stdout.flush()
    call_command("serve", port=port)


def serve_bare(port):
    import uvicorn
    from channels.generic.websocket import AsyncJsonWebsocketConsumer
    from channels.layers import get_channel_layer
    from django.conf import settings

    settings.configure(CHANNEL_LAYERS={"default": {"BACKEND": "channels.layers.InMemoryChannelLayer"}})

    class Watcher(AsyncJsonWebsocketConsumer):
        groups = ["run"]

        async def row(self, message):
            await self.send_json({"events": [{"kind": "sizes", "data": message["row"]}]})

    def report_rows(loop):
        for row in rows():
            asyncio.run_coroutine_threadsafe(get_channel_layer().group_send("run", {"type": "row", "row": row}), loop)

    async def serve():
        threading.Thread(target=report_rows, args=[asyncio.get_running_loop()], daemon=True).start()
        config = uvicorn.Config(
            Watcher.as_asgi(), port=port, log_level="error", lifespan="off", ws_per_message_deflate=False
        )
        await uvicorn.Server(config).serve()

    print("no-token", flush=True)
    asyncio.run(serve())


async def open_socket(port, token):
    for _ in range(300):
        try:
            headers = {"Authorization": f"Bearer {token}"}
            return await connect(f"ws://127.0.0.1:{port}/ws/runs/1", additional_headers=headers, proxy=None)
        except OSError:
            await asyncio.sleep(0.1)
    raise TimeoutError("The server did not start")


async def delays_seen(socket):
    delays = []
    async with socket, asyncio.timeout(ROWS * SECONDS_APART + 60):
        while len(delays) < ROWS:
            events = json.loads(await socket.recv())["events"]
            delays += [time.time() - event["data"]["sent"] for event in events if event["kind"] == "sizes"]
    return delays


async def p95_ms(side):
    port = free_port()
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | {"CLUSTERHUB_HOME": home, "DJANGO_SETTINGS_MODULE": "clusterhub.config.settings"}
        command = [sys.executable, "-m", "benchmarks.broadcast", side, str(port)]
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
            try:
                token = server.stdout.readline().strip()
                sockets = [await open_socket(port, token) for _ in range(WATCHERS)]
                print(file=server.stdin, flush=True)
                seen = await asyncio.gather(*map(delays_seen, sockets))
            finally:
                server.terminate()
    return statistics.quantiles([delay for delays in seen for delay in delays], n=20)[-1] * 1000


def main():
    turns = [[asyncio.run(p95_ms(side)) for side in ("hub", "bare")] for _ in range(3)]
    hub, bare = map(statistics.median, zip(*turns, strict=True))
    print(f"{WATCHERS} watchers got all {ROWS} rows. p95: ClusterHub {hub:.0f} ms, bare Channels {bare:.0f} ms")
    print(f"{hub / bare:.1f}x the bare broadcast (target: within 2x)")


if __name__ == "__main__":
    if sys.argv[1:]:
        {"hub": serve_hub, "bare": serve_bare}[sys.argv[1]](int(sys.argv[2]))
    else:
        main()
