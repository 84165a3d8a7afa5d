"""Parts that features add to the cluster and test pages, so that those pages need not know every feature."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, Literal

from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from clusterhub.services.actors import Actor

Slot = Literal["cluster-actions", "cluster", "cluster-settings", "test-actions", "test"]
# Takes the actor and the Cluster or Run row. Gives the template's context, or None to show nothing.
Fill = Callable[[Actor, Any], dict[str, Any] | None]
_panels: dict[str, list[tuple[int, str, Fill]]] = defaultdict(list)


def panel(slot: Slot, order: int, template: str) -> Callable[[Fill], Fill]:
    def register(fill: Fill) -> Fill:
        _panels[slot].append((order, template, fill))
        _panels[slot].sort(key=lambda entry: entry[:2])
        return fill

    return register


def render_panels(request: HttpRequest, slot: Slot, subject: Any) -> SafeString:
    actor = request.actor  # type: ignore[attr-defined]
    filled = ((template, fill(actor, subject)) for _, template, fill in _panels[slot])
    return mark_safe("".join(render_to_string(name, given, request) for name, given in filled if given is not None))
