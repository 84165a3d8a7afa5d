"""Kills the server or a worker at seeded random moments of a run. The soak: `python -m tests.team.kills 100`."""

import contextlib
import random
import signal
import sys
import tempfile
import time
from collections import Counter

from clusterhub.lab import Lab
from clusterhub.lab.scenarios import HEALTHY
from tests.hub import Hub
from tests.rig import wait_until


def kill_repeatedly(folder, kills, seed):
    """Gives how each accepted run ended, having checked that it ended, ran once and left nothing behind."""
    chance = random.Random(seed)
    endings = Counter()
    with Lab(HEALTHY, pace=0.5) as lab, Hub(folder) as hub, contextlib.ExitStack() as workers:
        cluster = hub.add_cluster(**lab.registration(HEALTHY))["id"]
        worker = workers.enter_context(hub.worker())
        for _ in range(kills):
            path = f"/tests/{hub.post(f'/clusters/{cluster}/tests')['id']}"
            time.sleep(chance.uniform(0, 4))
            rows_before = len(hub.get(path)["result"]["sizes"])
            if chance.random() < 0.5:
                hub.stop(signal.SIGKILL)
                hub.start()
            else:
                worker.kill()
                workers.close()
                worker = workers.enter_context(hub.worker())

            test = hub.wait_for(path)
            assert test["status"] == "passed" or test["phase"] == "interrupted", test
            sizes = [size["size_bytes"] for size in test["result"]["sizes"]]
            assert len(sizes) >= rows_before and len(sizes) == len(set(sizes))
            assert (
                hub.api.get(f"/runs/{test['id']}/log").text.count("Collective test starting") <= 2
            )  # Pilot and sweep.
            wait_until(lambda: not lab.processes(), explain=lab.processes)
            assert hub.get(f"/clusters/{cluster}")["status"] == "ready"
            endings[test["phase"]] += 1
        assert len(hub.get("/tests", limit=500)["items"]) == kills
        assert hub.run_test(cluster)["status"] == "passed"
    return endings


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(dict(kill_repeatedly(scratch, kills=int(sys.argv[1]), seed=1)))
