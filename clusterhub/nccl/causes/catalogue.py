"""The known causes, read from catalogue.toml."""

import tomllib
from collections.abc import Iterable
from importlib.resources import files
from itertools import islice

from pydantic import BaseModel

from clusterhub.hosts import natural_order
from clusterhub.nccl.result import Cause

MAX_EVIDENCE = 5
MAX_NODES = 64
MAX_LINE_SHOWN = 400


class Entry(BaseModel, extra="forbid"):
    explanation: str
    fix: str
    patterns: list[str] = []
    can_follow: bool = False


CATALOGUE = {
    code: Entry(**entry)
    for code, entry in tomllib.loads((files(__package__) / "catalogue.toml").read_text("utf-8")).items()
}


def explain(code: str, *, nodes: Iterable[str] = (), evidence: Iterable[str] = ()) -> Cause:
    entry = CATALOGUE[code]
    return Cause(
        code=code,
        explanation=entry.explanation,
        fix=entry.fix,
        nodes=sorted(set(filter(None, nodes)), key=natural_order)[:MAX_NODES],
        evidence=list(islice(dict.fromkeys(map(shown, evidence)), MAX_EVIDENCE)),
    )


def shown(line: str) -> str:
    return line.strip()[:MAX_LINE_SHOWN]


def merged(causes: Iterable[Cause]) -> list[Cause]:
    """One cause for each code, in the order first seen."""
    by_code: dict[str, Cause] = {}
    for cause in causes:
        first = by_code.setdefault(cause.code, cause.model_copy())
        first.nodes = sorted({*first.nodes, *cause.nodes}, key=natural_order)[:MAX_NODES]
        first.evidence = list(dict.fromkeys(first.evidence + cause.evidence))[:MAX_EVIDENCE]
    return list(by_code.values())
