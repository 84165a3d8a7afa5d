#!/bin/sh
# Stands in for SSH from one node to another. It opens no connection, and only takes on the other node's environment.
while :; do
    case $1 in
        -[Filop]) shift 2 ;;
        -*) shift ;;
        *) break ;;
    esac
done
host=${1#*@} up=0
shift
[ -e "$SYSROOT/../$host" ] && . "$SYSROOT/../$host/lab/traits"
if [ "$up" = 0 ]; then
    echo "ssh: connect to host $host port 22: No route to host" >&2
    exit 255
elif [ "$failure" = no_ssh ]; then
    echo "$USER@$host: Permission denied (publickey)." >&2
    exit 255
fi
SYSROOT=${SYSROOT%/*}/$name
HOME=$SYSROOT/home exec sh -c "$*"
