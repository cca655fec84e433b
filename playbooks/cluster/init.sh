#!/bin/sh
set -eu
mkdir -p cluster/members
(umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' ' >cluster/token)
echo "cluster created"
