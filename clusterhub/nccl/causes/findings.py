"""Watches a launch's messages for the known causes."""

import re
from collections import Counter, deque
from functools import cache

from clusterhub.nccl.causes.catalogue import CATALOGUE, MAX_EVIDENCE, MAX_NODES, explain, shown
from clusterhub.nccl.result import Cause

_LAST_LINES = 12
_REPEATS_READ = 100
_MAX_WORDINGS = 10_000
_NO_DIGITS = str.maketrans("", "", "0123456789")

# Each line that the catalogue knows has one of these words, which spares all other lines the slow search.
_TROUBLE = re.compile(
    r"warn|err|fail|fatal|abort|denied|refus|unable|cannot|could ?n|not |no |invalid|out of|time ?out|timed out"
    r"|signal|killed|cancelled|exited|fault|traceback|usage|as root|mismatch|too old|insufficient|same gpu|duplicate"
    r"|has changed|direct launched|rlimit|unre|already filled"
    r"|undefined|exchange_id|unexpected|inbound|unsupported|unrecognized|fallen|busy|notready|not_ready"
)
_FATAL = re.compile(
    r"Test (?:\w+ )?(?:failure|timeout)|Traceback \(most|exited (?:on signal|with)|Exited with exit code"
    r"|CANCELLED AT|Segmentation fault|Invalid number of GPUs|\bKilled\b|MPI_ABORT"
)
_NO_WORDS = re.compile(r"\W*$")


@cache
def _signatures() -> list[tuple[str, re.Pattern[str]]]:
    """Compiled one by one: `re` finds a leading literal quickly, and an alternation slowly."""
    return [(code, re.compile(pattern)) for code, entry in CATALOGUE.items() for pattern in entry.patterns]


class Findings:
    def __init__(self) -> None:
        self.fatal = False
        self._nodes: dict[str, set[str]] = {}
        self._evidence: dict[str, list[str]] = {}
        self._repeats: Counter[int] = Counter()
        self._troubles: deque[str] = deque(maxlen=_LAST_LINES)
        self._lines: deque[str] = deque(maxlen=_LAST_LINES)

    def read(self, line: str, node: str) -> None:
        if _NO_WORDS.match(line) or "Permanently added" in line or "Errors with asterisks" in line:
            return
        self._lines.append(line)
        if self._is_flood(line, node):
            return
        if not _TROUBLE.search(line.lower()):
            return
        if line not in self._troubles:
            self._troubles.append(line)
        self.fatal = self.fatal or bool(_FATAL.search(line))
        for code, signature in _signatures():
            if match := signature.search(line):
                nodes, evidence = self._nodes.setdefault(code, set()), self._evidence.setdefault(code, [])
                if len(nodes) < MAX_NODES:
                    nodes.add(match[match.lastindex] if match.lastindex else node)
                if len(evidence) < MAX_EVIDENCE and line not in evidence:
                    evidence.append(line)
                return

    def _is_flood(self, line: str, node: str) -> bool:
        """Whether the node has already said this many times over, but for the numbers."""
        if len(self._repeats) > _MAX_WORDINGS:
            self._repeats.clear()
        wording = hash((node, line.translate(_NO_DIGITS)))
        self._repeats[wording] += 1
        return self._repeats[wording] > _REPEATS_READ

    def causes(self) -> list[Cause]:
        """In the order seen, except that errors which other failures bring about come last."""
        codes = sorted(self._nodes, key=lambda code: CATALOGUE[code].can_follow)
        return [explain(code, nodes=self._nodes[code], evidence=self._evidence[code]) for code in codes]

    def last_lines(self) -> list[str]:
        return [shown(line) for line in self._troubles or self._lines]
