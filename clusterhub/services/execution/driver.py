"""Drives a test through its sweeps, and reports what ran. Judging it is another module's work."""

import threading
import time
from dataclasses import dataclass, field, replace

from clusterhub.nccl.engines import pytorch
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.logs import ParsedLog
from clusterhub.nccl.options import TestOptions, format_size
from clusterhub.nccl.pacing import Pace, Sweep, pilot_for, seconds_to_next_row
from clusterhub.nccl.result import Cause
from clusterhub.nccl.site import Site
from clusterhub.nccl.tuning import tuning_of
from clusterhub.services.execution.launch import MAX_OUTPUT, START_SECONDS, Ran, run_nccl_tests, run_pytorch
from clusterhub.services.execution.progress import Progress
from clusterhub.services.execution.survey import Testbed, lost_cause


@dataclass(frozen=True)
class Report:
    logs: list[ParsedLog]
    launch: Launch


def launch_of(site: Site, options: TestOptions) -> Launch:
    """What is about to run."""
    return Launch(
        collective=options.collective,
        ranks_by_node={member.host: member.ranks for member in site.members},
        env=tuning_of(options.env),
        node_env=site.node_tuning,
        engine=site.engine,
        backend=site.backend,
    )


def run_test(
    bed: Testbed, options: TestOptions, seconds: float, stop: threading.Event, progress: Progress | None = None
) -> Report:
    """Runs the test for at most `seconds`, and then takes up to a few more to see the nodes clean."""
    driver = _Driver(bed, options, time.monotonic() + seconds, stop, progress or Progress())
    if bed.site.engine == "pytorch":
        driver.drive_pytorch()
    else:
        driver.drive_nccl_tests()
    return driver.report()


@dataclass
class _Driver:
    bed: Testbed
    options: TestOptions
    deadline: float
    stop: threading.Event
    progress: Progress
    sizes: list[int] = field(default_factory=list)
    runs: list[Ran] = field(default_factory=list)
    gave_up_at_bytes: int | None = None
    note: str = ""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def drive_pytorch(self) -> None:
        largest = pytorch.max_bytes(self.bed.site, self.options)
        if largest < self.options.max_bytes:
            self.note = f"Without GPUs the sizes end at {format_size(largest)}, unless max_bytes is given."
        self.sizes = Sweep(min_bytes=self.options.min_bytes, max_bytes=largest).sizes
        self.progress.expected_sizes = len(self.sizes)
        self.progress.on_phase("measuring")
        ran = run_pytorch(self.bed, self.options, self.seconds_left, self.stop, self.progress)
        self.runs, self.gave_up_at_bytes = [ran], ran.gave_up_at_bytes

    def drive_nccl_tests(self) -> None:
        options = self.options
        wanted = Sweep(collective=options.collective, min_bytes=options.min_bytes, max_bytes=options.max_bytes)
        self.sizes = wanted.sizes
        self.progress.expected_sizes = len(self.sizes)
        pilot = pilot_for(wanted, self.seconds_left)
        ran = self._sweep(pilot or wanted, is_pilot=bool(pilot))
        self.runs = [ran]
        if pilot and ran.succeeded and ran.rows:
            measured = self._sweep_while_time_lasts(wanted, Pace.of(pilot, ran.rows, ran.seconds))
            # The pilot's few iterations are rough, and are kept only where there is nothing better.
            self.runs = measured if any(run.rows for run in measured) else [ran, *measured]

    def _sweep_while_time_lasts(self, wanted: Sweep, pace: Pace) -> list[Ran]:
        """Each sweep is a better pilot than the last, so a guess that was too careful costs only another launch."""
        runs: list[Ran] = []
        rest: Sweep | None = wanted
        while rest:
            sweep = pace.fit(rest, self.seconds_left)
            if not sweep:
                self.gave_up_at_bytes = rest.min_bytes
                break
            ran = self._sweep(sweep)
            if ran.rows or not (ran.succeeded and runs):
                runs.append(ran)
            if not ran.succeeded or len(ran.rows) < len(sweep.sizes):  # Or GPU memory set the last size.
                break
            rest, pace = rest.after(sweep), Pace.of(sweep, ran.rows, ran.seconds)
        return runs

    def _sweep(self, sweep: Sweep, is_pilot: bool = False) -> Ran:
        self.progress.on_phase("pilot sweep" if is_pilot else "measuring")
        self.progress.showing_rows = not is_pilot
        seconds = self.seconds_left
        # Once the pilot has run, a long silence is the warm-up of large sizes.
        patience = seconds if self.runs else START_SECONDS
        return run_nccl_tests(
            self.bed, sweep, self.options.env, seconds, self.stop, self.progress, start_seconds=patience
        )

    def report(self) -> Report:
        last = self.runs[-1]
        planned = launch_of(self.bed.site, self.options)
        launch = replace(planned, exit_status=last.exit_status, note=self.note, causes=_causes(last))
        limit = f"the limit of {self.options.max_seconds} s"
        if last.cut == "cancelled":
            launch = replace(launch, stopped="cancelled", note="Cancelled.")
        elif last.cut == "deadline" and last.rows and last.quiet_seconds < seconds_to_next_row(last.rows[-1]):
            launch = replace(launch, stopped="slow", note=f"Stopped early at {limit}, with larger sizes still to go.")
        elif last.cut == "deadline":
            launch = replace(launch, stopped="deadline", note=f"Stopped at {limit}.")
        elif self.gave_up_at_bytes and last.succeeded:
            size = format_size(self.gave_up_at_bytes)
            note = f"Stopped early: at this speed, messages of {size} and more would not finish within {limit}."
            launch = replace(launch, stopped="slow", note=note)
        elif last.succeeded and (left_out := self._sizes_above(last)):
            note = f"Messages of {format_size(left_out[0])} and more were left out, since they do not fit in memory."
            launch = replace(launch, note=note)
        return Report([run.log for run in self.runs], launch)

    def _sizes_above(self, ran: Ran) -> list[int]:
        """A row's size is trimmed to suit the number of ranks, but never to half."""
        largest = ran.rows[-1].size_bytes if ran.rows else 0
        return [size for size in self.sizes if size >= 2 * largest > 0]


def _causes(ran: Ran) -> tuple[Cause, ...]:
    if ran.lost:
        return (lost_cause(ran.lost),)
    if ran.cut == "hung":
        explanation = f"The test printed nothing for {START_SECONDS} s before its first result, and was stopped."
        fix = "The ranks probably cannot reach each other. Run the self-test, and check the interface and firewalls."
        return (Cause(code="start_hung", explanation=explanation, fix=fix),)
    if ran.cut == "flood":
        explanation = f"The test printed more than {MAX_OUTPUT >> 20} MiB, and was stopped."
        return (Cause(code="too_much_output", explanation=explanation, fix="Unset NCCL_DEBUG, or test fewer nodes."),)
    return ()
