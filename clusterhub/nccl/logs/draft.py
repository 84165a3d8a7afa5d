"""A run while its lines are still arriving."""

import re
from collections import Counter

from clusterhub.nccl.causes import MAX_EVIDENCE, Findings, explain
from clusterhub.nccl.logs.debug import MAX_HOSTS, DebugFacts
from clusterhub.nccl.logs.inference import infer_collective, infer_ranks
from clusterhub.nccl.logs.model import ParsedRun
from clusterhub.nccl.logs.table import Row
from clusterhub.nccl.result import Cause

_BINARY = re.compile(
    r"all_reduce|all_gather|reduce_scatter|alltoallv?|broadcast|reduce|sendrecv|scatter|gather|hypercube"
)


def collective_named(binary: str) -> str | None:
    match = _BINARY.search(binary)
    return match[0] if match else None


def version_text(code: int) -> str:
    """NCCL's version number as text. The minor version gained a digit at 2.9."""
    major, rest = divmod(code, 10_000 if code >= 10_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


class Draft:
    def __init__(self, findings: Findings) -> None:
        self.run = ParsedRun()
        self.findings = findings
        self.facts = DebugFacts()
        self.started = False
        self.banners = 0
        self.headers = 0
        self.spans_processes = False
        self.wrong_lines: list[str] = []
        self._rank_zero_lines: dict[tuple[str, str], str] = {}
        self._gpus: Counter[str] = Counter()
        self._largest: Row | None = None

    def add_rank(self, match: re.Match[str]) -> None:
        run, rank, host = self.run, int(match["rank"]), match["host"] or "unnamed"
        process = (host, match["pid"])
        if rank >= (run.ranks or 0):
            run.ranks, run.last_device = rank + 1, int(match["device"])
        run.groups = max(run.groups, int(match["group"] or 0) + 1)
        if max(len(run.hosts), len(self._gpus), len(self._rank_zero_lines)) >= MAX_HOSTS:
            return
        run.hosts[host] = run.hosts.get(host, 0) + 1
        if gpu := match["gpu"].strip():
            self._gpus[gpu] += 1
        if rank == 0:
            self._rank_zero_lines[process] = match.string
        elif process not in self._rank_zero_lines:
            self.spans_processes = True

    def add_row(self, row: Row, line: str) -> None:
        self.run.sizes.append(row.size)
        if row.size.wrong and len(self.wrong_lines) < MAX_EVIDENCE - 1:
            self.wrong_lines.append(line)
        if not self._largest or row.size.size_bytes > self._largest.size.size_bytes:
            self._largest = row

    def finish(self) -> ParsedRun:
        run = self.run
        run.gpu = next((gpu for gpu, _ in self._gpus.most_common(1)), None)
        run.backend, run.nccl_version = self.facts.backend, self.facts.version or run.nccl_version
        run.env, run.network = self.facts.env, self.facts.network()
        if self._largest:
            run.inferred_collective, run.inferred_ranks = infer_collective(self._largest), infer_ranks(self._largest)
        run.crashed = self.findings.fatal and not run.complete
        run.causes = self._causes()
        run.last_lines = self.findings.last_lines()
        return run

    def _causes(self) -> list[Cause]:
        run = self.run
        causes = [] if run.complete else self.findings.causes()  # What a finished run survived was only a warning.
        hosts = {host for host, _ in self._rank_zero_lines}
        # One rank 0 after another can also be a retry. Copies show by running side by side.
        if len(self._rank_zero_lines) > 1 and (len(hosts) > 1 or self.headers > 1 or self.banners > 1):
            causes.insert(0, explain("built_without_mpi", nodes=hosts, evidence=self._rank_zero_lines.values()))
        if run.wrong or run.out_of_bounds:
            causes.append(explain("wrong_values", evidence=self.wrong_lines))
        on_one_node = len(run.hosts) == 1 and sum(run.hosts.values()) == run.ranks
        if not on_one_node and (shortfall := self.facts.proven_shortfall()):
            causes.append(shortfall)
        return causes
