"""A worker inside an event loop: `serve` embeds one, and `worker` runs nothing else."""

import asyncio
import contextlib
import gc
from collections.abc import AsyncIterator

from clusterhub.remote import ssh
from clusterhub.services import live
from clusterhub.worker.supervisor import Supervisor


@contextlib.asynccontextmanager
async def working() -> AsyncIterator[None]:
    with live.sending_on_this_loop():
        supervisor = Supervisor()
        _shorten_collections()
        await live.in_thread(supervisor.start)

        async def wake(_: object) -> None:
            """The supervisor also polls, so losing a message, or Redis itself, costs a second at most."""
            supervisor.wake.set()

        listener = asyncio.create_task(live.listen([live.WORKERS], wake))
        try:
            yield
        finally:
            listener.cancel()
            await live.in_thread(supervisor.stop)
            ssh.close_all()


def _shorten_collections() -> None:
    """A full collection stops every page and websocket, and would spend most of its time on the modules just loaded."""
    gc.freeze()
    gc.set_threshold(10_000)
