"""One rank of the built-in test. Rank 0 prints the table, as nccl-tests does."""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import List, Optional

import torch
import torch.distributed as dist

from clusterhub.nccl.on_node import measure

GIB = 1 << 30
MOST_ITERATIONS, FEWEST_ITERATIONS = 20, 3
SECONDS_FOR_A_READING = 1.0
SAFETY = 1.25
STALL_SECONDS = 180
HEADER = f"""#
#{"out-of-place":>74}{"in-place":>31}
#       size         count      type   redop    root{"     time   algbw   busbw  #wrong" * 2}
#        (B)    (elements){"":26}{"     (us)  (GB/s)  (GB/s)        " * 2}"""


class Sweep:
    def __init__(self, plan: argparse.Namespace, local_rank: int) -> None:
        self.plan = plan
        self.rank = plan.first_rank + local_rank
        self.device = measure.take_device(plan.backend, local_rank)
        self.store = measure.join(plan.backend, plan.address, plan.port, self.rank, plan.ranks, STALL_SECONDS)
        self.bench = measure.Bench(plan.collective, self.device)
        self.bandwidths: List[float] = []
        self.failed_checks = 0

    def run(self) -> bool:
        self.introduce()
        sizes = self.sizes()
        self.say(HEADER)
        if sizes:
            self.measure_while_time_lasts(sizes)
        self.say(f"# Out of bounds values : {self.failed_checks} {'FAILED' if self.failed_checks else 'OK'}")
        self.say(f"# Avg bus bandwidth    : {sum(self.bandwidths) / max(len(self.bandwidths), 1):g}")
        measure.leave(self.store)
        return not self.failed_checks

    def say(self, text: str) -> None:
        if self.rank == 0:
            sys.stdout.write(text + "\n")

    def introduce(self) -> None:
        plan = self.plan
        name = torch.cuda.get_device_name(self.device) if self.bench.on_gpu else "CPU"
        place = f"Pid {os.getpid():6} on {plan.host:>10} device {self.device.index or 0:2} [{self.bus_id()}] {name}"
        self.store.set(f"rank {self.rank}", f"#  Rank {self.rank:2} Group  0 {place}")
        if self.rank == 0:
            self.say(f"# ClusterHub's PyTorch runner: torch {torch.__version__}, backend {plan.backend}")
            self.say(f"# Collective test starting: {plan.collective}_perf")
            self.say(
                f"# nThread 1 nGpus 1 minBytes {plan.min_bytes} maxBytes {plan.max_bytes} step: 2(factor) "
                f"warmup iters: 1 iters: {MOST_ITERATIONS} agg iters: 1 validation: 1 graph: 0\n#\n# Using devices"
            )
            self.say("\n".join(self.store.get(f"rank {rank}").decode() for rank in range(plan.ranks)))

    def bus_id(self) -> str:
        gpu = torch.cuda.get_device_properties(self.device) if self.bench.on_gpu else None
        domain, bus, device = (getattr(gpu, f"pci_{part}_id", 0) for part in ("domain", "bus", "device"))
        return f"{domain:04x}:{bus:02x}:{device:02x}"

    def sizes(self) -> List[int]:
        plan = self.plan
        (limit,) = self.bench.agree([self.largest_size()], dist.ReduceOp.MIN)
        if limit < plan.max_bytes:
            self.say(f"#\n# Reducing maxBytes to {limit} due to memory limitation")
        doubling = (plan.min_bytes << step for step in range(64))
        return [size for size in doubling if size <= min(limit, plan.max_bytes) and self.moved_bytes(size)]

    def largest_size(self) -> int:
        if self.bench.on_gpu:  # nccl-tests' rule, so that both engines end at the same size.
            total = int(torch.cuda.get_device_properties(self.device).total_memory)
            return (total - GIB - min(-(-total // (16 * GIB)), 4) * GIB) // 3
        available_kib = Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]
        return int(available_kib) * 1024 // 8

    def moved_bytes(self, size: int) -> int:
        return measure.element_count(self.plan.collective, size, self.plan.ranks)[1]

    def measure_while_time_lasts(self, sizes: List[int]) -> None:
        self.bench.reserve(sizes[-1])
        last_size = min(sizes[0], max(1 << 20, 16 * self.plan.ranks))
        last_seconds, wrong = self.bench.measure(last_size, 1)
        self.failed_checks += wrong > 0
        for size in sizes:
            iterations = self.affordable_iterations(last_seconds * size / last_size)
            # A guess from a much smaller size is too rough to end the test with no result.
            if not iterations and self.bandwidths:
                self.say(f"# Stopped early: {size} bytes would not finish in time")
                return
            last_size, last_seconds = size, self.measure_row(size, iterations or FEWEST_ITERATIONS)

    def affordable_iterations(self, seconds_each: float) -> Optional[int]:
        (spent_ms,) = self.bench.agree([int((time.monotonic() - self.plan.started) * 1000)], dist.ReduceOp.MAX)
        # A row has two readings, and each has one checked operation before the timed ones.
        affordable = int((self.plan.seconds - spent_ms / 1000) / SAFETY / seconds_each / 2) - 1
        if affordable < FEWEST_ITERATIONS:
            return None
        return min(max(int(SECONDS_FOR_A_READING / seconds_each), FEWEST_ITERATIONS), MOST_ITERATIONS, affordable)

    def measure_row(self, size: int, iterations: int) -> float:
        collective, ranks = self.plan.collective, self.plan.ranks
        count, moved = measure.element_count(collective, size, ranks)
        operator = "sum" if collective in ("all_reduce", "reduce_scatter", "sendrecv") else "none"
        row = f"{moved:12} {count:13} {'float':>9} {operator:>7} {0 if collective == 'broadcast' else -1:7}"
        times = []
        for in_place in (False, True):
            seconds, wrong = self.bench.measure(size, iterations, in_place)
            algbw = moved / seconds / 1e9
            busbw = algbw * measure.busbw_factor(collective, ranks)
            row += f" {seconds * 1e6:8.1f} {gb_s(algbw)} {gb_s(busbw)} {wrong:7}"
            times.append(seconds)
            self.bandwidths.append(busbw)
            self.failed_checks += wrong > 0
        self.say(row)
        return sum(times) / 2


def gb_s(bandwidth: float) -> str:
    """nccl-tests' two decimals would round a slow link to nothing."""
    return f"{bandwidth:7.{2 if bandwidth >= 10 else 5}f}"
