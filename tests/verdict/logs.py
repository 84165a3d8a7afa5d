"""Writes logs in nccl-tests' format, with made-up figures."""

GIB = 1 << 30
SIZES = [1 << power for power in range(20, 34)]
H100 = "NVIDIA H100 80GB HBM3"
BANNER = "# nThread 1 nGpus 1 minBytes 8 maxBytes 8589934592 step: 2(factor) warmup iters: 1 iters: 20 validation: 1\n"
HEADER = "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"
FOOTER = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 12.5\n"


def hosts(count):
    return [f"gpu-{number + 1:02d}" for number in range(count)]


def rank_lines(nodes, each, gpu=H100):
    return "".join(
        f"#  Rank {rank:2} Group  0 Pid {900 + rank} on {hosts(nodes)[rank // each]} "
        f"device {rank % each:2} [0x1b] {gpu}\n"
        for rank in range(nodes * each)
    )


def row(size, busbw, ranks=2, wrong=0):
    algbw = busbw / (2 * (ranks - 1) / ranks or 1)
    half = f"{size / max(algbw, 0.01) / 1000:9.1f} {algbw:7.2f} {busbw:7.2f} {wrong:6}"
    return f"{size:12} {size // 4:13}     float     sum      -1 {half} {half}\n"


def info(host, text):
    return f"{host}:900:950 [0] NCCL INFO {text}\n"


def sweep(peak, nodes=4, each=8, gpu=H100, sizes=SIZES, half_speed=0, debug="", footer=FOOTER, wrong=0):
    """An all-reduce whose curve reaches `peak` at 8 GiB."""
    scale = peak * (8 * GIB + half_speed) / (8 * GIB)
    rows = "".join(row(size, scale * size / (size + half_speed), nodes * each, wrong) for size in sizes)
    opening = "# Collective test starting: all_reduce_perf\n" + BANNER
    return opening + rank_lines(nodes, each, gpu) + debug + HEADER + rows + footer
