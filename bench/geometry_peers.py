"""Times the fitting of two-view models on one CPU core: latchpipe beside OpenCV's USAC, in one run.

Usage: geometry_peers.py FOLDER_OF_PHOTOGRAPHS. Needs the latchpipe package and opencv-python-headless.

Both get the ratio-test matches of every pair, and 2 pixels. OpenCV fits a fundamental matrix; latchpipe
fits a homography too. Inliers are counted here, by Sampson's error, so that both are held to one rule.
"""

import itertools
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

import latchpipe

Array = NDArray[Any]
Fit = Callable[[Array, Array], Array | None]
MAX_ERROR, CONFIDENCE, LEAST_MATCHES, REPEATS = 2.0, 0.999, 15, 3


def count_inliers(fundamental: Array | None, first: Array, second: Array) -> int:
    if fundamental is None:
        return 0
    p, q = (np.c_[points, np.ones(len(points))] for points in (first, second))
    lines, lines_back = p @ fundamental.T, q @ fundamental
    gradients = (lines[:, :2] ** 2 + lines_back[:, :2] ** 2).sum(1)
    return int(((lines * q).sum(1) ** 2 < MAX_ERROR**2 * gradients).sum())


def fit_opencv(method: int, first: Array, second: Array) -> Array | None:
    return cv2.findFundamentalMat(first, second, method, MAX_ERROR, CONFIDENCE)[0]


def fit_latchpipe(first: Array, second: Array) -> Array | None:
    return latchpipe.fit_geometry(first, second, max_error=MAX_ERROR)[1].fundamental


def measure(fit: Fit, pairs: list[tuple[Array, Array]]) -> tuple[float, int]:
    """Milliseconds for a pair, and the inliers of all."""
    seconds = []
    for _ in range(REPEATS):
        start = time.process_time()
        models = [fit(*pair) for pair in pairs]
        seconds.append(time.process_time() - start)
    inliers = sum(count_inliers(model, *pair) for model, pair in zip(models, pairs, strict=True))
    return 1e3 * min(seconds) / len(pairs), inliers


def main(folder: str) -> None:
    cv2.setNumThreads(1)
    pairs = []
    for a, b in itertools.combinations(latchpipe.frames(folder, preset="sfm"), 2):
        matches = latchpipe.match(a, b)
        if len(matches) >= LEAST_MATCHES:
            pairs.append((a.points[matches["first"]], b.points[matches["second"]]))
    print(f"{len(pairs)} pairs, with {np.mean([len(first) for first, _ in pairs]):.0f} matches on average")
    ours, our_inliers = measure(fit_latchpipe, pairs)
    print(f"{'latchpipe':14} {ours:5.2f} ms, {our_inliers} inliers")
    for name in ("USAC_DEFAULT", "USAC_ACCURATE", "USAC_FAST"):
        theirs, inliers = measure(partial(fit_opencv, getattr(cv2, name)), pairs)
        share = 100 * our_inliers / inliers
        print(f"{name:14} {theirs:5.2f} ms, {inliers} inliers; {theirs / ours:.1f} times, with {share:.1f}%")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
