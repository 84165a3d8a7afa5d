"""Reads `nvidia-smi -q -x`, `nvidia-smi nvlink -s` and `nvidia-smi -L`."""

import re
from collections.abc import Iterable
from typing import NamedTuple, cast

from lxml import etree

from clusterhub.errors import Invalid
from clusterhub.probes.gpu import Gpu, GpuProcess, MigSlice, NvLink
from clusterhub.probes.sections import bus_address, excerpt, number, whole

MAX_GPUS = 64
MAX_PROCESSES = 64

# Tags are renamed between drivers, whatever DTD version they claim, so a field lists each of its spellings.
_FIELDS = {
    "bus_id": "@id",
    "uuid": "uuid",
    "name": "product_name",
    "serial": "serial",
    "minor": "minor_number",
    "vbios": "vbios_version",
    "total": "fb_memory_usage/total",
    "used": "fb_memory_usage/used",
    "free": "fb_memory_usage/free",
    "utilization": "utilization/gpu_util",
    "compute_mode": "compute_mode",
    "mig": "mig_mode/current_mig",
    "temperature": "temperature/gpu_temp",
    "power": "(gpu_power_readings|power_readings)/*[contains(name(), 'power_draw') and . != 'N/A']",
    "power_limit": "gpu_power_readings/current_power_limit|power_readings/power_limit",
    "sw_thermal": "clocks_event_reasons_counters/clocks_event_reasons_counters_sw_therm_slowdown",
    "hw_thermal": "clocks_event_reasons_counters/clocks_event_reasons_counters_hw_therm_slowdown",
    "generation": "pci/pci_gpu_link_info/pcie_gen/current_link_gen",
    "generation_max": "pci/pci_gpu_link_info/pcie_gen/max_link_gen",
    "width": "pci/pci_gpu_link_info/link_widths/current_link_width",
    "width_max": "pci/pci_gpu_link_info/link_widths/max_link_width",
    "ecc": "ecc_mode/current_ecc",
    "remapped_rows": "remapped_rows/remapped_row_unc",
    "recovery_action": "gpu_recovery_action",
    "fabric_state": "fabric/state",
    "fabric_status": "fabric/status",
    "fabric_cluster": "fabric/clusterUuid",
    "fabric_clique": "fabric/cliqueId",
    "lists_processes": "boolean(processes[* or not(normalize-space()) or normalize-space() = 'None'])",
}
_ALERTS = {
    "gpu_lost": "(fb_memory_usage/total|temperature/gpu_temp|utilization/gpu_util) = 'GPU is lost'",
    "reset_required": (
        "gpu_reset_status/reset_required = 'Yes'"
        " or (temperature/gpu_temp|utilization/gpu_util|ecc_mode/current_ecc) = 'GPU requires reset'"
    ),
    "unknown_error": "(fb_memory_usage/total|temperature/gpu_temp|utilization/gpu_util) = 'Unknown Error'",
    "row_remap_pending": "remapped_rows/remapped_row_pending = 'Yes'",
    "row_remap_failure": "remapped_rows/remapped_row_failure = 'Yes'",
    "page_retirement_pending": "(retired_pages/pending_retirement|retired_pages/pending_blacklist) = 'Yes'",
    "repair_pending": "(ecc_errors/channel_repair_pending|ecc_errors/tpc_repair_pending) = 'Yes'",
    "sram_threshold_exceeded": "ecc_errors/aggregate/sram_threshold_exceeded = 'Yes'",
    "fabric_unhealthy": "fabric/health/summary = 'Unhealthy' or fabric/health/route_unhealthy = 'True'",
    "fabric_degraded": "fabric/health/bandwidth = 'Degraded'",
}
# One query for all of a GPU's fields keeps the work inside libxml2, several times faster than a look-up for each.
_READ_FIELDS = etree.XPath(
    "concat({})".format(
        ", '\t', ".join(f"substring(normalize-space({path}), 1, 120)" for path in (_FIELDS | _ALERTS).values())
    )
)
_ACTIVE_CLOCK_EVENTS = etree.XPath("(clocks_event_reasons|clocks_throttle_reasons)/*[. = 'Active']")
_VOLATILE_ECC = etree.XPath("ecc_errors/volatile/*")
_LIFETIME_ECC = etree.XPath("ecc_errors/aggregate/*")
_PROCESSES = etree.XPath("processes/process_info")
_NO_VALUE = re.compile(r"$|\[?(N/A|Not Supported|Unknown Error|GPU is lost|GPU requires reset|Requested func|Insuffic)")
_BARE_AMPERSAND = re.compile(r"&(?!#?\w{1,8};)|[\x00-\x08\x0b\x0c\x0e-\x1f]")
_GPU_HEADING = re.compile(r"^GPU (\d{1,3}):.*$", re.M)
_MIG_LINE = re.compile(r"MIG (\S{1,40}) +Device +(\d{1,3}): \(UUID: ([^)\s]{1,80})\)")


class SmiReport(NamedTuple):
    driver_version: str | None
    cuda_version: str | None
    gpus: list[Gpu]


def parse_report(text: str) -> SmiReport:
    """Reads `nvidia-smi -q -x`. Warnings can stand before and after the document."""
    start, end = text.find("<nvidia_smi_log>"), text.rfind("</nvidia_smi_log>")
    if start < 0 or end < start:
        raise Invalid(excerpt(text) if start < 0 else "The XML report is cut short.")
    root = _parse_xml(text[start:end] + "</nvidia_smi_log>")
    elements = root.findall("gpu")
    if len(elements) > MAX_GPUS:
        raise Invalid(f"The XML report lists more than {MAX_GPUS} GPUs.")
    return SmiReport(
        _version(root.findtext("driver_version")) or _version(root.findtext("kmd_version")),
        _version(root.findtext("cuda_version")) or _version(root.findtext("cuda_umd_version")),
        [_gpu(index, element) for index, element in enumerate(elements)],
    )


def parse_nvlinks(text: str) -> dict[int, NvLink]:
    """Reads `nvidia-smi nvlink -s`, by GPU index."""
    return {index: _nvlink(lines) for index, lines in _by_gpu(text).items()}


def name_mig_slices(gpus: list[Gpu], listing: str) -> None:
    """Adds profiles and UUIDs from `nvidia-smi -L`, since the XML has neither."""
    listed = _by_gpu(listing)
    for gpu in gpus:
        names = {int(index): (profile, uuid) for profile, index, uuid in _MIG_LINE.findall(listed.get(gpu.index, ""))}
        for mig_slice in gpu.mig_slices:
            mig_slice.profile, mig_slice.uuid = names.get(mig_slice.index, (None, None))


def _parse_xml(document: str) -> etree._Element:
    # The DOCTYPE has been left behind, so there is no entity to expand and no DTD to fetch.
    parser = etree.XMLParser(remove_blank_text=True, collect_ids=False)
    try:
        return etree.fromstring(document, parser)
    except (etree.XMLSyntaxError, ValueError):
        try:  # Process names are printed as they are, and one "&" must not hide a whole node.
            return etree.fromstring(_BARE_AMPERSAND.sub("?", document), parser)
        except (etree.XMLSyntaxError, ValueError) as error:
            raise Invalid(f"The XML report is malformed: {excerpt(str(error), 120)}") from error


def _gpu(index: int, element: etree._Element) -> Gpu:
    field = dict(zip(_FIELDS | _ALERTS, str(_READ_FIELDS(element)).split("\t"), strict=True))
    volatile = _select(_VOLATILE_ECC, element)
    in_fabric = field["fabric_cluster"].strip("0-") and _words(field["fabric_cluster"])
    return Gpu(
        index=index,
        uuid=_words(field["uuid"]),
        name=_words(field["name"]),
        bus_id=bus_address(field["bus_id"]),
        serial=_words(field["serial"]),
        minor=whole(field["minor"]),
        vbios=_words(field["vbios"]),
        memory_total_mib=whole(field["total"]),
        memory_used_mib=whole(field["used"]),
        memory_free_mib=whole(field["free"]),
        utilization_percent=whole(field["utilization"]),
        processes=_processes(element) if field["lists_processes"] == "true" else None,
        compute_mode=_words(field["compute_mode"]),
        mig_enabled=field["mig"] == "Enabled",
        mig_slices=_mig_slices(element) if field["mig"] == "Enabled" else [],
        temperature_c=whole(field["temperature"]),
        power_w=number(field["power"]),
        power_limit_w=number(field["power_limit"]),
        clock_events=[event.tag.partition("_reason_")[2][:60] for event in _select(_ACTIVE_CLOCK_EVENTS, element)],
        thermal_slowdown_us=_sum_known([whole(field["sw_thermal"]), whole(field["hw_thermal"])]),
        pcie_generation=whole(field["generation"]),
        pcie_generation_max=whole(field["generation_max"]),
        pcie_width=whole(field["width"]),
        pcie_width_max=whole(field["width_max"]),
        ecc_enabled={"Enabled": True, "Disabled": False}.get(field["ecc"]),
        ecc_correctable=_ecc_total(volatile, corrected=True),
        ecc_uncorrectable=_ecc_total(volatile, corrected=False),
        ecc_uncorrectable_lifetime=_ecc_total(_select(_LIFETIME_ECC, element), corrected=False),
        remapped_rows=whole(field["remapped_rows"]),
        alerts=[alert for alert in _ALERTS if field[alert] == "true"],
        recovery_action=None if field["recovery_action"] == "None" else _words(field["recovery_action"]),
        fabric_state=_words(field["fabric_state"]),
        fabric_status=_words(field["fabric_status"]),
        fabric_clique=f"{field['fabric_cluster']}/{field['fabric_clique']}" if in_fabric else None,
    )


def _ecc_total(counters: Iterable[etree._Element], *, corrected: bool) -> int | None:
    """Older GPUs count single and double bit errors, each with a total of its own."""
    counts = [
        whole(counter.findtext("total") if len(counter) else counter.text)
        for counter in counters
        if counter.tag.endswith(("single_bit", "_correctable")) == corrected
    ]
    return _sum_known(counts)


def _sum_known(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _processes(element: etree._Element) -> list[GpuProcess]:
    processes = [
        GpuProcess(
            pid=whole(process.findtext("pid")),
            name=excerpt(process.findtext("process_name") or "", 120),
            compute=process.findtext("type") != "G",
            memory_mib=whole(process.findtext("used_memory")),
            gpu_instance=whole(process.findtext("gpu_instance_id")),
        )
        for process in _select(_PROCESSES, element)
    ]
    return sorted(processes, key=lambda process: not process.compute)[:MAX_PROCESSES]


def _mig_slices(element: etree._Element) -> list[MigSlice]:
    return [
        MigSlice(
            index=position,
            gpu_instance=whole(device.findtext("gpu_instance_id")),
            memory_total_mib=whole(device.findtext("fb_memory_usage/total")),
            memory_used_mib=whole(device.findtext("fb_memory_usage/used")),
        )
        for position, device in enumerate(element.findall("mig_devices/mig_device")[:MAX_GPUS])
    ]


def _nvlink(text: str) -> NvLink:
    speeds = re.findall(r"Link \d+: (\d{1,5}(?:\.\d{1,5})?) GB/s", text)
    inactive = text.count("<inactive>")
    if speeds:
        slowest = min(map(float, set(speeds)))
        return NvLink(state="up", active_links=len(speeds), inactive_links=inactive, link_gb_s=slowest)
    if "inactive" in text.lower():
        return NvLink(state="all_inactive", active_links=0, inactive_links=inactive)
    if "does not have or support" in text or not text.strip():
        return NvLink(state="unsupported", active_links=0)
    return NvLink(state="unknown")


def _by_gpu(text: str) -> dict[int, str]:
    pieces = _GPU_HEADING.split(text)[1:]
    return dict(zip(map(int, pieces[::2]), pieces[1::2], strict=True))


def _select(query: etree.XPath, element: etree._Element) -> list[etree._Element]:
    return cast(list[etree._Element], query(element))


def _words(value: str) -> str | None:
    return None if _NO_VALUE.match(value) else value


def _version(value: str | None) -> str | None:
    match = re.match(r"\d{1,4}(\.\d{1,4}){1,3}", value or "")
    return match[0] if match else None
