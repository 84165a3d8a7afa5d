#!/bin/sh
. "$SYSROOT/lab/traits"
printf '%s\\       valid_lft forever preferred_lft forever\n' \
    '1: lo    inet 127.0.0.1/8 scope host lo' "2: eth0    inet $address/16 brd 198.18.255.255 scope global eth0"
