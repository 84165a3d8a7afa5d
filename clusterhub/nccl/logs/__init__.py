"""Reads the output of nccl-tests, rccl-tests and the built-in runner."""

from clusterhub.nccl.logs.model import ParsedLog, ParsedRun
from clusterhub.nccl.logs.parser import LogParser, parse_log

__all__ = ["LogParser", "ParsedLog", "ParsedRun", "parse_log"]
