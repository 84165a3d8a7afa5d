"""Serves every measurement of one search on one node, so that PyTorch is imported once.

Orders arrive on standard input and answers leave on standard output, one JSON object a line. Each order gets freshly
forked ranks that meet only their own team. Whatever happens to them, this process is left sound for the next order.

    server BACKEND [IMPORT_LATE]
"""

import contextlib
import json
import multiprocessing
import multiprocessing.connection
import os
import socket
import statistics
import sys
import time
from typing import TYPE_CHECKING, Any, Dict, List, Optional

from clusterhub.nccl.on_node.ports import free_port

if TYPE_CHECKING:
    from clusterhub.nccl.on_node.measure import Bench

Message = Dict[str, Any]

# The exit status by which this program asks to be started again, with the argument that leaves the import to each rank.
CUDA_NOT_INHERITED, IMPORT_LATE = 75, "import-late"
CUDA_START_SECONDS = 30

FIRST_BYTES = 1 << 20
# An operation this long is bound by bandwidth, not latency, so a slow link needs no larger message.
LONG_ENOUGH_SECONDS = 0.03
SAMPLES, SAMPLE_SECONDS, MOST_ITERATIONS = 3, 0.06, 20


def algorithm_bandwidth(bench: "Bench", max_bytes: int) -> float:
    def seconds_each(size: int, iterations: int) -> float:
        seconds, wrong = bench.measure(size, iterations)
        if wrong:
            raise ValueError(f"{wrong} values arrived wrong")  # The planner knows these words.
        return seconds

    size = min(FIRST_BYTES, max_bytes)
    # Every rank gets the same times, so all take the same steps. The faster of two keeps a hiccup from ending them.
    while True:
        singles = [seconds_each(size, 1), seconds_each(size, 1)]
        if min(singles) >= LONG_ENOUGH_SECONDS or size >= max_bytes:
            break
        size = min(4 * size, max_bytes)
    iterations = min(max(int(SAMPLE_SECONDS / min(singles)), 1), MOST_ITERATIONS)
    samples = singles if iterations == 1 else []  # A slow pair holds up its whole round, so it repeats nothing.
    samples += [seconds_each(size, iterations) for _ in range(SAMPLES - len(samples))]
    return size / statistics.median(samples) / 1e9


def await_listener(address: str, port: int) -> None:
    """PyTorch backs off for up to a second when it is early, which would be most of a measurement's time."""
    while True:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection((address, port)):
            return
        time.sleep(0.01)


def run_rank(order: Message, local_rank: int, pipe: Any) -> None:
    rank = order["first_rank"] + local_rank
    try:
        os.environ.update(order["env"])
        from clusterhub.nccl.on_node import measure

        device = measure.take_device(order["backend"], order["gpus"][local_rank])
        if rank:
            await_listener(order["address"], order["port"])
        measure.join(order["backend"], order["address"], order["port"], rank, order["ranks"], order["seconds"])
        gb_s = algorithm_bandwidth(measure.Bench("all_reduce", device), order["max_bytes"])
        pipe.send({"gb_s": gb_s * measure.busbw_factor("all_reduce", order["ranks"])})
    except Exception as error:
        pipe.send({"error": f"{type(error).__name__}: {error}"[:1000]})
    time.sleep(order["seconds"])  # Leaving now could fail a peer that is still in its last operation.
    os._exit(0)


class Server:
    def __init__(self) -> None:
        self.unread = b""
        self.ranks: List[Any] = []
        self.pending: List[Any] = []
        self.order: Optional[Message] = None
        self.deadline = 0.0

    def serve(self) -> None:
        self.say({})
        while True:
            timeout = max(self.deadline - time.monotonic(), 0) if self.order else None
            ready = multiprocessing.connection.wait([0, *self.pending], timeout)
            if self.order and not ready:
                self.answer({"error": f"no result within {self.order['seconds']} s"})
            elif ready[0] == 0:
                self.take_orders()
            else:
                self.hear(ready[0])

    def take_orders(self) -> None:
        arrived = os.read(0, 65536)
        if not arrived:
            self.dismiss()
            os._exit(0)
        *lines, self.unread = (self.unread + arrived).split(b"\n")
        for order in map(json.loads, lines):
            if self.order:
                self.answer({"error": "called off"})
            self.dismiss()
            if order:  # An empty order only ends the last one.
                self.begin(order)

    def begin(self, order: Message) -> None:
        # Safe because this process never touches CUDA, and it lets each order have NCCL variables of its own.
        fork = multiprocessing.get_context("fork")
        self.order, self.deadline = order, time.monotonic() + order["seconds"]
        for local_rank in range(len(order["gpus"])):
            receiving, sending = fork.Pipe(duplex=False)
            self.ranks.append(fork.Process(target=run_rank, args=(order, local_rank, sending)))
            self.ranks[-1].start()
            sending.close()
            self.pending.append(receiving)

    def hear(self, pipe: Any) -> None:
        self.pending.remove(pipe)
        try:
            outcome = pipe.recv()
        except EOFError:
            outcome = {"error": "a rank crashed or was killed"}
        if "error" in outcome or not self.pending:
            self.answer(outcome)

    def answer(self, outcome: Message) -> None:
        assert self.order
        self.say({"id": self.order["id"], **outcome})
        self.order, self.pending = None, []

    def dismiss(self) -> None:
        for rank in self.ranks:
            rank.kill()
        for rank in self.ranks:
            rank.join()
        self.ranks = []

    def say(self, message: Message) -> None:
        """Every message names a port on which this node could lead its next team."""
        sys.stdout.write("\nclusterhub-search " + json.dumps({**message, "port": free_port()}) + "\n")
        sys.stdout.flush()


def import_for_all_ranks(backend: str) -> bool:
    """Whether ranks can then use their device. Some builds start CUDA on import, and CUDA cannot be inherited."""
    from clusterhub.nccl.on_node import measure

    if backend == "gloo":
        return True
    trial = multiprocessing.get_context("fork").Process(target=measure.take_device, args=(backend, 0))
    trial.start()
    trial.join(CUDA_START_SECONDS)
    return trial.exitcode == 0


def main() -> None:
    if IMPORT_LATE not in sys.argv and not import_for_all_ranks(sys.argv[1]):
        os._exit(CUDA_NOT_INHERITED)
    Server().serve()
