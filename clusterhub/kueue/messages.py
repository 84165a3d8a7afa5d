"""Kueue's reasons for giving a pod set no flavor, in the wordings of old and new releases."""

import re
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from clusterhub.kueue.results import CauseCode
from clusterhub.schedulers.kubernetes import quantity


class Obstacle(NamedTuple):
    """One reason why one pod set cannot have one flavor."""

    code: CauseCode
    pod_set: str
    flavor: str = ""
    resource: str = ""
    detail: str = ""
    request: Decimal | None = None  # With what earlier pod sets took from the same flavor.
    own_request: Decimal | None = None
    maximum: Decimal | None = None
    missing: Decimal | None = None
    # Old releases said the same of a full queue and of one that is too small.
    ambiguous: bool = False


_POD_SET = re.compile(r"couldn't assign flavors (?:to pod set|for pod ?set) ([^\s:]{1,253}): ", re.IGNORECASE)
_PARTS = {
    "RESOURCE": r"(?P<resource>[\w./-]{1,317})",
    "FLAVOR": r"\"?(?P<flavor>[\w-]{1,253}(?:\.[\w-]{1,253}){0,20})\"?",
    "AMOUNT": r"[0-9]{1,30}(?:\.[0-9]{1,9})?(?:[KMGTPE]i|[numkMGTPE]|e[0-9]{1,2})?",
}
_TOO_BIG = "insufficient quota for RESOURCE in flavor FLAVOR"
_MAXIMUM = r" > maximum capacity \((?P<maximum>AMOUNT)\)"
_MORE = r", (?P<missing>AMOUNT) more needed(?: after borrowing)?"
_CLAUSES: list[tuple[CauseCode, str, str]] = [
    ("exceeds_max_quota", rf"{_TOO_BIG}, request > maximum capacity \((?P<request>AMOUNT) > (?P<maximum>AMOUNT)\)", ""),
    (
        "exceeds_max_quota",
        rf"{_TOO_BIG}, previously considered podsets requests \((?P<earlier>AMOUNT)\)"
        rf" \+ current podset request \((?P<own_request>AMOUNT)\){_MAXIMUM}",
        "",
    ),
    ("exceeds_max_quota", rf"{_TOO_BIG}, one pod per zero-count podset request \((?P<request>AMOUNT)\){_MAXIMUM}", ""),
    ("exceeds_max_quota", "insufficient quota for RESOURCE (?:in )?flavor FLAVOR in ClusterQueue", ""),
    (
        "waiting_for_quota",
        f"insufficient (?:unused )?quota (?P<ambiguous>in cohort )?for RESOURCE (?:in )?flavor FLAVOR{_MORE}",
        "",
    ),
    ("waiting_for_quota", "(?P<ambiguous>borrowing limit) for RESOURCE (?:in )?flavor FLAVOR exceeded", ""),
    ("resource_not_covered", "resource RESOURCE unavailable in ClusterQueue", ""),
    (
        "flavor_mismatch",
        r"untolerated taint \{?(?P<taint>[^,]{1,500}?)\}? in flavor FLAVOR",
        "has the taint {taint}, which the pods do not tolerate",
    ),
    (
        "flavor_mismatch",
        "flavor FLAVOR doesn't match (?:with )?node affinity",
        "has node labels that conflict with the pods' node selector or affinity",
    ),
    ("flavor_mismatch", "flavor FLAVOR not found", "does not exist"),
    (
        "flavor_mismatch",
        "skipping flavor FLAVOR due to WorkloadAllowedResourceFlavorAnnotation annotation",
        "is ruled out by the workload's allowed-flavor annotation",
    ),
    (
        "flavor_mismatch",
        r"could not assign FLAVOR flavor since the original workload is assigned: [\w.-]{1,253}",
        "is not the flavor that the running part of this elastic job has",
    ),
    (
        "flavor_mismatch",
        "Flavor FLAVOR does not support TopologyAwareScheduling",
        "has no topology, but the pods ask for one",
    ),
    (
        "flavor_mismatch",
        "Flavor FLAVOR supports only TopologyAwareScheduling",
        "takes only pods that ask for a topology",
    ),
    (
        "flavor_mismatch",
        "Flavor FLAVOR does not contain the requested level",
        "lacks the topology level that the pods ask for",
    ),
    (
        "topology_does_not_fit",
        "(?P<said>Flavor FLAVOR information missing in TAS cache|no topology domains at level:? [^,; ]{1,317})",
        "{said}",
    ),
    # The counts of excluded nodes that follow are free text, so this takes the rest of the pod set's part.
    (
        "topology_does_not_fit",
        r"(?P<said>topology \"?[\w.-]{1,253}\"? (?:doesn't allow|allows) to fit .*)",
        "{said}",
    ),
]
_PATTERNS = [
    (code, re.compile(re.sub("|".join(_PARTS), lambda part: _PARTS[part[0]], pattern)), detail)
    for code, pattern, detail in _CLAUSES
]
_SEPARATOR = re.compile(r"[,;.] ")
_TAINT_FIELDS = re.compile(r"(\S+) (\S*) ?(No\w+)(?: .*)?")


@lru_cache(maxsize=1024)
def read_obstacles(message: str) -> tuple[Obstacle, ...]:
    """The obstacles in a QuotaReserved message. A clause in no known wording becomes an `unknown` one."""
    _, *parts = _POD_SET.split(message)
    found: list[Obstacle] = []
    for pod_set, text in zip(parts[::2], parts[1::2], strict=True):
        text, position = text.rstrip("; "), 0
        # Clauses hold commas of their own, so each is matched where the last one ended.
        while position < len(text) and not text.startswith("Pending the ", position):
            for code, pattern, detail in _PATTERNS:
                if match := pattern.match(text, position):
                    found.append(_obstacle(code, pod_set, match.groupdict(), detail))
                    break
            separator = _SEPARATOR.search(text, match.end() if match else position)
            if not match:
                found.append(Obstacle("unknown", pod_set, detail=text[position : separator and separator.start()]))
            position = separator.end() if separator else len(text)
    return tuple(found)


def _obstacle(code: CauseCode, pod_set: str, said: dict[str, str | None], detail: str) -> Obstacle:
    request, own, earlier, maximum, missing = (
        quantity(said[name]) if said.get(name) else None
        for name in ("request", "own_request", "earlier", "maximum", "missing")
    )
    # Go prints a taint as {key value effect <nil>}.
    if taint := _TAINT_FIELDS.fullmatch(said.get("taint") or ""):
        said["taint"] = f"{taint[1]}{'=' if taint[2] else ''}{taint[2]}:{taint[3]}"
    return Obstacle(
        code,
        pod_set,
        flavor=said.get("flavor") or "",
        resource=said.get("resource") or "",
        detail=detail.format_map(said),
        request=request if own is None else own + (earlier or 0),
        own_request=own,
        maximum=maximum,
        missing=missing,
        ambiguous=bool(said.get("ambiguous")),
    )
