"""What a user may choose about a test. REST and MCP show these descriptions."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from clusterhub.errors import HubError
from clusterhub.hosts import expand_hosts
from clusterhub.nccl.tuning import check_tuning

Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "sendrecv"]
Engine = Literal["nccl-tests", "pytorch"]

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
SMALLEST_BYTES, DEFAULT_MAX_BYTES, LARGEST_BYTES = 8, 8 * GIB, 64 * GIB
MAX_SECONDS = 600

_UNITS = {"": 1, "K": KIB, "M": MIB, "G": GIB}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,3})?) *(?:([KMG])I?)?B?", re.ASCII)


def format_size(size: int) -> str:
    """A size as nccl-tests takes it: 8G, 512K or 1000."""
    return next(f"{size // scale}{unit}" for unit, scale in reversed(_UNITS.items()) if size % scale == 0)


def _parse_size(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = _SIZE.fullmatch(value.strip().upper())
    if not match:
        raise ValueError(f"{value[:40]!r} is not a size. Write a number of bytes, or one such as 512K, 64M or 8G.")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def _check_size(size: int) -> int:
    if not SMALLEST_BYTES <= size <= LARGEST_BYTES:
        raise ValueError(f"A message size must be between {SMALLEST_BYTES} bytes and {format_size(LARGEST_BYTES)}.")
    return size


def _parse_nodes(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        value = "\n".join(value)
    try:
        return expand_hosts(value) if isinstance(value, str) else value
    except HubError as error:
        raise ValueError(str(error)) from error


Size = Annotated[int, BeforeValidator(_parse_size, json_schema_input_type=int | str), AfterValidator(_check_size)]
Hosts = Annotated[list[str] | None, BeforeValidator(_parse_nodes, json_schema_input_type=list[str] | str | None)]


class TestOptions(BaseModel):
    """The options of one test. With none given, it is the full test: an all-reduce across every GPU."""

    __test__ = False  # Not a pytest class, despite its name.
    model_config = ConfigDict(extra="forbid")

    collective: Collective = Field(default="all_reduce", description="The operation to measure. Default: all_reduce.")
    nodes: Hosts = Field(
        default=None,
        description='The machines to test, by host as registered: a list, or a range such as "gpu-[01-04]". '
        "Default: every machine that is not excluded.",
    )
    min_bytes: Size = Field(
        default=SMALLEST_BYTES,
        description='The first message size; each later one is twice the last. Bytes, or text such as "64M" '
        "(K, M and G are powers of 1024), from 8 to 64G. Default: 8.",
    )
    max_bytes: Size = Field(
        default=DEFAULT_MAX_BYTES,
        description="The largest message size, lowered to what GPU memory and the time allow. Bytes, or text such as "
        '"1G", from min_bytes to 64G. Small sizes understate the bandwidth. Default: 8G.',
    )
    max_seconds: int = Field(
        default=MAX_SECONDS,
        ge=1,
        le=MAX_SECONDS,
        description="The test ends within this many seconds, and keeps the sizes that it measured. Waiting for a "
        "scheduler does not count. From 1 to 600. Default: 600.",
    )
    env: Annotated[dict[str, str], BeforeValidator(check_tuning, json_schema_input_type=dict[str, str | int])] = Field(
        default={},
        description='NCCL tuning variables for this test, such as {"NCCL_ALGO": "Ring"}. None may name a file or '
        "plug-in. A test with any is an experiment, and does not change the cluster's status. Default: none.",
    )

    @model_validator(mode="after")
    def _sizes_in_order(self) -> Self:
        if self.min_bytes > self.max_bytes:
            raise ValueError(
                f"min_bytes ({format_size(self.min_bytes)}) is above max_bytes ({format_size(self.max_bytes)})."
            )
        return self

    @property
    def is_default(self) -> bool:
        """Whether this is the full test, leaving aside which machines it runs on and for how long it may."""
        return (
            self.collective == "all_reduce"
            and not self.env
            and self.min_bytes == SMALLEST_BYTES
            and self.max_bytes >= DEFAULT_MAX_BYTES
        )
