"""Says whether this Python has PyTorch, and which. Exits with 0 when there is no need to look for a better one."""

import importlib.util
import json
import runpy
import sys
import warnings
from pathlib import Path
from typing import Any, Dict


def describe(package: Path, thorough: bool) -> Dict[str, Any]:
    build = runpy.run_path(str(package / "version.py"))
    found = {"version": build["__version__"], "cuda": build.get("cuda") or build.get("hip")}
    if sys.version_info[:2] < (3, 8) or int(found["version"].split(".")[0]) < 2:
        found["problem"] = "the test needs PyTorch 2.0 or later, on Python 3.8 or later"
    elif thorough:
        try:
            found.update(try_out())
        except Exception as error:
            found["problem"] = f"{type(error).__name__}: {error}"[:500]
    return found


def try_out() -> Dict[str, Any]:
    import torch
    import torch.distributed as dist

    if not dist.is_available():
        return {"problem": "it was built without torch.distributed"}
    if not dist.is_nccl_available():
        return {"gpus": 0}
    found: Dict[str, Any] = {"nccl_version": ".".join(map(str, torch.cuda.nccl.version()[:3]))}
    # A driver that is too old shows only as a warning.
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        found["gpus"] = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if complaints and not found["gpus"]:
        found["gpu_problem"] = str(complaints[-1].message)[:500]
    return found


def main(task: str) -> bool:
    sys.path[:] = filter(None, sys.path)  # A folder named torch in the home folder is not PyTorch.
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        return False
    package = Path(spec.origin).resolve().parent
    if task == "locate":
        print(package)
        return True
    found = describe(package, task == "thorough")
    print("torch", json.dumps(found))
    return bool(found.get("gpus"))


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
