"""Exits with 0 if this Python's PyTorch can run a test on a node with the given number of GPUs."""

import sys


def try_torch(gpus: int) -> str:
    import torch
    import torch.distributed as dist

    if not dist.is_available() or (gpus and not dist.is_nccl_available()):
        raise RuntimeError(f"{torch.__version__} was built without {'NCCL' if gpus else 'torch.distributed'}")
    if gpus:  # Only running a kernel shows that the build suits both the driver and the GPU.
        torch.ones(8, device="cuda").sum().item()
    return str(torch.__version__)


if __name__ == "__main__":
    try:
        print("PyTorch", try_torch(int(sys.argv[1])), "works")
    except Exception as error:
        sys.exit(f"PyTorch does not work: {' '.join(str(error).split())[:400]}")
