#!/bin/sh
. "$SYSROOT/lab/traits"
found() { printf '\t%s => /usr/lib/x86_64-linux-gnu/%s (0x00007f51c8a00000)\n' "$1" "$2"; }
[ "$failure" = no_mpi ] || found libmpi.so.40 libmpi.so.40
found libnccl.so.2 libnccl.so.2.27.7
found libc.so.6 libc.so.6
