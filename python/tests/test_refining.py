"""Refined matches: of two arrays, in a table, in a COLMAP project and in a drawing."""

import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import scene

import latchpipe

CAMERA = {"focal_length": 500.0}


@pytest.fixture(scope="module")
def verified(feature_path):
    path = feature_path.with_suffix(".verified")
    pairs = [(0, 3), (0, 6), (3, 6), (6, 9)]
    latchpipe.match_files(feature_path, path, pairs=pairs, verify=True, device="cpu", **CAMERA)
    return path


def table_of(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def test_two_arrays_give_points_and_their_model(device):
    whole = scene(1, 220, 300)
    first, second = whole[:200, :280], whole[11:, 7:]
    pair = latchpipe.match_images(first, second, max_keypoints=200, device=device)
    assert len(pair) == pair.geometry.inliers > 150
    assert np.median(np.abs(pair.first - pair.second - (7, 11))) < 0.02
    mapped = np.c_[pair.first, np.ones(len(pair))] @ pair.geometry.homography.T
    assert np.abs(mapped[:, :2] / mapped[:, 2:] - (pair.first - (7, 11))).max() < 0.1

    extractor = latchpipe.Extractor(max_keypoints=200, device="cpu")
    features = extractor.extract(first), extractor.extract(second)
    again = latchpipe.match_images(first, second, features=features)
    assert again == pair
    camera = latchpipe.Camera(2000, 2000, 140, 100)
    assert (
        latchpipe.match_images(first, second, features=features, cameras=camera).geometry.rotation is not None
    )
    with pytest.raises(latchpipe.ArgumentError, match="its features are of 280x200"):
        latchpipe.match_images(second, first, features=features)
    with pytest.raises(latchpipe.ArgumentError, match="upright can have no effect"):
        latchpipe.match_images(first, second, features=features, upright=True)
    with pytest.raises(TypeError, match="takes no mask"):
        latchpipe.match_images(first, second, mask=first)
    with pytest.raises(TypeError, match="takes Features, not ndarray"):
        latchpipe.match_images(first, second, features=(features[0].keypoints, features[1]))
    short = latchpipe.Extractor(bits=256, device="cpu").extract(second)
    with pytest.raises(latchpipe.ArgumentError, match="512 and of 256 bits"):
        latchpipe.match_images(first, second, features=(features[0], short))


@pytest.mark.parametrize("other", [scene(2), np.zeros((1, 1), np.uint8)])
def test_unrelated_arrays_give_an_empty_pair(other):
    pair = latchpipe.match_images(scene(1), other, device="cpu")
    assert not pair and not pair.geometry and pair.first.shape == pair.second.shape == (0, 2)


def test_the_table_holds_the_match_file(feature_path, match_path, command):
    latchpipe.export_matches(feature_path, "a.csv", matches=match_path)
    text = command("export", feature_path, "--format", "matches", "--matches", match_path, "-o", "-")
    assert Path("a.csv").read_text() == text
    frames = {frame.index: frame.points for frame in latchpipe.open(feature_path)}
    expected = [
        (
            pair.first_frame,
            pair.second_frame,
            i,
            j,
            *frames[pair.first_frame][i],
            *frames[pair.second_frame][j],
        )
        for pair in latchpipe.open_matches(match_path)
        for i, j in pair.matches[["first", "second"]]
    ]
    assert np.array_equal(np.loadtxt("a.csv", np.float32, delimiter=",", skiprows=1), expected)
    with pytest.raises(latchpipe.InputError, match="only verified matches"):
        latchpipe.export_matches(feature_path, "b.csv", matches=match_path, refine=True)


def test_a_collection_is_refined_across_its_files(video):
    for name, start in ("a", 0), ("b", 0.2):
        latchpipe.extract(video, name, start=start, end=start + 0.2, every=3, max_keypoints=200, device="cpu")
    latchpipe.match_files(["a", "b"], "m", exhaustive=True, verify=True, device="cpu")
    latchpipe.export_matches(["a", "b"], "plain.csv", matches="m")
    latchpipe.export_matches(["a", "b"], "refined.csv", matches="m", refine=True, source=[video, video])
    plain, refined = table_of("plain.csv"), table_of("refined.csv")
    assert set(refined[["first_file", "second_file"]].tolist()) == {(0, 0), (0, 1), (1, 1)}
    assert len(refined) > 1.5 * len(plain)
    with pytest.raises(latchpipe.InputError, match="other features"):
        latchpipe.export_matches(["b", "a"], "wrong.csv", matches="m")


@pytest.mark.parametrize("refine", [False, True])
def test_colmap_gets_the_geometries(feature_path, verified, refine):
    latchpipe.export_matches(feature_path, "a.csv", matches=verified, refine=refine)
    latchpipe.export_colmap(feature_path, "project", matches=verified, refine=refine, **CAMERA)
    with closing(sqlite3.connect("project/database.db")) as database:
        points = [
            np.frombuffer(data, "f4").reshape(-1, 4)
            for (data,) in database.execute("SELECT data FROM keypoints")
        ]
        rows = database.execute(
            "SELECT data, config, F, E, H, qvec, tvec FROM two_view_geometries"
        ).fetchall()
    assert len(rows) == 4
    matches, configuration = np.frombuffer(rows[1][0], "u4").reshape(-1, 2), rows[1][1]
    f, e, h, (w, *axis), t = (np.frombuffer(blob) for blob in rows[1][2:])
    table = table_of("a.csv")
    table = table[(table["first_frame"] == 0) & (table["second_frame"] == 6)]
    assert configuration == 2 and np.array_equal(matches[:, 1], table["second"])
    assert np.allclose(points[2][matches[:, 1], 0], table["x2"] + 0.5)
    assert (matches.max() >= 300) == refine

    p, q = (np.c_[points[i][matches[:, side], :2], np.ones(len(matches))] for side, i in enumerate((0, 2)))
    lines = p @ f.reshape(3, 3).T
    assert np.median(np.abs((lines * q).sum(1)) / np.hypot(*lines.T[:2])) < (0.1 if refine else 0.4)
    turn = np.cross(np.eye(3), axis)
    assert np.allclose(np.cross(np.eye(3), t) @ (np.eye(3) + 2 * w * turn + 2 * turn @ turn), e.reshape(3, 3))
    if not refine:
        own, shift = (
            latchpipe.open_matches(verified)[1].geometry,
            np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]]),
        )
        assert np.allclose(shift.T @ f.reshape(3, 3) @ shift, own.fundamental, rtol=0, atol=1e-12)
        assert np.allclose(h.reshape(3, 3) @ shift, shift @ own.homography, rtol=0, atol=1e-12)


def test_verified_matches_need_only_the_mapper(feature_path, verified, command):
    script = command("export", feature_path, "--format", "colmap", "--matches", verified, "-o", "project")
    assert "colmap mapper" in script and "matches_importer" not in script


def test_a_drawing_shows_the_refined_pair(feature_path, verified, command):
    for name, options in ("plain.png", []), ("refined.png", ["--refine"]):
        command("draw", feature_path, "--matches", verified, "--frame", 6, "--with", 0, "-o", name, *options)
    assert Path("plain.png").read_bytes() != Path("refined.png").read_bytes()


def test_refinement_goes_by_the_largest_error_of_verification(feature_path, video):
    latchpipe.match_files(feature_path, "m", window=1, verify=True, max_error=0.25)
    tables = []
    for max_error in None, 0.25, 3:
        latchpipe.export_matches(
            feature_path, "t.csv", matches="m", refine=True, source=video, max_error=max_error
        )
        tables.append(Path("t.csv").read_text())
    assert tables[0] == tables[1] != tables[2]
