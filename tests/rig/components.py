"""What .ci/install provides. A test that lacks one of these skips, and says which."""

import os
import shutil
from pathlib import Path

import pytest

COMPONENTS = Path(os.environ.get("CLUSTERHUB_RIG", "/opt/clusterhub-rig"))
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def needs(program):
    """The program's full path."""
    found = shutil.which(program, path=SYSTEM_PATH) or shutil.which(program)
    return found or pytest.skip(f"{program} is not installed")


def torch_python():
    """The path of a Python that has PyTorch and Ray."""
    return needs(str(COMPONENTS / "python/bin/python"))
