#!/bin/sh
. "$SYSROOT/lab/traits"
echo "$name"
