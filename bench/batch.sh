#!/bin/bash
# Times a batch of copies of your own video, and then the rerun, which has nothing to do.
#
#     bench/batch.sh VIDEO [OPTION...]
#
# The options go to latchpipe. COPIES (1000) is how many videos there are, OUTPUT_FOLDER (/tmp) where they and
# their feature files go, and BUILD (build) where the programs are.
set -euo pipefail
export LC_ALL=C
video=${1:?usage: bench/batch.sh VIDEO [OPTION...]}
shift
build=${BUILD:-$(dirname "$0")/../build}
scratch=$(mktemp -d "${OUTPUT_FOLDER:-/tmp}/latchpipe-bench-XXXXXX")
trap 'rm -rf "$scratch"' EXIT

mkdir "$scratch/videos"
seq "${COPIES:-1000}" | xargs -P 8 -I '{}' cp -- "$video" "$scratch/videos/{}.${video##*.}"
sync --file-system "$scratch"

TIMEFORMAT=%R
for _ in run rerun; do
    { time "$build/latchpipe" batch "$scratch/videos" -o "$scratch/features" "$@" 2>&3; } 3>&2 2>> "$scratch/seconds"
done
{ read -r seconds && read -r rerun; } < "$scratch/seconds"
sed -E 's/.*"frames": ([0-9]+).*/\1/' "$scratch/features/report.jsonl" | awk -v seconds="$seconds" -v rerun="$rerun" '
    { frames += $1 }
    END { printf "batch: %d frames in %.3f s, %.0f frames/s; rerun: %.3f s\n", frames, seconds, frames / seconds, rerun }'
