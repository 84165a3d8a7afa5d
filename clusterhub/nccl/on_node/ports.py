"""Where the ranks of a run meet."""

import random
import socket


def free_port() -> int:
    """A free port below the range from which outgoing connections take theirs, so that it stays free."""
    for port in random.sample(range(20000, 30000), 100):
        with socket.socket() as listener:
            try:
                listener.bind(("", port))
            except OSError:
                continue
            return port
    raise OSError("No port between 20000 and 29999 is free")
