"""Getting a shell on nodes that let nobody in without a Slurm job."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from clusterhub.errors import Busy, Conflict, HubError
from clusterhub.models import Cluster, Node
from clusterhub.remote.ssh import Shell
from clusterhub.schedulers.slurm.view import closed_because, is_idle, open_partitions
from clusterhub.services.connections import contact, has_ssh, shells_for
from clusterhub.services.jobs import Job
from clusterhub.services.schedulers import answers
from clusterhub.services.schedulers.claims import Claim, holding
from clusterhub.services.schedulers.slurm import SlurmClaim
from clusterhub.services.schedulers.survey import Survey

SSH_REFUSALS = frozenset(
    {
        "ssh_login_denied",
        "ssh_dropped",
        "ssh_refused",
        "ssh_session_denied",
        "ssh_forwarding_denied",
        "ssh_not_configured",
    }
)
"""Failures that come from a policy, and so say nothing of a node's health. pam_slurm_adopt gives the first two."""

_REQUEST_WAIT_SECONDS = 30


@contextmanager
def reach(
    cluster: Cluster, nodes: Sequence[Node], *, seconds: int, job: Job | None = None
) -> Iterator[dict[int, Shell | HubError]]:
    """A shell on each node, by id: SSH where that works, else srun in an allocation. For work that a user asked for.

    A job waits in Slurm's queue. A request does not, and gets an error for each node that is not idle.
    """
    dialled = [node for node in nodes if has_ssh(cluster, node)]
    undialled = refusing_ssh(cluster, [node for node in nodes if not has_ssh(cluster, node)])
    shells: dict[int, Shell | HubError] = {node.pk: error for node, error in undialled.items()}
    shells |= {node.pk: shell for node, shell in shells_for(cluster, dialled).items()}
    under_slurm = Survey(cluster, dialled, refresh=False).governed_by("slurm")
    survey = Survey(cluster, list(refusing_ssh(cluster, under_slurm)), refresh=True)
    by_partitions: dict[tuple[str, ...], dict[int, str]] = defaultdict(dict)
    for node, view in survey.answered("slurm"):
        status, name = survey.slurm.status, view.node_name or ""
        if closed := closed_because(status.nodes[name], status, survey.settings):
            shells[node.pk] = Conflict(f"{node.host} can be reached only through Slurm, where it is {closed}.")
        elif not job and not is_idle(status.nodes[name]):
            message = f"{node.host} can be reached only through Slurm, which has given it to another job."
            shells[node.pk] = Busy(message, hint="Try again when it is idle.")
        else:
            partitions = open_partitions(status.nodes[name], status, survey.settings)
            by_partitions[tuple(partition.name for partition in partitions)][node.pk] = name
    with ExitStack() as holds:
        for names in by_partitions.values():
            try:
                claim = SlurmClaim(*survey.slurm, list(names.values()), survey.settings, seconds)
                holds.enter_context(keep(claim, survey, job))
                shells |= {node_id: claim.shell_on(name) for node_id, name in names.items()}
            except HubError as error:
                shells |= dict.fromkeys(names, error)
        yield shells


def refusing_ssh(cluster: Cluster, nodes: Sequence[Node]) -> dict[Node, HubError]:
    results = contact(cluster, nodes, lambda _, shell: shell.run("true", timeout=15))
    return {node: result for node, result in results if isinstance(result, HubError) and result.code in SSH_REFUSALS}


@contextmanager
def keep(claim: Claim, survey: Survey, job: Job | None) -> Iterator[None]:
    """Holds a claim for a job, which hears of its progress and ends if it is lost, or for a request."""
    limit = survey.settings.queue_wait_seconds
    held: AbstractContextManager[None]
    if job:

        def on_wait(message: str) -> None:
            job.phase(f"waiting for {claim.title}")
            job.log(f"{message}\n")

        job.add_command(claim.description)
        held = holding(claim, wait_seconds=limit, stop=job.stop, on_wait=on_wait, on_lost=job.interrupt)
    else:
        held = holding(claim, wait_seconds=min(limit, _REQUEST_WAIT_SECONDS), stop=threading.Event())
    try:
        with held:
            answers.forget(survey.cluster.pk)
            yield
    finally:
        answers.forget(survey.cluster.pk)
