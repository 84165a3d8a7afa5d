"""The nodes behind each flavor. Quota is only a number: Kueue admits work whether or not the GPUs are there."""

from collections import defaultdict
from decimal import Decimal
from functools import cached_property

from clusterhub.hosts import fold_hosts, natural_order
from clusterhub.kueue.objects import Node
from clusterhub.kueue.results import FlavorHealth, NodeProblem
from clusterhub.kueue.snapshot import Snapshot
from clusterhub.kueue.words import clip, count, is_gpu

_MOST_PROBLEMS = 10


class Hardware:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._health: dict[str, FlavorHealth] = {}

    def health(self, flavor: str) -> FlavorHealth:
        if flavor not in self._health:
            self._health[flavor] = self._judge(flavor)
        return self._health[flavor]

    def trouble(self, flavors: list[str]) -> str:
        """What is wrong behind these flavors, if anything."""
        troubled = [health for health in map(self.health, flavors) if health.troubled]
        return " ".join(health.summary for health in troubled[:3])

    def _judge(self, name: str) -> FlavorHealth:
        snapshot, quota = self._snapshot, self._gpu_quota[name]
        flavor = snapshot.flavors.get(name)
        nodes = [
            node for node in snapshot.nodes.values() if flavor and flavor.node_labels.items() <= node.labels.items()
        ]
        if flavor is None or not (nodes or "Node" in snapshot.complete):
            why = (
                "does not exist"
                if not flavor and "ResourceFlavor" in snapshot.complete
                else "has nodes that were not read"
            )
            summary = f"Flavor {name} {why}."
            return FlavorHealth(
                flavor=name, summary=summary, nodes=None, usable_gpus=None, quota_gpus=quota, problems=[]
            )

        names_by_problem, usable = defaultdict(list), 0
        # A taint that all its GPU nodes have is how the pool is set up. One that few have is what keeps pods off.
        taints = [_barring_taints(node) for node in nodes if _gpus(node.capacity)]
        usual = set.intersection(*taints) | set(map(str, flavor.taints)) if taints else set()
        for node in nodes:
            outage, offered, present = self._outage(node), _gpus(node.allocatable), _gpus(node.capacity)
            usable += 0 if outage else offered
            if outage:
                names_by_problem[outage].append(node.name)
            elif offered < present:
                names_by_problem[f"only {offered} of {present} GPUs healthy"].append(node.name)
            elif quota and not present and node.labels.get("nvidia.com/gpu.present") == "true":
                names_by_problem["offers no GPUs (is the device plugin running?)"].append(node.name)
            elif present and (odd := _barring_taints(node) - usual):
                names_by_problem[f"tainted {min(odd)}"].append(node.name)
            elif held := self._held_outside_kueue.get(node.name):
                names_by_problem[f"{count(held, 'GPU')} held by pods outside Kueue"].append(node.name)
        problems = [
            NodeProblem(
                nodes=clip(fold_hosts(sorted(names, key=natural_order)), 300), count=len(names), problem=problem
            )
            for problem, names in sorted(names_by_problem.items(), key=lambda entry: -len(entry[1]))[:_MOST_PROBLEMS]
        ]
        if not nodes:
            labels = ", ".join(f"{key}={value}" for key, value in flavor.node_labels.items())
            summary = f"No node has the labels of flavor {name} ({clip(labels, 300)})"
        elif quota:
            summary = f"Flavor {name} has quota for {quota:g} GPUs, and {usable} usable on {count(len(nodes), 'node')}"
        else:
            summary = f"Flavor {name} has {count(len(nodes), 'node')}"
        summary += "".join(f"; {problem.nodes}: {problem.problem}" for problem in problems[:4]) + "."
        return FlavorHealth(
            flavor=name, summary=summary, nodes=len(nodes), usable_gpus=usable, quota_gpus=quota, problems=problems
        )

    def _outage(self, node: Node) -> str:
        fault = self._snapshot.node_faults.get(node.name)
        reasons = [
            "cordoned" if node.cordoned else "",
            "" if node.met("Ready") else "not ready",
            clip(fault, 200).rstrip(".") if fault else "",
        ]
        return ", ".join(filter(None, reasons))

    @cached_property
    def _gpu_quota(self) -> dict[str, float]:
        totals: dict[str, float] = defaultdict(float)
        for holder in [*self._snapshot.cluster_queues.values(), *self._snapshot.cohorts.values()]:
            for flavor in (flavor for group in holder.groups for flavor in group.flavors):
                totals[flavor.name] += _gpus({quota.name: quota.nominal_quota for quota in flavor.resources})
        return totals

    @cached_property
    def _held_outside_kueue(self) -> dict[str, int]:
        held: dict[str, int] = defaultdict(int)
        for pod in self._snapshot.pods.values() if "Workload" in self._snapshot.complete else ():
            gpus = _gpus(pod.spec.requests)
            if gpus and pod.phase in ("Pending", "Running") and not self._snapshot.workloads_of(pod):
                held[pod.spec.node_name] += gpus
        return held


def _gpus(amounts: dict[str, Decimal]) -> int:
    return int(sum(value for resource, value in amounts.items() if is_gpu(resource)))


def _barring_taints(node: Node) -> set[str]:
    return {str(taint) for taint in node.taints if taint.effect != "PreferNoSchedule"}
