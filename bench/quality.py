#!/usr/bin/env python3
"""Scores latchpipe and OpenCV's extractors on image sequences whose true geometry is known.

docs/quality.md explains the figures, the folders' layout, and where the sequences come from.
"""

import argparse
import functools
import math
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

import latchpipe

Array: TypeAlias = NDArray[Any]
Features: TypeAlias = tuple[Array, Array]  # positions and descriptors, row for row
Method: TypeAlias = Callable[[Path], Features]

KEYPOINTS = 2000
LEAST_PRECISION = 0.9
CELL = 4  # pixels: matches that start in one cell are repeats of one corner
LEAST_MATCHES = 8  # for fitting a model
OPENCV: Any = cv2  # its types lack the contrib modules


def read_grey(path: Path) -> Array:
    image: Array | None = OPENCV.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise SystemExit(f"{path}: cannot be read")
    return image


def with_latchpipe(path: Path, **options: Any) -> Features:
    [frame] = latchpipe.frames(path, max_keypoints=KEYPOINTS, **options)
    return frame.points, frame.descriptors


def strongest(keypoints: Any, descriptors: Array) -> Features:
    rows = sorted(range(len(keypoints)), key=lambda row: -keypoints[row].response)[:KEYPOINTS]
    if not rows:
        return np.empty((0, 2)), np.empty((0, 1))
    return np.array([keypoints[row].pt for row in rows]), descriptors[rows]


def with_opencv(path: Path, extractor: Any) -> Features:
    return strongest(*extractor.detectAndCompute(read_grey(path), None))


def with_two(path: Path, detector: Any, describer: Any, scale: float = 1) -> Features:
    """One's keypoints, with their sizes times `scale`, and the other's descriptors."""
    image = read_grey(path)
    keypoints = detector.detect(image, None)
    for keypoint in keypoints:
        keypoint.size *= scale
    return strongest(*describer.compute(image, keypoints))


def sift() -> Any:
    return OPENCV.SIFT_create(KEYPOINTS, contrastThreshold=0.01, enable_precise_upscale=True)


def root_sift(path: Path) -> Features:
    points, histograms = with_opencv(path, sift())
    return points, np.sqrt(histograms / histograms.sum(axis=1, keepdims=True).clip(min=1))


def orb() -> Any:
    return OPENCV.ORB_create(KEYPOINTS)


METHODS: dict[str, Method] = {
    "latchpipe": with_latchpipe,
    "latchpipe-256": lambda path: with_latchpipe(path, bits=256),
    "latchpipe-upright": lambda path: with_latchpipe(path, upright=True),
    "rootsift": root_sift,
    "orb": lambda path: with_opencv(path, orb()),
    "akaze": lambda path: with_opencv(path, OPENCV.AKAZE_create(threshold=1e-4)),
    "orb+opencv-latch": lambda path: with_two(path, orb(), OPENCV.xfeatures2d.LATCH_create(64)),
    "orb+latchpipe": lambda path: with_two(path, orb(), latchpipe.LATCH_create()),
    "gftt+latchpipe": lambda path: with_two(
        path, OPENCV.GFTTDetector_create(KEYPOINTS, 0.001, 5), latchpipe.LATCH_create()
    ),
    "sift+latchpipe": lambda path: with_two(path, sift(), latchpipe.LATCH_create(), scale=12),
}


def homogeneous(points: Array) -> Array:
    return np.column_stack([points, np.ones(len(points))])


def transform(matrix: Array, points: Array) -> Array:
    mapped = homogeneous(points) @ matrix.T
    return np.asarray(mapped[:, :2] / mapped[:, 2:])


class Homography(NamedTuple):
    """The truth about two views of a plane. A model's error is the mean at the image's corners, in pixels."""

    matrix: Array
    corners: Array
    tolerance: float = 3  # pixels
    worst_model_error: float = 5

    def match_errors(self, first: Array, second: Array) -> Array:
        return np.asarray(np.hypot(*(transform(self.matrix, first) - second).T))

    def model_error(self, first: Array, second: Array) -> float:
        found, _ = OPENCV.findHomography(
            first, second, cv2.USAC_MAGSAC, self.tolerance, maxIters=10000, confidence=0.9999
        )
        if found is None:
            return math.inf
        return float(self.match_errors(self.corners, transform(found, self.corners)).mean())


class Cameras(NamedTuple):
    """The truth about two views of a 3D scene. A model's error is that of its worse angle, in degrees."""

    intrinsics: tuple[Array, Array]
    rotation: Array  # from the first camera's axes to the second's
    translation: Array
    tolerance: float = 1.5  # pixels from the epipolar line
    worst_model_error: float = 2

    def match_errors(self, first: Array, second: Array) -> Array:
        rays = np.linalg.solve(self.intrinsics[0], homogeneous(first).T).T @ self.rotation.T
        lines = np.cross(self.translation, rays) @ np.linalg.inv(self.intrinsics[1])
        return np.asarray(abs(np.sum(lines * homogeneous(second), axis=1)) / np.hypot(*lines.T[:2]))

    def model_error(self, first: Array, second: Array) -> float:
        views = [
            transform(np.linalg.inv(k), p) for k, p in zip(self.intrinsics, (first, second), strict=True)
        ]
        threshold = self.tolerance / 2 / self.intrinsics[0][0, 0]
        essential, inliers = OPENCV.findEssentialMat(
            *views, np.eye(3), method=cv2.USAC_ACCURATE, prob=0.9999, threshold=threshold, maxIters=10000
        )
        if essential is None:
            return math.inf
        _, rotation, direction, _ = OPENCV.recoverPose(essential[:3], *views, np.eye(3), mask=inliers)
        turn = np.linalg.norm(OPENCV.Rodrigues(rotation @ self.rotation.T)[0])
        across = np.linalg.norm(np.cross(direction.ravel(), self.translation))
        return math.degrees(max(float(turn), math.atan2(across, direction.ravel() @ self.translation)))


class Pair(NamedTuple):
    first: Path
    second: Path
    truth: Homography | Cameras
    hard: bool


def read_cameras(first: Path, second: Path) -> Cameras:
    (k1, r1, [t1]), (k2, r2, [t2]) = (
        np.split(np.loadtxt(image.with_suffix(".camera")), [3, 6]) for image in (first, second)
    )
    return Cameras((k1, k2), r2 @ r1.T, t2 - r2 @ r1.T @ t1)


def pairs_in(folder: Path) -> Iterator[Pair]:
    """Of a plane, the first image with each other. Of a scene, each image with the next four."""
    images = [path for path in folder.glob("img*") if path.suffix in {".png", ".jpg", ".pgm", ".ppm"}]
    images.sort(key=lambda path: int(path.stem.removeprefix("img")))
    if len(images) < 2:
        raise SystemExit(f"{folder}: has no images named img1, img2 and so on")
    if (folder / "H1to2p").exists():
        height, width = read_grey(images[0]).shape
        corners = np.array([[0, 0], [width, 0], [0, height], [width, height]])
        for gap, image in enumerate(images[1:], 1):
            yield Pair(images[0], image, Homography(np.loadtxt(folder / f"H1to{gap + 1}p"), corners), gap > 2)
        return
    for place, first in enumerate(images):
        for gap, second in enumerate(images[place + 1 : place + 5], 1):
            yield Pair(first, second, read_cameras(first, second), gap > 2)


def rank_matches(first: Features, second: Features) -> tuple[Array, Array]:
    """The two ends of the mutual nearest neighbours, by rising distance ratio, and one for each cell."""
    ends: dict[tuple[float, ...], Array] = {}
    if len(first[1]) and len(second[1]) > 1:
        matcher = OPENCV.BFMatcher(cv2.NORM_HAMMING if first[1].dtype == np.uint8 else cv2.NORM_L2)
        back = [match.trainIdx for match in matcher.match(second[1], first[1])]
        candidates = matcher.knnMatch(first[1], second[1], k=2)
        for best, _ in sorted(candidates, key=lambda two: two[0].distance / (two[1].distance + 1e-9)):
            if back[best.trainIdx] == best.queryIdx:
                start = first[0][best.queryIdx]
                ends.setdefault(tuple(start // CELL), np.array([start, second[0][best.trainIdx]]))
    table = np.array(list(ends.values()), float).reshape(-1, 2, 2)
    return table[:, 0], table[:, 1]


class Score(NamedTuple):
    usable: int
    error: float | None  # the median of the usable matches
    geometry: float  # 100 for an exact model, and 0 from the worst model error on


def score(truth: Homography | Cameras, first: Array, second: Array) -> Score:
    good: list[float] = []
    usable = 0
    for rank, error in enumerate(truth.match_errors(first, second), 1):
        if error <= truth.tolerance:
            good.append(error)
        if len(good) >= LEAST_PRECISION * rank:
            usable = len(good)
    half = max(len(first) // 2, LEAST_MATCHES)
    model_error = truth.model_error(first[:half], second[:half]) if len(first) >= half else math.inf
    geometry = 100 * max(1 - model_error / truth.worst_model_error, 0)
    return Score(usable, statistics.median(good[:usable]) if usable else None, geometry)


def report(name: str, pairs: list[Pair]) -> str:
    features = functools.lru_cache(maxsize=8)(METHODS[name])
    scores = [score(pair.truth, *rank_matches(features(pair.first), features(pair.second))) for pair in pairs]
    usable = statistics.mean(each.usable for each in scores)
    hard = statistics.mean(
        [s.usable for s, pair in zip(scores, pairs, strict=True) if pair.hard] or [math.nan]
    )
    error = statistics.median([each.error for each in scores if each.error is not None] or [math.nan])
    geometry = statistics.mean(each.geometry for each in scores)
    return f"| {name} | {usable:.0f} | {hard:.0f} | {error:.3f} | {geometry:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER", help="one sequence")
    parser.add_argument(
        "--methods",
        nargs="+",
        choices=METHODS,
        default=["latchpipe", "rootsift", "orb"],
        help="akaze and orb+opencv-latch need OpenCV 4 with its contrib modules",
    )
    arguments = parser.parse_args()
    pairs = [pair for folder in arguments.folders for pair in pairs_in(folder)]
    print("| | usable | hard | error | geometry |\n|---|---|---|---|---|")
    for name in arguments.methods:
        print(report(name, pairs), flush=True)


if __name__ == "__main__":
    main()
