"""`scontrol show topology`: which nodes share a leaf switch, or a block."""

from clusterhub.schedulers.slurm.records import node_list, records

COMMAND = "scontrol show topology"


def parse_leaves(text: str) -> dict[str, str]:
    """The lowest switch or block of each node. Empty where the site has configured no topology."""
    groups = [(fields["SwitchName"], fields) for fields in records(text, "SwitchName") if fields.get("Level") == "0"]
    groups += [(fields["BlockName"], fields) for fields in records(text, "BlockName")]
    leaves: dict[str, str] = {}
    for name, fields in groups:
        for node in node_list(fields.get("Nodes")):
            leaves.setdefault(node, name)
    return leaves
