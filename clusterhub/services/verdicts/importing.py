"""Logs from elsewhere, kept as tests that never speak for a cluster."""

from dataclasses import replace
from itertools import islice

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field

from clusterhub.errors import Conflict, TooLarge
from clusterhub.models import Cluster, Role, Run, RunEvent, RunKind, RunStatus
from clusterhub.nccl.expected import Standard
from clusterhub.nccl.imported import Hints, judge_imported, missing_hints, runs_of
from clusterhub.nccl.logs import ParsedRun, parse_log
from clusterhub.nccl.logs.json_output import without_environment
from clusterhub.nccl.result import Rating, SizeResult
from clusterhub.services import audit
from clusterhub.services.actors import Actor
from clusterhub.services.jobs.job import LOG_EVENT_CHARACTERS, storable
from clusterhub.services.lookup import find_cluster, find_run
from clusterhub.services.nccl_tests import Test, TestRef, describe_test
from clusterhub.services.operations import Done, Input, Reference, operation
from clusterhub.services.runs import Status
from clusterhub.services.verdicts.judging import hardware_for, standard_for

MAX_LOG_MB = 100
MAX_LINES = 2_000_000
MAX_RUNS = 100
MAX_SIZES = 100
_COPIED_LOG_CHARACTERS = 2**18
_EVENTS_PER_WRITE = 64
_PARSED = "parsed"  # The event that keeps what the log said, so that it can be judged again without being reread.


class ImportLog(Hints, Input):
    log: str = Field(
        description="The output of nccl-tests or rccl-tests, as text or -J JSON, with any launcher's prefixes. "
        f"Up to {MAX_RUNS} runs and {MAX_LOG_MB} MB."
    )
    name: str = Field("", max_length=150, description="A label, such as the file's name. Default: none.")
    cluster: Reference | None = Field(
        None, description="Id or name of the cluster that it ran on, whose hardware then applies. Default: none."
    )


class DescribeHardware(Hints, TestRef):
    pass


class ImportedTest(BaseModel):
    id: int = Field(description="The new test's id.")
    status: Status = Field(description="Passed or failed.")
    rating: Rating = Field(description="How the speed compares with the expected figure.")
    summary: str = Field(description="The verdict in one sentence.")
    collective: str | None = Field(description="The collective, where the log shows it.")
    peak_busbw_gb_s: float | None = Field(description="The highest bus bandwidth, in GB/s.")
    missing: list[str] = Field(description="What the log does not show and a rating needs, by argument name.")


class Imported(BaseModel):
    tests: list[ImportedTest] = Field(description="One for each run in the log, in the log's order.")


@operation(Role.OPERATOR)
def import_log(actor: Actor, request: ImportLog) -> Imported:
    """Imports the runs in a log, each as a test with its verdict.

    Send JSON with the log as `log`, or send the file itself as the body and the other arguments in the query string.
    """
    _check_size(request.log)
    cluster = find_cluster(actor, request.cluster) if request.cluster else None
    parsed_runs = runs_of(parse_log(request.log))
    if len(parsed_runs) > MAX_RUNS:
        raise TooLarge(f"The log has {len(parsed_runs)} runs, and an import takes {MAX_RUNS}.", hint="Split the file.")
    hints, standard = _with_cluster(_hints(request), cluster)
    now = timezone.now()
    runs, kept = [], []
    for number, parsed in enumerate(parsed_runs, 1):
        part = f" ({number} of {len(parsed_runs)})" if len(parsed_runs) > 1 else ""
        run = Run(
            environment=cluster.environment if cluster else actor.environment,
            cluster=cluster,
            kind=RunKind.TEST,
            name=(request.name + part).strip(),
            requested_by=actor.name,
            hosts=list(parsed.hosts),
            imported=True,
            exclusive=False,
            phase="imported",
            progress=1,
            finished_at=now,
        )
        kept.append(parsed.model_copy(update={"sizes": _thinned(parsed.sizes)}))
        runs.append(_judged(run, kept[-1], hints, standard))
    with transaction.atomic():
        for run, parsed in zip(runs, kept, strict=True):
            run.save()
            run.events.create(seq=0, kind=_PARSED, data=storable(parsed.model_dump(mode="json")))
        audit.record(actor, "test.import", f"test {runs[0].pk}", f"{len(runs)} run(s). {request.name}")
    _store_log(runs, without_environment(request.log))
    return Imported(tests=[ImportedTest.model_validate(_line(run)) for run in runs])


@operation(Role.OPERATOR)
def describe_hardware(actor: Actor, request: DescribeHardware) -> Test:
    """Judges an imported test again, with what its log does not show."""
    run = _find_import(actor, request)
    given = _hints(request).model_dump(exclude_none=True)
    hints, standard = _with_cluster(Hints(**run.options["hints"] | given), run.cluster)
    _judged(run, ParsedRun.model_validate(run.events.get(kind=_PARSED).data), hints, standard).save()
    audit.record(actor, "test.describe", f"test {run.pk}", ", ".join(map(str, given.values())))
    return describe_test(run)


@operation(Role.OPERATOR)
def delete_import(actor: Actor, request: TestRef) -> Done:
    """Deletes an imported test and its log."""
    run = _find_import(actor, request)
    audit.record(actor, "test.delete", f"test {run.pk}", run.name)
    run.delete()
    return Done(message="The imported test is deleted.")


def _check_size(log: str) -> None:
    if len(log) > MAX_LOG_MB * 10**6 or max(log.count("\n"), log.count("\r")) > MAX_LINES:
        limits = f"{MAX_LOG_MB} MB or {MAX_LINES:,} lines"
        raise TooLarge(f"The log is over the limit of {limits}.", hint="`clusterhub parse` reads any size.")


def _find_import(actor: Actor, request: TestRef) -> Run:
    run = find_run(actor, request.id, RunKind.TEST)
    if not run.imported:
        raise Conflict(f"Test {run.pk} was run by the hub, not imported.", hint="Its record stays as it is.")
    return run


def _hints(request: Hints) -> Hints:
    return Hints(**request.model_dump(include=set(Hints.model_fields)))


def _with_cluster(hints: Hints, cluster: Cluster | None) -> tuple[Hints, Standard]:
    if not cluster:
        return hints, Standard()
    hardware = hardware_for(cluster)
    known = {"gpu_type": hardware.gpu, "interconnect": hardware.fabric and str(hardware.fabric)}
    filled = hints.model_copy(update={name: value for name, value in known.items() if not getattr(hints, name)})
    return filled, replace(standard_for(cluster), baseline=None)


def _thinned(sizes: list[SizeResult]) -> list[SizeResult]:
    """Linear steps and repeated cycles make thousands of rows. The peak, the largest and a wrong row always stay."""
    if len(sizes) <= MAX_SIZES:
        return sizes
    best = {size.size_bytes: size for size in sorted(sizes, key=lambda size: size.busbw_gb_s)}
    ordered = [best[size] for size in sorted(best)]
    telling = [ordered[-1], max(ordered, key=lambda size: size.busbw_gb_s), max(sizes, key=lambda s: s.wrong or 0)]
    sample = ordered[:: -(-len(ordered) // (MAX_SIZES - len(telling)))]
    return list({id(size): size for size in sample + telling}.values())


def _judged(run: Run, parsed: ParsedRun, hints: Hints, standard: Standard) -> Run:
    result = judge_imported(parsed, hints, standard)
    run.options = {
        "collective": result.collective,
        "hints": hints.model_dump(exclude_none=True),
        "missing": [] if result.expected or not result.ran_correctly else missing_hints(parsed, hints),
    }
    run.status = RunStatus.PASSED if result.passed else RunStatus.FAILED
    run.summary, run.rating, run.peak_busbw_gb_s = result.summary, result.rating, result.peak_busbw_gb_s
    run.result = storable(result.model_dump(mode="json"))
    return run


def _line(run: Run) -> dict[str, object]:
    plain = {name: getattr(run, name) for name in ("id", "status", "rating", "summary", "peak_busbw_gb_s")}
    return plain | {name: run.options[name] for name in ("collective", "missing")}


def _store_log(runs: list[Run], text: str) -> None:
    """In several short writes, so that a large log does not hold up others who need the database."""
    first = runs[0]
    for run in runs:
        log = text if run is first or len(text) < _COPIED_LOG_CHARACTERS else f"[The log is kept with test {first.pk}.]"
        events = (
            RunEvent(run=run, seq=seq, kind="log", data=log[start : start + LOG_EVENT_CHARACTERS])
            for seq, start in enumerate(range(0, len(log), LOG_EVENT_CHARACTERS), 1)
        )
        while batch := list(islice(events, _EVENTS_PER_WRITE)):
            RunEvent.objects.bulk_create(batch)
