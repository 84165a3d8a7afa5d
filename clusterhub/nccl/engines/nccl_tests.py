"""NVIDIA's nccl-tests, as the nodes have it."""

from collections.abc import Mapping

from clusterhub.nccl import launchers
from clusterhub.nccl.commands import in_login, with_env
from clusterhub.nccl.options import format_size
from clusterhub.nccl.pacing import Sweep
from clusterhub.nccl.site import Site


def command(site: Site, sweep: Sweep, env: Mapping[str, str], ranks_per_node: int | None = None) -> list[str]:
    """What to start on the first member, or on Slurm's login node where `uses_srun`."""
    members = site.members
    ranks = [ranks_per_node or member.ranks for member in members]
    build = members[0].toolchain.nccl_tests
    assert build, "The engine was chosen for having a build."
    # Only flags that every release has: an unknown one prints the usage and exits with 0.
    argv = [
        f"{build.directory}/{sweep.collective}_perf{build.suffix}",
        *("-b", format_size(sweep.min_bytes), "-e", format_size(sweep.max_bytes), "-f", str(sweep.factor)),
        *("-g", str(ranks[0] if len(members) == 1 else 1), "-n", str(sweep.iterations), "-w", "1", "-c", "1"),
    ]
    variables = site.environment(members, env)
    if build.library_path:
        variables["LD_LIBRARY_PATH"] = build.library_path
    if build.mpi and len(members) == 1:  # Or Open MPI would look for its daemon, which may not be on the path.
        variables["OMPI_MCA_ess_singleton_isolated"] = "1"
    rank_argv = in_login(with_env(variables, argv), sift=not site.wants_full_log(env))
    if len(members) == 1:
        return rank_argv
    if site.srun:
        return launchers.by_srun(site.srun, members, ranks, rank_argv)
    return launchers.by_mpirun(site, ranks, rank_argv)


def uses_srun(site: Site) -> bool:
    return site.srun is not None and len(site.members) > 1
