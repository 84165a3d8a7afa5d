"""What bus bandwidth to expect."""

from clusterhub.nccl.expected.discovery import hardware_of
from clusterhub.nccl.expected.expectation import DEFAULT_MARGIN_PERCENT, Standard, expect
from clusterhub.nccl.expected.hardware import Fabric, Hardware, parse_interconnect

__all__ = ["DEFAULT_MARGIN_PERCENT", "Fabric", "Hardware", "Standard", "expect", "hardware_of", "parse_interconnect"]
