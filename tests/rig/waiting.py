import time


def wait_until(condition, seconds=60, explain=None):
    """The first true value of `condition()`. On a time-out, the failure shows `explain()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still waiting after {seconds} s. {explain() if explain else ''}"
        time.sleep(0.05)
    return value
