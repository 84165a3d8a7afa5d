"""Objects from what people paste: a status alone, `kubectl describe` output, or one of Kueue's messages."""

import re
from collections.abc import Iterator

from clusterhub.schedulers.kubernetes import Object

_FIELD = re.compile(r"^( {0,40})([A-Z][A-Za-z ]{0,30}):[ \t]*(.*)$", re.MULTILINE)
_MESSAGE = re.compile(
    r"(?:couldn.t assign flavors |(?:Local|Cluster)Queue \S{1,253} (?:doesn.t exist|is inactive|is stopped|not found)"
    r"|[Ww]orkload namespace doesn.t match).*",
    re.DOTALL,
)
_ENTRY_FIELDS = ("Type", "Status", "Reason", "Message", "State", "Name", "Last Transition Time")


def from_status(document: Object) -> Object | None:
    """Gives a kind to an object that was cut down to its status, or to the inside of that."""
    status = document.get("status", document)
    if not isinstance(status, dict) or not isinstance(status.get("conditions"), list):
        return None
    by_type = {str(each.get("type")): each for each in status["conditions"] if isinstance(each, dict)}
    if by_type.keys() & {"QuotaReserved", "Admitted", "Evicted", "Finished"}:
        kind = "Workload"
    elif active := by_type.get("Active"):
        local = re.search(r"^ClusterQueue|submit|[Ll]ocalQueue", f"{active.get('reason')} {active.get('message')}")
        kind = "LocalQueue" if local else "ClusterQueue"
    else:
        return None
    return {**document, "kind": kind, "status": status}


def from_text(text: str) -> Iterator[Object]:
    found = False
    for block in re.split(r"^(?=Name: )", text, flags=re.MULTILINE):
        if described := _described(block):
            found = True
            yield described
    if not found and (message := _MESSAGE.search(text)):
        condition = {"type": "QuotaReserved", "status": "False", "message": message[0].strip().rstrip("'\"")}
        yield {"kind": "Workload", "status": {"conditions": [condition]}}


def _described(block: str) -> Object | None:
    """Only names, conditions and checks: `describe` mangles the keys of everything else."""
    top: dict[str, str] = {}
    entries: list[dict[str, str]] = [{}]
    depth = 0
    for indent, key, value in _FIELD.findall(block):
        value = value.strip()
        if value and (not indent or key in ("Queue Name", "Cluster Queue", "Active")):
            top.setdefault(key, value)
        if key in entries[-1] or len(indent) != depth:
            entries.append({})
        if key in _ENTRY_FIELDS and (value or key == "Message"):
            entries[-1][key], depth = value, len(indent)
    lowered = [{key.lower(): value for key, value in entry.items()} for entry in entries]
    status = {
        "conditions": [entry for entry in lowered if {"type", "status"} <= entry.keys()],
        "admissionChecks": [entry for entry in lowered if {"name", "state"} <= entry.keys()],
    }
    document: Object = {"metadata": {"name": top.get("Name"), "namespace": top.get("Namespace")}, "status": status}
    kind = top.get("Kind") or (from_status(document) or {}).get("kind")
    if kind == "Workload":
        document["spec"] = {"queueName": top.get("Queue Name"), "active": top.get("Active")}
    elif kind == "LocalQueue":
        document["spec"] = {"clusterQueue": top.get("Cluster Queue")}
    elif kind != "ClusterQueue":
        return None
    return {**document, "kind": kind}
