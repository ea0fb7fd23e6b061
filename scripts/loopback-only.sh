#!/bin/bash
# Runs a command in a network of its own where that is allowed, since MPI launchers listen on every address.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
isolate=(unshare --net)
[ "$(id -u)" = 0 ] || isolate+=(--map-root-user)
if "${isolate[@]}" ip link set lo up 2>/dev/null; then
  exec "${isolate[@]}" sh -c 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"' sh "$@"
fi
exec "$@"
