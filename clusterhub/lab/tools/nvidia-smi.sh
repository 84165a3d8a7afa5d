#!/bin/sh
. "$SYSROOT/lab/traits"
case $nvidia_smi/$* in
    hung/*) exec sleep 3600 ;;
    no_driver/*) echo "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver." && exit 9 ;;
    "ok/-q -x")
        [ "$overheats" = 0 ] && exec cat "$SYSROOT/lab/gpus.xml"
        exec sed "s/@launches@/$(wc -l <"$SYSROOT/lab/launches")/" "$SYSROOT/lab/gpus.xml"
        ;;
    ok/-L | ok/) exec cat "$SYSROOT/lab/gpus.txt" ;;
    "ok/nvlink -s") exec cat "$SYSROOT/lab/nvlink.txt" ;;
    *) echo "The lab does not simulate: nvidia-smi $*" && exit 2 ;;
esac
