"""The probe: what to send to a node, and how its answer becomes an Inspection."""

from collections import defaultdict
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files as package_files
from typing import Literal

from clusterhub.errors import Invalid
from clusterhub.probes import network, nvidia_smi, system
from clusterhub.probes.faults import driver_error, find_faults
from clusterhub.probes.inspection import Inspection, Part
from clusterhub.probes.kernel_log import parse_xids
from clusterhub.probes.sections import Section, excerpt, number, split_sections, whole

# The script travels on standard input, so this is all that the login shell, whichever it is, has to understand.
COMMAND = "sh -s"
GPU_SECONDS = 20
TIMEOUT_SECONDS = GPU_SECONDS + 20
MAX_BYTES = 4_000_000

Sections = dict[str, Section]


@cache
def script(gpu_seconds: int = GPU_SECONDS) -> bytes:
    source = package_files(__package__).joinpath("on_node/inspect.sh").read_bytes()
    return b"GPU_SECONDS=%d\n" % gpu_seconds + source


def parse_inspection(output: str, observed_at: datetime | None = None) -> Inspection:
    """Everything that the node says of itself. Schedulability stays unknown until `assess` has heard its scheduler."""
    sections = defaultdict(Section, split_sections(output))
    if "end" not in sections:
        raise Invalid(
            "The probe stopped before its end."
            if sections
            else f"The node did not run the probe: {excerpt(output)!r}.",
            hint="Check that the account has a working login shell, and that its profile starts no other program.",
            code="probe_failed",
        )
    files = system.parse_files(sections["files"].text)
    present = set(sections["present"].text.splitlines())
    services = sections["processes"].text + sections["present"].text
    node = Inspection(
        observed_at=observed_at or datetime.now(UTC),
        hostname=excerpt(files.get("proc/sys/kernel/hostname", ""), 253) or None,
        os=system.setting(files.get("etc/os-release", ""), "PRETTY_NAME"),
        kernel=excerpt(files.get("proc/sys/kernel/osrelease", ""), 80) or None,
        uptime_seconds=number(files.get("proc/uptime")),
        cpu=system.parse_cpu(files),
        memory=system.parse_memory(files),
        pci_devices=system.parse_pci_devices(sections["pci"].text),
        ports=network.parse_ports(files, present),
        gpudirect=system.gpudirect(files, present),
        schedulers=system.running_schedulers(services),
        confined_by=system.confinement(files, present),
    )
    node.memlock_kib, node.memlock_hard_kib = system.memlock_kib(files)
    node.parts["system"] = _from_files(bool(node.cpu and node.memory), "cat /proc/cpuinfo /proc/meminfo /proc/loadavg")
    node.parts["ports"] = _from_files(
        any(path.startswith("sys/") for path in files), "grep . /sys/class/infiniband/*/ports/*/* /sys/class/net/*/*"
    )
    _read_disks(node, sections["disks"])
    _read_addresses(node, sections, files.get("proc/net/route", ""))
    _read_gpus(node, sections)
    _read_kernel_log(node, sections["kernel_log"])
    node.fabric_manager = _fabric_manager(node, running="fabricmanage" in services)
    node.faults = find_faults(node)
    return node


def _from_files(was_read: bool, command: str) -> Part:
    return Part(status="ok" if was_read else "missing", command=command)


def _read_disks(node: Inspection, section: Section) -> None:
    mounts = system.parse_mounts(section.text)
    # df fails if any one mount is closed to this user, and still lists the others.
    node.parts["disks"] = (Section(exit_status=0) if mounts else section).part("df -PklT")
    node.disks = system.real_disks(mounts) if mounts else None
    node.shared_memory_mib = next((disk.available_mib for disk in reversed(mounts) if disk.mount == "/dev/shm"), None)


def _read_addresses(node: Inspection, sections: Sections, routes: str) -> None:
    node.parts["addresses"] = sections["addresses"].part("ip -o addr show")
    node.addresses = network.parse_addresses(sections["addresses"].text, routes)
    node.default_interface = network.default_interface(routes)
    match (system.setting(sections["login"].text, "connection") or "").split():
        case [_, _, address, port]:
            node.ssh_address, node.ssh_port = address, whole(port)


def _read_gpus(node: Inspection, sections: Sections) -> None:
    part = node.parts["gpus"] = sections["gpus"].part("nvidia-smi -q -x")
    try:
        # With one GPU in trouble, nvidia-smi can print a whole report and still fail.
        node.driver_version, node.cuda_version, node.gpus = nvidia_smi.parse_report(sections["gpus"].text)
    except Invalid as error:
        if part.status == "ok":
            part.status, part.detail = "failed", error.message
    else:
        part.status, part.detail = "ok", ""
    if not node.gpus:
        # Images often carry nvidia-smi, whether or not the machine has a GPU.
        finds_none = part.status in ("ok", "missing") or driver_error(part.detail) in (
            "driver_not_loaded",
            "no_devices",
        )
        node.gpu_count = 0 if finds_none and not node.on_bus("gpu") else None
        return
    node.gpu_count = len(node.gpus)
    # One time limit covers all the calls, so a call that never started has timed out with the one before it.
    links = sections.get("nvlink", Section(exit_status=124))
    node.parts["nvlink"] = links.part("nvidia-smi nvlink -s")
    by_index = nvidia_smi.parse_nvlinks(links.text)
    for gpu in node.gpus:
        gpu.nvlink = by_index.get(gpu.index)
    nvidia_smi.name_mig_slices(node.gpus, sections["mig"].text)
    network.find_nearest_ports(node.gpus, node.ports, sections["pci_paths"].text)


def _read_kernel_log(node: Inspection, section: Section) -> None:
    part = node.parts["kernel_log"] = section.part("dmesg || journalctl -k")
    if part.status == "ok":
        node.xids = parse_xids(section.text, node.observed_at, node.uptime_seconds)
    elif "not found" in section.text:
        part.status = "missing"


def _fabric_manager(node: Inspection, running: bool) -> Literal["running", "stopped", "not_needed", "unknown"]:
    if running:
        return "running"
    states = {gpu.fabric_state for gpu in node.gpus}
    if not node.on_bus("nvswitch") and "In Progress" not in states:
        # Where the GPUs have joined a fabric all the same, it is managed from the hypervisor or the rack's switches.
        return "unknown" if node.gpu_count is None else "not_needed"
    return "unknown" if node.confined_by == "container" and "In Progress" not in states else "stopped"
