"""Starting and reading diagnoses, and acting on their findings."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import Field

from clusterhub.errors import Conflict
from clusterhub.hosts import fold_hosts
from clusterhub.models import Role, Run, RunKind
from clusterhub.search.report import Finding, Unsettled, Verdict
from clusterhub.services.actors import Actor
from clusterhub.services.admission import admit
from clusterhub.services.clusters.nodes import ExcludeNodes, exclude_nodes
from clusterhub.services.diagnosis.record import DiagnosisOptions, Record, StoredReading
from clusterhub.services.downloads import Download
from clusterhub.services.jobs.queue import require_free
from clusterhub.services.lookup import find_live_cluster, find_run, select_nodes
from clusterhub.services.nccl_tests import StartTest, Test, start_test
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.paging import Cursor, NextCursor, Page, Paged
from clusterhub.services.runs import RunState, cancel_and_wait

Item = TypeVar("Item")

FIRST_FINDINGS = 12
_MOST_UNSETTLED = 20


class Diagnosis(RunState):
    verdict: Verdict | None = Field(description="The conclusion. Null while it runs, or if it could not start.")
    rounds: int = Field(description="Rounds over the network so far. Measuring each node alone is not counted.")
    findings: list[Finding] = Field(description="A page of the faults found, those of the fabric first.")
    finding_count: int = Field(description="How many faults were found in all.")
    next_cursor: NextCursor = None
    good_nodes: str = Field(description="Hosts that kept up with the rest on every path, folded into ranges.")
    bad_nodes: str = Field(description="Hosts named in a node or adapter finding, folded into ranges.")
    undecided: list[Unsettled] = Field(description="Up to 20 nodes that were measured, but neither cleared nor named.")
    untested: list[Unsettled] = Field(description="Up to 20 nodes that could not be measured to the end.")
    slurm_exclude: str = Field(description="For sbatch --exclude: the bad nodes, and those that stopped answering.")
    usual_gb_s: dict[str, float] = Field(description="The usual healthy bus bandwidth of each path, in GB/s.")
    notes: list[str] = Field(description="What else bears on the conclusion.")
    engine: str | None = Field(description="nccl-tests or pytorch, once chosen.")
    next_step: str = Field(description="What to do now.")


class StartDiagnosis(DiagnosisOptions, Input):
    id: Reference = Field(description="Id or name of the cluster to search.")
    force: bool = Field(
        False, description="Also run on faulty or unknown GPUs, never on busy ones. Admins only. Default: false."
    )


class DiagnosisRef(Input):
    id: Reference = Field(description="The diagnosis's id, as starting it gives it.")


class GetDiagnosis(DiagnosisRef):
    cursor: Cursor = None
    limit: int = Field(500, ge=1, le=500, description="Most findings in the reply, 1 to 500. Default: 500.")


class ListReadings(DiagnosisRef, Paged):
    node: str | None = Field(None, max_length=400, description="Only this host's readings. Default: all.")


def describe_diagnosis(run: Run, cursor: str | None = None, limit: int = 500) -> Diagnosis:
    record = Record.of(run)
    report = record.report
    findings, next_cursor = _page(sorted(report.findings, key=lambda each: each.kind != "fabric"), cursor, limit)
    return Diagnosis.of(
        run,
        **report.model_dump(include={"verdict", "rounds", "usual_gb_s", "notes"}),
        findings=findings,
        finding_count=len(report.findings),
        next_cursor=next_cursor,
        good_nodes=fold_hosts(report.good_nodes),
        bad_nodes=fold_hosts(report.bad_nodes),
        undecided=report.undecided[:_MOST_UNSETTLED],
        untested=report.untested[:_MOST_UNSETTLED],
        slurm_exclude=slurm_exclude(record),
        engine=record.engine,
        next_step=_next_step(run, record),
    )


def hostfile(record: Record) -> str:
    return "".join(f"{record.names[host].mpi} slots={record.names[host].slots}\n" for host in record.report.good_nodes)


def slurm_exclude(record: Record) -> str:
    return fold_hosts(record.names[host].slurm for host in record.to_exclude)


def _page(items: Sequence[Item], cursor: str | None, limit: int) -> tuple[list[Item], str | None]:
    start = int(cursor or 0)
    return list(items[start : start + limit]), str(start + limit) if start + limit < len(items) else None


def _next_step(run: Run, record: Record) -> str:
    report = record.report
    if run.running:
        return f"Wait for the findings: get_diagnosis with wait_seconds, or GET /diagnoses/{run.pk}."
    if record.to_exclude:
        return f"Exclude the named nodes and test the rest: exclude_and_retest, or POST /diagnoses/{run.pk}/retest."
    if report.findings:
        return report.findings[0].fix
    if report.verdict == "healthy":
        return ""
    if run.status == "cancelled":
        return "Search again, and let it finish."
    if report.undecided and len(report.good_nodes) > 1:
        return "Search again. Each search draws other pairs."
    return "Run the self-test (compute_cluster_selftest) and a test, whose causes name what slows or stops every node."


@operation(Role.OPERATOR)
def start_diagnosis(actor: Actor, request: StartDiagnosis) -> Diagnosis:
    """Starts a search for slow nodes, adapters and switches on idle machines, and returns it with status running."""
    cluster = find_live_cluster(actor, request.id)
    nodes = select_nodes(cluster, request.nodes)
    options = DiagnosisOptions.model_validate(request.model_dump(exclude={"id", "force"}))
    return describe_diagnosis(admit(actor, cluster, RunKind.DIAGNOSIS, options, nodes, force=request.force))


@operation(Role.VIEWER)
def get_diagnosis(actor: Actor, request: GetDiagnosis) -> Diagnosis:
    """Gives a search's progress and, once it has ended, its findings with their evidence."""
    return describe_diagnosis(find_run(actor, request.id, RunKind.DIAGNOSIS), request.cursor, request.limit)


@operation(Role.VIEWER)
def list_readings(actor: Actor, request: ListReadings) -> Page[StoredReading]:
    """Lists every measurement of a search, in the order in which they were made."""
    readings = Record.of(find_run(actor, request.id, RunKind.DIAGNOSIS)).readings
    chosen = [reading for reading in readings if not request.node or request.node in reading.nodes]
    items, next_cursor = _page(chosen, request.cursor, request.limit)
    return Page(items=items, next_cursor=next_cursor)


@operation(Role.OPERATOR)
def cancel_diagnosis(actor: Actor, request: DiagnosisRef) -> Diagnosis:
    """Stops a search and keeps what it measured. Waits up to 10 seconds for its processes to be gone."""
    run = cancel_and_wait(actor, find_run(actor, request.id, RunKind.DIAGNOSIS))
    return describe_diagnosis(run, limit=FIRST_FINDINGS)


def _ended(actor: Actor, request: DiagnosisRef) -> tuple[Run, Record]:
    run = find_run(actor, request.id, RunKind.DIAGNOSIS)
    record = Record.of(run)
    if not record.report.verdict:
        hint = "Wait for it to end." if run.running else "Start another search."
        raise Conflict(f"Diagnosis {run.pk} has no findings.", hint=hint)
    return run, record


@operation(Role.VIEWER)
def download_hostfile(actor: Actor, request: DiagnosisRef) -> Download:
    """Downloads the good nodes as an MPI hostfile."""
    run, record = _ended(actor, request)
    return Download(f"diagnosis-{run.pk}.hostfile", "text/plain; charset=utf-8", hostfile(record))


@operation(Role.VIEWER)
def download_exclude_list(actor: Actor, request: DiagnosisRef) -> Download:
    """Downloads the bad nodes as a list for Slurm's --exclude."""
    run, record = _ended(actor, request)
    return Download(f"diagnosis-{run.pk}.exclude", "text/plain; charset=utf-8", f"{slurm_exclude(record)}\n")


@operation(Role.OPERATOR)
def exclude_and_retest(actor: Actor, request: DiagnosisRef) -> Test:
    """Excludes the nodes that a search named or lost, and starts the full test on the rest of the cluster."""
    run, record = _ended(actor, request)
    cluster = find_live_cluster(actor, run.cluster_id or 0)
    included = {node.host for node in select_nodes(cluster, None)}
    if not record.to_exclude:
        raise Conflict(f"Diagnosis {run.pk} names no node to exclude.", hint="Run a test on the whole cluster instead.")
    if included <= set(record.to_exclude):
        raise Conflict("No node would be left to test.", hint="Have the nodes repaired, then test again.")
    require_free(cluster)
    if hosts := [host for host in record.to_exclude if host in included]:
        exclude_nodes(actor, ExcludeNodes(id=cluster.pk, hosts=hosts))
    return start_test(actor, StartTest(id=cluster.pk))
