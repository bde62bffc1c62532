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


@pytest.mark.parametrize(
    ("lens", "k1", "k2"), [("perspective", -0.25, 0), ("perspective", 0.4, -0.2), ("fisheye", 0.2, -0.05)]
)
def test_a_lens_that_folds_back_is_undone_inside_the_fold(lens, k1, k2):
    camera = latchpipe.Camera(500, 500, 0, 0, (k1, k2), lens)
    radii = np.linspace(0, 3, 600)
    seen = 500 * radii * (1 + k1 * radii**2 + k2 * radii**4)
    inside, direction = seen.argmax() - 5, np.array([0.8, -0.6])
    rays = camera.rays(np.outer(seen[:inside], direction))
    angles = radii if lens == "fisheye" else np.arctan(radii)
    assert np.abs(np.arctan2(rays[:, :2] @ direction, rays[:, 2]) - angles[:inside]).max() < 2e-4
    beyond = np.outer(seen.max() + np.arange(1, 2000, 7), direction)
    assert np.isnan(camera.rays(beyond)).all() and np.isnan(camera.undistort(beyond)).all()


@pytest.mark.parametrize("lens", ["perspective", "fisheye", "fov", "equirectangular"])
def test_what_is_no_point_has_no_ray(lens):
    camera = latchpipe.Camera(300, 300, 320, 240, (0.9,) if lens == "fov" else (), lens)
    assert np.isnan(camera.rays([(np.nan, 3), (1, np.inf), (1e30, 0)])).all()


def test_wrong_arguments_are_named(pair):
    images, (first, second) = pair
    calls = {
        "as many places": lambda: latchpipe.match_near(first, [(1, 2)], second, 5),
        "radius must be one number": lambda: latchpipe.match_near(first, first.points, second, [1, 2]),
        "radius must be finite": lambda: latchpipe.match_near(first, first.points, second, np.inf),
        "must be 3 x 3": lambda: latchpipe.match_epipolar(first, second, np.eye(2)),
        "not zero": lambda: latchpipe.match_epipolar(first, second, np.zeros((3, 3))),
        "least disparity": lambda: latchpipe.match_stereo(images, (first, second), disparities=(9, 3)),
        "row_error must be": lambda: latchpipe.match_stereo(images, (first, second), row_error=-1),
        "its features are of": lambda: latchpipe.match_stereo((images[0], scene(1)), (first, second)),
        "focal lengths": lambda: latchpipe.Camera(-1, 1, 0, 0).undistort([(1, 2)]),
    }
    for message, call in calls.items():
        with pytest.raises(latchpipe.ArgumentError, match=message):
            call()


def test_max_error_is_refused_since_it_would_have_no_effect(pair):
    images, (first, second) = pair
    for search, arguments in (
        (latchpipe.match_near, (first, first.points, second, 5)),
        (latchpipe.match_epipolar, (first, second, np.eye(3))),
        (latchpipe.match_stereo, (images, (first, second))),
    ):
        with pytest.raises(latchpipe.ArgumentError, match="only for verification"):
            search(*arguments, max_error=1)
