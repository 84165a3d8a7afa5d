"""Cuts the probe's output into its sections."""

import re
from functools import lru_cache
from typing import NamedTuple

from clusterhub.probes.inspection import Part, PartStatus

_HEADING = "\n@@clusterhub "
_EXIT = "@@exit "
_DENIED = re.compile(r"permission denied|not permitted|insufficient permissions|blocked by the operating", re.I)
_NUMBER = re.compile(r"\d{1,15}(?:\.\d{1,9})?(?![\d.])", re.ASCII)


class Section(NamedTuple):
    text: str = ""
    exit_status: int | None = None

    def part(self, command: str) -> Part:
        """How the section's command fared."""
        if self.exit_status == 0:
            return Part(status="ok", command=command)
        status: PartStatus = "failed"
        if self.exit_status == 127:
            status = "missing"
        elif self.exit_status in (124, 137):
            status = "timed_out"
        elif self.exit_status == 126 or _DENIED.search(self.text):
            status = "denied"
        return Part(status=status, command=command, detail=excerpt(self.text))


def split_sections(output: str) -> dict[str, Section]:
    """Whatever comes before the first heading is the login's banner."""
    sections: dict[str, Section] = {}
    for chunk in ("\n" + output.replace("\r\n", "\n")).split(_HEADING)[1:]:
        name, _, body = chunk.partition("\n")
        text, found, status = body.rpartition(_EXIT)
        sections.setdefault(name, Section(text.strip(), whole(status)) if found else Section(body.strip()))
    return sections


def excerpt(text: str, length: int = 300) -> str:
    """A node's words on one line of bounded length."""
    return " ".join(text[: 4 * length].replace("\0", "").split())[:length]


def number(text: str | None) -> float | None:
    """The figure that a value starts with. Any value can be a sentence instead, such as "N/A" or "GPU is lost"."""
    return _leading_number(text[:32]) if text else None


def whole(text: str | None) -> int | None:
    value = number(text)
    return None if value is None else int(value)


@lru_cache(maxsize=1024)  # Nearly every value of a reading is one that another GPU or node has just given.
def _leading_number(text: str) -> float | None:
    match = _NUMBER.match(text)
    return float(match[0]) if match else None


def bus_address(text: str) -> str:
    """One spelling of a PCI address: nvidia-smi pads the domain to eight digits, and Xids drop the function."""
    match = re.search(r"(?:0000)?([0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2})(\.[0-7])?", text[:40].lower())
    return match[1] + (match[2] or ".0") if match else excerpt(text, 20)
