"""Measures with nccl-tests: a launch for each team."""

from collections.abc import Sequence
from functools import cached_property

from clusterhub.nccl.options import MIB
from clusterhub.nccl.pacing import Sweep
from clusterhub.remote.ssh import fan_out
from clusterhub.search.model import WRONG_VALUES, Team
from clusterhub.search.traffic import Traffic
from clusterhub.services.diagnosis.meter import Figure, Meter, failure
from clusterhub.services.execution.launch import Ran, run_nccl_tests

_ITERATIONS = 8
_PILOT_BYTES, _PILOT_TEAMS = 16 * MIB, 16
_SECONDS_AN_OPERATION = 0.25


class NcclTestsMeter(Meter):
    _through_first_node = False

    @cached_property
    def _sizes(self) -> dict[int, int]:
        """The message size for the network, by the number of GPUs that a node sends from."""
        return {}

    def measure(self, teams: Sequence[Team], traffic: Traffic) -> list[Figure]:
        size = traffic.max_bytes
        if len(teams[0]) > 1:
            size = self._sizes.get(len(traffic.gpus)) or self._pilot(teams, traffic)
        return self._each(teams, traffic, size)

    def _pilot(self, teams: Sequence[Team], traffic: Traffic) -> int:
        """A size that the faster teams move in a moment, so that a slow network is measured and not timed out."""
        size = min(_PILOT_BYTES, traffic.max_bytes)
        sample = teams[:: max(1, len(teams) // _PILOT_TEAMS)]
        if speeds := [figure.gb_s for figure in self._each(sample, traffic, size) if figure.gb_s]:
            while size < traffic.max_bytes and 2 * size <= max(speeds) * 1e9 * _SECONDS_AN_OPERATION:
                size *= 2
            self._sizes[len(traffic.gpus)] = size
        return size

    def _each(self, teams: Sequence[Team], traffic: Traffic, size: int) -> list[Figure]:
        patience = self._patience(teams)

        def measure(team: Team) -> Figure:
            ran = self._launch(team, traffic, size, patience)
            self.lost |= {host: error.message for host, error in ran.lost.items() if host in self.bed.shells}
            return _figure(ran, len(team) * len(traffic.gpus), patience)

        done = dict(fan_out(teams, measure))
        return [figure if isinstance(figure := done[team], Figure) else failure(figure.message) for team in teams]

    def _launch(self, team: Team, traffic: Traffic, size: int, patience: int) -> Ran:
        if self.interrupted or not self.lost.keys().isdisjoint(team):
            return Ran(cut="cancelled")

        def launch(launcher: str) -> Ran:
            return run_nccl_tests(
                self.bed.among(team),
                Sweep(min_bytes=size, max_bytes=size, iterations=_ITERATIONS),
                traffic.env | ({"NCCL_TESTS_DEVICE": str(traffic.gpus[0])} if len(traffic.gpus) == 1 else {}),
                min(patience, self._seconds_left),
                self._stop,
                self._progress,
                ranks_per_node=len(traffic.gpus),
                launch_from=launcher,
            )

        # A team's own mpirun spreads the load, but only the first node's logins to the others are known to work.
        first = self.bed.site.members[0].host
        if len(team) == 1 or self.bed.site.srun or first == team[0] or first in self.lost:
            return launch(team[0])
        if not self._through_first_node and not _never_started(ran := launch(team[0])):
            return ran
        ran = launch(first)
        self._through_first_node |= ran.succeeded
        return ran


def _never_started(ran: Ran) -> bool:
    return not (ran.succeeded or ran.cut or ran.lost or ran.log.runs)


def _figure(ran: Ran, ranks: int, patience: int) -> Figure:
    if ran.cut:
        return failure(f"no result within {patience} s")
    run = ran.log.runs[-1] if ran.log.runs else None
    if run and run.wrong:  # Before the exit status, which they also spoil.
        return failure(f"{run.wrong} {WRONG_VALUES}")
    if not ran.succeeded or not run or not run.peak_busbw_gb_s:
        return failure(ran.log.causes[0].explanation if ran.log.causes else f"no result (exit {ran.exit_status})")
    if run.ranks != ranks:
        return failure(f"{run.ranks} ranks took part instead of {ranks}")
    return Figure(run.peak_busbw_gb_s)
