"""Why runs fail: the known causes, and how each shows in a log."""

from clusterhub.nccl.causes.catalogue import CATALOGUE, MAX_EVIDENCE, explain, merged
from clusterhub.nccl.causes.findings import Findings

__all__ = ["CATALOGUE", "MAX_EVIDENCE", "Findings", "explain", "merged"]
