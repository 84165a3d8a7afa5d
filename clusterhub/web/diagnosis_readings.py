"""A search's readings as a heat map and as a table by node."""

from collections import defaultdict
from collections.abc import Sequence
from html import escape
from statistics import median
from typing import Any, NamedTuple

from clusterhub.nccl.wording import bandwidth_text
from clusterhub.search import NETWORK
from clusterhub.services.diagnosis.record import Record, StoredReading

# Each round fills one cell a row, so beyond this a square of nodes would be nearly all blank.
_LARGEST_SQUARE = 40
_LOW_SHARE = 0.9
# Light to dark as well as red to blue, so that it reads without colour vision.
_COLOURS = [[0, "#7f1d1d"], [0.5, "#e8590c"], [0.78, "#fcc419"], [0.9, "#a5d8ff"], [1, "#4dabf7"]]
_STANDINGS = ("named", "untested", "undecided", "measuring", "good")


class Cell(NamedTuple):
    text: str
    low: bool
    detail: str


class Row(NamedTuple):
    host: str
    standing: str
    cells: list[Cell | None]
    lowest_share: float


class Readings:
    def __init__(self, hosts: Sequence[str], record: Record) -> None:
        self._report = record.report
        grouped = [host for finding in record.report.findings for group in finding.groups for host in group]
        self._hosts = list(dict.fromkeys([*grouped, *hosts]))
        self._readings = [reading for reading in record.readings if reading.stage != "groups"]
        self._pairs = [reading for reading in self._readings if reading.path == str(NETWORK)]
        figures: dict[str, list[float]] = defaultdict(list)
        for reading in self._readings:
            figures[reading.path] += [reading.busbw_gb_s] if reading.busbw_gb_s else []
        # Until the search has concluded, the median stands in for the healthy level.
        self._usual = {path: median(each) for path, each in figures.items() if each} | record.report.usual_gb_s

    @property
    def square(self) -> bool:
        return len(self._hosts) <= _LARGEST_SQUARE

    def heat_map(self) -> dict[str, Any] | None:
        if not self._pairs:
            return None
        rounds = [f"round {number}" for number in range(1, self._pairs[-1].round + 1)]
        rows = self._hosts if self.square else rounds
        row_of, column_of = ({name: index for index, name in enumerate(names)} for names in (rows, self._hosts))
        shares: list[list[float | None]] = [[None] * len(self._hosts) for _ in rows]
        labels, details = ([[""] * len(self._hosts) for _ in rows] for _ in range(2))
        for reading in self._pairs:
            for host, partner in (reading.nodes, reading.nodes[::-1]):
                row, column = row_of[partner] if self.square else reading.round - 1, column_of[host]
                shares[row][column] = round(100 * self._share(reading))
                labels[row][column] = f"{self._share(reading):.0%}" if reading.busbw_gb_s else "failed"
                details[row][column] = escape(f"{host} with {partner}: {_text(reading)}", quote=False)
        trace = {
            "type": "heatmap",
            "x": [escape(host) for host in self._hosts],
            "y": [escape(row) for row in rows],
            "z": shares,
            "hovertext": details,
            "hoverinfo": "text",
            "hoverongaps": False,
            "zmin": 0,
            "zmax": 100,
            "colorscale": _COLOURS,
            "colorbar": {"ticksuffix": "%", "thickness": 12, "outlinewidth": 0},
            "xgap": 2 if self.square else 0,
            "ygap": 2,
        }
        if len(self._hosts) <= 20:
            trace |= {"text": labels, "texttemplate": "%{text}"}
        axis = {"type": "category", "showgrid": False} | ({} if self.square else {"nticks": 12})
        height = max(352, 100 + 22 * len(rows))
        return {"data": [trace], "layout": {"xaxis": axis, "yaxis": axis | {"autorange": "reversed"}, "height": height}}

    def table(self) -> tuple[list[str], list[Row]]:
        """The headings, and a row for each node with the worst first."""
        own: dict[str, dict[str, list[StoredReading]]] = {host: defaultdict(list) for host in self._hosts}
        headings: dict[str, None] = {}
        for reading in sorted(self._readings, key=lambda each: each.path.startswith("rail")):
            heading = f"Round {reading.round}" if reading.path == str(NETWORK) else reading.path
            headings[heading] = None
            for host in reading.nodes:
                own[host][heading].append(reading)
        report = self._report
        standings = dict.fromkeys(report.good_nodes, "good") | dict.fromkeys(report.bad_nodes, "named")
        standings |= {each.node: "undecided" for each in report.undecided}
        standings |= {each.node: "untested" for each in report.untested}
        rows = []
        for host, readings in own.items():
            # A low reading may be the partner's doing, so a node's best on a path is what it can do.
            best = {heading: max(each, key=self._share) for heading, each in readings.items()}
            cells = [self._cell(host, best[heading]) if heading in best else None for heading in headings]
            lowest = min(map(self._share, best.values()), default=1)
            rows.append(Row(host, standings.get(host, "measuring"), cells, lowest))
        rows.sort(key=lambda row: (_STANDINGS.index(row.standing), row.lowest_share >= _LOW_SHARE))
        return list(headings), rows

    def _cell(self, host: str, reading: StoredReading) -> Cell:
        partners = [f"with {node}" for node in reading.nodes if node != host]
        text = _text(reading).removesuffix(" GB/s")
        return Cell(text, self._share(reading) < _LOW_SHARE, ": ".join(filter(None, [*partners, reading.error])))

    def _share(self, reading: StoredReading) -> float:
        return reading.busbw_gb_s / self._usual[reading.path] if reading.busbw_gb_s else 0


def _text(reading: StoredReading) -> str:
    return bandwidth_text(reading.busbw_gb_s) if reading.busbw_gb_s else "failed"
