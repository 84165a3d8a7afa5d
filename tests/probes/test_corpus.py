"""Real output, through the real script. The probe does not use ibstat, `nvidia-smi -q` as text, or `topo`."""

import json
from datetime import UTC, datetime

from clusterhub.probes import network, nvidia_smi, system
from clusterhub.probes.kernel_log import parse_xids
from clusterhub.probes.schedulability import assess
from clusterhub.probes.sections import bus_address
from tests.probes.nodes import codes, gpu_xml, report


def cases(corpus, *patterns):
    files = [file for pattern in patterns for file in sorted(corpus.glob(pattern))]
    assert files
    return [
        (file.stem, file.read_text(), json.loads(file.with_suffix(".json").read_text())["expect"]) for file in files
    ]


def test_xml_reports(corpus, node):
    for name, text, expected in cases(corpus, "nvidia-smi/**/*.xml"):
        found = node.has_gpus(text).inspect()
        assert (found.driver_version, found.gpu_count) == (expected["driver"], expected["gpu_count"]), name
        assert found.gpus == nvidia_smi.parse_report(text).gpus, "What the script trims away changes nothing."
        for gpu, wanted in zip(found.gpus, expected["gpus"], strict=True):
            own = [fault.code for fault in found.faults if fault.bus_id == gpu.bus_id and fault.severity == "fault"]
            labels = ["ecc_uncorrectable" if label.startswith("ecc_") else label for label in wanted["faults"]]
            assert wanted | {"bus_id": bus_address(wanted["bus_id"]), "faults": set(labels)} == {
                "bus_id": gpu.bus_id,
                "minor": gpu.minor,
                "name": gpu.name,
                "total_mib": gpu.memory_total_mib,
                "used_mib": gpu.memory_used_mib,
                "free_mib": gpu.memory_free_mib,
                "util_pct": gpu.utilization_percent,
                "process_count": len(gpu.processes),
                "compute_process_count": sum(process.compute for process in gpu.processes),
                "mig": "Enabled" if gpu.mig_enabled else wanted["mig"] != "Enabled" and wanted["mig"],
                "mig_devices": len(gpu.mig_slices),
                "active_clock_reasons": gpu.clock_events,
                "faults": set(own),
            }, name


def test_only_idle_and_sound_gpus_are_available(corpus, node):
    others = {
        "t4-515-compute-process": ["occupied"],
        "rtx3080-595-busy-no-processes": ["occupied"],
        "gb200-gpu-lost": ["faulty", "faulty"],
        "gb200-fabric-unhealthy": ["occupied", "faulty"],  # The mock gives the first a load.
    }
    for name, text, _ in cases(corpus, "nvidia-smi/**/*.xml"):
        found = node.has_gpus(text).inspect()
        assess(found, [])
        states = [unit.schedulability.status for unit in found.units]
        assert states == others.get(name, ["available"] * len(states)), name


def test_errors_in_place_of_a_report(corpus, node):
    node.on_bus("0000:91:00.0")
    for name, text, expected in cases(corpus, "nvidia-smi/errors/*.txt"):
        node.prints("nvidia-smi", text, expected.get("exit_code", 255))
        found = node.inspect()
        assert (found.gpu_count, codes(found)) == (None, [expected["fault"]]), name
        assert found.faults[0].bus_id == expected.get("bus_id"), name


def test_nvlinks(corpus, node):
    for name, text, expected in cases(corpus, "nvidia-smi/nvlink/*.txt"):
        found = node.has_gpus(report(*map(gpu_xml, range(expected["gpu_count"]))), nvlink=text).inspect()
        links = [gpu.nvlink for gpu in found.gpus]
        assert {link.state for link in links} == {expected["nvlink"].removesuffix("_mig")}, name
        assert [link.active_links for link in links] == (expected["active_links_per_gpu"] or [None]), name
        assert sorted({link.link_gb_s for link in links} - {None}) == expected["gb_per_s"], name
        assert codes(found) == expected["faults"], name


def test_mig_profiles(corpus, node):
    [(_, listing, expected)] = cases(corpus, "nvidia-smi/text/*mig-list.txt")
    found = node.has_gpus((corpus / "nvidia-smi/a100-80gb-mig-535.xml").read_text(), listing=listing).inspect()
    assert [unit.profile for unit in found.units] == expected["mig_profiles"]


def test_kernel_logs(corpus, node):
    for name, text, expected in cases(corpus, "fabric/dmesg*.txt", "fabric/journal*.txt"):
        node.prints("dmesg", text)
        for events in node.inspect().xids, parse_xids(text, datetime.now(UTC), None):
            xids = {(xid.code, xid.bus_id[:-2]): xid for xid in events if xid.kind == "Xid"}
            assert xids.keys() == {(xid["code"], xid["pci"]) for xid in expected["xids"]}, name
            for wanted in expected["xids"]:
                xid = xids[wanted["code"], wanted["pci"]]
                assert (xid.count, xid.caused_by) == (wanted.get("lines", 1), wanted.get("caused_by")), name
            for wanted in expected.get("sxids", []):
                switches = [xid for xid in events if (xid.kind, xid.code) == ("SXid", wanted["code"])]
                assert sum(xid.count for xid in switches) == wanted["lines"], name
                assert len(switches) == len({switch for switch, _ in wanted["fatal_links"]}), name
            assert [xid.bus_id for xid in events if xid.kind == "off_bus"] == [expected.get("gpu_lost")] * (
                "gpu_lost" in expected
            ), name
            assert "action" not in expected or {xid.action for xid in events} == {expected["action"]}, name


def test_sysfs_ports(corpus):
    [(_, text, expected)] = cases(corpus, "fabric/sysfs*.txt")
    ports = network.parse_ports(system.parse_files(text), set())
    assert len(ports) == expected["port_count"]
    assert [port.name for port in ports if not port.active] == expected["down"]
    assert sum((port.kind, port.rate_gbit_s) == ("infiniband", 400) for port in ports) == expected["infiniband_400g"]
    assert {port.name: port.rate_gbit_s for port in ports if port.kind == "roce"} == {"mlx5_bond_0": 200}
    flapped = {port.name: count for port in ports if (count := port.errors.get("link_downed"))}
    assert flapped == expected["link_downed_nonzero"]
