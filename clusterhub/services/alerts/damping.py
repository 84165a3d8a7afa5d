"""Decides which changes of state to announce, so that a flapping node or a mass reboot makes no storm."""

from collections.abc import Mapping

from pydantic import BaseModel

TEST = ""  # The subject that stands for the cluster's full test. Every other subject is a host.
WELL = "well"

TROUBLE_SECONDS = 20  # Long enough to gather nodes that fail together.
RECOVERY_SECONDS = 120  # Long enough that a flapping node stays announced as down.
QUIET_SECONDS = 300  # Between a cluster's alerts about nodes.


class Subject(BaseModel):
    state: str = WELL
    since: float = 0
    announced: str = WELL


class Watch(BaseModel):
    """One cluster's subjects that are not well, or whose recovery is still to be announced."""

    subjects: dict[str, Subject] = {}
    nodes_announced_at: float = 0

    def observe(self, states: Mapping[str, str | None], now: float) -> None:
        """An unknown state is None, and changes nothing. A subject that is left out has stopped mattering."""
        self.subjects = {name: subject for name, subject in self.subjects.items() if name in states}
        for name, state in states.items():
            if state is None or (state == WELL and name not in self.subjects):
                continue
            subject = self.subjects.get(name) or Subject()
            if state != subject.state:
                subject.state, subject.since = state, now
            self._keep(name, subject)

    def announce(self, now: float) -> dict[str, str]:
        """The changes that are due, by subject. They count as announced from here on."""
        changed = {name: subject for name, subject in self.subjects.items() if subject.state != subject.announced}
        due = {TEST: changed.pop(TEST)} if TEST in changed else {}
        settled = {
            name: subject
            for name, subject in changed.items()
            if now - subject.since >= (RECOVERY_SECONDS if subject.state == WELL else TROUBLE_SECONDS)
        }
        if settled and now - self.nodes_announced_at >= QUIET_SECONDS:
            due |= settled | {name: subject for name, subject in changed.items() if subject.state != WELL}
            self.nodes_announced_at = now
        for name, subject in due.items():
            subject.announced = subject.state
            self._keep(name, subject)
        return {name: subject.state for name, subject in due.items()}

    def _keep(self, name: str, subject: Subject) -> None:
        if subject.state == subject.announced == WELL:
            self.subjects.pop(name, None)
        else:
            self.subjects[name] = subject
