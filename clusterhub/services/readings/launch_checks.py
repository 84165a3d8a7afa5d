"""The self-test's checks of what starts a test: the engine, and the way from node to node."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from clusterhub.errors import HubError
from clusterhub.models import Cluster, Node
from clusterhub.nccl.engines.choice import against_nccl_tests, against_pytorch, against_ssh
from clusterhub.nccl.result import Cause
from clusterhub.nccl.site import Member, Settings
from clusterhub.nccl.toolchain import Toolchain
from clusterhub.probes.inspection import Inspection
from clusterhub.probes.selftest import CheckStatus, Finding, check_interface_setting
from clusterhub.remote.ssh import Shell
from clusterhub.services.execution.claims import gpus_to_use, settings_of
from clusterhub.services.execution.survey import check_peers, read_toolchains
from clusterhub.services.readings.peers import peer_addresses, reach_next

Findings = Iterator[tuple[str, Finding]]
"""Each with the host that it is about."""

_INTERFACE_FIX = "Name the right interface in the cluster's settings, and open the firewall between the nodes."
_TOOLCHAIN_CHECKS = ("engine", "mpi_build", "ssh_between_nodes", "nccl_version")


class LaunchChecks:
    """Takes nodes that answer. With `srun`, Slurm starts the ranks, so mpirun and its logins are not needed."""

    def __init__(
        self, cluster: Cluster, inspections: Mapping[Node, Inspection], shells: Mapping[int, Shell], *, srun: bool
    ) -> None:
        self._cluster, self._inspections, self._shells = cluster, inspections, shells
        self._settings: Settings = settings_of(cluster)
        self._needs_mpirun = len(inspections) > 1 and not srun
        self._by_host = {node.host: shells[node.pk] for node in inspections}

    def findings(self) -> Findings:
        toolchains = read_toolchains(self._by_host, self._settings, thorough=True)
        members = {}
        for node, inspection in self._inspections.items():
            found = toolchains[node.host]
            if isinstance(found, HubError):
                for check in _TOOLCHAIN_CHECKS:
                    yield node.host, Finding(check, "unknown", found.message, found.hint)
            gpus = gpus_to_use(self._cluster, inspection)
            tools = found if isinstance(found, Toolchain) else Toolchain()
            members[node] = Member(host=node.host, gpus=gpus, address="", toolchain=tools)
        yield from self._network(members)
        if known := [member for member in members.values() if isinstance(toolchains[member.host], Toolchain)]:
            yield from self._engines(known)

    def _network(self, members: dict[Node, Member]) -> Findings:
        """Also gives the members their addresses."""
        by_id = {node.pk: inspection for node, inspection in self._inspections.items()}
        nodes = list(members)
        try:
            peers = peer_addresses(self._cluster, nodes, by_id, self._shells)
        except HubError as error:
            for node in nodes:
                yield node.host, Finding("network_interface", "fail", error.message, error.hint)
            return
        addresses = {pk: peer.address for pk, peer in peers.items()}
        reached = reach_next(nodes, addresses, by_id, self._shells) if len(nodes) > 1 else {}
        for node in nodes:
            member = members[node] = replace(members[node], address=addresses[node.pk])
            interface = peers[node.pk].interface
            chosen = {**member.toolchain.settings, **self._settings.env}.get("NCCL_SOCKET_IFNAME", "")
            finding = check_interface_setting(self._inspections[node], chosen) if member.gpus else None
            if len(nodes) == 1:
                usual = Finding("network_interface", "ok", "Not needed: there is no other node to reach.")
            elif reached[node]:
                usual = Finding("network_interface", "ok", f"The next node answers on {interface}.")
            else:
                message = f"The next node answers neither ping nor SSH on {interface}."
                usual = Finding("network_interface", "fail", message, _INTERFACE_FIX)
            yield node.host, finding or usual

    def _engines(self, members: Sequence[Member]) -> Findings:
        wanted = self._settings.engine
        no_tests = against_nccl_tests(members, "all_reduce", self._needs_mpirun)
        logins = self._logins(members) if self._needs_mpirun and wanted != "pytorch" and not no_tests else None
        use_tests = wanted != "pytorch" and not no_tests and not logins
        use_torch = not use_tests and wanted != "nccl-tests" and not against_pytorch(members)
        # What stops nccl-tests stops nothing where PyTorch takes over.
        severity: CheckStatus = "warn" if use_torch else "fail"
        versions = {member.host: _nccl_version(member, use_tests) for member in members if use_tests or use_torch}
        usual = max(Counter(filter(None, versions.values())).items(), key=lambda item: item[::-1], default=("", 0))[0]
        for member in members:
            yield member.host, self._engine(member, members, use_tests, use_torch)
            yield member.host, self._mpi_build(member, len(members), severity)
            yield member.host, _login_finding(logins, member.host, severity)
            yield member.host, _version_finding(member, versions.get(member.host), usual)

    def _engine(self, member: Member, members: Sequence[Member], use_tests: bool, use_torch: bool) -> Finding:
        torch, wanted = member.toolchain.pytorch, self._settings.engine
        if use_tests:
            return Finding("engine", "ok", "nccl-tests will be used.")
        if use_torch and torch:
            return Finding("engine", "ok", f"PyTorch {torch.version} will be used.")
        # Paired with itself, a node is judged as one of several without being blamed for another's lack.
        no_tests = against_nccl_tests([member] * min(len(members), 2), "all_reduce", self._needs_mpirun)
        no_torch = against_pytorch([member])
        causes = {"nccl-tests": [no_tests], "pytorch": [no_torch]}.get(wanted, [no_torch, no_tests])
        if causes[0] and all(causes):
            message = " ".join(_without_host(cause) for cause in causes if cause)
            return Finding("engine", "fail", message, causes[0].fix)
        name = "nccl-tests" if wanted == "nccl-tests" or no_torch else "PyTorch"
        fix = "Fix the failed checks, or give every node the same engine in the same place."
        return Finding("engine", "fail", f"{name} is there, but no engine can run across all the nodes.", fix)

    def _mpi_build(self, member: Member, count: int, severity: CheckStatus) -> Finding:
        build = member.toolchain.nccl_tests
        if not build or not member.gpus or self._settings.engine == "pytorch" or count == 1:
            return Finding("mpi_build", "ok", "Not needed: only nccl-tests on several nodes uses MPI.")
        cause = against_nccl_tests([member, member], "all_reduce", self._needs_mpirun)
        if cause:
            return Finding("mpi_build", severity, _without_host(cause), cause.fix)
        return Finding("mpi_build", "ok", "nccl-tests was built with MPI.")

    def _logins(self, members: Sequence[Member]) -> dict[str, Finding] | None:
        """For each host, what keeps the first node from logging in to it."""
        first, *others = members
        if not others or not first.address:
            return None
        shell = self._by_host[first.host]
        try:
            failures = check_peers(shell, others)
            if failures and not check_peers(shell, others, by_name=True):
                failures = {}
        except HubError as error:
            return {first.host: Finding("ssh_between_nodes", "unknown", error.message, error.hint)}
        if not failures:
            return {}
        message = f"mpirun needs SSH between the nodes, and {first.host} cannot log in here."
        return dict.fromkeys(
            failures, Finding("ssh_between_nodes", "fail", message, against_ssh(first.host, failures).fix)
        )


def _login_finding(logins: Mapping[str, Finding] | None, host: str, severity: CheckStatus) -> Finding:
    if logins is None:
        return Finding("ssh_between_nodes", "ok", "Not needed: only mpirun logs in from node to node.")
    if finding := logins.get(host):
        return finding._replace(status=severity) if finding.status == "fail" else finding
    return Finding("ssh_between_nodes", "ok", "The first node can log in to it, as mpirun needs.")


def _nccl_version(member: Member, use_tests: bool) -> str | None:
    engine = member.toolchain.nccl_tests if use_tests else member.toolchain.pytorch
    return engine.nccl_version if engine else None


def _version_finding(member: Member, version: str | None, usual: str) -> Finding:
    if not member.gpus:
        return Finding("nccl_version", "ok", "Not needed: a CPU node uses Gloo.")
    if not version:
        return Finding("nccl_version", "unknown", "The NCCL version does not show.", "A test's log will give it.")
    if version != usual:
        message = f"NCCL is {version}, where other nodes have {usual}."
        return Finding("nccl_version", "fail", message, "Install the same NCCL or PyTorch on every node.")
    return Finding("nccl_version", "ok", f"NCCL is {version}.")


def _without_host(cause: Cause) -> str:
    """So that nodes with the same trouble fold into one line."""
    return f"{cause.explanation.rpartition(' on ')[0]}."
