"""Frame-to-frame visual odometry with one camera, checked against the true poses.

    python odometry.py FOLDER

FOLDER holds the frames, and beside each a .camera file: K, then the world-to-camera R, then t, as 7 rows of
3 numbers. One camera cannot see scale, so each step takes its length from the truth. ORB and SIFT run through
the same code, for comparison.
"""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

import latchpipe

Array: TypeAlias = NDArray[Any]
KEYPOINTS, RATIO = 2000, 0.8


def latchpipe_steps(frames: list[latchpipe.Frame]) -> Iterator[tuple[Array, Array]]:
    for before, after in pairwise(frames):
        matches = latchpipe.match(before, after, ratio=RATIO)
        yield before.points[matches["first"]], after.points[matches["second"]]


def opencv_steps(detector: cv2.Feature2D, paths: list[Path]) -> Iterator[tuple[Array, Array]]:
    """The same rules: the ratio test, and nearest both ways."""
    matcher = cv2.BFMatcher(detector.defaultNorm())
    found = (detector.detectAndCompute(np.asarray(cv2.imread(str(path))), None) for path in paths)
    for (before, rows0), (after, rows1) in pairwise(found):
        back = [match.trainIdx for match in matcher.match(rows1, rows0)]
        kept = [
            (before[best.queryIdx].pt, after[best.trainIdx].pt)
            for best, second in matcher.knnMatch(rows0, rows1, k=2)
            if best.distance < RATIO * second.distance and back[best.trainIdx] == best.queryIdx
        ]
        yield np.array([pair[0] for pair in kept]), np.array([pair[1] for pair in kept])


def report(name: str, steps: Iterator[tuple[Array, Array]], cameras: list[Array]) -> None:
    rotation, translation, rows = cameras[0][3:6], cameras[0][6], []
    for (before, after), (camera0, camera1) in zip(steps, pairwise(cameras), strict=True):
        essential, inliers = cv2.findEssentialMat(before, after, camera0[:3], cv2.USAC_ACCURATE, 0.9999, 0.5)
        count = np.count_nonzero(inliers)
        _, turn, heading, _ = cv2.recoverPose(essential, before, after, camera0[:3], mask=inliers)

        true_turn = camera1[3:6] @ camera0[3:6].T
        true_step = camera1[6] - true_turn @ camera0[6]
        length = np.linalg.norm(true_step)
        rotation, translation = turn @ rotation, turn @ translation + length * heading.ravel()
        turn_error = np.linalg.norm(cv2.Rodrigues(turn @ true_turn.T)[0])
        heading_error = np.arccos(min(1, heading.ravel() @ true_step / length))
        rows.append((count, np.degrees(turn_error), np.degrees(heading_error), length))

    drift = np.linalg.norm(rotation.T @ translation - cameras[-1][3:6].T @ cameras[-1][6])
    inlier_count, turn_error, heading_error, mean_length = np.mean(rows, axis=0)
    print(
        f"{name:9} {inlier_count:5.0f} inliers; errors of {turn_error:.3f} deg in rotation and",
        f"{heading_error:.2f} in heading a step, and {drift:.2f} m after {mean_length * len(rows):.1f} m",
    )


def main(folder: Path) -> None:
    frames = list(latchpipe.frames(folder, max_keypoints=KEYPOINTS))
    paths = [folder / str(frame.name) for frame in frames]
    cameras = [np.loadtxt(path.with_suffix(".camera")) for path in paths]
    report("latchpipe", latchpipe_steps(frames), cameras)
    report("ORB", opencv_steps(cv2.ORB.create(KEYPOINTS), paths), cameras)
    report("SIFT", opencv_steps(cv2.SIFT.create(KEYPOINTS), paths), cameras)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
