#!/bin/bash
# Times a batch of 288 clips of 40 frames, in 24 sizes, with the default devices and with explicit ones.
#
#     bench/small_clips.sh VIDEO CLIPS
#
# The 24 clips are made from VIDEO, in the folder CLIPS, unless they are there already. Their copies are named
# in two ways: so that each has another size than the last, and so that those of one size follow each other.
# RUNS (3) is how many times each choice runs, OUTPUT_FOLDER (/dev/shm) where the copies and their feature
# files go, and BUILD (build) where the programs are.
set -euo pipefail
export LC_ALL=C
usage="usage: bench/small_clips.sh VIDEO CLIPS"
video=${1:?$usage}
clips=${2:?$usage}
build=${BUILD:-$(dirname "$0")/../build}
scratch=$(mktemp -d "${OUTPUT_FOLDER:-/dev/shm}/latchpipe-bench-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

mkdir -p "$clips" "$scratch/mixed" "$scratch/grouped"
for size in {0..23}; do
    [[ -f $clips/$size.mp4 ]] || ffmpeg -nostdin -v error -i "$video" -an -frames:v 40 \
        -vf "scale=$((192 + 16 * size)):$((144 + 8 * size))" -c:v libx264 "$clips/$size.mp4"
    for copy in {1..12}; do
        cp -- "$clips/$size.mp4" "$scratch/mixed/$copy-$size.mp4"
        cp -- "$clips/$size.mp4" "$scratch/grouped/$size-$copy.mp4"
    done
done

for _ in $(seq "${RUNS:-3}"); do
    for order in mixed grouped; do
        for choice in auto/auto auto/cpu cpu/cpu cuda/cpu; do
            options=(--device "${choice%/*}" --decoder "${choice#*/}")
            TIMEFORMAT="$order, ${options[*]}: %R s"
            rm -rf "$scratch/features"
            time "$build/latchpipe" batch "$scratch/$order" -o "$scratch/features" --quiet "${options[@]}" ||
                echo "That run failed." >&2
        done
    done
done
