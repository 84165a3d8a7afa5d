"""What an acceptance run keeps, and the verdict that follows from it."""

from collections.abc import Iterable
from typing import Literal, Self

from humanize import precisedelta
from pydantic import BaseModel, ConfigDict, Field

from clusterhub.hosts import short_hosts
from clusterhub.models import Run
from clusterhub.nccl.options import Hosts
from clusterhub.probes.selftest import CheckStatus
from clusterhub.services.reports.evidence import FaultyPart, Hardware

Verdict = Literal["accepted", "rejected", "incomplete"]
STEPS = ("Inspection", "Self-test", "Full test", "Slow-node search", "Second inspection")


class AcceptanceOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    nodes: Hosts = Field(
        None,
        description='The machines to accept, by host as registered: a list, or a range such as "gpu-[01-16]". '
        "Default: every machine that is not excluded.",
    )


class Check(BaseModel):
    step: str = Field(description=f"One of: {', '.join(STEPS)}.")
    status: CheckStatus = Field(description="fail rejects the cluster, and unknown leaves the acceptance incomplete.")
    summary: str = Field(description="The outcome in words.")
    details: list[str] = Field([], description="What was found, or could not be checked.")
    run_id: int | None = Field(None, description="The test or diagnosis that was run for it.")


class Record(BaseModel):
    checks: list[Check] = []
    faults: list[FaultyPart] = []
    hardware: Hardware | None = None  # As it was before the load.
    load_seconds: float = 0

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls.model_validate(run.result or {})

    @property
    def verdict(self) -> Verdict:
        statuses = {check.status for check in self.checks}
        if "fail" in statuses:
            return "rejected"
        return "incomplete" if "unknown" in statuses or len(self.checks) < len(STEPS) else "accepted"

    @property
    def summary(self) -> str:
        if self.verdict == "accepted":
            caveats = [check.summary for check in self.checks if check.status == "warn"]
            return " ".join([f"Accepted: no fault was found in {duration_text(self.load_seconds)} of load.", *caveats])
        if self.faults:
            hosts, (first, *others) = hosts_of(self.faults), self.faults
            problem = first.problem if first.host in first.problem else f"{first.host}: {first.problem}"
            rest = f" In all, {len(self.faults)} faults were found on {short_hosts(hosts)}." if others else ""
            return f"Rejected. {problem}{rest}"
        status = "fail" if self.verdict == "rejected" else "unknown"
        reasons = [check.summary for check in self.checks if check.status == status]
        return " ".join([f"{self.verdict.capitalize()}.", *reasons[:2]])


def hosts_of(faults: Iterable[FaultyPart]) -> list[str]:
    return list(dict.fromkeys(fault.host for fault in faults))


def duration_text(seconds: float) -> str:
    return precisedelta(max(round(seconds), 1), format="%d")
