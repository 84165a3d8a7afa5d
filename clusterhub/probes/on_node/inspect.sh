# Reads a node in one round trip, without root and without writing anything. POSIX sh, sent on standard input.
# Starting processes is most of its cost, so files are read many at a time and judged on the hub.
# $SYSROOT is empty on a real node. $GPU_SECONDS limits nvidia-smi.

section() { printf '\n@@clusterhub %s\n' "$1"; }

read_files() {
    section files
    set -- proc/cpuinfo proc/meminfo proc/loadavg proc/uptime proc/net/route proc/self/cgroup proc/self/limits \
        etc/os-release proc/sys/kernel/hostname proc/sys/kernel/osrelease proc/driver/nvidia/version \
        sys/devices/system/cpu/online sys/class/infiniband/*/fw_ver
    for port in sys/class/infiniband/*/ports/*; do
        set -- "$@" "$port/state" "$port/phys_state" "$port/rate" "$port/link_layer" \
            "$port/counters/link_downed" "$port/counters/symbol_error" "$port/counters/port_rcv_errors"
    done
    for link in sys/class/net/*; do
        case ${link##*/} in lo | veth* | cali* | lxc* | tap*) continue ;; esac # There is one of these per container.
        set -- "$@" "$link/operstate" "$link/speed" "$link/mtu" "$link/statistics/rx_errors" "$link/statistics/tx_errors"
    done
    grep -sH -m 16 '' "$@"

    section present
    for path in sys/module/nvidia_peermem sys/module/nv_peer_mem sys/module/efa_nv_peermem .dockerenv run/.containerenv \
        run/secrets/kubernetes.io sys/class/net/*/device sys/class/infiniband/*/device/net/* \
        sys/fs/cgroup/system.slice/slurmd.service sys/fs/cgroup/system.slice/kubelet.service \
        sys/fs/cgroup/system.slice/nvidia-fabricmanager.service; do # The services show even where /proc hides processes.
        [ -e "$path" ] && echo "$path"
    done

    section pci
    grep -shE -B 2 -A 2 '^PCI_ID=(10DE:|15B3:|1D0F:EFA)' sys/bus/pci/devices/*/uevent

    section pci_paths
    root=$PWD
    for path in sys/class/infiniband/*/device sys/bus/pci/drivers/nvidia/*:*; do
        cd -P "$root/$path" 2>/dev/null && echo "$path ${PWD#*/sys/devices/}"
    done
    cd "$root" || exit

    section login
    echo "connection=$SSH_CONNECTION"
}

read_processes() {
    section processes
    names='nvidia-smi|nv-fabricmanage|slurmd|slurmstepd|kubelet|kubelite|k3s.*|raylet|pbs_mom|sbatchd|sge_execd|condor_startd'
    processes=$(grep -shE "^[0-9]+ \(($names)\) [^ZX]" proc/[0-9]*/stat)
    echo "$processes"
}

read_addresses() {
    section addresses
    if command -v ip >/dev/null; then ip -o addr show; else hostname -I; fi
    echo "@@exit $?"
}

read_disks() {
    section disks
    timeout -s KILL 5 df -PklT
    echo "@@exit $?"
}

# Keeps the last line of each kind of event with a count, so that a flood of harmless Xids cannot hide a grave one.
read_kernel_log() {
    section kernel_log
    {
        # To a user who may not read the journal, it looks empty.
        dmesg || {
            [ -n "$(timeout -s KILL 2 journalctl -kqn 1 2>/dev/null)" ] && timeout -s KILL 5 journalctl -kq -o short-monotonic
        }
        echo "@@exit $?"
    } 2>&1 | awk '
        /^@@exit|^dmesg:|dmesg: .*not found/ { ending = ending $0 "\n" }
        !/NVRM|SXid/ { next }
        /NVRM: The NVIDIA GPU / { subject = $0 }
        { key = "" }
        /fallen off the bus and/ { key = $0 = subject " " $0 }
        /NVRM: loading NVIDIA/ { key = "loaded" }
        match($0, /Xid \([^)]*\): [0-9]+(, [A-Za-z-]*atal, Link [0-9]+)?/) { key = substr($0, RSTART, RLENGTH) ($0 ~ /Fatal/) }
        key != "" { count[key]++; last[key] = $0 }
        END { for (key in count) print count[key] "x " last[key]; printf "%s", ending }'
}

# True if an earlier nvidia-smi was killed and has still not gone. Another would only queue behind it in the driver.
nvidia_smi_is_stuck() {
    while read -r pid name _; do
        [ "$name" = '(nvidia-smi)' ] && grep -sq '^ShdPnd:.*[13579bdf]..$' "proc/$pid/status" && return
    done <<END
$processes
END
    return 1
}

# nvidia-smi writes to a pipe, never to the connection, which one that cannot be killed would hold open.
read_gpus() {
    section gpus
    if [ -e proc/driver/nvidia/version ] && ! command -v nvidia-smi >/dev/null; then
        # Some sites add it to the PATH only in the login profile, which is too slow to read on every node.
        PATH=$PATH:$(timeout -s KILL 5 bash -lc 'printf "\n%s" "$PATH"' 2>/dev/null | tail -n 1)
    fi
    if ! command -v nvidia-smi >/dev/null; then
        echo '@@exit 127'
    elif nvidia_smi_is_stuck; then
        printf 'An earlier nvidia-smi (process %s) is stuck in the driver, so no other was started.\n@@exit 124\n' "$pid"
    else
        timeout -s KILL "${GPU_SECONDS:-20}" sh -c '
            ask() { nvidia-smi "$@" 2>&1; printf "\n@@exit %s\n" $?; }
            report=$(ask -q -x | grep -avE "^[[:space:]]*<(supported_graphics_clock>|[a-z0-9_]*>N/A<)")
            printf "%s\n" "$report"
            case $report in *"<mig_device>"*) printf "@@clusterhub mig\n"; printf "%s\n" "$(ask -L)" ;; esac
            case $report in *"<gpu "*) printf "@@clusterhub nvlink\n"; printf "%s\n" "$(ask nvlink -s)" ;; esac
        ' 2>/dev/null || echo "@@exit $?"
    fi
}

main() {
    export LC_ALL=C PATH="$PATH:$SYSROOT/usr/sbin:$SYSROOT/sbin:$SYSROOT/usr/local/nvidia/bin"
    cd "$SYSROOT/" || exit
    read_files
    read_processes
    read_addresses
    read_disks
    read_kernel_log
    read_gpus
    section end
}

main </dev/null 2>&1
