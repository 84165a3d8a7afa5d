"""Tags and filters that every template has."""

import re
from datetime import datetime
from typing import Any

import humanize
from django import template
from django.contrib.humanize.templatetags.humanize import naturaltime
from django.http import HttpRequest
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from clusterhub.hosts import fold_hosts
from clusterhub.models import Environment, Node, Workspace
from clusterhub.nccl.wording import bandwidth_text, size_text
from clusterhub.services.actors import workspaces_of
from clusterhub.services.runs import log_tail
from clusterhub.web.panels import Slot, render_panels

register = template.Library()
register.filter("bandwidth", bandwidth_text)
register.filter("binary_size", size_text)
register.filter("mebibytes", lambda count: size_text(count * 2**20))
register.filter("fold", fold_hosts)
register.filter("log_tail", log_tail)

_WORDS_BY_COLOUR = {
    "green": "ready up passed good ok available active delivered healthy free",
    "blue": "provisioning installing running pending occupied",
    "purple": "allocated",
    "yellow": "degraded untrusted warn flagged terminating unavailable",
    "red": "failed fail down faulty low",
}
_PATHS_BY_SECTION = {
    "Fleet": "clusters add",
    "Nodes": "nodes",
    "Runs": "runs tests diagnoses acceptances setups bundles",
    "Queues": "queues",
    "Settings": "settings",
}
_SECTIONS = {start: section for section, starts in _PATHS_BY_SECTION.items() for start in starts.split()}
_COLOURS = {word: colour for colour, words in _WORDS_BY_COLOUR.items() for word in words.split()}


@register.filter
def colour(status: str) -> str:
    """Whatever is not known to be good or bad is grey."""
    return _COLOURS.get(status, "secondary")


@register.filter
def words(code: str) -> str:
    return code.replace("_", " ")


@register.filter
def with_code(text: str) -> SafeString:
    """Fixes and hints put what is to be typed between backticks."""
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


@register.filter
def badge(status: str) -> SafeString:
    return format_html('<span class="badge state bg-{}-lt">{}</span>', colour(status), words(status))


@register.filter
def ago(moment: datetime | None) -> str:
    """app.js keeps the age up to date."""
    if moment is None:
        return "never"
    exact = f"{moment:%Y-%m-%d %H:%M:%S %Z}"
    age = naturaltime(moment)
    age = "just now" if age == "now" else age
    return format_html('<time datetime="{}" title="{}">{}</time>', moment.isoformat(), exact, age)


@register.filter
def money(amount: float | None) -> str:
    return "\N{EN DASH}" if amount is None else f"${amount:,.2f}"


@register.filter
def duration(seconds: float | None) -> str:
    return "\N{EN DASH}" if seconds is None else humanize.precisedelta(round(seconds), format="%d")


@register.filter
def is_filtered(request: HttpRequest) -> bool:
    return any(value for name, value in request.GET.items() if name not in ("workspace", "environment"))


@register.simple_tag(takes_context=True)
def panels(context: template.Context, slot: Slot, subject: Any) -> SafeString:
    return render_panels(context["request"], slot, subject)


@register.simple_tag
def section_of(request: HttpRequest) -> str | None:
    return _SECTIONS.get(request.path_info.split("/")[1])


@register.simple_tag(takes_context=True)
def shown_environment(context: template.Context) -> Environment | None:
    """A link can lead to a cluster, node or run outside the environment that the user has chosen."""
    subject = context.get("run") or context.get("row") or getattr(context.get("request"), "actor", None)
    return getattr(subject.cluster if isinstance(subject, Node) else subject, "environment", None)


@register.simple_tag
def own_workspaces(request: HttpRequest) -> list[Workspace]:
    return list(workspaces_of(request.actor.user).only("name"))  # type: ignore[attr-defined]


@register.inclusion_tag("parts/field.html")
def field(name: str, label: str, value: Any = None, **options: Any) -> dict[str, Any]:
    """Options: type, rows, choices, suggestions, help, placeholder, required, autocomplete and width."""
    if isinstance(options.get("choices"), str):
        options["choices"] = options["choices"].split()
    return {"name": name, "label": label, "value": "" if value is None else value, "type": "text"} | options
