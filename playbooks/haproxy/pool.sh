#!/bin/sh
# pool add NAME ADDRESS:PORT | pool remove NAME | pool reload
# It ends once no request can reach a server that has been removed.
set -eu
cd /etc/haproxy
mkdir -p pool
case $1 in
  add) echo "  server $2 $3" >"pool/$2" ;;
  remove) rm -f "pool/$2" ;;
esac
find pool -type f -exec cat {} + | cat base.cfg - >haproxy.cfg

systemctl start haproxy
old_workers=$(pgrep -P "$(systemctl show --value -p MainPID haproxy)")
systemctl reload haproxy
for worker in $old_workers; do
  while [ -d "/proc/$worker" ]; do sleep 0.1; done
done
