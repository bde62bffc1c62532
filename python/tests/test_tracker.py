"""The tracker, and track ids in jobs and files."""

import numpy as np
import pytest
from support import save_png, scene

import latchpipe

WORLD = scene(1, 200, 260)
VIEWS = [WORLD[2 * step : 2 * step + 120, 5 * step : 5 * step + 160] for step in range(5)]


def steps(first, last):
    """How far each track of both frames has moved."""
    _, rows, later = np.intersect1d(first.track_ids, last.track_ids, return_indices=True)
    assert len(rows) > 30
    return last.points[later] - first.points[rows]


def test_points_follow_the_picture(device):
    with latchpipe.Tracker(max_keypoints=80, device=device) as tracker:
        results = [tracker.track(view) for view in VIEWS]
    assert np.abs(steps(results[0], results[-1]) - (-20, -8)).max() < 0.2
    with pytest.raises(latchpipe.ArgumentError, match="closed"):
        tracker.track(VIEWS[0])


def test_a_prediction_and_a_mask(device):
    tracker = latchpipe.Tracker(max_keypoints=80, device=device)
    first = tracker.track(VIEWS[0])
    with pytest.raises(latchpipe.ArgumentError, match="3 x 3"):
        tracker.track(VIEWS[0], np.eye(2))
    turned = tracker.track(VIEWS[0][::-1, ::-1], [[-1, 0, 159], [0, -1, 119], [0, 0, 1]])
    assert np.array_equal(turned.track_ids, first.track_ids)
    assert np.abs(turned.points + first.points - (159, 119)).max() < 0.1
    tracker.set_mask(np.indices((120, 160))[1] < 80)
    assert 60 < tracker.track(VIEWS[0][::-1, ::-1]).points[:, 0].max() < 80


def test_a_job_and_its_file_have_the_trackers_points(device):
    options = {"max_keypoints": 80, "min_distance": 9, "device": device}
    tracker = latchpipe.Tracker(**options)
    for index, view in enumerate(VIEWS):
        save_png(f"views/{index}.png", view)
    expected = [tracker.track(view) for view in VIEWS]
    latchpipe.write("copy.bin", expected, tracker.header)
    for frames in latchpipe.frames("views", tracks=True, **options), latchpipe.open("copy.bin"):
        for frame, features in zip(frames, expected, strict=True):
            assert np.array_equal(frame.track_ids, features.track_ids)
            assert np.array_equal(frame.keypoints, features.keypoints)
            assert np.array_equal(frame.descriptors, features.descriptors)
    expected[1].track_ids = None
    with pytest.raises(latchpipe.ArgumentError, match="no track ids"):
        latchpipe.write("mixed.bin", expected, tracker.header)
