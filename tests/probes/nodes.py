"""Made-up nodes for the real probe script: a /proc and /sys of their own, and stand-ins for the tools."""

import shutil
import subprocess

from clusterhub.probes import probe

REAL_TOOLS = ("sh", "grep", "awk", "timeout", "cat", "tail", "sleep")


def gpu_xml(index=0, *, name="NVIDIA H100 80GB HBM3", used="0 MiB", load="0 %", processes=(), extra=""):
    """`processes` are (type, name, MiB) or (type, name, MiB, GPU instance)."""
    listed = "".join(
        f"<process_info>\n<pid>{100 + at}</pid>\n<type>{kind}</type>\n<process_name>{program}</process_name>\n"
        f"<used_memory>{mib} MiB</used_memory>\n<gpu_instance_id>{(*instance, 'N/A')[0]}</gpu_instance_id>\n"
        "</process_info>\n"
        for at, (kind, program, mib, *instance) in enumerate(processes)
    )
    return f"""<gpu id="00000000:{0x1A + index:02X}:00.0">
        <product_name>{name}</product_name>
        <uuid>GPU-{index}</uuid>
        <fb_memory_usage>
            <total>81559 MiB</total>
            <used>{used}</used>
        </fb_memory_usage>
        <utilization>
            <gpu_util>{load}</gpu_util>
        </utilization>
        {extra}
        <processes>
        {listed}</processes>
    </gpu>"""


def report(*gpus):
    return f"""<?xml version="1.0" ?>
<!DOCTYPE nvidia_smi_log SYSTEM "nvsmi_device_v13.dtd">
<nvidia_smi_log>
<driver_version>580.105.08</driver_version>
{"".join(gpus)}
</nvidia_smi_log>
"""


class FakeNode:
    """Starts as a machine with no GPU and an empty kernel log."""

    def __init__(self, folder):
        self.root, self.bin = folder / "root", folder / "bin"
        self.bin.mkdir(parents=True)
        for tool in REAL_TOOLS:
            (self.bin / tool).symlink_to(shutil.which(tool))
        self.write("proc/cpuinfo", "processor\t: 0\nmodel name\t: Test CPU")
        self.write("proc/meminfo", "MemTotal:  2097152 kB\nMemFree: 1 kB\nMemAvailable:  1048576 kB")
        self.write("proc/uptime", "500000.00 1.00")
        self.write("sys/devices/system/cpu/online", "0-3,8")
        self.prints("dmesg", "")

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text + "\n")
        return file

    def tool(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def prints(self, name, text, status=0):
        self.tool(name, f"cat {self.write(f'said/{name}', text)}; exit {status}")

    def has_gpus(self, xml, nvlink="", listing=""):
        files = [self.write(f"said/smi{at}", text) for at, text in enumerate((xml, nvlink, listing))]
        self.tool("nvidia-smi", "case $1 in -q) cat {} ;; nvlink) cat {} ;; -L) cat {} ;; esac".format(*files))
        return self

    def on_bus(self, bus_id, device="10DE:2330", pci_class="30200", driver="nvidia"):
        lines = [f"DRIVER={driver}"] * bool(driver) + [f"PCI_CLASS={pci_class}", f"PCI_ID={device}"]
        lines += ["PCI_SUBSYS_ID=0000:0000", f"PCI_SLOT_NAME={bus_id}", "MODALIAS=pci:"]
        self.write(f"sys/bus/pci/devices/{bus_id}/uevent", "\n".join(lines))

    def port(self, name, state="4: ACTIVE", physical="5: LinkUp", rate=400, layer="InfiniBand", downed=0):
        values = {"state": state, "phys_state": physical, "rate": f"{rate} Gb/sec (4X NDR)", "link_layer": layer}
        for file, value in (values | {"counters/link_downed": str(downed)}).items():
            self.write(f"sys/class/infiniband/{name}/ports/1/{file}", value)

    def runs(self, name, pid=900, state="S"):
        self.write(f"proc/{pid}/stat", f"{pid} ({name}) {state} 1 1 1")

    def output(self, gpu_seconds=60):
        environment = {"PATH": str(self.bin), "HOME": str(self.root), "SYSROOT": str(self.root)}
        script = probe.script(gpu_seconds)
        return subprocess.run(["sh", "-s"], input=script, env=environment, capture_output=True).stdout.decode()

    def inspect(self, **options):
        return probe.parse_inspection(self.output(**options))


def codes(inspection, severity="fault"):
    return [fault.code for fault in inspection.faults if fault.severity == severity]
