"""Nodes against each other, and a GPU against the one that was ordered."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pydantic import BaseModel, Field

from clusterhub.hosts import short_hosts

MAX_VARIANTS = 4
_MODEL = re.compile(r"\b(?!hbm|sxm|gen)(?:[a-z]{1,3}\d{1,4}[a-z]?|\d{4})\b")
_MEMORY = re.compile(r"\b(\d{1,4}) ?g(?:i?b)?\b")
_FORMS = {"sxm": r"sxm|hgx|hbm3\b|^nvidia h200$", "pcie": r"pci", "nvl": r"\bnvl\b"}


class OddOne(BaseModel):
    trait: str = Field(description="What differs, such as driver or gpu_count.")
    hosts: str = Field(description="The nodes that differ, folded into ranges.")
    count: int = Field(description="How many they are.")
    value: str = Field(description="What they have.")
    usual: str = Field(description="What most nodes have.")
    sentence: str = Field(description="The difference in words.")


def odd_ones(traits: Mapping[str, Mapping[str, str]]) -> list[OddOne]:
    """Takes each host's traits. A node is compared only in what is known of it."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for host, own in traits.items():
        for trait, value in own.items():
            groups[trait][value].append(host)
    found = []
    for trait, variants in groups.items():
        (usual, majority), *others = sorted(variants.items(), key=lambda item: (len(item[1]), item[0]), reverse=True)
        rest = f"{len(majority)} nodes have" if len(majority) > 1 else f"{majority[0]} has"
        if len(others) > MAX_VARIANTS:
            tail = others[MAX_VARIANTS - 1 :]
            others[MAX_VARIANTS - 1 :] = [(f"{len(tail)} other values", [host for _, hosts in tail for host in hosts])]
        for value, hosts in others:
            folded = short_hosts(hosts)
            sentence = f"{folded} {'has' if len(hosts) == 1 else 'have'} {value}; {rest} {usual}."
            found.append(
                OddOne(trait=trait, hosts=folded, count=len(hosts), value=value, usual=usual, sentence=sentence)
            )
    return found


def is_gpu_as_ordered(ordered: str, name: str, memory_mib: int | None) -> bool:
    """Compares model, form and memory where both sides state them, since orders do not use nvidia-smi's wording."""
    ordered, name = (
        re.sub(r"[-_/]|(?<=rtx)|(?<=\d)(?=sxm|pci|nvl)|^\d+ ?x", " ", text.lower()) for text in (ordered, name)
    )
    models = set(_MODEL.findall(ordered))
    if not (models & set(_MODEL.findall(name)) if models else set(ordered.split()) <= set(name.split())):
        return False
    wanted, found = ({form for form, pattern in _FORMS.items() if re.search(pattern, text)} for text in (ordered, name))
    if wanted and found and not wanted & found:
        return False
    memory = _MEMORY.search(ordered)
    if not memory or not memory_mib or memory[1] in _MEMORY.findall(name):
        return True
    return memory_mib >= 0.85 * 1024 * int(memory[1])  # ECC and firmware take some of what is on the label.
