"""Verified matches, their geometry and cameras, and the choice of pairs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import latchpipe
from latchpipe import Camera

CAMERA = Camera(500, 500, 319.5, 179.5)


def keys_of(path):
    return [
        (p.first_frame, p.second_frame, p.first_file, p.second_file) for p in latchpipe.open_matches(path)
    ]


def test_a_verified_file_holds_what_verify_finds(feature_path, command, device):
    options = {"similar": 1, "verify": True, "focal_length": 500, "max_error": 1.5}
    summary = latchpipe.match_files(feature_path, "a", device=device, **options)
    command(
        "match", feature_path, "-o", "b", "--similar=1", "--verify", "--focal-length=500", "--max-error=1.5"
    )
    latchpipe.match_files(feature_path, "c", similar=1, verify=True, cameras=CAMERA, max_error=1.5)
    assert Path("a").read_bytes() == Path("b").read_bytes() == Path("c").read_bytes()
    frames, pairs = latchpipe.open(feature_path), latchpipe.open_matches("a")
    assert pairs.verified and summary.verified_pairs == len(pairs) >= len(frames) / 2
    for pair in pairs[:3]:
        views = frames.find(pair.first_frame), frames.find(pair.second_frame)
        matches, geometry = latchpipe.verify(*views, cameras=CAMERA, max_error=1.5, device=device)
        assert np.array_equal(matches, pair.matches) and geometry == pair.geometry
        assert geometry.inliers == len(matches) > 50 and pair.cameras == (CAMERA, CAMERA)


def test_a_frames_own_focal_length_makes_its_camera(feature_path):
    file = latchpipe.open(feature_path)
    frames = [replace(frame, focal_length=500, pixel_aspect=1.25) for frame in file[:2]]
    latchpipe.write("a.bin", frames, file.header)
    latchpipe.match_files("a.bin", "a", verify=True)
    (pair,) = latchpipe.open_matches("a")
    assert pair.cameras == (replace(CAMERA, fy=625),) * 2
    assert latchpipe.verify(*frames)[1] == pair.geometry and pair.geometry.rotation.shape == (3, 3)
    assert latchpipe.verify(*file[:2])[1].rotation is None


def test_unrelated_features_have_no_geometry(feature_path):
    frame = latchpipe.open(feature_path)[0]
    shuffled = replace(frame, descriptors=np.random.default_rng(1).permutation(frame.descriptors))
    matches, geometry = latchpipe.verify(frame, shuffled)
    assert not geometry and len(matches) == 0 and geometry.fundamental is None


def test_fit_geometry_finds_a_known_pose():
    random = np.random.default_rng(1)
    scene, step = random.uniform((-2, -1, 4), (2, 1, 9), (200, 3)), np.array([0.6, 0, 0.8])
    rotation = np.array([[np.cos(0.1), 0, -np.sin(0.1)], [0, 1, 0], [np.sin(0.1), 0, np.cos(0.1)]])
    first, second = ((x / x[:, 2:] @ CAMERA.matrix.T)[:, :2] for x in (scene, scene @ rotation.T + step))
    second[:20, 1] += random.choice((-1, 1), 20) * random.uniform(60, 90, 20)
    inliers, geometry = latchpipe.fit_geometry(first, second, cameras=CAMERA, sizes=((640, 360),) * 2)
    assert geometry.kind == "general" and np.array_equal(inliers, np.arange(200) >= 20)
    assert np.allclose(geometry.rotation, rotation, atol=1e-3)
    assert np.allclose(geometry.translation, step, atol=1e-2)


def test_colmaps_cameras_are_converted():
    assert Camera.from_colmap("SIMPLE_RADIAL", "500, 320, 180, 0") == CAMERA
    assert Camera.from_colmap("RADIAL_FISHEYE", [5, 2, 3, 0.1, 0.2]) == Camera(
        5, 5, 1.5, 2.5, (0.1, 0.2), "fisheye"
    )
    assert Camera.from_colmap("FULL_OPENCV", range(1, 13)) == Camera(1, 2, 2.5, 3.5, range(5, 13))
    assert Camera.from_colmap("THIN_PRISM_FISHEYE", range(1, 13)).distortion == (5, 6, 9, 10, 7, 8, 11, 12)


def test_pairs_from_memory_add_up(feature_path):
    latchpipe.match_files(feature_path, "a", pairs=zip((9, 3), (0, 6), strict=True))
    assert keys_of("a") == [(0, 9, 0, 0), (3, 6, 0, 0)]
    assert latchpipe.match_files(feature_path, "a", pairs=[]).pairs == 0
    similar = latchpipe.find_similar(feature_path, 2, window=1)
    assert len(similar) == 48 and abs(similar[:, 0] - similar[:, 1]).min() == 6
    latchpipe.match_files(feature_path, "a", window=1, pairs=similar)
    latchpipe.match_files(feature_path, "b", window=1, similar=2)
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert len(latchpipe.find_similar(feature_path, 1000, other=feature_path)) == 24 * 24


def test_a_list_of_files_is_a_collection(feature_path, command):
    files = [feature_path] * 2
    latchpipe.match_files(files, "a", similar=1)
    command("match", *files, "--collection", "--similar", 1, "-o", "b")
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert keys_of("a") == [(frame, frame, 0, 1) for frame in range(0, 72, 3)]
    pairs = latchpipe.open_matches("a")
    pairs.check_source(files)
    assert pairs.find(3, 3, files=(0, 1)) == pairs[1]
    with pytest.raises(latchpipe.InputError, match="collection"):
        pairs.check_source(*files)
    command("match", *files, feature_path, "-o", "c", "--max-distance", 0)
    assert {key[2:] for key in keys_of("c")} == {(0, 0), (0, 1), (0, 2), (1, 1), (1, 2), (2, 2)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"verify": True, "ratio": 0.7}, "neither ratio nor mutual"),
        ({"focal_length": 500}, "only for verification"),
        ({"verify": True, "cameras": [CAMERA] * 3}, "24 frames need"),
        ({"verify": True, "cameras": replace(CAMERA, fy=0)}, "must be positive"),
        ({"verify": True, "cameras": CAMERA, "focal_length": 500}, "either"),
        ({"similar": 1001}, "1000"),
        ({"pairs": [(0, 1)]}, "has no frame 1"),
    ],
)
def test_wrong_options_are_refused(feature_path, options, message):
    with pytest.raises(latchpipe.ArgumentError, match=message):
        latchpipe.match_files(feature_path, "a", **options)
    assert not list(Path().iterdir())


def test_a_focal_length_in_millimetres_is_refused(feature_path):
    with pytest.raises(latchpipe.ArgumentError, match="in pixels, not millimetres"):
        latchpipe.match_files(feature_path, "m", verify=True, focal_length=24)


def test_draw_takes_the_first_pair_if_no_frame_is_named(feature_path, command):
    latchpipe.match_files(feature_path, "m", pairs=[(6, 9)], verify=True)
    command("draw", feature_path, "--matches", "m", "-o", "a.png")
    command("draw", feature_path, "--matches", "m", "-o", "b.png", "--frame", "6")
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()
