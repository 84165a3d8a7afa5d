#!/bin/sh
. "$SYSROOT/lab/traits"
[ "$kernel_log_readable" = 1 ] && exec cat "$SYSROOT/lab/kernel.log"
echo 'dmesg: read kernel buffer failed: Operation not permitted' >&2
exit 1
