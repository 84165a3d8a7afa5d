#!/bin/sh
# Stands in for every nccl-tests binary. Rank 0 prints for all ranks, as it does in the real ones.
binary=${0##*/}
case " $* " in *" -h "* | *" --help "*)
    echo "USAGE: $binary [-t,--nthreads] [-g,--ngpus] [-b,--minbytes] [-e,--maxbytes] [-i,--stepbytes] [-f,--stepfactor]" \
        "[-n,--iters] [-w,--warmup_iters] [-c,--check] [-h,--help]"
    exit
esac

. "$SYSROOT/lab/traits"
processes=${OMPI_COMM_WORLD_SIZE:-${SLURM_STEP_NUM_TASKS:-1}}
if [ -z "$LAB_HOSTS" ] && [ "$processes" -gt 1 ]; then
    # A real launcher started every rank, so they meet in a file to learn which nodes take part.
    meeting=$SYSROOT/../${PMIX_NAMESPACE:-$SLURM_JOB_ID.$SLURM_STEP_ID}.ranks
    rank=${OMPI_COMM_WORLD_RANK:-$SLURM_PROCID}
    echo "$rank $name" >>"$meeting"
    [ "$rank" = 0 ] || exit 0
    until [ "$(wc -l <"$meeting")" -ge "$processes" ]; do sleep 0.1; done
    LAB_HOSTS=$(sort -n "$meeting" | awk '!seen[$2]++ { printf "%s%s", comma, $2; comma = "," }')
    rm "$meeting"
fi

exec awk -f "$SYSROOT/../../bin/bandwidth.awk" -f "$SYSROOT/../../bin/sweep.awk" -v collective="${binary%_perf}" \
    -v arguments="$*" -v hosts="${LAB_HOSTS:-$name}" -v processes="$processes" -v pid=$$
