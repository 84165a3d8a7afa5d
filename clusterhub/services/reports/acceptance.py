"""The job of an acceptance: inspect, self-test, run the full test, search, and inspect again."""

from collections import defaultdict
from collections.abc import Iterable

from clusterhub.hosts import short_hosts
from clusterhub.models import Node, Run, RunKind, RunStatus
from clusterhub.nccl.options import TestOptions
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.selftest import CheckStatus
from clusterhub.probes.strain import strain_between
from clusterhub.search.model import NETWORK
from clusterhub.services.diagnosis.record import DiagnosisOptions
from clusterhub.services.diagnosis.record import Record as DiagnosisRecord
from clusterhub.services.jobs import Job, Outcome, handles
from clusterhub.services.readings.health import only_through_slurm
from clusterhub.services.readings.live_check import Refusals, check_nodes
from clusterhub.services.readings.selftest import selftest_of
from clusterhub.services.readings.stored import NodeReading
from clusterhub.services.reports.evidence import FaultyPart, FoundBy, hardware_of, parts_named_by, parts_of
from clusterhub.services.reports.record import STEPS, Check, Record, duration_text, hosts_of

MOST_DETAILS = 12
# These say that the hub has not been let in, which is no fault of the machine.
_NO_ACCESS = ("ssh_login_denied", "host_key_")

Result = tuple[CheckStatus, str, list[str]]


@handles(RunKind.ACCEPTANCE)
def run_acceptance(job: Job) -> Outcome:
    acceptance = _Acceptance(job)
    record = acceptance.record
    steps = (acceptance.inspect, acceptance.self_test, acceptance.test, acceptance.search, acceptance.inspect_again)
    for name, step in zip(STEPS, steps, strict=True):
        job.phase(name.lower(), len(record.checks) / len(STEPS))
        acceptance.step_run = None
        status, summary, details = step()
        if job.stop.is_set():
            break
        if len(details) > MOST_DETAILS:
            details[MOST_DETAILS:] = [f"And {len(details) - MOST_DETAILS} more."]
        run_id = acceptance.step_run.pk if acceptance.step_run else None
        record.checks.append(Check(step=name, status=status, summary=summary, details=details, run_id=run_id))
        job.log("".join(f"{line}\n" for line in [f"{name}: {status}. {summary}", *(f"  {line}" for line in details)]))
        job.save_result(record)
        if acceptance.step_run:
            job.add_command(f"# {name}: see {acceptance.step_run.kind} {run_id}, or the report.")
    return Outcome(record.verdict == "accepted", record.summary)


class _Acceptance:
    """A node that is down or faulty rejects the cluster. The others are still measured, so one report has it all."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.record = Record()
        self.before: dict[str, Inspection] = {}
        self.loaded: list[Node] = []
        self.test_was_low = False
        self.step_run: Run | None = None

    def inspect(self) -> Result:
        cluster, nodes, forced = self.job.cluster, self.job.nodes, self.job.run.forced
        readings, refusals = self._read(nodes)
        self.before = {node.host: reading.inspection for node, reading in readings.items() if reading.inspection}
        self.record.hardware = hardware = hardware_of(cluster, nodes, self.before)
        self.record.faults = [*_silent(readings, "It does not answer."), *hardware.faults]
        reasons = {host: reason for host, (_, reason) in refusals.items()}
        for host, found in self.before.items():  # Such a node would fail the test, and so hide the others' speed.
            if not forced and (found.gpu_count or 0) < (cluster.gpus_per_node or 0):
                reasons.setdefault(host, "It is short of GPUs.")
        self.loaded = [node for node in nodes if node.host not in reasons]

        details = _grouped((host, f"Left out of the load. {reason}") for host, reason in reasons.items())
        warnings = [(host, f.message) for host, n in self.before.items() for f in n.faults if f.severity == "warning"]
        details += _grouped(warnings) + [odd.sentence for odd in hardware.odd_ones]
        if faulty := hosts_of(self.record.faults):
            return "fail", f"Down, faulty or short of the order: {short_hosts(faulty)}.", details
        if reasons:
            return "unknown", f"Could not be tested: {short_hosts(list(reasons))}.", details
        # Or "Accepted" would read as the check of a repair, while the repaired node was still excluded.
        if excluded := [node.host for node in cluster.nodes.filter(excluded=True) if node not in readings]:
            return "warn", f"Excluded, and so not checked: {short_hosts(excluded)}.", details
        if details:
            return "warn", "The inspection found no fault, but has remarks.", details
        return "ok", f"{_count(nodes)} answered, with no fault.", []

    def self_test(self) -> Result:
        if not self.loaded:
            return _NO_NODE
        checks = [check for check in selftest_of(self.job.cluster, self.loaded).checks if check.status != "ok"]
        details = [f"{check.hosts}: {check.message} {check.fix}".strip() for check in checks]
        # What stops a test may be the user's own set-up, so only the test itself can reject a cluster.
        if blocking := next((check for check in checks if check.status == "fail"), None):
            return "unknown", f"The self-test failed on {blocking.hosts}: {blocking.message}", details
        if checks:
            return "warn", "The self-test has remarks.", details
        return "ok", "Nothing stands in the way of a test.", []

    def test(self) -> Result:
        if not self.loaded:
            return _NO_NODE
        everyone = set(self.loaded) == set(self.job.cluster.nodes.filter(excluded=False))
        run = self.step_run = self.job.run_step(RunKind.TEST, TestOptions(), self.loaded, full=everyone)
        self.test_was_low = run.rating == "low"
        if run.peak_busbw_gb_s is not None:
            self.record.load_seconds += run.seconds or 0
        if run.status != RunStatus.PASSED:
            return "unknown" if run.interrupted else "fail", run.summary, []
        if run.rating != "good":
            return "warn", f"The speed was not judged. {run.summary}", []
        return "ok", run.summary, []

    def search(self) -> Result:
        if not self.loaded:
            return _NO_NODE
        if len(self.loaded) == 1:
            return "ok", "Not needed: the full test has measured the only node.", []
        options = DiagnosisOptions(larger_groups=self.test_was_low)
        run = self.step_run = self.job.run_step(RunKind.DIAGNOSIS, options, self.loaded)
        diagnosis = DiagnosisRecord.of(run)
        report = diagnosis.report
        if any(reading.busbw_gb_s for reading in diagnosis.readings):
            self.record.load_seconds += run.seconds or 0
        self.record.faults += parts_named_by(report, self.record.hardware.gpus if self.record.hardware else {})
        details = _grouped((each.node, each.reason) for each in report.undecided + report.untested)
        if report.findings or report.verdict == "evenly_slow":
            return "fail", run.summary, details
        if run.status == RunStatus.PASSED:
            return "ok", run.summary, details
        # Two nodes have no third to be compared with, however often they are searched.
        only_a_pair = len(self.loaded) == 2 and str(NETWORK) in report.usual_gb_s and not report.untested
        return "warn" if only_a_pair else "unknown", run.summary, details

    def inspect_again(self) -> Result:
        if not self.record.load_seconds:
            return "unknown", "No load ran.", []
        readings, _ = self._read(self.loaded)
        faults = _silent(readings, "It stopped answering.", found_by="load")
        unchecked = []
        for node, reading in readings.items():
            if reading.inspection:
                strain = strain_between(self.before[node.host], reading.inspection)
                faults += parts_of(node.host, self.before[node.host], strain.faults, "load")
                unchecked += [(node.host, f"Not checked: {what}.") for what in strain.unchecked]
        self.record.faults += faults
        details = _grouped([*((fault.host, fault.problem) for fault in faults), *unchecked])
        load = f"{duration_text(self.record.load_seconds)} of load"
        if faults:
            return "fail", f"New faults appeared in {load}: {short_hosts(hosts_of(faults))}.", details
        if unread := [node.host for node, reading in readings.items() if not reading.inspection]:
            return "unknown", f"Could not be read after the load: {short_hosts(unread)}.", details
        if unchecked:
            return "warn", " ".join(_grouped(unchecked)), []
        return "ok", f"No new Xid, uncorrectable ECC error, link flap or thermal slowdown in {load}.", []

    def _read(self, nodes: list[Node]) -> tuple[dict[Node, NodeReading], Refusals]:
        readings, refusals = check_nodes(self.job.cluster, nodes, allow_faulty=self.job.run.forced, may_allocate=True)
        return {node: readings[node.pk] for node in nodes}, refusals


_NO_NODE: Result = "unknown", "Not run: no node could take the load.", []


def _silent(readings: dict[Node, NodeReading], problem: str, found_by: FoundBy = "inspection") -> list[FaultyPart]:
    return [
        FaultyPart(host=node.host, found_by=found_by, problem=problem, evidence=[reading.error.message])
        for node, reading in readings.items()
        if reading.error and not reading.error.code.startswith(_NO_ACCESS) and not only_through_slurm(reading)
    ]


def _grouped(remarks: Iterable[tuple[str, str]]) -> list[str]:
    """One line for all the hosts of which the same is said."""
    hosts = defaultdict(list)
    for host, remark in remarks:
        hosts[remark].append(host)
    return [f"{short_hosts(some)}: {remark}" for remark, some in hosts.items()]


def _count(nodes: list[Node]) -> str:
    return "The node" if len(nodes) == 1 else f"All {len(nodes)} nodes"
