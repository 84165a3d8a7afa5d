"""`scontrol show partition`: which partitions take jobs, and whose."""

import re
from dataclasses import dataclass

from clusterhub.schedulers.slurm.gres import tres_gpus
from clusterhub.schedulers.slurm.records import names, number, records

COMMAND = "scontrol -a -o show partition"

_DURATION = re.compile(r"(?:([0-9]{1,5})-)?([0-9]{1,5}):([0-9]{2}):[0-9]{2}")


@dataclass(frozen=True)
class Partition:
    name: str
    state: str
    default: bool
    total_nodes: int | None
    gpus: int | None
    max_minutes: int | None
    """None for no limit."""
    max_nodes: int | None
    allowed_accounts: list[str] | None
    """None for all."""
    denied_accounts: list[str]

    def admits(self, account: str | None) -> bool:
        """Without an account, Slurm uses the user's default one, which only it knows."""
        if account is None:
            return True
        if self.allowed_accounts is not None:
            return account in self.allowed_accounts
        return account not in self.denied_accounts


def parse_partitions(text: str) -> list[Partition]:
    return [
        Partition(
            name=fields["PartitionName"],
            state=fields.get("State", "UNKNOWN"),
            default=fields.get("Default") == "YES",
            total_nodes=number(fields.get("TotalNodes")),
            gpus=tres_gpus(fields.get("TRES", "")),
            max_minutes=_minutes(fields.get("MaxTime", "")),
            max_nodes=number(fields.get("MaxNodes")),
            allowed_accounts=None if fields.get("AllowAccounts", "ALL") == "ALL" else names(fields["AllowAccounts"]),
            denied_accounts=names(fields.get("DenyAccounts")),
        )
        for fields in records(text, "PartitionName")
    ]


def _minutes(text: str) -> int | None:
    match = _DURATION.fullmatch(text)
    return (int(match[1] or 0) * 24 + int(match[2])) * 60 + int(match[3]) if match else None
