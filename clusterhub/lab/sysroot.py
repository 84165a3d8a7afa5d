"""The files of a simulated node that are not about its identity, so that equal nodes can share them."""

from pathlib import PurePath

from clusterhub.lab.machine import Machine

Tree = dict[str, str | PurePath]  # By path: the text of a file, or the target of a link within the tree.

UPTIME_SECONDS = 604_800
COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "sendrecv")
_CPU = "processor\t: {}\nvendor_id\t: GenuineIntel\nmodel name\t: Intel(R) Xeon(R) Platinum 8480C\ncpu cores\t: 56\n\n"


def proc(machine: Machine) -> Tree:
    memlock = "65536" if machine.failure == "memlock" else "unlimited"
    return {
        "cpuinfo": "".join(_CPU.format(cpu) for cpu in range(224)),
        "meminfo": "MemTotal:       2113420288 kB\nMemFree:        2050114560 kB\nMemAvailable:   2081566720 kB",
        "loadavg": f"{len(machine.busy_gpus) * 4}.08 0.11 0.09 1/2841 48377",
        "uptime": f"{UPTIME_SECONDS}.00 135000000.00",
        "net/route": "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
        "eth0\t00000000\t010012C6\t0003\t0\t0\t100\t00000000\t0\t0\t0",
        "self/cgroup": "0::/user.slice/user-1000.slice/session-1.scope",
        "self/limits": f"{'Limit':26}{'Soft Limit':21}{'Hard Limit':21}Units\n"
        f"{'Max locked memory':26}{memlock:21}{memlock:21}bytes",
        "sys/kernel/osrelease": "6.8.0-60-generic",
        "driver/nvidia/version": f"NVRM version: {machine.kernel_module}",
        "1/stat": "1 (systemd) S 0 1 1 0 -1",
        "2210/stat": "2210 (nv-fabricmanage) S 1 2210 2210 0 -1",
    }


def sys(machine: Machine) -> Tree:
    files: Tree = {"devices/system/cpu/online": "0-223"}

    def add_device(bridge: int, bus: int, driver: str, pci_class: str, pci_id: str) -> PurePath:
        slot = f"0000:{bus:02x}:00.0"
        device = PurePath(f"devices/pci0000:{bridge:02x}/0000:{bridge:02x}:01.0/{slot}")
        ids = f"PCI_CLASS={pci_class}\nPCI_ID={pci_id}\nPCI_SUBSYS_ID={pci_id}\nPCI_SLOT_NAME={slot}"
        files[f"{device}/uevent"] = f"DRIVER={driver}\n{ids}"
        files[f"bus/pci/devices/{slot}"] = files[f"bus/pci/drivers/{driver}/{slot}"] = device
        return device

    ethernet: Tree = {
        "operstate": "up",
        "speed": str(machine.ethernet_gbit * 1000),
        "mtu": "9000",
        "statistics/rx_errors": "0",
        "statistics/tx_errors": "0",
        "device": add_device(0, 1, "ice", "20000", "8086:1592"),
    }
    files |= {f"class/net/eth0/{path}": text for path, text in ethernet.items()}
    for bus in map(machine.bus, range(machine.gpus)):
        add_device(bus - 1, bus, "nvidia", "30200", "10DE:2330")
    for rail in range(machine.rails):  # Each shares a PCI bridge with its GPU.
        bus, adapter = machine.bus(rail), f"class/infiniband/mlx5_{rail}"
        files[f"{adapter}/device"] = add_device(bus - 1, bus + 1, "mlx5_core", "20700", "15B3:1021")
        files[f"{adapter}/fw_ver"] = "28.43.2026"
        files |= {f"{adapter}/ports/1/{path}": text for path, text in _port(machine, rail).items()}
    if machine.rails and machine.failure != "no_gpudirect":
        files["module/nvidia_peermem/initstate"] = "live"
    return files


def etc(machine: Machine) -> Tree:
    # A setting that a vendor left behind, and that names adapters which these nodes do not have.
    stale = "export NCCL_IB_HCA=mlx4" if machine.failure == "socket_fallback" else ""
    return {
        "os-release": 'PRETTY_NAME="Ubuntu 24.04 LTS (simulated)"\nID=ubuntu\nVERSION_ID="24.04"',
        "profile": f"export NCCL_IB_TIMEOUT=20\n{stale}",
    }


def _port(machine: Machine, rail: int) -> dict[str, str]:
    down, weak, gbit = rail in machine.down_rails, rail in machine.weak_rails, machine.rail_gbit(rail)
    return {
        "state": "1: DOWN" if down else "4: ACTIVE",
        "phys_state": "2: Polling" if down else "5: LinkUp",
        "rate": "10 Gb/sec (4X SDR)" if down else f"{gbit} Gb/sec ({gbit // 100}X NDR)",
        "link_layer": "InfiniBand",
        "counters/link_downed": str(machine.flapped_rails.count(rail) + down),
        "counters/symbol_error": "18204" if weak else "0",
        "counters/port_rcv_errors": "3117" if weak else "0",
    }
