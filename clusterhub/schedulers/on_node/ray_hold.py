"""Holds every GPU of some Ray nodes in a placement group, for as long as the hub keeps writing lines to stdin.

Ray frees the group when this process ends, however it ends.
"""

import os
import select
import signal
import sys
import threading

import ray
from ray.util.placement_group import placement_group, placement_group_table, remove_placement_group


def watch_hub(silence: float, released: threading.Event) -> None:
    while select.select([0], [], [], silence)[0] and os.read(0, 4096):
        pass
    released.set()
    signal.alarm(15)  # A call to a head that is down would otherwise wait for it.


def main(address: str, own_ip: str, name: str, silence: str, seconds: str, *ips: str) -> None:
    released = threading.Event()
    threading.Thread(target=watch_hub, args=(float(silence), released), daemon=True).start()
    ray.init(address=address, logging_level="ERROR", log_to_driver=False, _node_ip_address=own_ip or None)
    bundles = [
        {"GPU": node["Resources"]["GPU"], "node:" + node["NodeManagerAddress"]: 0.001}
        for node in ray.nodes()
        if node["Alive"] and node["NodeManagerAddress"] in ips and node["Resources"].get("GPU")
    ]
    if len(bundles) < len(ips):
        sys.exit("A node has left Ray.")
    group = placement_group(bundles, name=name)
    while not released.is_set():
        if placement_group_table(group)["state"] == "CREATED":
            print("clusterhub-held", group.id.hex(), flush=True)
            signal.alarm(int(seconds))
            while not released.wait(2):
                if placement_group_table(group)["state"] != "CREATED":
                    sys.exit("The placement group was removed, or lost a node.")
        released.wait(0.1)
    remove_placement_group(group)


if __name__ == "__main__":
    main(*sys.argv[1:])
