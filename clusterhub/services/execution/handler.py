"""The job of a test: claim the nodes, drive the sweeps, and store the verdict."""

from dataclasses import replace

from clusterhub.models import RunKind
from clusterhub.nccl.engines.choice import CannotRun
from clusterhub.nccl.options import MAX_SECONDS, TestOptions
from clusterhub.nccl.result import SizeResult, TestResult, peak_busbw
from clusterhub.nccl.site import Site
from clusterhub.services.execution.claims import claim
from clusterhub.services.execution.driver import launch_of, run_test
from clusterhub.services.execution.progress import Progress
from clusterhub.services.jobs import Job, Outcome, handles
from clusterhub.services.verdicts.judging import bar_for

WIND_DOWN_SECONDS = 5
"""The end of max_seconds is kept for clearing the nodes, but never more than a fifth of it."""
_NO_ENGINE = ("pytorch_missing", "nccl_tests_missing", "no_gpu")


@handles(RunKind.TEST)
def run_test_job(job: Job) -> Outcome:
    options = TestOptions.model_validate(job.run.options)
    try:
        with claim(job, job.cluster, job.nodes, options.max_seconds, options.collective) as claimed:
            site, bar = claimed.bed.site, bar_for(job.cluster)
            planned = launch_of(site, options)
            so_far = TestResult(
                expected=bar.expected(planned),
                collective=options.collective,
                engine=site.engine,
                backend=site.backend,
                node_count=len(site.members),
            )
            job.save_result(so_far)
            seconds = claimed.seconds_left - min(WIND_DOWN_SECONDS, options.max_seconds / 5)
            report = run_test(claimed.bed, options, seconds, job.stop, _progress(job, so_far))
    except CannotRun as refusal:
        return _refused(job, options, refusal)

    launch = report.launch
    if job.stop.is_set():  # Also where a rank died of the hold being taken away before the stop was seen.
        launch = replace(launch, stopped="cancelled", note="")
    result = bar.judge(report.logs, launch)
    _name_as_registered(result, site)
    cut_by_choice = launch.stopped is not None and options.max_seconds < MAX_SECONDS
    full = job.run.full and not cut_by_choice
    job.save_result(result, peak_busbw_gb_s=result.peak_busbw_gb_s, rating=result.rating, full=full)
    # Losing every node at once points at the hub's own network.
    lost = {host for cause in launch.causes if cause.code == "connection_lost" for host in cause.nodes}
    return Outcome(bool(result.passed), result.summary, interrupted=len(lost) == len(site.members))


def _refused(job: Job, options: TestOptions, refusal: CannotRun) -> Outcome:
    """An engine that is there and broken counts against the cluster. One that was never installed does not."""
    causes = [] if job.stop.is_set() else list(refusal.causes)
    hurried = refusal.code == "check_timed_out" and options.max_seconds < MAX_SECONDS
    result = TestResult(summary=refusal.message, passed=False, ran_correctly=False, causes=causes)
    job.save_result(result, full=job.run.full and not hurried)
    return Outcome(False, refusal.message, interrupted=all(cause.code in _NO_ENGINE for cause in causes))


def _progress(job: Job, so_far: TestResult) -> Progress:
    def on_sizes(sizes: list[SizeResult], share: float) -> None:
        new = [size for size in sizes if size not in so_far.sizes]
        so_far.sizes, so_far.peak_busbw_gb_s = sizes, peak_busbw(sizes)
        job.save_result(so_far, peak_busbw_gb_s=so_far.peak_busbw_gb_s)
        job.emit("sizes", new)
        job.phase(job.run.phase, share)

    return Progress(
        on_phase=job.phase, on_log=lambda line: job.log(f"{line}\n"), on_command=job.add_command, on_sizes=on_sizes
    )


def _name_as_registered(result: TestResult, site: Site) -> None:
    """Logs name a node as it names itself, which may not be how the user knows it."""
    hosts = {member.toolchain.hostname.partition(".")[0]: member.host for member in site.members}
    if len(hosts) == len(site.members):
        hosts |= {member.host: member.host for member in site.members}
        for cause in result.causes:
            cause.nodes = list(dict.fromkeys(hosts.get(node, node) for node in cause.nodes))
