"""The built-in test on one node: a process for each GPU, and an end to all of them when one fails.

The node with rank 0 prints the port on which it will listen. The hub passes that to the others on standard input.
"""

import argparse
import multiprocessing
import multiprocessing.connection
import os
import socket
import sys
import time
from typing import Any, TextIO

from clusterhub.nccl.on_node.ports import free_port


def write(stream: TextIO, text: str) -> None:
    """In one piece, which print() does not promise, so that the lines of several ranks do not mix."""
    stream.write(text + "\n")


def run_rank(plan: argparse.Namespace, local_rank: int) -> None:
    try:
        # Imported after the fork, because some builds of PyTorch start CUDA on import, and CUDA cannot be inherited.
        from clusterhub.nccl.on_node.sweep import Sweep

        correct = Sweep(plan, local_rank).run()
    except Exception as error:
        write(sys.stderr, f"{plan.host}: rank {plan.first_rank + local_rank} failed: {type(error).__name__}: {error}")
        os._exit(1)  # A broken process group can hang in its own clean-up.
    os._exit(0 if correct else 7)


def supervise(plan: argparse.Namespace) -> int:
    fork = multiprocessing.get_context("fork")
    ranks = [fork.Process(target=run_rank, args=(plan, index)) for index in range(plan.local_ranks)]
    for rank in ranks:
        rank.start()
    running: Any = {rank.sentinel: index for index, rank in enumerate(ranks)}
    while running:
        index = running.pop(multiprocessing.connection.wait(running)[0])
        ranks[index].join()
        status: int = ranks[index].exitcode or 0
        if status:
            if status < 0:
                write(sys.stderr, f"{plan.host}: rank {plan.first_rank + index} was killed by signal {-status}")
            for rank in ranks:
                rank.kill()
            return status if status > 0 else 128 - status
    return 0


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in ("collective", "backend", "address"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("ranks", "first-rank", "local-ranks", "min-bytes", "max-bytes", "seconds"):
        parser.add_argument(f"--{name}", type=int, required=True)
    plan = parser.parse_args()
    plan.started, plan.host = time.monotonic(), socket.gethostname().partition(".")[0]
    if plan.first_rank == 0:
        plan.port = free_port()
        write(sys.stdout, f"# Listening on port {plan.port}")
    else:
        plan.port = int(sys.stdin.readline())
    sys.exit(supervise(plan))
