"""Starting and reading acceptance runs, and getting the report of any run."""

from django.template.loader import render_to_string
from pydantic import Field

from clusterhub import __version__
from clusterhub.models import Role, Run, RunKind
from clusterhub.services.actors import Actor
from clusterhub.services.downloads import Download
from clusterhub.services.jobs import queue
from clusterhub.services.lookup import find_live_cluster, find_run, select_nodes
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.readings.live_check import check_nodes, refusal_error
from clusterhub.services.reports.curve import curve_of
from clusterhub.services.reports.record import AcceptanceOptions, hosts_of
from clusterhub.services.reports.report import Findings, Report, findings_of, record_of, report_of, require_ended
from clusterhub.services.runs import RunRef

MOST_FAULTS_SHOWN = 12


class Digest(Findings):
    report_path: str | None = Field(
        description="The REST path of the report as HTML. Without .html it gives JSON, and without /api/v1 it opens "
        "in a browser that is logged in to the hub."
    )
    next_step: str = Field(description="What to do now.")


class StartAcceptance(AcceptanceOptions, Input):
    id: Reference = Field(description="Id or name of the cluster, or standalone instance, to accept.")
    force: bool = Field(
        False, description="Also put faulty or unknown GPUs under the load. Admins only. Default: false."
    )


class AcceptanceRef(Input):
    id: Reference = Field(description="The acceptance's id, as starting it gives it.")


def digest_of(run: Run) -> Digest:
    findings = findings_of(run, record_of(run))
    return Digest(
        **dict(findings) | {"faults": findings.faults[:MOST_FAULTS_SHOWN]},
        report_path=None if run.running else f"/api/v1/runs/{run.pk}/report.html",
        next_step=_next_step(findings),
    )


def _next_step(findings: Findings) -> str:
    if findings.status == "running":
        return f"Wait for the verdict: get_acceptance with wait_seconds, or GET /acceptances/{findings.id}."
    if findings.status == "cancelled" and not findings.faults:
        return "Run it again, and let it finish."
    if findings.verdict == "incomplete":
        return "Clear what kept a step from running, then run the acceptance again."
    if findings.status == "passed" and not findings.faults:
        return "Keep the report as the record of what was delivered."
    return "Send the report to the vendor. After the repair, include any excluded node again and run an acceptance."


def as_html(report: Report) -> str:
    gpus = report.hardware.gpus if report.hardware else {}
    context = {
        "report": report,
        "version": __version__,
        "measurements": [(each, each.test and curve_of(each.test)) for each in report.measurements],
        "faulty_inventory": {host: gpus[host] for host in hosts_of(report.faults) if gpus.get(host)},
    }
    return render_to_string("reports/report.html", context)


@operation(Role.OPERATOR)
def start_acceptance(actor: Actor, request: StartAcceptance) -> Digest:
    """Starts an acceptance: inspection, self-test, the full test, the slow-node search, and inspection again.

    GPUs that others are using refuse it. Machines that are down or faulty do not: they are what it is there to report.
    """
    if request.force:
        actor.require(Role.ADMIN)
    cluster = find_live_cluster(actor, request.id)
    nodes = select_nodes(cluster, request.nodes)
    queue.require_free(cluster)
    _, refusals = check_nodes(cluster, nodes, allow_faulty=True)
    if in_use := {host: refusal for host, refusal in refusals.items() if refusal[0] in ("occupied", "allocated")}:
        raise refusal_error(in_use, [node.host for node in nodes if node.host not in in_use])
    options = AcceptanceOptions(nodes=request.nodes)
    return digest_of(queue.enqueue(actor, cluster, RunKind.ACCEPTANCE, options, nodes, forced=request.force))


@operation(Role.VIEWER)
def get_acceptance(actor: Actor, request: AcceptanceRef) -> Digest:
    """Gives an acceptance's steps so far and, once it has ended, its verdict and first faulty parts."""
    return digest_of(find_run(actor, request.id, RunKind.ACCEPTANCE))


@operation(Role.OPERATOR)
def cancel_acceptance(actor: Actor, request: AcceptanceRef) -> Digest:
    """Asks an acceptance to stop. It shows as cancelled once its processes are gone."""
    run = find_run(actor, request.id, RunKind.ACCEPTANCE)
    queue.request_cancel(actor, run)
    return digest_of(run)


@operation(Role.VIEWER)
def get_report_digest(actor: Actor, request: RunRef) -> Digest:
    """Gives the heart of a run's vendor report, and where to get the whole."""
    run = find_run(actor, request.id)
    require_ended(run)
    return digest_of(run)


@operation(Role.VIEWER)
def get_report(actor: Actor, request: RunRef) -> Report:
    """Gives the vendor report of any run that has ended. Only tuning variables keep their values."""
    return report_of(find_run(actor, request.id))


@operation(Role.VIEWER)
def download_report(actor: Actor, request: RunRef) -> Download:
    """Downloads the vendor report as one printable HTML file, which loads nothing and runs no script."""
    report = get_report(actor, request)
    return Download(f"{_file_stem(report)}.html", "text/html; charset=utf-8", as_html(report))


@operation(Role.VIEWER)
def download_report_json(actor: Actor, request: RunRef) -> Download:
    """Downloads the vendor report as a JSON file."""
    report = get_report(actor, request)
    return Download(f"{_file_stem(report)}.json", "application/json", report.model_dump_json(indent=1))


def _file_stem(report: Report) -> str:
    return f"{report.cluster or 'imported'}-{report.kind}-{report.id}".replace(" ", "-")
