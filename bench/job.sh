#!/bin/bash
# Times the whole job beside decoding alone, on your own input.
#
#     bench/job.sh INPUT [OPTION...]
#
# The options go to latchpipe. RUNS (5) is how many times it runs, OUTPUT_FOLDER (/dev/shm) where its file
# goes, and BUILD (build) where the programs are.
set -euo pipefail
export LC_ALL=C
input=${1:?usage: bench/job.sh INPUT [OPTION...]}
shift
runs=${RUNS:-5}
build=${BUILD:-$(dirname "$0")/../build}
scratch=$(mktemp -d "${OUTPUT_FOLDER:-/dev/shm}/latchpipe-bench-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

"$build/bench_decode" cpu 0 "$input"
"$build/bench_decode" nvdec 0 "$input" 2>&1 || true # it says why, where there is no NVDEC for this input

TIMEFORMAT=%R
for _ in $(seq "$runs"); do
    rm -f "$scratch/features.bin"
    { time "$build/latchpipe" "$@" -o "$scratch/features.bin" -- "$input" 2>&3; } 3>&2 2>> "$scratch/seconds"
done
seconds=$(sort -n "$scratch/seconds" | sed -n "$(((runs + 1) / 2))p")
frames=$("$build/latchpipe" info "$scratch/features.bin" --json | sed -En 's/.*"frames": ?([0-9]+).*/\1/p')
awk -v frames="$frames" -v seconds="$seconds" -v runs="$runs" 'BEGIN {
    printf "whole job (median of %d): %d frames in %.3f s, %.0f frames/s\n", runs, frames, seconds, frames / seconds
}'
