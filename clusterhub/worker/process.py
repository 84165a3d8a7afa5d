"""A worker inside an event loop: `serve` embeds one, and `worker` runs nothing else."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from clusterhub.remote import ssh
from clusterhub.services import live
from clusterhub.worker.supervisor import Supervisor


@contextlib.asynccontextmanager
async def working() -> AsyncIterator[None]:
    with live.sending_on_this_loop():
        supervisor = Supervisor()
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
