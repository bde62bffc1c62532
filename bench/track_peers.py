#!/usr/bin/env python3
"""Times the tracker on one core beside OpenCV's corners and pyramidal Lucas-Kanade, frame by frame in turn.

    track_peers.py VIDEO [POINTS]

Only latchpipe's time includes descriptors. OpenCV is timed with and without the usual check by tracking back.
"""

import sys
import time
from typing import Any

import cv2
import numpy as np

import latchpipe

FRAMES = 60
DISTANCE = 8


class LucasKanade:
    def __init__(self, budget: int, checks_back: bool) -> None:
        self.budget, self.checks_back = budget, checks_back
        self.points: Any = np.empty((0, 2), np.float32)
        self.last: Any = None

    def track(self, image: Any) -> None:
        if len(self.points):
            moved, found, _ = cv2.calcOpticalFlowPyrLK(self.last, image, self.points, self.points.copy())
            kept = (found.ravel() > 0) & ((moved >= 0) & (moved < image.shape[::-1])).all(1)
            if self.checks_back:
                back = cv2.calcOpticalFlowPyrLK(image, self.last, moved, moved.copy())[0]
                kept &= np.linalg.norm(back - self.points, axis=1) < 0.5
            self.points = moved[kept]
        self.last = image
        if len(self.points) == self.budget:
            return
        free = np.full_like(image, 255)
        for x, y in self.points.astype(int).tolist():
            cv2.circle(free, (x, y), DISTANCE, (0,), -1)
        new = cv2.goodFeaturesToTrack(image, self.budget - len(self.points), 0.005, DISTANCE, mask=free)
        if new is not None:
            self.points = np.r_[self.points, new[:, 0]]


def main(video: str, points: str = "2000") -> None:
    cv2.setNumThreads(1)
    trackers: dict[str, Any] = {
        "latchpipe": latchpipe.Tracker(max_keypoints=int(points), min_distance=DISTANCE, device="cpu"),
        "OpenCV": LucasKanade(int(points), checks_back=False),
        "OpenCV, checked back": LucasKanade(int(points), checks_back=True),
    }
    seconds = dict.fromkeys(trackers, 0.0)
    capture, frames = cv2.VideoCapture(video), 0
    while frames < FRAMES and (picture := capture.read()[1]) is not None:
        image, frames = cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), frames + 1
        for name, tracker in trackers.items():
            start = time.thread_time()
            tracker.track(image)
            seconds[name] += time.thread_time() - start
    for name, total in seconds.items():
        print(f"{name:22} {1000 * total / frames:6.1f} ms a frame, {total / seconds['latchpipe']:.1f} times")


if __name__ == "__main__":
    main(*sys.argv[1:])
