"""Set-up: a private PyTorch on nodes that have no engine, and its removal when the cluster is retired."""

from collections import defaultdict
from collections.abc import Sequence

from pydantic import BaseModel, Field

from clusterhub.errors import HubError
from clusterhub.fields import RemotePath
from clusterhub.hosts import short_hosts
from clusterhub.models import Cluster, Role, Run, RunKind
from clusterhub.nccl.installation import folder_for
from clusterhub.nccl.options import Hosts
from clusterhub.remote.ssh import Shell
from clusterhub.services.actors import Actor
from clusterhub.services.clusters.lifecycle import on_retirement
from clusterhub.services.clusters.settings import require_access_to
from clusterhub.services.execution.claims import gpus_to_use, installation_name
from clusterhub.services.execution.installer import INSTALL_SECONDS, Installer, NodeSetup, Recipient, uninstall
from clusterhub.services.jobs import Job, Outcome, handles, queue
from clusterhub.services.lookup import find_live_cluster, find_run, select_nodes
from clusterhub.services.operations import Input, Reference, operation
from clusterhub.services.readings.refresh import refresh_nodes
from clusterhub.services.runs import RunState
from clusterhub.services.schedulers import reach

_REMOVAL_SECONDS = 120
_SHARE_DONE = {"waiting": 0, "installing": 0.2, "checking": 0.8, "ready": 1, "failed": 1}


class SetupOptions(BaseModel):
    nodes: Hosts = Field(
        default=None,
        description='The machines, as a list or a range such as "gpu-[01-04]". Default: all that are not excluded.',
    )
    wheel_dir: RemotePath = Field(
        default="",
        description="A folder on the nodes that holds the wheels of torch and all that it needs. "
        "Default: the package index that the nodes' pip is set to use.",
    )
    python: RemotePath = Field(
        default="", description="The Python, 3.8 or later, to build on. Default: the cluster's, or else python3."
    )


class StartSetup(SetupOptions, Input):
    id: Reference = Field(description="Id or name of the cluster, or standalone instance.")


class SetupRef(Input):
    id: Reference = Field(description="The set-up's id, as starting it gives it.")


class SetupResult(BaseModel):
    folder: str = Field(default="", description="Where on each node it is installed.")
    nodes: list[NodeSetup] = Field(default=[], description="How far each node has come.")


class Setup(SetupResult, RunState):
    pass


class NodeGroup(BaseModel):
    hosts: list[str]
    state: str
    detail: str


def describe_setup(run: Run) -> Setup:
    return Setup.of(run, **(run.result or {}))


def grouped(nodes: Sequence[NodeSetup]) -> list[NodeGroup]:
    """Nodes that say the same, with the failures first."""
    hosts = defaultdict(list)
    for node in sorted(nodes, key=lambda node: node.state != "failed"):
        waiting = f"Shares its home folder with {node.shares_with}." if node.shares_with else ""
        hosts[node.state, node.detail or waiting].append(node.host)
    return [NodeGroup(hosts=group, state=state, detail=detail) for (state, detail), group in hosts.items()]


@operation(Role.ADMIN)
def start_setup(actor: Actor, request: StartSetup) -> Setup:
    """Installs PyTorch into a private virtual environment on the machines, without root. Returns at once.

    The cluster is installing meanwhile. A machine where it already works is left as it is, so a retry is safe.
    """
    cluster = find_live_cluster(actor, request.id)
    require_access_to(actor, cluster)
    nodes = select_nodes(cluster, request.nodes)
    options = SetupOptions.model_validate(request.model_dump(exclude={"id"}))
    return describe_setup(queue.enqueue(actor, cluster, RunKind.SETUP, options, nodes))


@operation(Role.VIEWER)
def get_setup(actor: Actor, request: SetupRef) -> Setup:
    """Gives a set-up with the progress of each machine."""
    return describe_setup(find_run(actor, request.id, RunKind.SETUP))


@handles(RunKind.SETUP)
def run_setup(job: Job) -> Outcome:
    cluster, options = job.cluster, SetupOptions.model_validate(job.run.options)
    folder, nodes = folder_for(installation_name(cluster)), job.nodes
    unreached: list[NodeSetup] = []

    def show(states: list[NodeSetup]) -> None:
        result = SetupResult(folder=folder, nodes=unreached + states)
        if result.model_dump(mode="json") != job.run.result:
            job.save_result(result)
            job.phase("installing", sum(_SHARE_DONE[node.state] for node in result.nodes) / len(nodes))

    with reach(cluster, nodes, seconds=INSTALL_SECONDS, job=job) as ways:
        job.phase("reading the drivers")
        shells = {pk: shell for pk, shell in ways.items() if isinstance(shell, Shell)}
        readings = refresh_nodes(cluster, [node for node in nodes if node.pk in shells], shells=shells)
        recipients = {}
        for node in nodes:
            reading = readings.get(node.pk)
            if reading and (inspection := reading.inspection):
                recipients[node.host] = Recipient(
                    shells[node.pk], gpus_to_use(cluster, inspection), inspection.driver_version or ""
                )
            else:
                problem = reading.error if reading else ways[node.pk]
                unreached.append(NodeSetup(host=node.host, state="failed", detail=str(problem)))
        installer = Installer(
            recipients=recipients,
            folder=folder,
            python=options.python or cluster.python or "python3",
            wheel_dir=options.wheel_dir,
            env=cluster.env,
            stop=job.stop,
            on_change=show,
            on_log=lambda line: job.log(f"{line}\n"),
            on_command=job.add_command,
        )
        states = installer.run()
    show(states)
    return _outcome(unreached + states)


def _outcome(states: list[NodeSetup]) -> Outcome:
    failed = [node for node in states if node.state == "failed"]
    if not failed:
        return Outcome(True, f"PyTorch is ready on {short_hosts([node.host for node in states])}. Run a test.")
    hosts = short_hosts([node.host for node in failed])
    example = f"On {failed[0].host}: " if len(failed) > 1 else ""
    return Outcome(False, f"PyTorch could not be installed on {hosts}. {example}{failed[0].detail}")


@on_retirement
def remove_from_nodes(cluster: Cluster) -> str:
    hosts = {host for run in cluster.runs.filter(kind=RunKind.SETUP).values_list("hosts", flat=True) for host in run}
    if not hosts:
        return ""
    folder, nodes = folder_for(installation_name(cluster)), [node for node in cluster.nodes.all() if node.host in hosts]
    try:
        with reach(cluster, nodes, seconds=_REMOVAL_SECONDS) as ways:
            shells = {node.host: shell for node in nodes if isinstance(shell := ways[node.pk], Shell)}
            hosts -= shells.keys() - uninstall(shells, folder, _REMOVAL_SECONDS).keys()
    except HubError as error:
        return f"Remove {folder} from {short_hosts(sorted(hosts))} yourself. {error.message}"
    return f"Remove {folder} from {short_hosts(sorted(hosts))} yourself: the hub could not." if hosts else ""
