"""What a running test tells its watcher, kept within bounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from clusterhub.nccl.result import SizeResult

LOG_ROOM = {"table": 1 << 20, "info": 4 << 20, "other": 2 << 20}
"""Characters of the log for each kind of line, so that a flood of one kind cannot crowd out the others."""
MAX_LOG_LINE = 4000


def _ignore(*_: object) -> None:
    pass


@dataclass(kw_only=True)
class Progress:
    on_phase: Callable[[str], None] = _ignore
    on_log: Callable[[str], None] = _ignore
    on_command: Callable[[str], None] = _ignore
    on_sizes: Callable[[list[SizeResult], float], None] = _ignore
    """Every size so far, and their share of the sizes that are expected."""

    expected_sizes: int = 1
    showing_rows: bool = True
    _sizes: dict[int, SizeResult] = field(default_factory=dict)
    _room: dict[str, int] = field(default_factory=LOG_ROOM.copy)

    def command(self, host: str, command: str) -> None:
        self.on_command(command)
        self.on_log(f"{host or 'login node'}$ {command}")

    def line(self, host: str, text: str) -> None:
        kind = "info" if "NCCL INFO" in text else "table" if text.startswith(("#", " ")) else "other"
        if self._room[kind] <= 0:
            return
        text = text[:MAX_LOG_LINE].replace("\0", "")
        self._room[kind] -= len(text) + 1
        self.on_log(f"[{host}] {text}" if host and kind == "other" else text)
        if self._room[kind] <= 0:
            self.on_log("[ClusterHub] The log has no room for more lines like the last. The verdict still reads them.")

    def rows(self, rows: Sequence[SizeResult]) -> None:
        if self.showing_rows and len(self._sizes) < 100:
            self._sizes |= {row.size_bytes: row for row in rows if row.size_bytes}
            self.on_sizes(list(self._sizes.values()), min(len(self._sizes) / self.expected_sizes, 1))
