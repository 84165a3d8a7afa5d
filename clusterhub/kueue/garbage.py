import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For building a large snapshot, which Python would otherwise search for cycles again and again as it grows.

    The setting is the whole process's, so the thread that changed it is the one that puts it back.
    """
    usual = gc.get_threshold()
    if usual[0] == _OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
