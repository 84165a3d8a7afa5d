"""Database work side by side, for chores in which one slow item must not hold up the rest."""

import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from django.db import connection

logger = logging.getLogger(__name__)
Item = TypeVar("Item")


def for_each(items: Iterable[Item], work: Callable[[Item], object]) -> None:
    def guarded(item: Item) -> None:
        try:
            work(item)
        except Exception:
            logger.exception("%s failed", work.__name__)
        finally:
            connection.close()

    with ThreadPoolExecutor(8) as threads:
        threads.map(guarded, items)
