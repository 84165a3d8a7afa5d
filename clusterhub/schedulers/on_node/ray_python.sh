# Runs a program on the Python that this node's Ray uses, and tells it where that Ray is.
# Arguments: the program, the Python and the head's address (each empty to take the raylet's), the program's own.
program=$1 python=$2 address=$3
shift 3

flag() { tr '\0' '\n' <"$raylet/cmdline" | sed -n "s/^--$1=//p" | head -n 1; }
is_confined() { grep -Eq 'kubepods|/job_[0-9]|slurmstepd' "$1/cgroup" 2>/dev/null; }

raylet= nested= foreign=
for name in $(grep -lx raylet "$SYSROOT"/proc/[0-9]*/comm 2>/dev/null); do
    process=${name%/comm}
    if is_confined "$process" && ! is_confined "$SYSROOT/proc/self"; then
        nested=yes
    # Anyone can name a process raylet, so another user's does not choose what runs, or where the token goes.
    elif [ -O "$process" ] || [ "$(stat -c %u "$process")" = 0 ] || { [ -n "$python" ] && [ -n "$address" ]; }; then
        raylet=$process
    else
        foreign=yes
    fi
done

own_ip=
if [ -n "$raylet" ]; then
    own_ip=$(flag node_ip_address)
    address=${address:-$(flag gcs-address)}
    python=${python:-$(flag python_worker_command | cut -d ' ' -f 1)}
elif [ -n "$foreign" ]; then
    echo "Ray runs as another user here, so the cluster's settings must give its address and Python." >&2
    exit 1
elif [ -n "$nested" ]; then
    echo 'clusterhub-ray {"nested": true}'
    exit 0
elif [ -z "$address" ]; then
    echo "Ray is not running on this node, and the cluster's settings give no address for it." >&2
    exit 1
fi

case $python in "~/"*) python=$HOME/${python#"~/"} ;; esac
RAY_USAGE_STATS_ENABLED=0 exec "${python:-python3}" -c "$program" "$address" "$own_ip" "$@"
