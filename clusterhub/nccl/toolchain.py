"""Which engines really work on a node, and the NCCL settings of its login environment."""

import re
from contextlib import suppress

from pydantic import BaseModel, Field, ValidationError


class NcclTests(BaseModel):
    directory: str = Field(description="The folder that holds the binaries.")
    suffix: str = Field(default="", description="What follows _perf in their names, such as _mpi.")
    place: str = Field(default="", exclude=True, description="Equal on nodes that one launch line suits.")
    collectives: list[str] = Field(default=[], description="The collectives that have a binary there.")
    mpi: bool = Field(default=False, description="Whether they were built with MPI, which several nodes need.")
    nccl_version: str | None = Field(default=None, description="The NCCL library that they load, where it shows.")
    library_path: str = Field(default="", description="The LD_LIBRARY_PATH they need, if the login one falls short.")
    missing_libraries: list[str] = Field(default=[], description="Libraries that the loader cannot find.")
    problem: str = Field(default="", description="Why they cannot start. Empty when they can.")


class Mpirun(BaseModel):
    path: str = Field(description="Where Open MPI's mpirun is.")
    version: str = Field(description="Its version.")


class PyTorch(BaseModel):
    python: str = Field(default="", description="The interpreter that has it.")
    version: str = Field(default="", description="PyTorch's version.")
    cuda: str | None = Field(default=None, description="The CUDA or ROCm it was built for; null for a CPU build.")
    nccl_version: str | None = Field(default=None, description="The NCCL it brings; null unless it was imported.")
    gpus: int | None = Field(default=None, description="The GPUs that it can use; null unless it was imported.")
    problem: str = Field(default="", description="Why it cannot run any test. Empty when it can.")
    gpu_problem: str = Field(default="", description="What it said on finding no GPU, such as that the driver is old.")


class Toolchain(BaseModel):
    hostname: str = Field(default="", description="What the node calls itself.")
    nccl_tests: NcclTests | None = Field(default=None, description="Null where none was found.")
    mpirun: Mpirun | None = Field(default=None, description="Null where no Open MPI was found.")
    pytorch: PyTorch | None = Field(default=None, description="Null where no Python has it.")
    settings: dict[str, str] = Field(
        default={}, description="NCCL, UCX and libfabric settings from the login environment and nccl.conf."
    )


def parse_toolchain(output: str) -> Toolchain:
    """Reads what on_node/toolchain.sh printed, and keeps the best of each engine."""
    toolchain = Toolchain()
    builds: list[NcclTests] = []
    torches: list[PyTorch] = []
    for line in output.splitlines():
        key, _, value = line[:4000].partition(" ")
        if key == "hostname" and re.fullmatch(r"\w[\w.-]*", value, re.ASCII):  # It may be handed to ssh.
            toolchain.hostname = value
        elif key == "setting" and len(toolchain.settings) < 200:
            name, _, setting = value.partition("=")
            toolchain.settings[name] = setting.strip()
        elif key == "mpirun":
            version, _, path = value.partition(" ")
            toolchain.mpirun = Mpirun(path=path, version=version)
        elif key == "build":
            directory, _, suffix = value.rpartition("/all_reduce_perf")
            builds.append(NcclTests(directory=directory, suffix=suffix, mpi=bool(suffix), problem="it did not start"))
        elif key == "python":
            torches.append(PyTorch(python=value, problem="importing it crashed or did not finish"))
        elif key == "torch" and torches:
            with suppress(ValidationError):
                torches[-1] = PyTorch.model_validate_json(value).model_copy(update={"python": torches[-1].python})
        elif builds:
            _note_on_build(builds[-1], key, value)
    toolchain.nccl_tests = max(builds, key=lambda build: (not build.problem, build.mpi), default=None)
    toolchain.pytorch = max(torches, key=lambda one: (not one.problem, bool(one.gpus), bool(one.cuda)), default=None)
    return toolchain


def _note_on_build(build: NcclTests, key: str, value: str) -> None:
    if key == "binary":
        build.collectives.append(value.partition("_perf")[0])
    elif key == "place":
        build.place = value
    elif key == "library_path":
        build.library_path = value
    elif key == "missing":
        build.missing_libraries.append(value)
        build.mpi |= value.startswith("libmpi")
    elif key == "libmpi":
        build.mpi = True
    elif key == "libnccl" and (version := re.search(r"libnccl\.so\.(\d+\.\d+\.\d+)$", value)):
        build.nccl_version = version[1]
    elif key == "failure":
        build.problem = value[:500] or build.problem
    elif key == "starts":
        build.problem = ""
