"""Times and checks one collective with PyTorch, by nccl-tests' rules. Tests and the slow-node search both use it."""

import time
from contextlib import suppress
from datetime import timedelta
from typing import Any, Callable, List, Tuple

import torch
import torch.distributed as dist

from clusterhub.nccl.on_node.ports import free_port as free_port

FLOAT_BYTES = 4
# Values repeat with a prime period, so a chunk that lands in the wrong place shows. They are whole numbers small
# enough that float32 adds them exactly on 65,536 ranks.
PERIOD = 251
CHECK_BLOCK = PERIOD << 16
CHUNKED = ("all_gather", "reduce_scatter", "alltoall")


def busbw_factor(collective: str, ranks: int) -> float:
    share = (ranks - 1) / ranks
    return 2 * share if collective == "all_reduce" else share if collective in CHUNKED else 1.0


def element_count(collective: str, size_bytes: int, ranks: int) -> Tuple[int, int]:
    """nccl-tests' count column, and the bytes really moved: each rank's chunk is trimmed to a multiple of 16 bytes."""
    if collective in CHUNKED:
        chunk_bytes = size_bytes // ranks // 16 * 16
        return chunk_bytes // FLOAT_BYTES, chunk_bytes * ranks
    return size_bytes // FLOAT_BYTES, size_bytes // FLOAT_BYTES * FLOAT_BYTES


def take_device(backend: str, index: int) -> Any:
    torch.set_num_threads(1)
    if backend == "gloo":
        return torch.device("cpu")
    torch.cuda.init()  # Says what is wrong with the driver, where device_count() would say only 0.
    if index >= torch.cuda.device_count():
        raise RuntimeError(
            f"Invalid number of GPUs: {index + 1} requested but only {torch.cuda.device_count()} were found."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def join(backend: str, address: str, port: int, rank: int, ranks: int, timeout_s: float) -> Any:
    """Forms the default process group around a store that rank 0 serves, and returns the store."""
    timeout = timedelta(seconds=timeout_s)
    store = dist.TCPStore(address, port, ranks, rank == 0, timeout)
    dist.init_process_group(backend, store=store, rank=rank, world_size=ranks, timeout=timeout)
    return store


def leave(store: Any) -> None:
    """Waits until every rank is done, after which the process must exit with os._exit.

    The group is not destroyed, because in PyTorch 2.0 that often hangs.
    """
    with suppress(RuntimeError):  # Rank 0 takes the store with it, but only once all are done.
        if store.add("ranks done", 1) == dist.get_world_size():
            store.set("all done", "yes")
        store.wait(["all done"])


class Bench:
    """One collective on the default process group. Every rank must make the same calls."""

    def __init__(self, collective: str, device: Any) -> None:
        self.collective = collective
        self.device = device
        self.on_gpu = dist.get_backend() == "nccl"
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        self._memory = torch.empty(0, device=device)
        self._steps = torch.arange(PERIOD, device=device)

    def measure(self, size_bytes: int, iterations: int, in_place: bool = True) -> Tuple[float, int]:
        """Seconds for one operation, averaged over the ranks, and the wrong values that all of them saw."""
        send, receive = self._buffers(size_bytes, in_place)
        operate = self._operation(send, receive)
        # The checked operation doubles as the warm-up.
        receive.zero_()
        self._fill(send)
        operate()
        wrong = self._count_wrong(receive)
        self.agree([0])
        start = time.perf_counter_ns()
        for _ in range(iterations):
            operate()
        if self.on_gpu:
            torch.cuda.synchronize()
        nanoseconds, wrong = self.agree([time.perf_counter_ns() - start, wrong])
        return nanoseconds / 1e9 / iterations / self.ranks, wrong

    def agree(self, numbers: List[int], op: Any = dist.ReduceOp.SUM) -> List[int]:
        """The numbers reduced over all ranks. No rank returns before all have called, so it is also a barrier."""
        shared = torch.tensor(numbers, dtype=torch.int64, device=self.device)
        dist.all_reduce(shared, op)
        return list(shared.tolist())

    def reserve(self, size_bytes: int) -> None:
        """Makes room for messages up to this size."""
        length = -(-size_bytes // 512) * 512 // FLOAT_BYTES  # NCCL is fastest on aligned buffers.
        if len(self._memory) < 2 * length:
            del self._memory
            if self.on_gpu:
                torch.cuda.empty_cache()
            self._memory = torch.empty(2 * length, dtype=torch.float32, device=self.device)

    def _buffers(self, size_bytes: int, in_place: bool) -> Tuple[Any, Any]:
        count, moved_bytes = element_count(self.collective, size_bytes, self.ranks)
        length = moved_bytes // FLOAT_BYTES
        self.reserve(size_bytes)
        second = len(self._memory) // 2
        # PyTorch leaves alltoall and sendrecv undefined on a shared buffer.
        if in_place and self.collective not in ("alltoall", "sendrecv"):
            second = 0
        send, receive = self._memory[:length], self._memory[second : second + length]
        own_chunk = slice(self.rank * count, (self.rank + 1) * count)
        if self.collective == "all_gather":
            return send[own_chunk], receive
        if self.collective == "reduce_scatter":
            return send, receive[own_chunk]
        return send, receive

    def _operation(self, send: Any, receive: Any) -> Callable[[], object]:
        if self.collective == "alltoall":
            return lambda: dist.all_to_all_single(receive, send)
        if self.collective == "sendrecv":
            return lambda: self._pass_on(send, receive)
        if self.collective == "all_gather":
            if self.on_gpu:
                gather = getattr(dist, "all_gather_single", None) or dist.all_gather_into_tensor
                return lambda: gather(receive, send)
            chunks = list(receive.chunk(self.ranks))
            return lambda: dist.all_gather(chunks, send)
        if self.collective == "reduce_scatter":
            if self.on_gpu:
                scatter = getattr(dist, "reduce_scatter_single", None) or dist.reduce_scatter_tensor
                return lambda: scatter(receive, send)
            return self._reduce_scatter_on_gloo(send, receive)
        return self._on_one_buffer(send, receive)

    def _on_one_buffer(self, send: Any, receive: Any) -> Callable[[], object]:
        """PyTorch's all_reduce and broadcast work only in place, so out of place is a copy and then the operation."""
        reducing = self.collective == "all_reduce"
        copying = send.data_ptr() != receive.data_ptr() and (reducing or self.rank == 0)

        def operate() -> None:
            if copying:
                receive.copy_(send)
            if reducing:
                dist.all_reduce(receive)
            else:
                dist.broadcast(receive, 0)

        return operate

    def _reduce_scatter_on_gloo(self, send: Any, receive: Any) -> Callable[[], object]:
        """Gloo has none, or one built on all_reduce that moves twice the bytes."""
        arrived = torch.empty_like(send)

        def operate() -> None:
            dist.all_to_all_single(arrived, send)
            torch.sum(arrived.view(self.ranks, -1), 0, out=receive)

        return operate

    def _pass_on(self, send: Any, receive: Any) -> None:
        if self.ranks == 1:
            receive.copy_(send)
            return
        after, before = (self.rank + 1) % self.ranks, (self.rank - 1) % self.ranks
        transfers = [dist.P2POp(dist.isend, send, after), dist.P2POp(dist.irecv, receive, before)]
        for transfer in dist.batch_isend_irecv(transfers):
            transfer.wait()

    def _pattern(self, source: Any, chunk: Any) -> Any:
        """One period of what rank `source` puts in its `chunk`. A column of sources or chunks gives a row for each."""
        return ((self._steps + 7 * source + 13 * chunk) % PERIOD + 1).float().view(-1, PERIOD)

    def _each_rank(self) -> Any:
        return torch.arange(self.ranks, device=self.device).view(-1, 1)

    def _fill(self, send: Any) -> None:
        chunks = self._each_rank() if self.collective in ("reduce_scatter", "alltoall") else 0
        for values, pattern in _blocks(send, self._pattern(self.rank, chunks)):
            values.copy_(pattern)

    def _count_wrong(self, receive: Any) -> int:
        chunk = self.rank if self.collective in ("reduce_scatter", "alltoall") else 0
        sources = {"broadcast": 0, "sendrecv": (self.rank - 1) % self.ranks}.get(self.collective, self._each_rank())
        expected = self._pattern(sources, chunk)
        if self.collective in ("all_reduce", "reduce_scatter"):
            expected = expected.sum(0, keepdim=True)
        return int(sum(torch.count_nonzero(values != pattern) for values, pattern in _blocks(receive, expected)))


def _blocks(buffer: Any, patterns: Any) -> List[Tuple[Any, Any]]:
    """Views that cover a buffer of one chunk for each pattern, each with the values that belong in it.

    They are small, so that comparing one takes little memory beside the buffer.
    """
    rows = buffer.view(len(patterns), -1)
    whole = rows.shape[1] // PERIOD * PERIOD
    step = max(CHECK_BLOCK // PERIOD // len(patterns), 1) * PERIOD
    blocks = [
        (rows[:, start : min(start + step, whole)].unflatten(1, (-1, PERIOD)), patterns.unsqueeze(1))
        for start in range(0, whole, step)
    ]
    return [*blocks, (rows[:, whole:], patterns[:, : rows.shape[1] - whole])]
