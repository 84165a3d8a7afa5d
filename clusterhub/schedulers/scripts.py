from functools import cache
from importlib.resources import files

HELD_MARK = "clusterhub-held"
"""What a holding program prints, before the scheduler's id of the hold, once it has the GPUs."""
ENDED_MARK = "clusterhub-ended"
"""What it may print once it no longer has them, while it is still clearing up."""
SILENCE_SECONDS = 90
"""A holding program that hears nothing from the hub for this long lets go."""


@cache
def script(name: str) -> str:
    return (files("clusterhub.schedulers") / "on_node" / name).read_text()
