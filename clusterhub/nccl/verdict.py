"""Turns what ran into a pass or a fail, with the reason."""

from collections.abc import Sequence

from clusterhub.nccl.expected import Hardware, Standard
from clusterhub.nccl.launch import Launch
from clusterhub.nccl.logs import ParsedLog
from clusterhub.nccl.result import TestResult


def judge(
    logs: Sequence[ParsedLog], launch: Launch, hardware: Hardware | None = None, standard: Standard | None = None
) -> TestResult:
    raise NotImplementedError
