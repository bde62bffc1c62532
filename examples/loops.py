"""Visual odometry with loop detection for one camera. It draws the path from above, with its loops.

    python loops.py INPUT OUTPUT.svg FX FY CX CY [TRUTH]

INPUT is a video or a folder. TRUTH has the true cameras to compare with: for each frame, K, then the
world-to-camera R, then t, as 7 rows of 3 numbers.
Loops are found and drawn, but not closed: that takes a pose graph.
"""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import latchpipe

Array: TypeAlias = NDArray[Any]
# A keyframe is due once the median track has moved this many focal lengths, or half of the tracks are lost.
KEYFRAME_MOTION = 0.08
LEAST_PARALLAX = np.radians(1)  # of a point whose distance is believed
LEAST_POINTS = 15


@dataclass
class Keyframe:
    frame: latchpipe.Frame
    rotation: Array  # world to camera
    centre: Array
    ranges: Array  # each keypoint's distance from the centre; NaN if it is unknown


def follow(last: Keyframe, frame: latchpipe.Frame, camera: latchpipe.Camera) -> Keyframe | None:
    """The next keyframe, or None while the camera has moved too little to tell how."""
    assert last.frame.track_ids is not None and frame.track_ids is not None
    _, old, new = np.intersect1d(last.frame.track_ids, frame.track_ids, return_indices=True)
    before, after = last.frame.points[old], frame.points[new]
    ranges = np.full(len(frame.keypoints), np.nan)
    if len(old) < LEAST_POINTS:
        print(f"lost at frame {frame.index}; going on from the last pose")
        return Keyframe(frame, last.rotation, last.centre, ranges)
    motion = np.median(np.linalg.norm(after - before, axis=1)) / camera.fx
    if motion < KEYFRAME_MOTION and len(old) > len(last.ranges) / 2:
        return None
    inliers, pose = latchpipe.fit_geometry(before, after, cameras=camera, max_error=1)
    if pose.rotation is None or pose.translation is None:
        return None
    old, new, rotation = old[inliers], new[inliers], pose.rotation @ last.rotation
    if pose.kind == "pure_turn":
        ranges[new] = last.ranges[old]
        return Keyframe(frame, rotation, last.centre, ranges)

    # Triangulate: a point at the distances a and b along its rays p and q has a p + t = b q, for a step t of
    # length 1. Points whose distance is known from before then give the step's true length.
    p, q = camera.rays(before[inliers]) @ pose.rotation.T, camera.rays(after[inliers])
    sines = np.linalg.norm(np.cross(p, q), axis=1)
    sines[sines < LEAST_PARALLAX] = np.nan
    a, b = (np.linalg.norm(np.cross(pose.translation, ray), axis=1) / sines for ray in (q, p))
    if np.isfinite(a).sum() < LEAST_POINTS:
        return None
    ratios = last.ranges[old] / a
    length = np.nanmedian(ratios) if np.isfinite(ratios).any() else 1 / np.nanmedian(a)
    ranges[new] = length * b
    return Keyframe(frame, rotation, last.centre - length * rotation.T @ pose.translation, ranges)


def fitted(path: Array, truth: Array) -> Array:
    """The truth, moved, turned and scaled onto the path. Prints the path's error."""
    ours, true = path - path.mean(axis=0), truth - truth.mean(axis=0)
    u, values, vt = np.linalg.svd(ours.T @ true)
    signs = np.array([1, 1, np.linalg.det(u @ vt)])
    turn, scale = u * signs @ vt, values @ signs / np.sum(ours**2)
    error = np.sqrt(np.mean(np.sum((scale * ours @ turn - true) ** 2, axis=1)))
    print(f"RMS error {error:.2f} on a path of {np.linalg.norm(np.diff(truth, axis=0), axis=1).sum():.1f}")
    return np.asarray(true @ turn.T / scale + path.mean(axis=0))


def drawing(lines: list[tuple[str, Array]]) -> str:
    """Coloured lines as SVG, seen from above the first camera."""
    points = np.vstack([line for _, line in lines])[:, ::2]
    middle, side = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0).max() or 1
    text = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 640" fill="none">\n'
    for colour, line in lines:
        pixels = " ".join(f"{x:.1f},{y:.1f}" for x, y in 320 + (line[:, ::2] - middle) * (600, -600) / side)
        width = 3 if len(line) > 2 else 0.5  # a loop has two points
        text += f'<polyline stroke="{colour}" stroke-width="{width}" points="{pixels}"/>\n'
    return text + "</svg>\n"


def main(source: str, output: str, camera: latchpipe.Camera, truth: str | None = None) -> None:
    frames = latchpipe.frames(source, tracks=True, max_keypoints=1000)
    places, keyframes, loops = latchpipe.PlaceIndex(frames.header), list[Keyframe](), []
    for frame in frames:
        first = Keyframe(frame, np.eye(3), np.zeros(3), np.full(len(frame.keypoints), np.nan))
        keyframe = follow(keyframes[-1], frame, camera) if keyframes else first
        if keyframe is None:
            continue
        for loop in places.query(frame, camera=camera, recent=20):
            # The index verifies a few hundred keypoints. With their geometry, guided search matches the rest.
            earlier = keyframes[loop.id]
            assert loop.geometry.fundamental is not None
            matches = latchpipe.match_epipolar(frame, earlier.frame, loop.geometry.fundamental)
            print(f"loop from frame {frame.index} to {earlier.frame.index}: {len(matches)} matches")
            loops.append(("orangered", np.array([keyframe.centre, earlier.centre])))
        places.add(len(keyframes), frame, camera=camera)
        keyframes.append(keyframe)

    print(f"{len(keyframes)} keyframes, {len(loops)} loops")
    path = np.array([keyframe.centre for keyframe in keyframes])
    lines = [*loops, ("royalblue", path)]
    if truth and np.ptp(path):
        cameras = np.loadtxt(truth).reshape(-1, 7, 3)[[keyframe.frame.index for keyframe in keyframes]]
        lines.insert(0, ("silver", fitted(path, -np.einsum("nji,nj->ni", cameras[:, 3:6], cameras[:, 6]))))
    Path(output).write_text(drawing(lines))


if __name__ == "__main__":
    if len(sys.argv) not in (7, 8):
        sys.exit(__doc__)
    fx, fy, cx, cy = map(float, sys.argv[3:7])
    main(sys.argv[1], sys.argv[2], latchpipe.Camera(fx, fy, cx, cy), *sys.argv[7:])
