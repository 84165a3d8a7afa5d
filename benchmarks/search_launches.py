"""Times a real search with long-lived runners, and the same rounds with a fresh launch each.

    python -m benchmarks.search_launches [--hosts 6] [--repeats 3]

It needs root and the test rig's PyTorch. The hosts are network namespaces, and one of them is throttled.
"""

import argparse
import json
import threading
import time
from statistics import median

from clusterhub.search import NETWORK, Survey
from clusterhub.search.traffic import traffic_for
from clusterhub.services.diagnosis.pytorch_meter import PytorchMeter
from clusterhub.services.diagnosis.rounds import run_rounds
from clusterhub.services.execution.progress import Progress
from clusterhub.services.execution.survey import Testbed
from tests.execution.support import rig_testbed
from tests.rig import Rig, torch_python

EVEN_MBIT, THROTTLED_MBIT = 300, 60
TRAFFIC = traffic_for(NETWORK, gpus_per_node=0)


def meter(bed: Testbed) -> PytorchMeter:
    return PytorchMeter(bed, time.monotonic() + 900, threading.Event(), Progress())


def compare(bed: Testbed, seed: int) -> dict[str, object]:
    survey = Survey(tuple(bed.shells), seed, paths_alone=())
    started = time.monotonic()
    with meter(bed) as long_lived:
        report, history = run_rounds(survey, long_lived, {NETWORK: TRAFFIC}, lambda *_: None)
    between = time.monotonic()
    for measured in history:
        with meter(bed) as fresh:
            figures = fresh.measure([reading.nodes for reading in measured.readings], TRAFFIC)
        assert all(figure.gb_s for figure in figures), figures
    long_lived_s, fresh_s = between - started, time.monotonic() - between
    return {
        "named": report.bad_nodes,
        "rounds": report.rounds,
        "usual_gb_s": report.usual_gb_s,
        "long_lived_s": round(long_lived_s, 1),
        "fresh_s": round(fresh_s, 1),
        "times_faster": round(fresh_s / long_lived_s, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--hosts", type=int, default=6)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with Rig(options.hosts) as rig:
        for host in rig.hosts:
            host.throttle(THROTTLED_MBIT if host.name == "n3" else EVEN_MBIT)
        bed = rig_testbed(rig.hosts, python=torch_python())
        runs = [compare(bed, seed) for seed in range(options.repeats)]
    print(json.dumps({"times_faster": median(run["times_faster"] for run in runs), "runs": runs}))


if __name__ == "__main__":
    main()
