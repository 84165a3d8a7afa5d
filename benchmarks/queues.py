"""Kueue explanations beside themselves at a tenth of the size: python -m benchmarks.queues [--workloads N]

Every waiting workload is explained. Two thirds carry one of Kueue's messages, and the rest are behind the head of a
StrictFIFO queue. Times are this process's CPU time, best of the rounds, so other programs do not bend the ratio. The
API is the lab's simulated one, which runs in this process and so is counted too.
"""

import argparse
import io
import json
import time

import yaml

from clusterhub.kueue import answers
from clusterhub.kueue.explainer import Explainer
from clusterhub.kueue.files import Loader
from clusterhub.lab import queue_objects as k
from clusterhub.lab.kubernetes import running_kubernetes
from clusterhub.lab.stuck_queues import stuck_queues
from clusterhub.remote.kubernetes import Kubernetes
from clusterhub.remote.kubernetes.queues import read_queues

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


def from_file(content):
    loader = Loader()
    loader.add_file("queues", io.BytesIO(content))
    return Explainer(loader.snapshot())


def from_api(kubeconfig):
    with Kubernetes(kubeconfig) as kube:
        return Explainer(read_queues(kube))


def measure(workloads, rounds):
    objects = cluster(workloads)
    as_json = json.dumps({"kind": "List", "items": objects}).encode()
    as_yaml = yaml.dump(json.loads(as_json), Dumper=yaml.CSafeDumper).encode()
    kept = from_file(as_json)
    with running_kubernetes(objects) as kubeconfig:
        sources = {
            "from the API": lambda: from_api(kubeconfig),
            "from a JSON file": lambda: from_file(as_json),
            "from a YAML file": lambda: from_file(as_yaml),
            "from a reading that is reused": lambda: kept,
        }
        seconds = {name: [] for name in sources}
        for _ in range(rounds):
            for name, source in sources.items():
                start = time.process_time()
                answer = answers.overview(source(), answers.Window(limit=50))
                seconds[name].append(time.process_time() - start)
                assert sum(group.count for group in answer.by_cause) >= workloads
    return {name: min(times) for name, times in seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    small, large = (measure(size, options.rounds) for size in (options.workloads // 10, options.workloads))
    for name in small:
        figures = f"{large[name]:.3f} s, and {small[name]:.3f} s at a tenth; {large[name] / small[name]:.1f}x"
        print(f"{options.workloads:,} workloads {name}: {figures} (target: within {TARGET}x)", flush=True)


if __name__ == "__main__":
    main()
