"""Prints the GPUs that each Ray node has and holds.

The autoscaler's view counts placement groups as held, which `ray status` does not, and asking it starts no driver.
"""

import json
import sys

from ray.autoscaler.v2.sdk import get_cluster_status


def main(address: str, own_ip: str) -> None:
    status = get_cluster_status(address, timeout=15)
    nodes = []
    for node in status.active_nodes + status.idle_nodes:
        gpus = [usage for usage in node.resource_usage.usage if usage.resource_name == "GPU"]
        nodes.append(
            {
                "ip": node.ip_address,
                "state": node.node_status or "",
                "gpus": sum(usage.total for usage in gpus),
                "gpus_held": sum(usage.used for usage in gpus),
            }
        )
    print("clusterhub-ray", json.dumps({"address": address, "own_ip": own_ip, "nodes": nodes}))


if __name__ == "__main__":
    main(*sys.argv[1:])
