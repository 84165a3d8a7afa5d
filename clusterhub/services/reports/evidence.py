"""What a report holds against a vendor: the hardware as it was read, and the parts that are at fault."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, Node
from clusterhub.probes.comparison import OddOne
from clusterhub.probes.gpu import Fault
from clusterhub.probes.inspection import Inspection
from clusterhub.search import Report as SearchReport
from clusterhub.services.readings.delivery import shortfalls
from clusterhub.services.readings.overview import Delivery, outlines_of, overview_of

FoundBy = Literal["inspection", "search", "load"]


class GpuIdentity(BaseModel):
    index: int = Field(description="nvidia-smi's number for the GPU.")
    bus_id: str = Field(description="Its PCI address.")
    serial: str | None = Field(description="Its board's serial number.")
    uuid: str | None = Field(description="Its UUID.")


class FaultyPart(BaseModel):
    host: str = Field(description="The node, as registered.")
    found_by: FoundBy = Field(description="An inspection, the slow-node search, or a change under load.")
    problem: str = Field(description="What is wrong.")
    fix: str = Field("", description="What to do about it.")
    evidence: list[str] = Field([], description="The readings that show it. Untrusted text from the node.")
    gpus: list[GpuIdentity] = Field([], description="The GPUs that it concerns, if it is not the node as a whole.")


class Version(BaseModel):
    component: str = Field(description="Such as NVIDIA driver.")
    version: str = Field(description="Its version.")
    hosts: str = Field(description="The nodes that have it, folded into ranges.")


class Hardware(BaseModel):
    observed_at: datetime | None = Field(description="When the oldest of the readings was made.")
    delivery: list[Delivery] = Field(description="What was declared against what was delivered.")
    odd_ones: list[OddOne] = Field(description="Nodes that differ from most of the others.")
    versions: list[Version] = Field(description="Drivers, firmware and operating systems.")
    gpus: dict[str, list[GpuIdentity]] = Field(description="Every node's GPUs, by host.")
    faults: list[FaultyPart] = Field(description="What the readings show to be faulty or short of the order.")


def hardware_of(cluster: Cluster, nodes: Sequence[Node], inspections: Mapping[str, Inspection]) -> Hardware:
    """Takes the inspections by host. They must be the stored ones, from which the outlines come."""
    wanted = set(nodes)
    outlines = {node: outline for node, outline in outlines_of(cluster).items() if node in wanted}
    for node in outlines:
        node.excluded = False  # Not saved. The node that was excluded for its fault is the one that a report is about.
    overview = overview_of(cluster, outlines)
    faults = [part for host, found in inspections.items() for part in parts_of(host, found, found.faults, "inspection")]
    faults += [
        FaultyPart(host=node.host, found_by="inspection", problem=problem, fix="Ask for what was ordered.")
        for node, outline in outlines.items()
        if node.host in inspections
        for problem in shortfalls(cluster, outline).values()
    ]
    return Hardware(
        observed_at=min((found.observed_at for found in inspections.values()), default=None),
        delivery=overview.delivery,
        odd_ones=overview.odd_ones,
        versions=_versions(inspections),
        gpus={host: _identities(found) for host, found in inspections.items()},
        faults=faults,
    )


def parts_of(host: str, node: Inspection, faults: Iterable[Fault], found_by: FoundBy) -> Iterator[FaultyPart]:
    for fault in faults:
        if fault.severity == "fault":
            yield FaultyPart(
                host=host,
                found_by=found_by,
                problem=fault.message,
                fix=fault.fix,
                evidence=[fault.evidence] if fault.evidence else [],
                gpus=[gpu for gpu in _identities(node) if gpu.bus_id == fault.bus_id],
            )


def parts_named_by(search: SearchReport, gpus: Mapping[str, Sequence[GpuIdentity]]) -> Iterator[FaultyPart]:
    """A finding about the fabric blames no node, and so gives no part."""
    for finding in search.findings:
        uuids = {adapter.gpu_uuid for adapter in finding.adapters} - {None}
        for host in finding.nodes if finding.kind != "fabric" else []:
            yield FaultyPart(
                host=host,
                found_by="search",
                problem=finding.summary,
                fix=finding.fix,
                evidence=finding.evidence,
                gpus=[gpu for gpu in gpus.get(host, []) if gpu.uuid in uuids],
            )


def _identities(node: Inspection) -> list[GpuIdentity]:
    return [GpuIdentity.model_validate(gpu, from_attributes=True) for gpu in node.gpus]


def _versions(inspections: Mapping[str, Inspection]) -> list[Version]:
    hosts: dict[tuple[str, str], list[str]] = defaultdict(list)
    for host, node in inspections.items():
        found = {
            "NVIDIA driver": {node.driver_version},
            "CUDA, as the driver supports": {node.cuda_version},
            "VBIOS": {gpu.vbios for gpu in node.gpus},
            "Adapter firmware": {port.firmware for port in node.ports},
            "Operating system": {node.os},
            "Kernel": {node.kernel},
        }
        for component, versions in found.items():
            for version in filter(None, versions):
                hosts[component, version].append(host)
    return [
        Version(component=component, version=version, hosts=short_hosts(having))
        for (component, version), having in sorted(hosts.items())
    ]
