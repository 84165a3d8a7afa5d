"""What a refused run can do instead."""

from collections.abc import Sequence

from clusterhub.hosts import fold_hosts

_LONGEST_LIST = 2000


def offer_the_rest(hosts: Sequence[str]) -> str:
    """How to run on the machines that are not in the way. Empty if there are none."""
    others = fold_hosts(hosts)
    choice = f'set the option nodes="{others}"' if len(others) < _LONGEST_LIST else "exclude these machines"
    return f"To use the {len(hosts)} that can, {choice}." if hosts else ""
