"""How a program is started on some nodes. A launcher only builds an argument list."""

import ipaddress
from collections.abc import Sequence

from clusterhub.nccl.commands import in_login
from clusterhub.nccl.site import Member, Site, Srun


def by_srun(srun: Srun, members: Sequence[Member], ranks: Sequence[int], rank_argv: Sequence[str]) -> list[str]:
    return in_login([*srun([member.host for member in members], min(ranks)), *rank_argv])


def by_mpirun(site: Site, ranks: Sequence[int], rank_argv: Sequence[str]) -> list[str]:
    """The command for the first member. MPI only sets the test up, so keeping it to TCP does not slow NCCL."""
    members = site.members
    mpirun = members[0].toolchain.mpirun
    network = _network(members)
    parameters = {
        "pml": "ob1",
        "btl": "tcp,self",
        "coll": "^hcoll,ucc",
        **({"btl_tcp_if_include": network, "oob_tcp_if_include": network} if network else {}),
        # Only the first node's logins were tried, and above 64 nodes Open MPI would route through the others.
        "plm_rsh_no_tree_spawn": "1",
        "plm_rsh_num_concurrent": str(max(len(members), 128)),
        "routed": "direct",
        "plm_rsh_args": "-o BatchMode=yes -o ConnectTimeout=20",
    }
    names = (ssh_name(member, site.ssh_by_name) for member in members)
    return in_login(
        [
            *(mpirun.path if mpirun else "mpirun", "--allow-run-as-root", "-np", str(sum(ranks))),
            *("-H", ",".join(f"{name}:{count}" for name, count in zip(names, ranks, strict=True))),
            *("--map-by", "slot", "--bind-to", "none"),
            *(word for name, value in parameters.items() for word in ("--mca", name, value)),
            *("-x", "CLUSTERHUB_RUN"),
            *rank_argv,
        ]
    )


def ssh_name(member: Member, by_name: bool) -> str:
    return member.toolchain.hostname if by_name else member.address


def _network(members: Sequence[Member]) -> str:
    """The members' interface, or their common subnet where they name it differently: Open MPI takes one for all."""
    interfaces = {member.interface for member in members}
    if len(interfaces) == 1:
        return interfaces.pop()
    try:
        addresses = [ipaddress.IPv4Address(member.address) for member in members]
    except ValueError:
        return ""
    differing_bits = (int(min(addresses)) ^ int(max(addresses))).bit_length()
    return str(ipaddress.IPv4Network((addresses[0], 32 - differing_bits), strict=False))
