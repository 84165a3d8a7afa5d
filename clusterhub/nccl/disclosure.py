"""Whose values may be shown. A workspace's members see more of them than a report that leaves the hub."""

import re

from clusterhub.nccl.tuning import TUNING_VARIABLES

# Up to the last @, since people leave one in a password unescaped.
LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]+(?=@)")
SOUNDS_SECRET = re.compile(r"key|token|secret|passw|credential", re.IGNORECASE)

_SET_BY_THE_HUB = re.compile(r"NCCL_DEBUG_FILE=/dev/stderr|NCCL_TESTS_DEVICE=\d+|GLOO_SOCKET_IFNAME=[\w.=,-]+")
_SETTING_OR_SEARCH_PATH = re.compile(
    r"(?:NCCL|RCCL|TORCH_NCCL|OFI_NCCL|UCX|FI|SHARP|GLOO|OMPI_MCA|CUDA)_\w+|OMP_NUM_THREADS|(?:LD_LIBRARY_|PYTHON)?PATH"
)


def open_to_anyone(name: str, value: str) -> bool:
    return name in TUNING_VARIABLES or bool(_SET_BY_THE_HUB.fullmatch(f"{name}={value}"))


def open_to_members(name: str, value: str) -> bool:
    """Also the libraries' other settings and the search paths, without which nobody could repeat a launch."""
    return open_to_anyone(name, value) or bool(
        _SETTING_OR_SEARCH_PATH.fullmatch(name) and not SOUNDS_SECRET.search(name)
    )
