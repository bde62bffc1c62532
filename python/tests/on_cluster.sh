#!/bin/bash
# Usage: on_cluster.sh COMMAND...
# Runs a command beside a Ray cluster of two nodes, of one core each. Both live in namespaces of their own: the only
# network is the loopback, and every process ends with the command. The second node does not see ./private.
set -euo pipefail
if (($$ != 1)); then
    exec unshare --map-root-user --net --pid --fork --kill-child --mount-proc "$0" "$@"
fi
ip link set lo up
mount -t tmpfs tmpfs /run # Ray's sockets need short paths
export RAY_TMPDIR=/run RAY_ADDRESS=127.0.0.1:6379 RAY_USAGE_STATS_ENABLED=0
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$SRANDOM$SRANDOM$SRANDOM$SRANDOM
export RAY_worker_niceness=0 # at its default of 15, tests that run beside this one would starve the workers
node=(ray start --node-ip-address=127.0.0.1 --num-cpus=1 --num-gpus=0 --object-store-memory=80000000)
"${node[@]}" --head --port=6379 --include-dashboard=false --disable-usage-stats >&2
mkdir -p private
unshare --mount bash -ec 'mount -t tmpfs tmpfs private; "$@"' - "${node[@]}" --address=$RAY_ADDRESS >&2
"$@"
