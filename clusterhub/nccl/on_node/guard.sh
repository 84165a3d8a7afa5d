# Runs a command so that nothing of it outlives the hub's interest in it.
#
#   guard TOKEN SECONDS PATIENCE COMMAND...
#
# Standard input is the lifeline. The hub sends empty lines as heartbeats; any other line goes to the command.
# Everything is ended when the command exits, the input closes, PATIENCE seconds pass with no line, or SECONDS pass.

# The processes that carry the mark, whatever group or session they have moved to. Open MPI copies its *_MCA_*
# variables to the command line of its daemons, so a guard with the same token on another node finds those too.
marked() {
  local process files=()
  for process in "$SYSROOT"/proc/[0-9]*; do
    [ -O "$process" ] && files+=("$process/environ" "$process/cmdline")
  done
  # The bracket keeps grep from finding itself.
  for process in $(grep -ls "clusterhub[-]$token" /dev/null "${files[@]}"); do
    process=${process##*/proc/}
    echo "${process%/*}"
  done
}

relay() {
  local line LC_ALL=C
  trap '' PIPE
  while IFS= read -r -t "$patience" line; do
    [ -z "$line" ] || printf '%s\n' "$line"
  done
  kill -USR1 $$
}

end_everything() {
  local tries left
  trap '' TERM HUP INT
  kill -KILL -- "-$timer"
  # Exactly one signal: a second makes mpirun skip its own clean-up.
  kill -TERM -- "-$job"
  for ((tries = 0; tries < 40; tries++)); do
    kill -0 -- "-$job" || break
    sleep 0.05
  done
  kill -KILL -- "-$job"
  # A killed process takes a while to give back its GPU.
  for ((tries = 0; tries < 100; tries++)); do
    left=$(marked)
    [ -n "$left" ] || kill -0 -- "-$job" || break
    kill -KILL $left
    sleep 0.05
  done
  [ -n "$relay_ended" ] || kill -KILL "$relay"
}

guard() {
  token=$1 seconds=$2 patience=$3
  shift 3
  local mark=clusterhub-$token status=143 stopped=
  trap 'stopped=yes' TERM HUP INT
  # Once the relay has ended, its process id may pass to a stranger.
  relay_ended=
  trap 'stopped=yes relay_ended=yes' USR1
  # Only the command's own errors are wanted, not the shell's notices about its jobs.
  exec 3<&0 4>&2 2>/dev/null
  exec 5< <(relay <&3 4>&-)
  relay=$!
  set -m # Each job below leads a process group.
  { sleep "$seconds" && kill -TERM $$; } </dev/null >/dev/null 3<&- 4>&- 5<&- &
  timer=$!
  CLUSTERHUB_RUN=$mark OMPI_MCA_clusterhub_run=$mark PRTE_MCA_clusterhub_run=$mark "$@" <&5 2>&4 3<&- 4>&- 5<&- &
  job=$!
  exec 5<&-
  set +m
  [ -n "$stopped" ] || { wait "$job"; status=$?; }
  [[ -n $stopped && $status -gt 128 ]] && status=143 # Whichever signal ended the wait.
  end_everything
  exit "$status"
}
