"""A 50 MB debug log beside one a tenth of its size: python -m benchmarks.logs [--megabytes N] [--rounds N]

Parsing is timed in processor seconds, in a fresh process that reports how far its resident memory rose. Importing is
timed on the clock, from the REST request to the stored verdict.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from functools import partial
from itertools import count
from pathlib import Path

from clusterhub.nccl.logs import parse_log
from tests.hub import Hub
from tests.verdict.logs import sweep

NODES = 64
LINES = {
    "set-up lines": [
        "NCCL INFO Channel {n:02d}/0 : {n}[3] -> 4[0] [send] via NET/IB/1(2)/GDRDMA",
        "NCCL INFO Channel {n:02d}/0 : {n}[3] -> 2[2] via P2P/CUMEM",
        "NCCL INFO Ring {n:02d} : 3 -> {n} -> 5",
        "NCCL INFO AllReduce: opCount {n:x} sendbuff 0x7f00 recvbuff 0x7f80 count 2097152 datatype 7 op 0 root 0",
    ],
    "a flood of warnings": [
        "misc/socket.cc:49 NCCL WARN socketProgress: Connection closed by remote peer gpu-09<{n}>",
        "transport/net_ib.cc:10 NCCL WARN NET/IB: Got completion from peer <{n}> with status=12 vendor err 129",
    ],
}


def write_log(path, lines, megabytes):
    opening, table = sweep(362, NODES, debug="\0").split("\0")
    with path.open("w") as file:
        written = file.write(opening)
        for n in count():
            if written > megabytes * 10**6:
                break
            speaker = f"[1,{n % 512}]<stdout>:gpu-{n // 8 % NODES + 1:02d}:900:950 [{n % 8}]"
            written += file.write(f"{speaker} {lines[n % len(lines)].format(n=n)}\n")
        file.write(table)


def parse(path):
    before, started = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    with path.open("rb") as file:
        [run] = parse_log(iter(partial(file.read, 2**16), b"")).runs
    assert run.peak_busbw_gb_s == 362
    return time.process_time() - started, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def parse_afresh(path):
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(parse, [path])


def import_seconds(hub, path):
    body, started = path.read_bytes(), time.perf_counter()
    hub.api.post("/tests/import", content=body).raise_for_status()
    return time.perf_counter() - started


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--megabytes", type=int, default=50)
    arguments.add_argument("--rounds", type=int, default=3)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder, Hub(Path(folder) / "hub") as hub:
        path = Path(folder) / "debug.log"
        print("| Log | MB | Parse (s) | Memory gained (MiB) | Import (s) |\n|---|---|---|---|---|")
        for name, lines in LINES.items():
            for megabytes in (options.megabytes / 10, options.megabytes):
                write_log(path, lines, megabytes)
                seconds, memory = min(parse_afresh(path) for _ in range(options.rounds))
                imported = min(import_seconds(hub, path) for _ in range(options.rounds))
                print(f"| {name} | {megabytes:g} | {seconds:.2f} | {memory:.1f} | {imported:.2f} |", flush=True)


if __name__ == "__main__":
    main()
