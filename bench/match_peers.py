"""Times the two-nearest search on one CPU core: latchpipe beside OpenCV and FAISS, in one run.

Usage: match_peers.py BENCH_MATCH. Needs numpy, opencv-python-headless and faiss-cpu.
"""

import subprocess
import sys
import timeit
from collections.abc import Callable

import cv2
import faiss
import numpy as np

ROWS, BITS, REPEATS = 8000, 512, 5


def rate_of(search: Callable[[], object]) -> float:
    return ROWS * ROWS / min(timeit.repeat(search, number=1, repeat=REPEATS)) / 1e9


def main(program: str) -> None:
    cv2.setNumThreads(1)
    faiss.omp_set_num_threads(1)
    first, second = np.random.default_rng(0).integers(0, 256, (2, ROWS, BITS // 8), dtype=np.uint8)
    index = faiss.IndexBinaryFlat(BITS)
    index.add(second)
    peers = {
        "OpenCV BFMatcher": rate_of(lambda: cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(first, second, 2)),
        "FAISS IndexBinaryFlat": rate_of(lambda: index.search(first, 2)),
    }
    ours = float(subprocess.check_output([program, "cpu", str(ROWS)]).split()[0])
    print(f"{'latchpipe':22} {ours:.2f} G comparisons/s")
    for name, rate in peers.items():
        print(f"{name:22} {rate:.2f} G comparisons/s; latchpipe is {ours / rate:.1f} times as fast")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
