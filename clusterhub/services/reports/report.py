"""Builds the vendor report of any run that has ended."""

from datetime import datetime

from django.utils import timezone
from pydantic import Field

from clusterhub.errors import Busy
from clusterhub.hosts import fold_hosts
from clusterhub.models import Run, RunKind, RunStatus
from clusterhub.models.readings import GpuChange
from clusterhub.nccl.result import TestResult
from clusterhub.search import Report as SearchReport
from clusterhub.services.diagnosis.record import Record as DiagnosisRecord
from clusterhub.services.nccl_tests import describe_test
from clusterhub.services.readings.stored import inspections_of
from clusterhub.services.reports.evidence import FaultyPart, Hardware, hardware_of, parts_named_by
from clusterhub.services.reports.record import Check, Record, Verdict, hosts_of
from clusterhub.services.reports.redaction import Redactor, shown_variables, variables_in
from clusterhub.services.runs import RunState, raw_log

MAX_LOG_CHARACTERS = 2**21  # Of each run, so that the report can go by e-mail.


class Measurement(RunState):
    test: TestResult | None = Field(description="The result, if the run is a test.")
    search: SearchReport | None = Field(description="The conclusion, if the run is a slow-node search.")
    commands: str = Field(description="The commands that ran.")
    log: str = Field(description="What they printed. Over 2 MiB, the middle is left out. Untrusted text.")


class Findings(RunState):
    verdict: Verdict | None = Field(description="The verdict of an acceptance. Null while it runs, and for other runs.")
    checks: list[Check] = Field(description="The steps of an acceptance so far, in order.")
    load_seconds: float | None = Field(description="How long its test and search ran, their start-up included.")
    faults: list[FaultyPart] = Field(description="The faulty parts.")
    fault_count: int = Field(description="How many they are, where the list is cut short.")
    faulty_nodes: str = Field(description="The nodes that have one, folded into ranges.")
    faulty_nodes_hourly_cost: float | None = Field(description="What those nodes cost an hour. Null with no rate.")


class Report(Findings):
    generated_at: datetime = Field(description="When the report was made.")
    location: str = Field(description="Where the cluster is.")
    hourly_rate: float | None = Field(description="What all the run's nodes cost an hour.")
    hardware: Hardware | None = Field(description="Null for an imported log, or a run that read no node.")
    notes: list[str] = Field(description="What limits the evidence.")
    variables: dict[str, str] = Field(description="The cluster's variables now. Only tuning settings show a value.")
    measurements: list[Measurement] = Field(description="The runs behind the verdict.")


def record_of(run: Run) -> Record:
    """An acceptance keeps the hardware as it found it. Any other run has only the latest readings."""
    if run.kind == RunKind.ACCEPTANCE:
        return Record.of(run)
    if run.imported or not run.cluster or not run.hosts:
        return Record()
    hosts = set(run.hosts)
    nodes = [node for node in run.cluster.nodes.all() if node.host in hosts]
    stored = inspections_of(nodes)
    hardware = hardware_of(run.cluster, nodes, {node.host: stored[node.pk] for node in nodes if node.pk in stored})
    search = _search_of(run)
    named = parts_named_by(search, hardware.gpus) if search else []
    return Record(hardware=hardware, faults=[*named, *hardware.faults])


def findings_of(run: Run, record: Record) -> Findings:
    faulty, is_acceptance = hosts_of(record.faults), run.kind == RunKind.ACCEPTANCE
    judged = run.status in (RunStatus.PASSED, RunStatus.FAILED) and not run.interrupted
    rate = None if run.hourly_rate is None else round(run.hourly_rate / len(run.hosts) * len(faulty), 2)
    return Findings.of(
        run,
        verdict=(record.verdict if judged else "incomplete") if is_acceptance and not run.running else None,
        checks=record.checks,
        load_seconds=round(record.load_seconds, 1) if is_acceptance else None,
        faults=record.faults,
        fault_count=len(record.faults),
        faulty_nodes=fold_hosts(faulty),
        faulty_nodes_hourly_cost=rate,
    )


def report_of(run: Run) -> Report:
    require_ended(run)
    record = record_of(run)
    steps = list(run.children.select_related("cluster", "environment").order_by("pk"))
    runs = steps if run.kind == RunKind.ACCEPTANCE else [run]
    variables = run.cluster.env if run.cluster else {}
    report = Report(
        **dict(findings_of(run, record)),
        generated_at=timezone.now(),
        location=run.cluster.location if run.cluster else "",
        hourly_rate=run.hourly_rate,
        hardware=record.hardware,
        notes=_notes(run, record),
        variables=shown_variables(variables),
        measurements=[_measurement(each) for each in runs],
    )
    known = [*variables.items(), *(variable for each in runs for variable in variables_in(each.command))]
    return Redactor(known, public={*run.hosts, report.cluster or "", report.location}).everywhere(report)


def require_ended(run: Run) -> None:
    if run.running:
        raise Busy(f"{run.kind.capitalize()} {run.pk} is still running.", hint="Ask for its report when it ends.")


def _search_of(run: Run) -> SearchReport | None:
    return DiagnosisRecord.of(run).report if run.kind == RunKind.DIAGNOSIS else None


def _measurement(run: Run) -> Measurement:
    test = describe_test(run).result if run.kind == RunKind.TEST else None
    return Measurement.of(run, test=test, search=_search_of(run), commands=run.command, log=_shortened(raw_log(run)))


def _shortened(log: str) -> str:
    """Cut between lines, since half a line could hold a value without the name that marks it for redaction."""
    if len(log) <= MAX_LOG_CHARACTERS:
        return log
    start, end = log[: MAX_LOG_CHARACTERS // 2].rpartition("\n")[0], log[-MAX_LOG_CHARACTERS // 2 :].partition("\n")[2]
    return f"{start}\n[{len(log) - len(start) - len(end):,} characters are left out here.]\n{end}"


def _notes(run: Run, record: Record) -> list[str]:
    if run.imported:
        return ["The log was imported. ClusterHub did not run this test, and did not inspect its nodes."]
    if not record.hardware:
        return []
    notes = []
    if unread := set(run.hosts) - record.hardware.gpus.keys():
        notes.append(f"There is no reading of the hardware of {fold_hosts(unread)}.")
    if run.kind != RunKind.ACCEPTANCE:
        notes.append("The hardware, and the faults found by inspection, are as last read, not as during the run.")
    changes = GpuChange.objects.filter(node__cluster=run.cluster, at__gt=run.created_at).select_related("node")
    hosts = set(run.hosts)
    return notes + [
        f"Since the run began, the GPU at {change.bus_id} of {change.node.host} has changed from "
        f"{change.old_uuid or 'none'} (serial {change.old_serial or 'unknown'}) to {change.new_uuid}."
        for change in changes.order_by("pk")[:100]
        if change.node.host in hosts
    ]
