"""What bus bandwidth to expect."""

from clusterhub.nccl.expected.hardware import Fabric, Hardware, Standard

__all__ = ["Fabric", "Hardware", "Standard"]
