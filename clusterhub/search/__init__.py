"""The search for slow nodes, adapters and switches. It plans and judges; the caller measures."""

from clusterhub.search.model import GPUS, NETWORK, PCIE, Measured, Path, Reading, Reference, Round, Survey, rail
from clusterhub.search.planner import conclude, plan
from clusterhub.search.report import Adapter, Finding, Report

__all__ = [
    "GPUS",
    "NETWORK",
    "PCIE",
    "Adapter",
    "Finding",
    "Measured",
    "Path",
    "Reading",
    "Reference",
    "Report",
    "Round",
    "Survey",
    "conclude",
    "plan",
    "rail",
]
