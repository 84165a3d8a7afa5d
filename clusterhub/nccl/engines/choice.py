"""Which engine can run on all of some nodes, and what stops the one that cannot."""

from collections.abc import Callable, Mapping, Sequence

from clusterhub.errors import Conflict
from clusterhub.hosts import fold_hosts
from clusterhub.nccl.result import Cause
from clusterhub.nccl.site import Member

_SET_UP = "Use Set up on the cluster's page to install PyTorch, or name a Python that has it in the cluster's settings."
_LIBRARY = "Add its folder to LD_LIBRARY_PATH in the cluster's environment."
_FIXES = {
    "pytorch_missing": _SET_UP,
    "pytorch_unusable": _SET_UP,
    "driver_cuda_mismatch": "Upgrade the driver, or use Set up on the cluster's page for a PyTorch that suits it.",
    "nccl_tests_missing": "Build nccl-tests with MPI=1 in one place on every node, and set nccl_tests_dir.",
    "nccl_tests_unusable": "Rebuild nccl-tests on the nodes.",
    "libmpi_missing": _LIBRARY,
    "libnccl_missing": _LIBRARY,
    "built_without_mpi": "Rebuild nccl-tests with make MPI=1 MPI_HOME=..., or use the PyTorch engine.",
    "mpirun_missing": "Install Open MPI, or use the PyTorch engine, which needs none.",
    "no_gpu": "Use the PyTorch engine, which tests machines without GPUs over Gloo.",
    "ssh_between_nodes": "Let the first node log in to the others without a password, or use the PyTorch engine.",
    "ssh_host_key": "Add the nodes' host keys to known_hosts on the first node, or use the PyTorch engine.",
}

Obstacle = tuple[str, str]
"""A code, and what is wrong in words that "on <hosts>" can follow."""


class CannotRun(Conflict):
    """Something that was found before any test program was started."""

    def __init__(self, *causes: Cause) -> None:
        explanation = " ".join(cause.explanation for cause in causes)
        super().__init__(explanation, hint=causes[0].fix, code=causes[0].code)
        self.causes = causes


def against_pytorch(members: Sequence[Member]) -> Cause | None:
    return _first_obstacle(members, _stops_pytorch)


def against_nccl_tests(members: Sequence[Member], collective: str, needs_mpirun: bool) -> Cause | None:
    def stops(member: Member) -> Obstacle | None:
        build, first = member.toolchain.nccl_tests, members[0].toolchain.nccl_tests
        if not build:
            return "nccl_tests_missing", "nccl-tests was not found"
        if not member.gpus:
            return "no_gpu", "nccl-tests needs a GPU, and there is none"
        for library in build.missing_libraries:
            code = next((f"{name}_missing" for name in ("libmpi", "libnccl") if name in library), "nccl_tests_unusable")
            return code, f"nccl-tests cannot find {library}"
        if build.problem:
            return "nccl_tests_unusable", f"nccl-tests does not start ({build.problem})"
        if collective not in build.collectives:
            return "nccl_tests_missing", f"{build.directory} has no {collective}_perf"
        if len(members) > 1 and not build.mpi:
            return "built_without_mpi", "nccl-tests would test each node alone, because it was built without MPI"
        if first and build.place != first.place:
            return "nccl_tests_missing", f"nccl-tests is in {first.directory} on the first node, but elsewhere"
        if needs_mpirun and not member.toolchain.mpirun:
            return "mpirun_missing", "Open MPI's mpirun was not found"
        return None

    return _first_obstacle(members, stops)


def against_ssh(first_host: str, failures: Mapping[str, str]) -> Cause:
    """`failures` gives what ssh said, for each host that the first could not log in to."""
    code = "ssh_host_key" if "Host key verification" in next(iter(failures.values())) else "ssh_between_nodes"
    return Cause(
        code=code,
        explanation=f"mpirun needs SSH between the nodes, and {first_host} cannot log in to {fold_hosts(failures)}.",
        fix=_FIXES[code],
        nodes=list(failures),
        evidence=[f"{host}: {reason}" for host, reason in failures.items()][:5],
    )


def _stops_pytorch(member: Member) -> Obstacle | None:
    torch = member.toolchain.pytorch
    if not torch:
        return "pytorch_missing", "No Python with PyTorch was found"
    if torch.problem:
        return "pytorch_unusable", f"The PyTorch of {torch.python} does not work ({torch.problem})"
    if member.gpus and not torch.cuda:
        return "pytorch_unusable", f"PyTorch {torch.version} is a CPU build, which cannot use the GPUs"
    if member.gpus and torch.gpus == 0:
        code = "driver_cuda_mismatch" if "too old" in torch.gpu_problem else "pytorch_unusable"
        return code, f"PyTorch {torch.version} finds no GPU ({torch.gpu_problem or 'is the driver loaded?'})"
    return None


def _first_obstacle(members: Sequence[Member], stops: Callable[[Member], Obstacle | None]) -> Cause | None:
    found = {member.host: obstacle for member in members if (obstacle := stops(member))}
    if not found:
        return None
    code, words = first = next(iter(found.values()))
    hosts = [host for host, obstacle in found.items() if obstacle == first]
    return Cause(code=code, explanation=f"{words} on {fold_hosts(hosts)}.", fix=_FIXES[code], nodes=hosts)
