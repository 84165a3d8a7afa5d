#!/bin/sh
# Stands in for Open MPI's launcher. It starts only rank 0, which simulates the others.
processes=1 hosts=
while :; do
    case $1 in
        --version | -V) echo 'mpirun (Open MPI) 4.1.7' && exit ;;
        -np | -n) processes=$2 && shift ;;
        -H | --host) hosts=$2 && shift ;;
        -x) export "${2?}" && shift ;;
        --mca) shift 2 ;;
        --map-by | --bind-to | --prefix | --timeout | --wdir) shift ;;
        -*) ;;
        *) break ;;
    esac
    shift
done

LAB_HOSTS=
IFS=,
for host in $hosts; do
    host=${host%:*} up=0
    [ -e "$SYSROOT/../$host" ] && . "$SYSROOT/../$host/lab/traits"
    if [ "$up" = 0 ] || { [ "$failure" = no_ssh ] && [ -n "$LAB_HOSTS" ]; }; then
        ssh "$host" true
        echo 'ORTE was unable to reliably start one or more daemons.' >&2
        exit 255
    fi
    LAB_HOSTS=${LAB_HOSTS:+$LAB_HOSTS,}$host
done
export LAB_HOSTS OMPI_COMM_WORLD_SIZE="$processes" OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_LOCAL_RANK=0
exec "$@"
