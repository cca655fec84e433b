#!/bin/sh
set -eu
leader=$(sed -n 's/^leader = //p' cluster/cluster.conf)
echo "joined $leader" | tee cluster/status
