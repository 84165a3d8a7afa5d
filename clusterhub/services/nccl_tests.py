"""Starting, reading, listing and cancelling tests."""

from typing import Any

from pydantic import Field

from clusterhub.models import Cluster, Role, Run, RunKind
from clusterhub.nccl.options import TestOptions
from clusterhub.nccl.result import Rating, TestResult
from clusterhub.services.actors import Actor
from clusterhub.services.admission import admit
from clusterhub.services.lookup import find_live_cluster, find_run, select_nodes
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.paging import Page
from clusterhub.services.runs import RunFilter, RunState, cancel_and_wait, page_of_runs

MAX_COMMAND_SHOWN = 4000


class TestLine(RunState):
    name: str = Field(description="The name of an imported log. Otherwise empty.")
    collective: str | None = Field(description="The collective, such as all_reduce.")
    full: bool = Field(description="A default all-reduce on all machines, which alone can change the cluster's status.")
    imported: bool = Field(description="True if the hub read it from a log instead of running it.")
    peak_busbw_gb_s: float | None = Field(description="The highest bus bandwidth measured, in GB/s.")
    rating: Rating = Field(description="How that compares with the expected figure.")


class Test(TestLine):
    options: dict[str, Any] = Field(description="What was asked for.")
    command: str = Field(description="The commands that ran, cut at 4,000 characters. The test's page has them whole.")
    result: TestResult = Field(description="The measurements so far and, at the end, the verdict.")
    next_step: str = Field(description="What to do now.")


class StartTest(TestOptions, Input):
    id: Reference = Field(description="Id or name of the cluster, or standalone instance, to test.")
    force: bool = Field(
        False, description="Also run on faulty or unknown GPUs, never on busy ones. Admins only. Default: false."
    )


class TestRef(Input):
    id: Reference = Field(description="The test's id, as starting or listing tests gives it.")


def _line_fields(run: Run) -> dict[str, Any]:
    return {
        "name": run.name,
        "collective": run.options.get("collective"),
        "full": run.full,
        "imported": run.imported,
        "peak_busbw_gb_s": run.peak_busbw_gb_s,
        "rating": run.rating or "inconclusive",
    }


def describe_test(run: Run) -> Test:
    result = TestResult.model_validate(run.result or {})
    if not run.running and result.summary != run.summary:  # It ended before a verdict, or in spite of one.
        result.summary, result.note = run.summary, result.note or run.summary
        result.passed = run.status == "passed"
    return Test.of(
        run,
        **_line_fields(run),
        options=run.options,
        command=run.command[:MAX_COMMAND_SHOWN],
        result=result,
        next_step=_next_step(run, result),
    )


def last_test(cluster: Cluster) -> Run | None:
    return cluster.runs.filter(kind=RunKind.TEST, imported=False).select_related("environment").order_by("-pk").first()


def failed_on_bandwidth(run: Run) -> bool:
    baseline = (run.result or {}).get("baseline") or {}
    return run.status == "failed" and (run.rating == "low" or baseline.get("outcome") == "failed")


def _next_step(run: Run, result: TestResult) -> str:
    if run.running:
        return f"Wait for the verdict: get_nccl_test with wait_seconds, or GET /tests/{run.pk}."
    if run.status != "failed" or run.imported:
        return ""
    if result.causes:
        return f"{result.causes[0].fix} Then test again."
    if failed_on_bandwidth(run):
        return f"Find the slow node, adapter or switch: find_slow_nodes, or POST /clusters/{run.cluster_id}/diagnoses."
    return f"Run the self-test (compute_cluster_selftest, or POST /clusters/{run.cluster_id}/selftest) and test again."


@operation(Role.OPERATOR)
def start_test(actor: Actor, request: StartTest) -> Test:
    """Starts a test on machines that are up and idle, and returns it at once with status running."""
    cluster = find_live_cluster(actor, request.id)
    nodes = select_nodes(cluster, request.nodes)
    options = TestOptions.model_validate(request.model_dump(exclude={"id", "force"}))
    full = options.is_default and set(nodes) == set(cluster.nodes.filter(excluded=False))
    return describe_test(admit(actor, cluster, RunKind.TEST, options, nodes, force=request.force, full=full))


@operation(Role.VIEWER)
def get_test(actor: Actor, request: TestRef) -> Test:
    """Gives a test with its measurements so far and, once it has ended, its verdict."""
    return describe_test(find_run(actor, request.id, RunKind.TEST))


@operation(Role.VIEWER)
def list_tests(actor: Actor, request: RunFilter) -> Page[TestLine]:
    """Lists tests, newest first, without their per-size rows."""
    runs, cursor = page_of_runs(actor, request, RunKind.TEST)
    return Page(items=[TestLine.of(run, **_line_fields(run)) for run in runs], next_cursor=cursor)


@operation(Role.OPERATOR)
def cancel_test(actor: Actor, request: TestRef) -> Test:
    """Stops a test and keeps what it measured. Waits up to 10 seconds for its processes to be gone."""
    return describe_test(cancel_and_wait(actor, find_run(actor, request.id, RunKind.TEST)))
