"""The job of a diagnosis: claim the nodes, run the rounds, and store the findings."""

from collections.abc import Mapping, Sequence

from clusterhub.models import RunKind
from clusterhub.nccl.wording import bandwidth_text
from clusterhub.probes.inspection import Inspection
from clusterhub.search import Finding, Measured, Path, Round
from clusterhub.search.planner import MOST_PAIR_ROUNDS
from clusterhub.services.diagnosis.adapters import describe_adapters
from clusterhub.services.diagnosis.meter import Meter
from clusterhub.services.diagnosis.nccl_tests_meter import NcclTestsMeter
from clusterhub.services.diagnosis.preparation import names_of, survey_for
from clusterhub.services.diagnosis.pytorch_meter import PytorchMeter
from clusterhub.services.diagnosis.record import DiagnosisOptions, Record, stored
from clusterhub.services.diagnosis.rounds import run_rounds
from clusterhub.services.execution.claims import Claimed, claim
from clusterhub.services.execution.handler import WIND_DOWN_SECONDS
from clusterhub.services.execution.progress import Progress
from clusterhub.services.jobs import Job, Outcome, handles
from clusterhub.services.readings.refresh import refresh_nodes

_METERS: dict[str, type[Meter]] = {"nccl-tests": NcclTestsMeter, "pytorch": PytorchMeter}
# A large cluster makes thousands of launches that differ only in their hosts. The log has more of them.
_MOST_COMMANDS = 24


@handles(RunKind.DIAGNOSIS)
def run_diagnosis(job: Job) -> Outcome:
    options, nodes = DiagnosisOptions.model_validate(job.run.options), job.nodes
    with claim(job, job.cluster, nodes, options.max_seconds) as claimed:
        site = claimed.bed.site
        survey, traffic = survey_for(job.run, job.cluster, site, list(claimed.inspections.values()))
        watcher = _Watcher(job, Record(engine=site.engine, names=names_of(job.cluster, nodes, site)))
        deadline = claimed.deadline - min(WIND_DOWN_SECONDS, options.max_seconds / 5)
        with _METERS[site.engine](claimed.bed, deadline, job.stop, watcher.progress) as meter:
            report, history = run_rounds(survey, meter, traffic, watcher.measuring)
            out_of_time = meter.interrupted and not job.stop.is_set()
        _name_ports(job, claimed, [finding for finding in report.findings if finding.adapters])

    if out_of_time:
        report.summary += f" It reached its limit of {options.max_seconds} s."
    if len({member.gpus for member in site.members}) > 1:
        used = min(member.gpus for member in site.members)
        report.notes.append(f"The nodes differ in their number of GPUs, so only the first {used} of each were used.")
    record = watcher.keep(history)
    record.report, record.lost = report, list(meter.lost)
    job.save_result(record)
    return Outcome(report.verdict == "healthy", report.summary)


def _name_ports(job: Job, claimed: Claimed, findings: Sequence[Finding]) -> None:
    nodes = {node.host: node for node in job.nodes}
    suspects = [nodes[finding.nodes[0]] for finding in findings]
    after: Mapping[int, Inspection | None] = {}
    if suspects and not job.stop.is_set():
        shells = {node.pk: claimed.bed.shells[node.host] for node in suspects}
        after = {key: now.inspection for key, now in refresh_nodes(job.cluster, suspects, shells=shells).items()}
    for finding, node in zip(findings, suspects, strict=True):
        describe_adapters(finding, claimed.inspections[node.pk], after.get(node.pk))


class _Watcher:
    """Keeps the run's phase, log and readings current."""

    def __init__(self, job: Job, record: Record) -> None:
        self._job, self._record = job, record
        self._commands, self._wants_command = 0, True
        self.progress = Progress(on_log=self._log, on_command=self._command)

    def measuring(self, history: Sequence[Measured], step: Round, path: Path) -> None:
        self._job.save_result(self.keep(history))
        number = sum(measured.stage == step.stage for measured in history)
        what = {
            "alone": "measuring each node alone" + (" again" if number > 1 else ""),
            "pairs": f"round {number} of pairs",
            "groups": f"measuring groups of {len(step.teams[path][-1])} nodes",
        }[step.stage]
        done = min(self._record.report.rounds, MOST_PAIR_ROUNDS + 1) + list(step.teams).index(path) / len(step.teams)
        self._job.phase(f"{what}: {path}", max(done / (MOST_PAIR_ROUNDS + 2), self._job.run.progress))
        self._wants_command = True

    def keep(self, history: Sequence[Measured]) -> Record:
        record, readings = self._record, stored(history)
        for reading in readings[len(record.readings) :]:
            outcome = bandwidth_text(reading.busbw_gb_s) if reading.busbw_gb_s else f"failed: {reading.error}"
            self._log(
                f"[ClusterHub] {reading.stage} {reading.round}, {reading.path}, {' + '.join(reading.nodes)}: {outcome}"
            )
        record.readings = readings
        record.report.rounds = sum(measured.stage != "alone" for measured in history)
        return record

    def _log(self, line: str) -> None:
        self._job.log(f"{line}\n")

    def _command(self, command: str) -> None:
        if self._wants_command and self._commands < _MOST_COMMANDS:
            self._commands, self._wants_command = self._commands + 1, False
            self._job.add_command(command)
