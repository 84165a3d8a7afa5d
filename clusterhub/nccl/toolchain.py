"""Which engines really work on a node, and the NCCL settings of its login environment."""

from pydantic import BaseModel, Field


class NcclTests(BaseModel):
    directory: str = Field(description="The folder that holds the binaries.")
    suffix: str = Field(default="", description="What follows _perf in their names, such as _mpi.")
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
    python: str = Field(description="The interpreter that has it.")
    version: str = Field(default="", description="PyTorch's version.")
    cuda: str | None = Field(default=None, description="The CUDA or ROCm it was built for; null for a CPU build.")
    nccl_version: str | None = Field(default=None, description="The NCCL it brings; null unless it was imported.")
    gpus: int | None = Field(default=None, description="The GPUs that it can use; null unless it was imported.")
    problem: str = Field(default="", description="Why it cannot run a test. Empty when it can.")


class Toolchain(BaseModel):
    hostname: str = Field(default="", description="What the node calls itself.")
    nccl_tests: NcclTests | None = Field(default=None, description="Null where none was found.")
    mpirun: Mpirun | None = Field(default=None, description="Null where no Open MPI was found.")
    pytorch: PyTorch | None = Field(default=None, description="Null where no Python has it.")
    settings: dict[str, str] = Field(
        default={}, description="NCCL, UCX and libfabric settings from the login environment and nccl.conf."
    )
