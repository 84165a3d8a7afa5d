"""A worker inside an event loop: `serve` embeds one, and `worker` runs nothing else."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from channels.layers import get_channel_layer

from clusterhub.remote import ssh
from clusterhub.services import live
from clusterhub.worker.supervisor import Supervisor

logger = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def working() -> AsyncIterator[None]:
    with live.sending_on_this_loop():
        supervisor = Supervisor()
        await live.in_thread(supervisor.start)
        listener = asyncio.create_task(_listen(supervisor))
        try:
            yield
        finally:
            listener.cancel()
            await live.in_thread(supervisor.stop)
            ssh.close_all()


async def _listen(supervisor: Supervisor) -> None:
    """A Channels message only wakes the supervisor early, so losing one, or Redis itself, costs a second at most."""
    layer = get_channel_layer()
    assert layer is not None
    channel = await layer.new_channel()
    while True:
        try:
            await layer.group_add(live.WORKERS, channel)  # Again each time: membership expires.
            await asyncio.wait_for(layer.receive(channel), 60)
            supervisor.wake.set()
        except TimeoutError:
            continue
        except Exception as error:
            logger.warning("The worker falls back to polling: %s", error)
            await asyncio.sleep(5)
