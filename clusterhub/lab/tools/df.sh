#!/bin/sh
echo 'Filesystem     Type  1024-blocks       Used   Available Capacity Mounted on
/dev/nvme0n1p2 ext4   1844244160  212088078  1538400214      13% /
tmpfs          tmpfs  1056710144          0  1056710144       0% /dev/shm
/dev/md0       xfs   29998170112 2099871907 27898298205       7% /scratch'
