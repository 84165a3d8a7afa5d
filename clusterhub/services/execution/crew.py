"""Guarded commands on many nodes, read from one thread."""

import secrets
import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Self, TypeVar

from clusterhub.errors import HubError
from clusterhub.nccl.commands import GUARD_COMMAND, HEARTBEAT_SECONDS, PATIENCE_SECONDS, guard_input
from clusterhub.remote.ssh import Process, Shell

Key = TypeVar("Key", bound=Hashable)

MAX_LINE = 65_536
CLEAN_UP_SECONDS = 8.0
_LATE_SECONDS = 5  # The hub acts first at a deadline; a node's own is for when it cannot.
_CONNECTING_AT_ONCE = 64


class Line(NamedTuple, Generic[Key]):
    key: Key
    stream: str
    text: str


class Ended(NamedTuple, Generic[Key]):
    """`lost` is set, and `status` is None, if the node could not be reached or stopped answering."""

    key: Key
    status: int | None
    lost: HubError | None = None


@dataclass
class _Hand:
    unsent: bytes
    process: Process | None = None
    failure: HubError | None = None
    dismissed: bool = False
    partial: dict[str, str] = field(default_factory=lambda: {"stdout": "", "stderr": ""})

    def flush(self) -> None:
        if self.process and self.dismissed:
            self.process.close_stdin()
        elif self.process:
            self.unsent = self.process.offer(self.unsent)

    def lines(self, stream: str, text: str, final: bool) -> list[str]:
        *lines, rest = (self.partial[stream] + text).split("\n")
        self.partial[stream] = rest[:MAX_LINE]
        return [line[:MAX_LINE].rstrip("\r") for line in ([*lines, rest] if final and rest else lines)]


class Crew(Generic[Key]):
    """Commands that end, with all that they started, when the block is left, after `seconds`, or if the hub dies."""

    def __init__(self, seconds: float, *, patience: int = PATIENCE_SECONDS) -> None:
        self._deadline = time.monotonic() + seconds
        self._patience = patience
        self._hands: dict[Key, _Hand] = {}
        self._lock = threading.Lock()
        self._connecting = threading.Semaphore(_CONNECTING_AT_ONCE)
        self._closed = threading.Event()
        self._news = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.finish()

    @property
    def running(self) -> bool:
        return bool(self._hands)

    def start(self, key: Key, shell: Shell, argv: Sequence[str], *, token: str = "") -> None:
        """Returns at once; a failure to connect is read as Ended. Guards with one token end the same processes."""
        seconds = max(self._deadline - time.monotonic(), 0) + _LATE_SECONDS
        hand = _Hand(guard_input(argv, token or new_token(), seconds, self._patience))
        with self._lock:
            if key in self._hands:
                raise ValueError(f"{key} has not ended yet")
            self._hands[key] = hand
        threading.Thread(target=self._connect, args=(hand, shell), name="connect", daemon=True).start()

    def send(self, key: Key, line: str) -> None:
        """Queues a line for the command's standard input."""
        with self._lock:
            if hand := self._hands.get(key):
                hand.unsent += f"{line}\n".encode()
                hand.flush()

    def stop(self, key: Key) -> None:
        """Has the guard end the command. Its Ended follows once the node is clean."""
        with self._lock:
            if hand := self._hands.get(key):
                hand.dismissed = True
                hand.flush()
                self._news.set()

    def read(self, timeout: float) -> list[Line[Key] | Ended[Key]]:
        """Whole lines and endings, waiting up to `timeout` seconds for news, which need not amount to either."""
        self._news.wait(timeout)
        self._news.clear()
        with self._lock:
            hands = dict(self._hands)
            events: list[Line[Key] | Ended[Key]] = [
                Ended(key, None, hand.failure)
                for key, hand in hands.items()
                if not hand.process and (hand.failure or hand.dismissed)
            ]
        for key, hand in hands.items():
            if hand.process and (output := hand.process.poll()):
                for stream, text in (("stdout", output.stdout), ("stderr", output.stderr)):
                    events += [Line(key, stream, line) for line in hand.lines(stream, text, output.ended)]
                if output.ended:
                    events.append(Ended(key, hand.process.exit_status, hand.process.error))
        with self._lock:
            for event in events:
                if isinstance(event, Ended):
                    del self._hands[event.key]
        return events

    def finish(self, seconds: float = CLEAN_UP_SECONDS) -> list[Line[Key] | Ended[Key]]:
        """Stops everything, waits a while for the nodes to confirm, and returns their last output."""
        for key in list(self._hands):
            self.stop(key)
        events: list[Line[Key] | Ended[Key]] = []
        deadline = time.monotonic() + seconds
        while self.running and (left := deadline - time.monotonic()) > 0:
            events += self.read(left)[: max(10_000 - len(events), 0)]
        self._closed.set()
        with self._lock:
            for hand in self._hands.values():
                if hand.process:
                    hand.process.close()
            self._hands.clear()
        return events

    def _connect(self, hand: _Hand, shell: Shell) -> None:
        try:
            with self._connecting:
                if hand.dismissed:
                    return
                process = shell.start(GUARD_COMMAND)
        except HubError as error:
            hand.failure = error
            self._news.set()
            return
        with self._lock:
            if hand.dismissed:
                process.close()
            else:
                hand.process = process
                process.announce_to(self._news)
                hand.flush()

    def _beat(self) -> None:
        while not self._closed.wait(min(HEARTBEAT_SECONDS, self._patience / 4)):
            with self._lock:
                for hand in self._hands.values():
                    hand.unsent = hand.unsent or b"\n"
                    hand.flush()


def new_token() -> str:
    return secrets.token_hex(12)


def follow(crew: Crew[Key], deadline: float, stop: threading.Event | None) -> Iterator[Line[Key] | Ended[Key]]:
    """Every event until all have ended, the monotonic deadline passes or `stop` is set."""
    while crew.running and not (stop and stop.is_set()) and (left := deadline - time.monotonic()) > 0:
        yield from crew.read(min(left, 0.2))


@dataclass
class Answer:
    lines: list[str] = field(default_factory=list)
    status: int | None = None
    lost: HubError | None = None


def ask_each(
    commands: Mapping[Key, tuple[Shell, Sequence[str]]], seconds: float, stop: threading.Event | None = None
) -> dict[Key, Answer]:
    """Runs short commands side by side. One that is cut off has no status, and the lines that it had printed."""
    answers = {key: Answer() for key in commands}
    room = dict.fromkeys(commands, 1 << 20)
    with Crew[Key](seconds) as crew:
        for key, (shell, argv) in commands.items():
            crew.start(key, shell, argv)
        for event in follow(crew, time.monotonic() + seconds, stop):
            answer = answers[event.key]
            if isinstance(event, Ended):
                answer.status, answer.lost = event.status, event.lost
            elif room[event.key] > 0:
                room[event.key] -= len(event.text) + 1
                answer.lines.append(event.text)
            else:
                crew.stop(event.key)
    return answers
