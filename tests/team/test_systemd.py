"""The unit in docs/deployment.md. systemd checks it, but does not run it: that would take a machine of its own."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.hub import ROOT


def test_systemd_finds_nothing_wrong_with_the_unit(tmp_path):
    analyze = shutil.which("systemd-analyze") or pytest.skip("systemd is not installed")
    unit = re.search(r"```ini\n(.*?)```", (ROOT / "docs/deployment.md").read_text(), re.DOTALL)[1]
    file = tmp_path / "clusterhub.service"
    file.write_text(unit.replace("/opt/clusterhub/bin", str(Path(sys.executable).parent)))
    checked = subprocess.run([analyze, "verify", file], capture_output=True, text=True)
    # A misspelt setting is only a warning.
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if file.name in line]) == (0, [])
