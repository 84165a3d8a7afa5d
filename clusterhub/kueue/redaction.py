"""Keeps secrets out of bundles.

People put secrets in environment values, arguments, headers and any free field of a job, so the text in a job's spec is
kept only where it is known to bear on scheduling.
"""

import json
import re
from collections import defaultdict
from typing import Any

from clusterhub.kueue.objects import GROUP
from clusterhub.schedulers.kubernetes import Object

REDACTED = "REDACTED"
# Shorter values, such as "true" or "eth0", would blot out words everywhere.
SHORTEST_SOUGHT = 6

_KEPT_WHOLE = {
    *("resources", "overhead", "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints"),
    *("topologyRequest", "schedulingGates", "priorityClassRef", "resourceClaims", "selector", "labels", "valueFrom"),
}
_KEPT_TEXT = {
    *("name", "namespace", "kind", "apiVersion", "image", "imagePullPolicy", "restartPolicy", "completionMode"),
    *("queueName", "priorityClassName", "priorityClassSource", "preemptionPolicy", "schedulerName", "managedBy"),
    *("nodeName", "runtimeClassName", "serviceAccountName", "claimName", "mountPath", "groupName", "creationTimestamp"),
}
_CONTROLLER_FLAG = re.compile(r"--(feature-gates|config|zap-log-level|v)=[\w=,./-]*")
_PLATFORM_ANNOTATION = re.compile(r"([\w.-]+\.)?(x-k8s\.io|k8s\.io|kubernetes\.io|openshift\.io|nvidia\.com)/.*")
_COPIES = re.compile(r".*/(last-applied-configuration|change-cause|original-.*)")
_FREE_TEXT = re.compile(r".*(message|error)|note|reason", re.IGNORECASE)
# An error can print a whole pod, as Go or as JSON, and that of a job which is gone has no values to be sought.
_PRINTED_POD = re.compile(r"""\b(?:(?:Env|Args|Command):\[|(?:env|args|command)\\*": ?\[).*""")
_UNCHANGED_SPECS = {"Node", "Namespace", "LimitRange", "CustomResourceDefinition", "Kueue"}


class Redactor:
    """First `strip` every object, then `scrub` every object and text: a value seen late may be repeated early."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._names: set[str] = set()
        self._lengths: dict[str, set[int]] = defaultdict(set)

    def strip(self, raw: Object) -> Object:
        kind, metadata = raw.get("kind"), raw.get("metadata") or {}
        self._names.update([metadata.get("name", ""), metadata.get("namespace", "")])
        is_setting = kind != "Workload" and str(raw.get("apiVersion")).startswith(f"{GROUP}/")
        stripped = {**raw, "metadata": {key: value for key, value in metadata.items() if key != "managedFields"}}
        if "spec" in raw and not (is_setting or kind in _UNCHANGED_SPECS):
            stripped["spec"] = self._spec(raw["spec"], "")
        return stripped

    def scrub(self, value: Any, key: str = "") -> Any:
        if isinstance(value, list):
            return [self.scrub(item, key) for item in value]
        if not isinstance(value, dict):
            return self.scrub_text(value) if isinstance(value, str) and _FREE_TEXT.fullmatch(key) else value
        if key == "annotations":
            return {name: self._annotation(name, str(text)) for name, text in value.items()}
        # Kueue's verdict holds only names and numbers, and is what a bundle is for.
        if value.get("type") == "QuotaReserved" or key == "schema":
            return value
        # A container's last words, and a webhook's address with any token in it.
        hidden = {"terminated": "message", "clientConfig": "url"}.get(key)
        return {name: REDACTED if name == hidden else self.scrub(item, name) for name, item in value.items()}

    def scrub_text(self, text: str) -> str:
        """One pass, however many values are sought."""
        text = _PRINTED_POD.sub(REDACTED, text)
        pieces, kept_from, position = [], 0, 0
        while self._lengths and position <= len(text) - SHORTEST_SOUGHT:
            lengths = self._lengths.get(text[position : position + SHORTEST_SOUGHT], ())
            found = [
                n
                for n in lengths
                if (part := text[position : position + n]) in self._values and part not in self._names
            ]
            if found:
                pieces += [text[kept_from:position], REDACTED]
                kept_from = position + max(found)
            position = max(position + 1, kept_from)
        return "".join([*pieces, text[kept_from:]])

    def _annotation(self, name: str, text: str) -> str:
        safe = _PLATFORM_ANNOTATION.fullmatch(name) and not _COPIES.fullmatch(name) and '"env"' not in text
        return self.scrub_text(text) if safe else REDACTED

    def _spec(self, value: Any, key: str) -> Any:
        if key == "annotations" or (key in _KEPT_WHOLE and _is_plain(value)):
            return value
        if isinstance(value, list):
            return [self._spec(item, key) for item in value]
        if isinstance(value, dict):
            if value.get("kind") in ("Secret", "ConfigMap"):  # An AppWrapper can hold any object.
                return {"kind": value["kind"]}
            return {name: self._spec(item, name) for name, item in value.items()}
        if not isinstance(value, str) or key in _KEPT_TEXT or (key == "args" and _CONTROLLER_FLAG.fullmatch(value)):
            return value
        # Elsewhere a plain word is one of Kubernetes' own, such as Recreate.
        if key in ("value", "args", "command") or not value.isalpha():
            self._seek(value)
        return REDACTED

    def _seek(self, value: str) -> None:
        for form in {value, json.dumps(value)[1:-1]}:
            if len(form) >= SHORTEST_SOUGHT:
                self._values.add(form)
                self._lengths[form[:SHORTEST_SOUGHT]].add(len(form))


def _is_plain(value: Any) -> bool:
    """False where a familiar key, such as `resources`, holds whole objects in some other operator's job."""
    return not re.search(r'"(env|containers|data|stringData|generictemplate)":', json.dumps(value))
