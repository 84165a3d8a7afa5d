import asyncio
import signal
from typing import Any

from clusterhub.management.base import HubCommand
from clusterhub.worker.process import working


class Command(HubCommand):
    help = "Runs one more worker beside `serve`."

    def handle(self, **_: Any) -> None:
        asyncio.run(_work())


async def _work() -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with working():
        print("The ClusterHub worker is running.", flush=True)
        await stop.wait()
