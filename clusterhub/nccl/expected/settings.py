"""How NCCL's variables change what a run can reach."""

import re

from clusterhub.nccl.launch import Shape

_ALGORITHMS = {"ring", "tree", "nvls", "nvlstree", "pat", "collnet", "collnetdirect", "collnetchain"}
_PROTOCOLS = {"simple", "ll", "ll128"}
_FIRST_WITH_NVLS_TREE = (2, 18)

# These take hardware out of use. In a test's own env that is an experiment; in the nodes' environment it is a fault.
RESTRICTIONS = ("NCCL_IB_HCA", "NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE")


def algorithms(shape: Shape) -> set[str]:
    allowed = _allowed(shape, "NCCL_ALGO", _ALGORITHMS)
    version = tuple(map(int, re.findall(r"\d+", shape.nccl_version or "")[:2]))
    if shape.env.get("NCCL_NVLS_ENABLE") == "0" or (version and version < _FIRST_WITH_NVLS_TREE):
        allowed -= {"nvls", "nvlstree"}
    return allowed


def allows_simple_protocol(shape: Shape) -> bool:
    return "simple" in _allowed(shape, "NCCL_PROTO", _PROTOCOLS)


def is_on(shape: Shape, name: str) -> bool:
    return shape.env.get(name, "0") != "0"


def named_adapters(shape: Shape) -> int | None:
    """How many adapters NCCL_IB_HCA names. None for a prefix such as mlx5, or a list to leave out."""
    names = shape.env.get("NCCL_IB_HCA", "").split(",")
    whole_names = all(re.fullmatch(r"=?\w+_\d+(?::\d+)*", name) for name in names)
    return len(names) if whole_names else None


def is_split(shape: Shape) -> bool:
    return bool(shape.env.get("NCCL_TESTS_SPLIT") or shape.env.get("NCCL_TESTS_SPLIT_MASK", "0").lower().strip("0x"))


def _allowed(shape: Shape, variable: str, everything: set[str]) -> set[str]:
    """Reads values such as "Ring", "^NVLS,Tree" and "ring;allreduce:tree"."""
    allowed = set(everything)
    for clause in shape.env.get(variable, "").lower().replace(" ", "").split(";"):
        function, _, names = clause.rpartition(":")
        if names and function in ("", shape.collective.replace("_", "")):
            listed = set(names.lstrip("^").split(","))
            allowed = everything - listed if names.startswith("^") else everything & listed
    return allowed
