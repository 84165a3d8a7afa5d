"""Asking a cluster's schedulers, and holding GPUs through them."""

from clusterhub.services.schedulers.discovery import discover_nodes
from clusterhub.services.schedulers.holds import Held, Srun, hold, require_holdable
from clusterhub.services.schedulers.reaching import SSH_REFUSALS, reach
from clusterhub.services.schedulers.survey import read_schedulers, slurm_switches

__all__ = [
    "SSH_REFUSALS",
    "Held",
    "Srun",
    "discover_nodes",
    "hold",
    "reach",
    "read_schedulers",
    "require_holdable",
    "slurm_switches",
]
