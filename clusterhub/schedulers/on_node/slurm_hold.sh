# Holds a Slurm allocation for as long as the hub keeps writing lines to stdin. Needs bash, for `read -t`.
# Arguments: job name, seconds of silence after which the hub counts as dead, seconds to hold, salloc's options.
name=$1 silence=$2 seconds=$3
shift 3
exec 3<&0

salloc --job-name="$name" --kill-command=TERM "$@" \
    sh -c 'echo "clusterhub-held $SLURM_JOB_ID"; exec sleep "$1"' sh "$seconds" </dev/null 3<&- 2>&1 &
allocation=$!

cancel() { scancel --quiet --name="$name" --user="$(id -u)" >/dev/null 2>&1; }

{
    while read -r -t "$silence" _; do :; done
    cancel
    # Covers a request that had not reached the controller yet.
    kill "$allocation"
} <&3 >/dev/null 2>&1 &
watcher=$!

wait "$allocation"
status=$?
(echo clusterhub-ended) # In a subshell, which alone dies if the hub has hung up.
kill "$watcher" 2>/dev/null
cancel
# Until its epilog has run, the job keeps the nodes from whatever the hub does next.
for pause in 0.1 0.2 0.5 1 2 4; do
    [ -n "$(squeue --noheader --name="$name" 2>/dev/null)" ] || break
    sleep "$pause"
done
exit "$status"
