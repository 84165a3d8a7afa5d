"""The file that nccl-tests writes with -J."""

import re
from collections import Counter
from pathlib import PurePosixPath

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, ValidationError
from pydantic_core import from_json

from clusterhub.errors import Invalid, TooLarge
from clusterhub.nccl.causes import Findings, explain
from clusterhub.nccl.logs.draft import collective_named, version_text
from clusterhub.nccl.logs.lines import MAX_LINE
from clusterhub.nccl.logs.model import ParsedRun
from clusterhub.nccl.result import Reading, SizeResult

_KEY = r'"(?:version|(?:start|end)_time|args|env|nccl_version|config|results|out_of_bounds|average_bus_\w+|errors)"\s*:'
_OPENING = re.compile(rf"\{{\s*(?:{_KEY}|$)")
_NEXT_DOCUMENT = re.compile(r'(?=\{\s*"version"\s*:)')  # Files joined with cat or jq -s.
_INDENTED_JSON = re.compile(r'\s*(?:["\[\]{}]|[\w.+-]*,?\s*$)')
# The environment holds secrets, so only the settings that change the expected bandwidth are read from it.
_KEPT_SETTING = re.compile(r"(NCCL_(?:ALGO|PROTO|NVLS_ENABLE|MNNVL_ENABLE|P2P_DISABLE|SHM_DISABLE))=([\w,;:^]{1,80})")
_ENVIRONMENT = re.compile(r"""("env"\s*:\s*\[)(?:[^"\]]++|"(?:[^"\\]++|\\.)*+"?)*+""", re.DOTALL)


def without_environment(log: str) -> str:
    """The log, fit to be stored: with the environment of any -J output in it emptied."""
    return _ENVIRONMENT.sub(r"\1", log)


class _Half(BaseModel):
    time: float = Field(validation_alias=AliasChoices("time", "cpu_time"))
    alg_bw: float
    bus_bw: float
    nwrong: FiniteFloat | None = None


class _Row(BaseModel):
    size: int = Field(ge=0, lt=2**63)
    out_of_place: _Half | None = None
    in_place: _Half | None = None


class _Device(BaseModel):
    hostname: str = Field(default="", max_length=255)
    device_info: str = Field(default="", max_length=255)
    group: int = 0


class _Config(BaseModel):
    nthreads: int = Field(default=1, ge=1, le=1024)
    ngpus: int = Field(default=1, ge=1, le=1024)
    devices: list[_Device] = []


class _Average(BaseModel):
    # Misspelt until February 2026.
    value: FiniteFloat | None = Field(default=None, validation_alias=AliasChoices("bandwidth", "bandwidith"))


class _Bounds(BaseModel):
    count: int | None = None


class _Document(BaseModel):
    args: list[str] = []
    env: list[str] = []
    nccl_version: int | None = None
    config: _Config = _Config()
    results: list[object] = []
    out_of_bounds: _Bounds = _Bounds()
    average: _Average | None = Field(
        default=None, validation_alias=AliasChoices("average_bus_bandwidth", "average_bus_bandwidith")
    )
    errors: list[str] = []


class JsonCollector:
    """Picks JSON documents out of a log's lines: on one line as nccl-tests writes them, or indented by a formatter."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._length = 0
        self._finished: list[str] = []

    def take(self, line: str) -> bool:
        """Whether the line is JSON, and so no part of the text log."""
        if self._lines and not line.startswith("{") and _INDENTED_JSON.match(line):
            self._add(line)
            return True
        self.finish()
        opening = _OPENING.search(line, 0, 200) if "{" in line[:100] else None
        if opening and (opening[0].strip() != "{" or line.strip("\ufffd ") == "{"):
            self._add(line[opening.start() :])
        return bool(self._lines)

    def finish(self) -> None:
        if self._lines:
            self._finished.append("\n".join(self._lines))
            self._lines, self._length = [], 0

    def runs(self) -> list[ParsedRun]:
        """The runs of the documents finished since the last call."""
        texts, self._finished = self._finished, []
        return [run for text in texts for part in _NEXT_DOCUMENT.split(text) if (run := _read(part))]

    def _add(self, line: str) -> None:
        self._length += len(line) + 1
        if self._length > MAX_LINE:
            raise TooLarge(f"The JSON is over {MAX_LINE >> 20} MiB.", hint="Use the run's text output instead.")
        self._lines.append(line)


def _read(text: str) -> ParsedRun | None:
    if '"nthreads"' not in text and '"bus_bw"' not in text:  # Some other program's JSON.
        return None
    try:
        document = _Document.model_validate(from_json(text, allow_partial=True))  # A killed run leaves it unfinished.
        whole_rows = document.results if document.average else [row for row in document.results if _is_whole(row)]
        rows = [_Row.model_validate(row) for row in whole_rows]
    except ValidationError as error:
        problem = error.errors()[0]  # Its input is left out, since that may be the environment.
        where = ".".join(map(str, problem["loc"]))
        raise Invalid(f"The JSON is not what nccl-tests -J writes: {where}: {problem['msg']}.") from None
    except ValueError as error:
        raise Invalid(f"The JSON is damaged: {error}.", hint="Use the file as nccl-tests -J wrote it.") from None
    return _run(document, rows)


def _is_whole(row: object) -> bool:
    return isinstance(row, dict) and isinstance(half := row.get("in_place"), dict) and "nwrong" in half


def _run(document: _Document, rows: list[_Row]) -> ParsedRun:
    config = document.config
    per_process = config.nthreads * config.ngpus  # Only each process's first GPU is listed.
    halves = [(row.size, _reading(row.out_of_place), _reading(row.in_place)) for row in rows]
    findings = Findings()
    errors = [line for error in document.errors for line in error.splitlines() if line.strip()]
    for line in errors:
        findings.read(line[:2000], "")
    run = ParsedRun(
        collective=collective_named(PurePosixPath(document.args[0]).name) if document.args else None,
        ranks=len(config.devices) * per_process or None,
        groups=len({device.group for device in config.devices}) or 1,
        hosts={host: count * per_process for host, count in Counter(d.hostname for d in config.devices).items()},
        gpu=next((device.device_info for device in config.devices), None) or None,
        nccl_version=version_text(document.nccl_version) if document.nccl_version else None,
        env={match[1]: match[2] for setting in document.env if (match := _KEPT_SETTING.fullmatch(setting))},
        sizes=[SizeResult.of(size, first, second) for size, first, second in halves if first or second],
        avg_busbw_gb_s=document.average.value if document.average else None,
        out_of_bounds=document.out_of_bounds.count,
        complete=document.average is not None,
        crashed=bool(errors),
        causes=findings.causes(),
        last_lines=findings.last_lines(),
    )
    if run.wrong or run.out_of_bounds:
        run.causes.append(
            explain("wrong_values", evidence=[f"Wrong values: {run.wrong}; failed checks: {run.out_of_bounds}"])
        )
    return run


def _reading(half: _Half | None) -> Reading | None:
    if half is None or not all(0 <= figure < float("inf") for figure in (half.time, half.alg_bw, half.bus_bw)):
        return None
    wrong = None if half.nwrong is None else int(half.nwrong)
    return Reading(time_us=half.time, algbw_gb_s=half.alg_bw, busbw_gb_s=half.bus_bw, wrong=wrong)
