"""The streaming parser."""

from clusterhub.nccl.logs.model import ParsedLog
from clusterhub.nccl.result import SizeResult


class LogParser:
    def feed(self, chunk: bytes | str, *, stream: str = "", node: str = "") -> list[SizeResult]:
        """Takes any piece of output, and returns the rows that it completed."""
        raise NotImplementedError

    def close(self) -> ParsedLog:
        raise NotImplementedError


def parse_log(text: bytes | str) -> ParsedLog:
    parser = LogParser()
    parser.feed(text)
    return parser.close()
