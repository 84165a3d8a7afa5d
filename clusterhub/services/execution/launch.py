"""One launch of an engine, followed to its end."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from clusterhub.errors import HubError
from clusterhub.nccl.commands import shown
from clusterhub.nccl.engines import nccl_tests, pytorch
from clusterhub.nccl.logs import LogParser, ParsedLog
from clusterhub.nccl.options import TestOptions
from clusterhub.nccl.pacing import Sweep
from clusterhub.nccl.result import SizeResult
from clusterhub.services.execution.crew import CLEAN_UP_SECONDS, Crew, Ended, Line, new_token
from clusterhub.services.execution.survey import Testbed

MAX_OUTPUT = 256 << 20
START_SECONDS = 240
"""A launch with no row and no other output for this long has hung."""
LAST_WORDS_SECONDS = 2.0
"""After one node fails, how long the others get to say why: the first to exit is often not the one at fault."""
HURRIED_SECONDS = 2.5
"""How long the nodes get to confirm that they are clean once time is up. They go on cleaning without the hub."""
_STOP_CHECK_SECONDS = 0.5  # A search has hundreds of launches, and each that wakes competes for the GIL.
_LAUNCHER = ""  # No host has this name.


class Listener(Protocol):
    def command(self, host: str, command: str) -> None: ...
    def line(self, host: str, text: str) -> None: ...
    def rows(self, rows: Sequence[SizeResult]) -> None: ...


@dataclass
class Ran:
    log: ParsedLog = field(default_factory=ParsedLog)
    rows: list[SizeResult] = field(default_factory=list)
    exit_status: int | None = None  # The first failure's; None where the hub ended the launch.
    cut: Literal["cancelled", "deadline", "hung", "flood"] | None = None
    lost: dict[str, HubError] = field(default_factory=dict)
    gave_up_at_bytes: int | None = None  # Where the PyTorch runner saw that time would run out.
    seconds: float = 0
    quiet_seconds: float = 0  # From the last row to the end.

    @property
    def succeeded(self) -> bool:
        return self.exit_status == 0


def run_nccl_tests(
    bed: Testbed,
    sweep: Sweep,
    env: Mapping[str, str],
    seconds: float,
    stop: threading.Event,
    listener: Listener | None = None,
    *,
    ranks_per_node: int | None = None,
    launch_from: str | None = None,
    start_seconds: float = START_SECONDS,
) -> Ran:
    """One sweep on all of the testbed's members. Safe to call from many threads.

    mpirun runs on the first member, or on `launch_from`, which can be any host that the testbed has a shell on.
    """
    hosts = [member.host for member in bed.site.members]
    first = launch_from if launch_from and len(hosts) > 1 else hosts[0]
    others = [host for host in hosts if host != first]
    argv = nccl_tests.command(bed.site, sweep, env, ranks_per_node)
    slurm = bed.srun_shell if nccl_tests.uses_srun(bed.site) else None
    key = _LAUNCHER if slurm else first
    if listener:
        listener.command(key, shown(argv))
    with Crew[str](seconds) as crew:
        token = new_token()
        crew.start(key, slurm or bed.shells[first], argv, token=token)
        # mpirun cannot end the ranks of a node that it has lost, so each gets a guard of its own. Slurm has its own.
        for host in [] if slurm else others:
            crew.start(host, bed.shells[host], ["cat"], token=token)
        return _Watch(crew, {key}, listener, by_node=not others).follow(seconds, stop, start_seconds)


def run_pytorch(
    bed: Testbed, options: TestOptions, seconds: float, stop: threading.Event, listener: Listener | None = None
) -> Ran:
    programs = pytorch.sweep_programs(bed.site, options, seconds - 1)
    first, *others = programs
    with Crew[str](seconds) as crew:
        for host, (argv, first_line) in programs.items():
            crew.start(host, bed.shells[host], argv)
            crew.send(host, first_line)
        if listener:
            listener.command(first, shown(programs[first][0]))

        def on_line(line: Line[str]) -> None:
            if line.key == first and (port := pytorch.PORT_LINE.match(line.text)):
                for host in others:
                    crew.send(host, port[1])
            elif line.key == first and (stopped := pytorch.STOPPED_LINE.match(line.text)):
                watch.ran.gave_up_at_bytes = int(stopped[1])

        watch = _Watch(crew, set(programs), listener, by_node=True, on_line=on_line)
        return watch.follow(seconds, stop, START_SECONDS)


@dataclass
class _Watch:
    crew: Crew[str]
    awaited: set[str]
    listener: Listener | None
    by_node: bool  # Whether a line comes from the node that delivers it.
    on_line: Callable[[Line[str]], None] | None = None
    ran: Ran = field(default_factory=Ran)
    parser: LogParser = field(default_factory=LogParser)
    output_chars: int = 0
    last_row_at: float = 0

    def follow(self, seconds: float, stop: threading.Event, start_seconds: float) -> Ran:
        ran = self.ran
        started = heard = now = time.monotonic()
        deadline = started + seconds
        while self.awaited and not ran.cut:
            events = self.crew.read(min(max(deadline - now, 0), _STOP_CHECK_SECONDS))
            for event in events:
                if isinstance(event, Line):
                    self._take(event)
                else:
                    self._note(event)
            now = time.monotonic()
            heard = now if events else heard
            if ran.exit_status or ran.lost:
                deadline = min(deadline, now + LAST_WORDS_SECONDS)
                if now >= deadline:
                    break
            elif self.awaited:
                ran.cut = self._reason_to_cut(stop, now >= deadline, now - heard > start_seconds)
        if not (self.awaited or ran.exit_status or ran.lost):
            ran.exit_status = 0
        ran.quiet_seconds = now - self.last_row_at
        spare_seconds = min(started + seconds - now, CLEAN_UP_SECONDS)
        for event in self.crew.finish(max(spare_seconds, HURRIED_SECONDS)):
            # After a cut, the ranks complain of each other's going, which is no evidence of anything.
            if isinstance(event, Line) and not ran.cut:
                self._take(event)
        ran.log, ran.seconds = self.parser.close(), time.monotonic() - started
        return ran

    def _reason_to_cut(
        self, stop: threading.Event, late: bool, silent: bool
    ) -> Literal["cancelled", "deadline", "hung", "flood"] | None:
        if stop.is_set():
            return "cancelled"
        if self.output_chars > MAX_OUTPUT:
            return "flood"
        return "deadline" if late else "hung" if silent and not self.ran.rows else None

    def _take(self, line: Line[str]) -> None:
        self.output_chars += len(line.text) + 1
        host = line.key if self.by_node else ""
        rows = self.parser.feed(line.text + "\n", stream=line.stream, node=host)
        if rows:
            self.ran.rows += rows
            self.last_row_at = time.monotonic()
        if self.on_line:
            self.on_line(line)
        if self.listener:
            self.listener.line(host, line.text)
            if rows:
                self.listener.rows(rows)

    def _note(self, ended: Ended[str]) -> None:
        if ended.lost:
            self.ran.lost[ended.key or "the Slurm login node"] = ended.lost
        elif ended.key in self.awaited and ended.status:
            self.ran.exit_status = self.ran.exit_status or ended.status
        self.awaited.discard(ended.key)
