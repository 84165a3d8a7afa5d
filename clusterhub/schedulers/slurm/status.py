"""Everything that Slurm says about a cluster, asked in one round trip."""

import re
from dataclasses import dataclass
from functools import cached_property

from clusterhub.errors import Unreachable
from clusterhub.schedulers.names import Directory
from clusterhub.schedulers.scripts import script
from clusterhub.schedulers.slurm import nodes, partitions, topology
from clusterhub.schedulers.slurm.nodes import SlurmNode
from clusterhub.schedulers.slurm.partitions import Partition
from clusterhub.schedulers.slurm.records import node_list, records

WITH_SLURM = ("bash", "-c", script("slurm_env.sh"), "slurm")
"""An argv prefix under which Slurm's commands are on the PATH."""

_NEXT = "clusterhub-next-section"
_OPTIONAL = f"; echo {_NEXT}; ".join([topology.COMMAND, "scontrol -o show reservation", "srun --mpi=list"])
COMMAND = f"{nodes.COMMAND} && echo {_NEXT} && {partitions.COMMAND} && echo {_NEXT} && {{ {_OPTIONAL}; true; }} 2>&1"


@dataclass(frozen=True)
class SlurmStatus:
    nodes: dict[str, SlurmNode]
    partitions: dict[str, Partition]
    leaves: dict[str, str]
    reservations: dict[str, set[str]]
    """The nodes of each reservation that is in force."""
    has_pmix: bool

    @cached_property
    def directory(self) -> Directory:
        return Directory({name: (node.hostname, node.address) for name, node in self.nodes.items()})


def parse_status(text: str) -> SlurmStatus:
    sections = re.split(rf"^{_NEXT}$", text, flags=re.MULTILINE)
    if len(sections) != 5 or not (found := nodes.parse_nodes(sections[0])):
        raise Unreachable("Slurm's answer lists no nodes.", code="slurm_unreachable")
    _, partition_text, topology_text, reservation_text, mpi_text = sections
    return SlurmStatus(
        nodes={node.name: node for node in found},
        partitions={partition.name: partition for partition in partitions.parse_partitions(partition_text)},
        leaves=topology.parse_leaves(topology_text),
        reservations={
            fields["ReservationName"]: set(node_list(fields.get("Nodes")))
            for fields in records(reservation_text, "ReservationName")
            if fields.get("State") == "ACTIVE"
        },
        has_pmix="pmix" in mpi_text,
    )
