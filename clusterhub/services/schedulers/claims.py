"""Waiting for a scheduler to grant GPUs, keeping them, and giving them back."""

import re
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from clusterhub.errors import Busy, Conflict, HubError
from clusterhub.remote.ssh import Shell
from clusterhub.schedulers.scripts import ENDED_MARK, HELD_MARK

_WATCH_SECONDS = 2
_FIRST_REPORT_SECONDS = 2
_REPORT_SECONDS = 20
_RELEASE_SECONDS = 20
_KEPT_CHARACTERS = 4000


class Claim(ABC):
    """One request to one scheduler."""

    title: str
    description: str
    """What the run's record shows among its commands."""

    @abstractmethod
    def submit(self) -> None: ...

    @abstractmethod
    def poll(self) -> bool:
        """Whether the GPUs are granted yet. Raises HubError once the claim is refused or lost."""

    @abstractmethod
    def pending_reason(self) -> str: ...

    @abstractmethod
    def release(self) -> None:
        """Safe to call in any state."""


class ProgramClaim(Claim):
    """A claim that a program on a remote machine keeps for as long as it hears from the hub."""

    def __init__(self, shell: Shell, command: str) -> None:
        self.id = ""
        self._shell, self._command = shell, command
        self._said = ""

    def submit(self) -> None:
        self._process = self._shell.start(self._command)

    def poll(self) -> bool:
        self._process.offer(b"\n")
        output = self._process.read()
        self._said = (self._said + output.stderr + output.stdout)[-_KEPT_CHARACTERS:]
        if self._process.ended or ENDED_MARK in self._said:
            raise self._process.error or self._ended()
        if not self.id and (held := re.search(rf"{HELD_MARK} (\w+)\n", self._said)):
            self.id, self._said = held[1], self._said[held.end() :]
        return bool(self.id)

    def release(self) -> None:
        if not hasattr(self, "_process"):
            return
        with self._process as process:
            # Its end is awaited, so that the next run finds the GPUs free.
            process.close_stdin()
            deadline = time.monotonic() + _RELEASE_SECONDS
            while not process.ended and time.monotonic() < deadline:
                process.read(1)

    def _ended(self) -> HubError:
        said = last_words(self._said.partition(ENDED_MARK)[0])
        if self.id:
            return Conflict(said or "It reached its time limit.", code="hold_lost")
        return Conflict(
            f"{self.title} refused the request: {said}",
            hint="Check the cluster's scheduler settings.",
            code="hold_refused",
        )


def last_words(output: str) -> str:
    """The end of what a failed command printed, on one line and without a traceback's frames."""
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith((" ", "Traceback"))]
    return " ".join(" ".join(lines[-3:]).split())[-600:]


@contextmanager
def holding(
    claim: Claim,
    *,
    wait_seconds: float,
    stop: threading.Event,
    on_wait: Callable[[str], None] = lambda _: None,
    on_lost: Callable[[str], None] = lambda _: None,
) -> Iterator[None]:
    """`on_lost` is called from another thread."""
    done = threading.Event()
    watcher = threading.Thread(target=_watch, args=(claim, done, on_lost), name="hold", daemon=True)
    try:
        claim.submit()
        _await_grant(claim, wait_seconds, stop, on_wait)
        watcher.start()
        yield
    finally:
        done.set()
        if watcher.is_alive():
            watcher.join()
        with suppress(HubError):  # A hold that cannot be released ends at its own deadline.
            claim.release()


def _await_grant(claim: Claim, wait_seconds: float, stop: threading.Event, on_wait: Callable[[str], None]) -> None:
    start = time.monotonic()
    next_report, reported = _FIRST_REPORT_SECONDS, None
    while not claim.poll():
        waited = time.monotonic() - start
        if waited > wait_seconds:
            raise Busy(
                f"{claim.title} did not grant the nodes within {wait_seconds:g} seconds: {claim.pending_reason()}.",
                hint="Try again later, choose other nodes, or raise the cluster's queue wait limit.",
                code="queue_wait_exceeded",
            )
        if waited > next_report:
            next_report += _REPORT_SECONDS
            if (reason := claim.pending_reason()) != reported:
                on_wait(f"Waiting for {claim.title}: {reason}.")
            reported = reason
        if stop.wait(min(_WATCH_SECONDS, 0.05 + waited / 10)):
            raise Conflict(f"Stopped while waiting for {claim.title}.", code="cancelled")


def _watch(claim: Claim, done: threading.Event, on_lost: Callable[[str], None]) -> None:
    try:
        while not done.wait(_WATCH_SECONDS):
            claim.poll()
        # Work that has just failed may have failed because the hold was lost.
        claim.poll()
    except HubError as error:
        on_lost(f"The hold on the GPUs in {claim.title} ended early. {error.message}")
