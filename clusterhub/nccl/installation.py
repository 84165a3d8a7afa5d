"""The commands that put a private PyTorch on nodes, in a build that their driver supports."""

from collections.abc import Iterable

from clusterhub.nccl.commands import script, source

ANY_BUILD = "torch>=2"
# The oldest driver for each CUDA, and the releases whose wheels on PyPI need no newer one. Newest first.
# Each CUDA is that of the nvidia-cuda-runtime package which the last such release requires.
_BUILDS = (
    (580, ANY_BUILD),  # CUDA 13.0
    (570, "torch>=2,<2.11"),  # CUDA 12.8
    (560, "torch>=2,<2.8"),  # CUDA 12.6
    (550, "torch>=2,<2.7"),  # CUDA 12.4
    (525, "torch>=2,<2.5"),  # CUDA 12.1
    (0, "torch>=2,<2.1"),  # CUDA 11.7
)


def folder_for(name: str) -> str:
    """One for each cluster, so that retiring one takes nothing from another that shares the home folder."""
    return f"~/.clusterhub/{name}"


def private_python(name: str) -> str:
    return f"{folder_for(name)}/current/bin/python"


def requirements(drivers: Iterable[str], from_wheels: bool) -> list[str]:
    """What to ask pip for, until one is seen to work. `drivers` are those of the nodes that will share it."""
    majors = [int(major) for driver in drivers if (major := driver.partition(".")[0]).isdecimal()]
    if not majors:
        return [ANY_BUILD]
    fitting = [requirement for oldest, requirement in _BUILDS if min(majors) >= oldest]
    # A wheel folder may hold a newer release built for an older CUDA, and the newest CUDA drops the oldest GPUs.
    return list(dict.fromkeys([fitting[0], ANY_BUILD, *fitting[1:2]] if from_wheels else fitting[:2]))


def claim(folder: str, token: str, host: str) -> list[str]:
    return script("install", "claim", folder, token, host)


def build(folder: str, python: str, wheel_dir: str, gpus: int, wanted: Iterable[str]) -> list[str]:
    return script("install", "build", folder, python, wheel_dir, source("try_torch.py"), str(gpus), *wanted)


def check(folder: str, gpus: int) -> list[str]:
    return script("install", "check", folder, source("try_torch.py"), str(gpus))


def remove(folder: str) -> list[str]:
    return script("install", "remove", folder)
