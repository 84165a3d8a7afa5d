"""The streaming parser. Its memory grows with the rows that it finds, never with the length of the log."""

import re
from collections import defaultdict
from collections.abc import Iterable

from clusterhub.errors import TooLarge
from clusterhub.nccl.causes import Findings, merged
from clusterhub.nccl.logs.debug import FACT
from clusterhub.nccl.logs.draft import Draft, collective_named, version_text
from clusterhub.nccl.logs.json_output import JsonCollector
from clusterhub.nccl.logs.lines import LineReader
from clusterhub.nccl.logs.model import ParsedLog, ParsedRun
from clusterhub.nccl.logs.table import RowReader, read_header
from clusterhub.nccl.result import SizeResult

MAX_RUNS = 1000
MAX_ROWS = 100_000
_MAX_TEXT_LINE = 2000
_CHUNK = 2**16

_RANK = re.compile(
    r"Rank\s+(?P<rank>\d{1,7})\s+(?:Group\s+(?P<group>\d{1,7})\s+)?(?:Pid\s+(?P<pid>\d+)\s+)?"
    r"on\s+(?:(?P<host>\S{1,255})\s+)?device\s+(?P<device>\d{1,3})(?:\s+\[[^\]]{0,40}\])?(?P<gpu>.{0,80})"
)
_LANDMARK_WORDS = ("nccl-tests", "Collective test", "nThread", "Out of bounds", "Avg bus")  # A quick first look.
_LANDMARK = re.compile(
    r"nccl-tests version .{0,80}?nccl-library=(?P<library>\d{4,6})"
    r"|Collective test starting:\s+(?P<binary>\S+)"
    r"|(?P<banner>nThread)s?\s+\d+\s+nGpus\s"
    r"|Out of bounds values\s*:\s*(?P<bounds>\d{1,12})"
    r"|Avg bus bandwidth\s*:\s*(?P<average>\d{1,12}(?:\.\d+)?(?:e[-+]\d\d)?|-?nan|inf)"
    r"|Collective test (?P<concluded>concluded)"
)
# How NCCL, nccl-tests and Open MPI each put the host at the start of a message.
_SPEAKER = re.compile(
    r"(?<![\w.-])(?:([\w.-]{1,255}):\d+:\d+ \[\d|([\w.-]{1,255})(?: pid \d+)?: Test )"
    r"|\[([\w.-]{1,255})(?::\d+\] |\]\[\[)"
)


class LogParser:
    def __init__(self) -> None:
        self._readers: dict[tuple[str, str], LineReader] = defaultdict(LineReader)
        self._json = JsonCollector()
        self._rows = RowReader()
        self._findings = Findings()
        self._draft = Draft(self._findings)
        self._ended = False
        self._runs: list[ParsedRun] = []
        self._row_count = 0
        self._fresh: list[SizeResult] = []

    def feed(self, chunk: bytes | str, *, stream: str = "", node: str = "") -> list[SizeResult]:
        """Takes any piece of output, and returns the rows that it completed.

        Each stream of each node is cut into lines on its own. `node` is blamed for lines that name no host.
        """
        reader = self._readers[node, stream]
        for start in range(0, len(chunk), _CHUNK):
            for line in reader.feed(chunk[start : start + _CHUNK]):
                self._read(line, node)
        fresh, self._fresh = self._fresh, []
        return fresh

    def close(self) -> ParsedLog:
        for (node, _), reader in self._readers.items():
            for line in reader.feed(b"", final=True):
                self._read(line, node)
        self._json.finish()
        self._keep_json_runs()
        last = self._draft.finish()
        runs = [*self._runs, last] if self._draft.started else self._runs
        after_the_end = self._findings.causes() if self._ended else []
        causes = [cause for run in (*self._runs, last) for cause in run.causes]
        return ParsedLog(
            runs=runs,
            causes=merged(causes + after_the_end),
            last_lines=self._findings.last_lines() or last.last_lines,
        )

    def _read(self, line: str, node: str) -> None:
        info = line.find(" NCCL INFO ", 0, _MAX_TEXT_LINE)
        if info >= 0:  # Nearly all of a debug log, so it takes the short way.
            line = line[:_MAX_TEXT_LINE]
            self._read_row(line[:info])
            self._read_fact(line, node, info)
            return
        is_json = self._json.take(line)
        self._keep_json_runs()
        if is_json:
            return
        line = line[:_MAX_TEXT_LINE]
        cells = line.replace("|", " ")  # Tables pasted from Markdown.
        if rank := _RANK.search(line):
            self._begin(anew=bool(self._draft.run.sizes)).add_rank(rank)
        elif any(word in line for word in _LANDMARK_WORDS) and (landmark := _LANDMARK.search(line)):
            self._read_landmark(landmark)
        elif "busbw" in line and (layout := read_header(cells)):
            self._begin(anew=bool(self._draft.run.sizes)).headers += 1
            self._rows.layout = layout
        elif not self._read_row(cells) or "Test " in line or "WARN" in line:
            if "CCL" in line or "INFO" in line or "NET" in line:
                self._read_fact(line, node, 0)
            self._findings.read(line, self._speaker(line) or node)

    def _read_row(self, text: str) -> bool:
        row = self._rows.read(text)
        if row:
            self._count([row.size])
            self._begin(anew=False).add_row(row, text)
        return row is not None

    def _read_fact(self, line: str, node: str, start: int) -> None:
        if fact := FACT.search(line, start):
            self._draft.facts.note(fact, self._speaker(line) or node)

    def _read_landmark(self, match: re.Match[str]) -> None:
        run = self._draft.run
        match match.lastgroup:
            case "library":
                self._begin(anew=self._is_under_way()).run.nccl_version = version_text(int(match["library"]))
            case "binary":
                collective = collective_named(match["binary"])
                anew = self._is_under_way() or run.collective not in (None, collective)
                self._begin(anew=anew).run.collective = collective
            case "banner":
                draft = self._begin(anew=self._is_under_way())
                draft.banners += not draft.run.ranks
            case "bounds":
                run.out_of_bounds = int(match["bounds"])
                if run.out_of_bounds and not self._ended:
                    self._draft.wrong_lines.append(match.string)
            case "average":
                run.avg_busbw_gb_s = float(match["average"]) if match["average"][0].isdigit() else None
                run.complete = True
                self._end()
            case "concluded":
                self._end()

    def _is_under_way(self) -> bool:
        """Whether an opening line must belong to a later run, and not to a copy that started beside this one."""
        draft = self._draft
        return bool(draft.headers or draft.run.sizes or draft.spans_processes or draft.findings.fatal)

    def _begin(self, *, anew: bool) -> Draft:
        if self._draft.started and (anew or self._ended):
            self._keep(self._draft.finish())
            if not self._ended:
                self._findings = Findings()
            self._draft, self._ended = Draft(self._findings), False
            self._rows = RowReader()
        self._draft.started = True
        return self._draft

    def _end(self) -> None:
        """Errors from here on are those of the next launch."""
        if self._draft.started and not self._ended:
            self._findings, self._ended = Findings(), True

    def _keep_json_runs(self) -> None:
        for run in self._json.runs():
            self._count(run.sizes)
            self._keep(run)

    def _keep(self, run: ParsedRun) -> None:
        self._runs.append(run)
        if len(self._runs) >= MAX_RUNS:
            raise TooLarge(f"The log has more than {MAX_RUNS:,} runs.", hint="Split it into several files.")

    def _count(self, sizes: list[SizeResult]) -> None:
        self._fresh += sizes
        self._row_count += len(sizes)
        if self._row_count > MAX_ROWS:
            raise TooLarge(f"The log has more than {MAX_ROWS:,} result rows.", hint="Split it into several files.")

    def _speaker(self, line: str) -> str:
        match = _SPEAKER.search(line)
        if not match:
            return ""
        name, known = match[match.lastindex or 0], self._draft.run.hosts
        if name in known:
            return name
        # A message that lands inside a row is glued to the row's last field.
        unglued = (name.removeprefix(field) for field in ("0", "A", "sum"))
        return next((host for host in unglued if host in known), name.removeprefix("-1"))


def parse_log(chunks: bytes | str | Iterable[bytes]) -> ParsedLog:
    parser = LogParser()
    for chunk in [chunks] if isinstance(chunks, bytes | str) else chunks:
        parser.feed(chunk)
    return parser.close()
