"""The scheduler's own arithmetic: quantities, what a pod asks for, and which taints it tolerates."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from clusterhub.errors import Invalid

Object = dict[str, Any]

# The official client has a parser too, but importing it takes a second.
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?)([KMGTPE]i|[numkMGTPE]|)"
)
_SCALE = {f"{letter}i": Decimal(1024) ** power for power, letter in enumerate("KMGTPE", 1)} | {
    suffix: Decimal(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)
}


def quantity(value: object) -> Decimal:
    return _quantity(str(value).strip()[:100])


@lru_cache(maxsize=4096)
def _quantity(text: str) -> Decimal:
    match = _QUANTITY.fullmatch(text)
    if not match:
        raise Invalid(f"{text[:40]!r} is not a Kubernetes quantity, such as 8, 500m or 64Gi.")
    return Decimal(match[1]) * _SCALE[match[2]]


def pod_requests(spec: Object) -> dict[str, Decimal]:
    """What the scheduler sets aside for a pod: its running containers or its start-up peak, whichever is more."""
    running: dict[str, Decimal] = defaultdict(Decimal)
    peak: dict[str, Decimal] = defaultdict(Decimal)
    for container in spec.get("initContainers") or []:
        is_sidecar = container.get("restartPolicy") == "Always"
        for name, amount in _requests(container).items():
            peak[name] = max(peak[name], running[name] + amount)
            running[name] += amount if is_sidecar else 0
    for container in spec.get("containers") or []:
        for name, amount in _requests(container).items():
            running[name] += amount
    total = {name: max(amount, peak[name]) for name, amount in running.items()}
    total |= {name: quantity(value) for name, value in ((spec.get("resources") or {}).get("requests") or {}).items()}
    for name, value in (spec.get("overhead") or {}).items():
        total[name] = total.get(name, Decimal()) + quantity(value)
    return total


def _requests(container: Object) -> dict[str, Decimal]:
    resources = container.get("resources") or {}
    stated = (resources.get("limits") or {}) | (resources.get("requests") or {})
    return {name: quantity(value) for name, value in stated.items()}


def tolerates(tolerations: Iterable[Object], taint: Object) -> bool:
    return any(_matches(toleration, taint) for toleration in tolerations)


def _matches(toleration: Object, taint: Object) -> bool:
    if any(toleration.get(field) and toleration[field] != taint.get(field) for field in ("key", "effect")):
        return False
    return toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or "")
