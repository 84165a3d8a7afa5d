"""Label selectors, node affinity and taints."""

from collections.abc import Mapping

from clusterhub.kueue.objects import Flavor, PodSpec, Requirement, Selector
from clusterhub.kueue.words import clip
from clusterhub.schedulers.kubernetes import tolerates


def selects(selector: Selector, labels: Mapping[str, str]) -> bool:
    return selector.match_labels.items() <= labels.items() and all(
        _holds(requirement, labels) for requirement in selector.match_expressions
    )


def describe(selector: Selector | None) -> str:
    if selector is None:
        return "not set, which admits no namespace"
    terms = [f"{key}={value}" for key, value in selector.match_labels.items()]
    return clip(", ".join([*terms, *map(_describe, selector.match_expressions)]) or "every namespace", 300)


def mismatch(spec: PodSpec, flavor: Flavor) -> str:
    """Why the pods cannot use the flavor, if so. Like Kueue, this compares only the labels that the flavor sets."""
    for taint in flavor.taints:
        tolerations = (vars(toleration) for toleration in [*spec.tolerations, *flavor.tolerations])
        if taint.effect in ("NoSchedule", "NoExecute") and not tolerates(tolerations, vars(taint)):
            return f"has the taint {taint}, which the pods do not tolerate"
    labels = flavor.node_labels
    for key, wanted in spec.node_selector.items():
        if labels.get(key, wanted) != wanted:
            return f"has {key}={labels[key]}, but the pods select {wanted}"
    failures = [
        next((each for each in term.match_expressions if each.key in labels and not _holds(each, labels)), None)
        for term in spec.affinity_terms
    ]
    if failures and all(failures) and (first := failures[0]):
        return f"has {first.key}={labels[first.key]}, but the pods' node affinity requires {_describe(first)}"
    return ""


def _holds(requirement: Requirement, labels: Mapping[str, str]) -> bool:
    value = labels.get(requirement.key)
    match requirement.operator, requirement.values:
        case "In", values:
            return value in values
        case "NotIn", values:
            return value not in values
        case "Exists", _:
            return value is not None
        case "DoesNotExist", _:
            return value is None
        case "Gt" | "Lt", [bound] if value and value.isdecimal() and bound.isdecimal():
            return int(value) > int(bound) if requirement.operator == "Gt" else int(value) < int(bound)
    return False


def _describe(requirement: Requirement) -> str:
    values = f" ({', '.join(requirement.values)})" if requirement.values else ""
    return clip(f"{requirement.key} {requirement.operator}{values}", 300)
