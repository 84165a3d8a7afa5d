#!/bin/sh
# Sends nothing: a simulated node answers if it is up.
for host; do :; done
[ -e "$SYSROOT/../$host" ] && . "$SYSROOT/../$host/lab/traits" && [ "$up" = 1 ]
