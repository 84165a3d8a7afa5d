"""Tells browsers and workers that something happened.

Delivery is best effort and never blocks: the database holds the truth, and every listener also polls it.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, ParamSpec, TypeVar

from asgiref.sync import ThreadSensitiveContext
from channels.db import database_sync_to_async
from channels.layers import get_channel_layer
from django.db import transaction

from clusterhub.models import Cluster

logger = logging.getLogger(__name__)
Args = ParamSpec("Args")
Result = TypeVar("Result")

WORKERS = "workers"
_loop: asyncio.AbstractEventLoop | None = None


@contextlib.contextmanager
def sending_on_this_loop() -> Iterator[None]:
    """The in-memory channel layer is not thread-safe, so every thread sends through the process's one loop."""
    global _loop
    _loop = asyncio.get_running_loop()
    try:
        yield
    finally:
        _loop = None


async def in_thread(function: Callable[Args, Result], *args: Args.args, **kwargs: Args.kwargs) -> Result:
    """Runs blocking work on a thread of its own. On asgiref's shared thread it would stall every websocket."""
    async with ThreadSensitiveContext():
        return await database_sync_to_async(function)(*args, **kwargs)


def run_group(run_id: int) -> str:
    return f"run-{run_id}"


def environment_group(environment_id: int) -> str:
    return f"environment-{environment_id}"


def cluster_changed(cluster: Cluster) -> None:
    """Open pages that show the cluster fetch themselves again."""
    send(environment_group(cluster.environment_id), {"type": "changed", "cluster": cluster.pk})


def run_events(run_id: int, events: list[dict[str, Any]]) -> None:
    send(run_group(run_id), {"type": "events", "events": events})


def wake_workers() -> None:
    send(WORKERS, {"type": "wake"})


def send(group: str, message: dict[str, Any]) -> None:
    if loop := _loop:
        transaction.on_commit(lambda: asyncio.run_coroutine_threadsafe(_send(group, message), loop))


async def _send(group: str, message: dict[str, Any]) -> None:
    try:
        await get_channel_layer().group_send(group, message)  # type: ignore[union-attr]
    except Exception as error:
        logger.warning("Live updates fall back to polling: %s", error)


async def listen(
    groups: list[str], deliver: Callable[[dict[str, Any]], Awaitable[None]], tried: asyncio.Event | None = None
) -> None:
    """Delivers the groups' messages until cancelled, and outlasts a restart of Redis. `tried` is set on joining."""
    layer = get_channel_layer()
    assert layer is not None
    channel = await layer.new_channel()
    tried = tried or asyncio.Event()
    try:
        while True:
            try:
                for group in groups:
                    await layer.group_add(group, channel)
                tried.set()
                async with asyncio.timeout(60):  # Membership can expire, so it is renewed.
                    while True:
                        await deliver(await layer.receive(channel))
            except TimeoutError:
                continue
            except Exception as error:
                logger.warning("Live updates fall back to polling: %s", error)
                tried.set()
                await asyncio.sleep(3)
    finally:
        with contextlib.suppress(Exception):
            for group in groups:
                await layer.group_discard(group, channel)
