"""The user's day on a large lab cluster, with what it costs the hub: python -m benchmarks.day [--nodes 512]

The lab's simulated nodes run on the same machine and take most of its processor, so the clock times are upper bounds.
The processor time, memory and threads are the hub's own. Meanwhile a browser loads the fleet page five times a second.
"""

import argparse
import json
import re
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager

import httpx
import psutil

from tests.hub import PASSWORD, Hub


def logged_in(hub):
    browser = httpx.Client(base_url=hub.url, trust_env=False, timeout=120)
    link = re.findall(r"/join/\S+", hub.log.read_text())[-1]
    browser.get(link)
    browser.headers["X-CSRFToken"] = browser.cookies["clusterhub_csrf"]
    browser.post(link, data={"username": "admin", "password": PASSWORD})
    return browser


def milliseconds(call):
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1000


@contextmanager
def watched(name, hub, browser):
    process, done, samples = psutil.Process(hub.process.pid), threading.Event(), []

    def sample():
        while not samples or not done.wait(0.2):
            page = milliseconds(lambda: browser.get("/").raise_for_status())
            samples.append((page, process.memory_info().rss, process.num_threads()))

    start, processor = time.perf_counter(), sum(process.cpu_times()[:2])
    (sampler := threading.Thread(target=sample)).start()
    try:
        yield
    finally:
        done.set()
        sampler.join()
        assert hub.process.poll() is None, f"The hub ended with status {hub.process.returncode}"
    pages, memory, threads = zip(*samples, strict=True)
    print(
        f"{name}: {time.perf_counter() - start:.1f} s, {sum(process.cpu_times()[:2]) - processor:.1f} s of processor, "
        f"{max(memory) / 1e6:.0f} MB, {max(threads)} threads; "
        f"a page meanwhile: median {statistics.median(pages):.0f} ms, worst {max(pages):.0f} ms",
        flush=True,
    )


def run_to_the_end(hub, cluster, kind):
    run = hub.post(f"/clusters/{cluster}/{kind}")["id"]
    while (state := hub.get(f"/runs/{run}"))["status"] == "running":
        time.sleep(1)
    print(f"  {state['summary']}")
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=512)
    nodes = parser.parse_args().nodes
    with tempfile.TemporaryDirectory() as folder:
        with Hub(f"{folder}/plain") as hub:
            hub.stop()
            print(f"Start, until the first reply: {milliseconds(hub.start) / 1000:.1f} s")
        with Hub(folder, "--demo-nodes", str(nodes)) as hub:
            browser = logged_in(hub)
            with watched(f"First contact with {nodes} nodes", hub, browser):
                while (found := hub.get("/clusters/large", environment="demo", node_limit=1))["status"] != "ready":
                    time.sleep(1)
            cluster, node = found["id"], found["nodes"][0]["id"]
            for name, path in (("Refresh", "refresh"), ("Self-test", "selftest")):
                with watched(name, hub, browser):
                    hub.post(f"/clusters/{cluster}/{path}")
            with watched("Test", hub, browser):
                test = run_to_the_end(hub, cluster, "tests")
            with watched("Search", hub, browser):
                search = run_to_the_end(hub, cluster, "diagnoses")

            pages = ["/", f"/clusters/{cluster}", "/nodes", f"/nodes/{node}", f"/tests/{test}", f"/diagnoses/{search}"]
            for path in [*pages, f"/runs/{test}/report.html"]:
                times = [milliseconds(lambda path=path: browser.get(path).raise_for_status()) for _ in range(3)]
                print(f"{path}: {statistics.median(times):.0f} ms, {len(browser.get(path).content) / 1000:.0f} kB")
            ids = {"get_nccl_test": test, "get_diagnosis": search, "get_vendor_report": search}
            calls = {name: {"id": cluster} for name in ("get_cluster", "compute_cluster_overview")}
            calls |= {name: {"id": run} for name, run in ids.items()} | {"compute_list_nodes": {"cluster": cluster}}
            for name, arguments in calls.items():
                reply = json.dumps(hub.call_tool(name, **arguments), separators=(",", ":"))
                print(f"{name}: {len(reply) / 1000:.0f} kB")


if __name__ == "__main__":
    main()
