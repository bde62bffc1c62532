"""Guided search, on a picture and a shifted copy."""

import numpy as np
import pytest
from support import scene

import latchpipe

SHIFT = 12


@pytest.fixture(scope="module")
def pair():
    """Two pictures that show the same things twice over, and their features."""
    wide = np.tile(scene(3, 120, 330), (2, 1))
    images = wide[:, :-SHIFT], wide[:, SHIFT:]
    extractor = latchpipe.Extractor(device="cpu", max_keypoints=600)
    return images, tuple(extractor.extract(image) for image in images)


def count_right(matches, first, second):
    shifts = first.points[matches["first"]] - second.points[matches["second"]]
    right = (np.abs(shifts - (SHIFT, 0)) < 2.5).all(1)
    assert right.mean() > 0.97
    return right.sum()


def test_a_predicted_place_tells_twins_apart(pair, device):
    first, second = pair[1]
    places = first.points - (SHIFT, 0) + 1
    matches = latchpipe.match_near(first, places, second, 5, device=device)
    assert count_right(matches, first, second) > 0.6 * len(places)
    places[::2] = np.nan
    radii, sizes = np.full(len(places), 5), first.keypoints["size"]
    some = latchpipe.match_near(first.descriptors, places, second, radii, sizes=sizes, device=device)
    assert count_right(some, first, second) > 0.25 * len(places) and (some["first"] % 2 == 1).all()
    assert len(latchpipe.match_near(first, places, second, 5, sizes=1, device=device)) == 0


def test_epipolar_lines_and_rows_do_too(pair, device):
    images, features = pair
    sideways = [[0, 0, 0], [0, 0, -1], [0, 1, 0]]
    assert count_right(latchpipe.match_epipolar(*features, sideways, device=device), *features) > 360
    matches, disparities = latchpipe.match_stereo(images, features, device=device)
    assert count_right(matches, *features) > 360
    assert np.median(np.abs(disparities - SHIFT)) < 0.03
    assert len(latchpipe.match_stereo(images, features, disparities=(0, 8), device=device)[0]) < 5


def test_wrong_arguments_are_named(pair):
    images, (first, second) = pair
    calls = {
        "as many places": lambda: latchpipe.match_near(first, [(1, 2)], second, 5),
        "radius must be one number": lambda: latchpipe.match_near(first, first.points, second, [1, 2]),
        "must be 3 x 3": lambda: latchpipe.match_epipolar(first, second, np.eye(2)),
        "not zero": lambda: latchpipe.match_epipolar(first, second, np.zeros((3, 3))),
        "least disparity": lambda: latchpipe.match_stereo(images, (first, second), disparities=(9, 3)),
        "its features are of": lambda: latchpipe.match_stereo((images[0], scene(1)), (first, second)),
        "focal lengths": lambda: latchpipe.Camera(-1, 1, 0, 0).undistort([(1, 2)]),
    }
    for message, call in calls.items():
        with pytest.raises(latchpipe.ArgumentError, match=message):
            call()
