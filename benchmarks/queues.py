"""Kueue explanations beside themselves at a tenth of the size: python -m benchmarks.queues [--workloads N]

Every waiting workload is explained. Two thirds carry one of Kueue's messages, and the rest are behind the head of a
StrictFIFO queue. The page, REST and MCP are a real hub's, and each call reads the lab's simulated API again. The
command runs in this process, so Python's start-up does not flatter its ratio. The median of the rounds counts.
"""

import argparse
import gc
import io
import json
import statistics
import tempfile
import time
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path

import psutil
import yaml

from benchmarks.day import logged_in
from clusterhub.lab import queue_objects as k
from clusterhub.lab.kubernetes import running_kubernetes
from clusterhub.lab.stuck_queues import stuck_queues
from clusterhub.management.offline import explain_queues
from tests.hub import Hub

TARGET = 12


def cluster(workloads):
    """The lab's stuck queues, and one more team with a queue of its own for every 200 workloads."""
    objects, teams = stuck_queues(), max(1, workloads // 200)
    for team in range(teams):
        strategy = "BestEffortFIFO" if team % 3 else "StrictFIFO"
        groups = k.quotas({"h100": 16, "h100-spot": 8}, borrowingLimit=16)
        objects.append(k.cluster_queue(f"team-{team}", groups, cohortName="research", queueingStrategy=strategy))
        objects.append(k.local_queue(f"team-{team}/default", f"team-{team}"))
    for number in range(workloads):
        team = number % teams
        job = k.job(f"team-{team}/run-{number}", "default", 8 * (1 + number % 7), age=number / 10)
        said = k.no_flavor(
            f"insufficient unused quota for {k.GPU} in flavor h100, {1 + number % 31} more needed",
            "untolerated taint {spot true NoSchedule <nil>} in flavor h100-spot",
        )
        objects.append(k.workload(job, *([said] if team % 3 else [])))
    return objects


def command(file):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())) as printed:
        explain_queues.main([str(file)])
    assert b"workloads are waiting" in printed.buffer.getvalue()


@contextmanager
def interfaces(hub, browser, workloads):
    """Each way of asking, with a clock of the processor time that it uses."""
    objects, name = cluster(workloads), f"with-{workloads}"
    as_json, as_yaml = Path(hub.folder, "queues.json"), Path(hub.folder, "queues.yaml")
    as_json.write_text(json.dumps({"kind": "List", "items": objects}, indent=4))
    as_yaml.write_text(yaml.dump(json.loads(as_json.read_text()), Dumper=yaml.CSafeDumper))
    gc.freeze()  # The command would not have the API's objects to look through.

    def check(answer):
        assert sum(group["count"] for group in answer["by_cause"]) >= workloads

    def page(**query):
        assert "workloads are waiting" in browser.get(f"/queues/{name}", params=query, follow_redirects=True).text

    def rest():
        check(hub.get(f"/clusters/{name}/queues", refresh=True))

    def mcp():
        check(hub.call_tool("list_queues", cluster=name, refresh=True))

    def hubs_time():
        return sum(psutil.Process(hub.process.pid).cpu_times()[:2])

    with running_kubernetes(objects) as kubeconfig:
        added = hub.add_cluster(name=name, kubeconfig=kubeconfig)
        mcp()  # The first call loads the clients.
        yield {
            "page": (partial(page, refresh=True), hubs_time),
            "page, reading reused": (page, hubs_time),
            "REST": (rest, hubs_time),
            "MCP": (mcp, hubs_time),
            "explain-queues, JSON": (partial(command, as_json), time.process_time),
            "explain-queues, YAML": (partial(command, as_yaml), time.process_time),
        }
        hub.api.delete(f"/clusters/{added['id']}").raise_for_status()


def seconds(call, processor_time, rounds):
    """By the clock, and of processor."""
    times = []
    for _ in range(rounds):
        start, used = time.perf_counter(), processor_time()
        call()
        times.append((time.perf_counter() - start, processor_time() - used))
    return [statistics.median(column) for column in zip(*times, strict=True)]


def measure(hub, browser, workloads, rounds):
    with interfaces(hub, browser, workloads) as ways:
        return {name: seconds(*way, rounds) for name, way in ways.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    sizes = options.workloads // 10, options.workloads
    with tempfile.TemporaryDirectory() as folder, Hub(folder) as hub:
        browser = logged_in(hub)
        small, large = (measure(hub, browser, size, options.rounds) for size in sizes)
    print(f"From {sizes[0]:,} to {sizes[1]:,} workloads (target: within {TARGET}x)")
    for name in small:
        clock, processor = (
            f"{before:.2f} -> {after:.2f} s, {after / before:4.1f}x"
            for before, after in zip(small[name], large[name], strict=True)
        )
        print(f"{name:22} clock {clock}; processor {processor}")


if __name__ == "__main__":
    main()
