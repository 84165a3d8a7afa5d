"""The same work on many machines at once."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from clusterhub.errors import HubError

Item = TypeVar("Item")
Result = TypeVar("Result")

WIDTH = 64
MAX_THREADS = 512
_SLOW_SECONDS = 0.5


def fan_out(items: Iterable[Item], work: Callable[[Item], Result]) -> Iterator[tuple[Item, Result | HubError]]:
    """Each item with its result or its HubError, in order of completion. Other exceptions are raised.

    WIDTH items run at once. One that takes long gives up its place and carries on, so dead machines hold up no others.
    """
    waiting = deque(items)
    running: dict[Future[Result], Item] = {}
    recent: dict[Future[Result], float] = {}
    finished: SimpleQueue[Future[Result]] = SimpleQueue()
    threads = ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="fan-out")
    try:
        while waiting or running:
            now = time.monotonic()
            recent = {future: start for future, start in recent.items() if now - start < _SLOW_SECONDS}
            while waiting and len(recent) < WIDTH and len(running) < MAX_THREADS:
                item = waiting.popleft()
                future = threads.submit(work, item)
                running[future], recent[future] = item, now
                future.add_done_callback(finished.put)
            with suppress(Empty):
                future = finished.get(timeout=_SLOW_SECONDS / 4 if waiting else None)
                recent.pop(future, None)
                error = future.exception()
                yield running.pop(future), error if isinstance(error, HubError) else future.result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)
