"""Measures with the PyTorch runner, which starts once on each node and serves every round."""

import itertools
import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError

from clusterhub.nccl.commands import shown
from clusterhub.nccl.engines import pytorch
from clusterhub.search.model import Team
from clusterhub.search.on_node import server
from clusterhub.search.traffic import Traffic
from clusterhub.services.diagnosis.meter import MAX_ERROR, Figure, Meter, failure
from clusterhub.services.execution.crew import Crew, Ended, Line
from clusterhub.services.execution.launch import START_SECONDS

_PREFIX = "clusterhub-search "
_MOST_STARTS = 3
# A runner answers by its order's own time limit. One that is this much later is stuck.
_GRACE_SECONDS = 10
_CALL_OFF = "{}"


class _Answer(BaseModel):
    port: int = Field(gt=0, lt=65536)
    id: int | None = None
    gb_s: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    error: str = "no result"


class PytorchMeter(Meter):
    def __enter__(self) -> Self:
        self._crew = Crew[str](self._seconds_left).__enter__()
        self._members = {member.host: member for member in self.bed.site.members}
        self._starts: Counter[str] = Counter()
        self._importing_late: set[str] = set()
        self._ports: dict[str, int] = {}  # Of the runners that are ready.
        self._last_words: dict[str, str] = {}
        self._order_ids = itertools.count(1)
        self._order_id = 0
        self._busy: dict[str, Team] = {}
        self._figures: dict[Team, Figure] = {}
        for host in self._members:
            self._start(host)
        return self

    def __exit__(self, *_: object) -> None:
        self._crew.finish()

    def measure(self, teams: Sequence[Team], traffic: Traffic) -> list[Figure]:
        hosts = [host for team in teams for host in team]
        self._wait(lambda: all(host in self._ports or host in self.lost for host in hosts), START_SECONDS)
        for host in hosts:
            if host not in self._ports and host not in self.lost and not self.interrupted:
                self.lost[host] = f"Its runner did not start within {START_SECONDS} s."
                self._crew.stop(host)

        self._order_id, self._figures, patience = next(self._order_ids), {}, self._patience(teams)
        for team in teams:
            if all(host in self._ports for host in team):
                self._order(team, traffic, patience)
        self._wait(lambda: not self._busy, patience + _GRACE_SECONDS)
        for host in list(self._busy):
            self._settle(host, failure(f"the runner on {host} was stuck"))
            self._ports.pop(host)
            self._crew.stop(host)  # It is started again once the node is clean.
        return [self._figures.get(team, failure("a runner was missing")) for team in teams]

    def _start(self, host: str) -> None:
        arguments = [self.bed.site.backend, *([server.IMPORT_LATE] if host in self._importing_late else [])]
        argv, first_line = pytorch.program(self.bed.site, self._members[host], [server.__name__], arguments)
        if not self._starts:
            self._progress.command(host, shown(argv))
        self._starts[host] += 1
        self._crew.start(host, self.bed.shells[host], argv)
        self._crew.send(host, first_line)

    def _order(self, team: Team, traffic: Traffic, patience: int) -> None:
        order = {
            "id": self._order_id,
            "backend": self.bed.site.backend,
            "address": self._members[team[0]].address if len(team) > 1 else "127.0.0.1",
            "port": self._ports[team[0]],
            "ranks": len(team) * len(traffic.gpus),
            "seconds": patience,
            **traffic._asdict(),
        }
        for place, host in enumerate(team):
            self._busy[host] = team
            self._crew.send(host, json.dumps(order | {"first_rank": place * len(traffic.gpus)}))

    def _wait(self, done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not (done() or self.interrupted) and time.monotonic() < deadline:
            for event in self._crew.read(0.2):
                if isinstance(event, Line):
                    self._hear(event)
                else:
                    self._replace(event)

    def _hear(self, line: Line[str]) -> None:
        host = line.key
        if line.stream != "stdout" or not line.text.startswith(_PREFIX):
            if line.text:
                self._last_words[host] = line.text[:MAX_ERROR]
                self._progress.line(host, line.text)
            return
        try:
            answer = _Answer.model_validate_json(line.text.removeprefix(_PREFIX))
        except ValidationError:
            return
        if host in self._busy and answer.id == self._order_id:
            self._ports[host] = answer.port
            self._settle(host, Figure(answer.gb_s) if answer.gb_s else failure(answer.error))
        elif answer.id is None:
            self._ports[host] = answer.port

    def _settle(self, host: str, figure: Figure) -> None:
        """The first failure in a team stands, and its other nodes need not wait out their time."""
        team = self._busy.pop(host)
        earlier = self._figures.get(team)
        if earlier and not earlier.gb_s:
            return
        self._figures[team] = figure
        if not figure.gb_s or self._busy.keys().isdisjoint(team):
            for member in team:
                self._crew.send(member, _CALL_OFF)

    def _replace(self, ended: Ended[str]) -> None:
        host = ended.key
        self._ports.pop(host, None)
        if host in self._busy:
            self._settle(host, failure(f"the runner on {host} ended"))
        if ended.status == server.CUDA_NOT_INHERITED and host not in self._importing_late:
            self._importing_late.add(host)
            self._starts[host] -= 1
        if ended.lost:
            self.lost.setdefault(host, ended.lost.message)
        elif self._starts[host] >= _MOST_STARTS:
            self.lost.setdefault(
                host, f"Its runner ended {_MOST_STARTS} times. {self._last_words.get(host, '')}".strip()
            )
        elif host not in self.lost and not self.interrupted:
            self._progress.on_log(f"Starting the runner on {host} again.")
            self._start(host)
