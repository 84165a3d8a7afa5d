"""Simulated GPU nodes for the demo and for tests: SSH servers on loopback, with simulated tools."""

from clusterhub.lab.lab import Lab
from clusterhub.lab.machine import Machine
from clusterhub.lab.scenarios import Scenario
from clusterhub.lab.site import Site

__all__ = ["Lab", "Machine", "Scenario", "Site"]
