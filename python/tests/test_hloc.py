"""The hloc export, read in the ways that hloc reads."""

import struct
from dataclasses import replace
from pathlib import Path

import cv2
import h5py
import numpy as np
import pytest

import latchpipe

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot find its stills")


def exported():
    return {path.name: path.read_bytes() for path in Path("out").iterdir() if not path.name.startswith(".")}


def named(feature_path, *names):
    file = latchpipe.open(feature_path)
    latchpipe.write("named.bin", [replace(file[i], name=name) for i, name in enumerate(names)], file.header)
    latchpipe.match_files("named.bin", "named.matches")
    return {"features": "named.bin", "matches": "named.matches", "folder": "out"}


def test_layout(video, feature_path, match_path):
    latchpipe.export_hloc(feature_path, "out", matches=match_path)
    latchpipe.export_colmap(feature_path, "colmap", matches=match_path, source=video)
    file, pairs = latchpipe.open(feature_path), latchpipe.open_matches(match_path)
    lines = Path("out/pairs.txt").read_text().splitlines()
    assert len(lines) == len(pairs)
    with h5py.File("out/features.h5") as features, h5py.File("out/matches.h5") as matches:
        assert sorted(features) == sorted(path.name for path in Path("colmap/images").iterdir())
        group, frame = features["000006.jpg"], file.find(6)
        assert sorted(group) == ["descriptors", "image_size", "keypoints", "scores"]
        assert np.array_equal(group["keypoints"], frame.points)
        assert np.array_equal(group["scores"], frame.keypoints["response"])
        assert tuple(group["image_size"]) == (frame.width, frame.height)
        signs = np.unpackbits(frame.descriptors, axis=1, bitorder="little").T * 2.0 - 1
        np.testing.assert_allclose(group["descriptors"], signs / 512**0.5, rtol=1e-3)
        for line, pair in zip(lines, pairs, strict=True):
            first, second = (features[name]["descriptors"][:].astype("f4") for name in line.split())
            rows, scores = (
                matches["/".join(line.split())][key][:] for key in ("matches0", "matching_scores0")
            )
            found, similarity = np.flatnonzero(rows != -1), first.T @ second
            assert len(rows) == first.shape[1]
            assert np.array_equal(found, pair.matches["first"])
            assert np.array_equal(rows[found], similarity.argmax(axis=1)[found])
            np.testing.assert_allclose(scores[found], (similarity[found, rows[found]] + 1) / 2, atol=2e-3)
            assert not scores[rows == -1].any()


def test_slashes_nest_features_and_become_dashes_in_pairs(feature_path):
    latchpipe.export_hloc(**named(feature_path, "db/é.jpg", "query/night/2.jpg"))
    with h5py.File("out/features.h5") as features, h5py.File("out/matches.h5") as matches:
        assert "keypoints" in features["query"]["night"]["2.jpg"]
        assert "matches0" in matches["db-é.jpg/query-night-2.jpg"]
    assert Path("out/pairs.txt").read_text(encoding="utf-8") == "db/é.jpg query/night/2.jpg\n"


@pytest.mark.parametrize("name", ["a/b.jpg", "a-b.jpg", "c d.jpg", "/c.jpg", "../c.jpg", "\udcff.jpg"])
def test_names_that_hloc_would_confuse_are_refused(feature_path, name):
    arguments = named(feature_path, "a/b.jpg", name)
    with pytest.raises(ValueError, match="name="):
        latchpipe.export_hloc(**arguments)
    latchpipe.export_hloc(**arguments, name=lambda file, frame: f"{frame.index}.png")
    assert Path("out/pairs.txt").read_text() == "0.png 3.png\n"


def test_two_files_and_frames_without_keypoints(feature_path):
    file = latchpipe.open(feature_path)
    empty = replace(file[1], keypoints=file[1].keypoints[:0], descriptors=file[1].descriptors[:0])
    latchpipe.write("query.bin", [file[0], empty], file.header)
    latchpipe.match_files("query.bin", "a.matches", other=file)
    with pytest.raises(latchpipe.InputError):
        latchpipe.export_hloc(file, "out", matches="a.matches")
    latchpipe.export_hloc(
        "query.bin",
        "out",
        matches="a.matches",
        other=file,
        name=lambda f, frame: f"{f.path.stem}/{frame.index}",
    )
    with h5py.File("out/features.h5") as features, h5py.File("out/matches.h5") as matches:
        assert features["query/3/descriptors"].shape == (512, 0)
        assert matches["query-0/sample-0/matches0"][:].tolist() == list(range(300))


def test_only_an_earlier_export_is_replaced(feature_path):
    arguments = named(feature_path, "1.jpg", "2.jpg")
    latchpipe.export_hloc(**arguments)
    latchpipe.export_hloc("named.bin", "out")
    assert list(exported()) == ["features.h5"]
    Path("out/pairs.txt").write_text("mine")
    latchpipe.export_hloc("named.bin", "out")
    before = exported()
    assert before["pairs.txt"] == b"mine"
    with pytest.raises(latchpipe.OutputError, match=r"pairs\.txt"):
        latchpipe.export_hloc(**arguments)
    assert exported() == before
    latchpipe.export_hloc(**arguments, force=True)
    with h5py.File("out/features.h5", "a") as features:
        features["query.jpg/keypoints"] = np.zeros((9, 2))
    with pytest.raises(latchpipe.OutputError, match=r"features\.h5"):
        latchpipe.export_hloc(**arguments)


def test_matches_that_hloc_added_to_do_not_outlive_their_features(feature_path):
    latchpipe.export_hloc(**named(feature_path, "1.jpg", "2.jpg"))
    with h5py.File("out/matches.h5", "a") as matches:
        matches["query.jpg/1.jpg/matches0"] = np.zeros(9)
    with pytest.raises(latchpipe.OutputError, match=r"matches\.h5"):
        latchpipe.export_hloc(feature_path, "out")
    latchpipe.export_hloc(feature_path, "out", force=True)
    assert list(exported()) == ["features.h5"]


def make_stills(folder, colour):
    """A plain still, one with EXIF orientation 6, and one of a format that COLMAP does not read."""
    Path(folder).mkdir(parents=True)
    cv2.imwrite(f"{folder}/1.jpg", colour)
    cv2.imwrite(f"{folder}/3.webp", colour)
    stored = cv2.imencode(".jpg", np.rot90(colour).copy())[1].tobytes()
    exif = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x0112, 3, 1, 6, 0)
    Path(folder, "2.jpg").write_bytes(
        stored[:2] + struct.pack(">HH", 0xFFE1, len(exif) + 2) + exif + stored[2:]
    )
    latchpipe.extract(folder, "a.bin")


def test_turned_and_converted_stills_are_those_that_hloc_loads(colour, feature_path):
    make_stills("photos", colour)
    latchpipe.match_files("a.bin", "a.matches")
    latchpipe.export_colmap("a.bin", "colmap", matches="a.matches")
    for _ in range(2):
        with pytest.warns(latchpipe.NoticeWarning, match="out/images"):
            latchpipe.export_hloc("a.bin", "out", matches="a.matches")
    names = ["1.jpg", "2.jpg", "3.webp.png"]
    assert sorted(set(Path("out/pairs.txt").read_text().split())) == names
    with h5py.File("out/features.h5") as features:
        assert sorted(features) == names
        for path in (f"{folder}/images/{name}" for folder in ("out", "colmap") for name in names):
            for flags in (cv2.IMREAD_IGNORE_ORIENTATION, 0):  # hloc's versions differ
                loaded = cv2.imread(path, cv2.IMREAD_COLOR | flags)
                assert loaded.shape[1::-1] == tuple(features[Path(path).name]["image_size"])
                grey = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(int) for image in (loaded, colour)]
                assert abs(grey[0] - grey[1]).mean() < 4
    latchpipe.export_hloc(feature_path, "out")
    assert list(exported()) == ["features.h5"]
    assert len(list(Path("photos").iterdir())) == 3


def test_stills_are_sought_and_never_replaced(colour):
    make_stills("photos", colour)
    Path("out").mkdir()
    Path("photos").rename("out/images")
    with pytest.warns(latchpipe.NoticeWarning, match="source="):
        latchpipe.export_hloc("a.bin", "elsewhere")
    before = {path: path.read_bytes() for path in Path("out/images").iterdir()}
    with pytest.raises(latchpipe.OutputError, match="is an input"):
        latchpipe.export_hloc("a.bin", "out", source="out/images", force=True)
    assert {path: path.read_bytes() for path in Path("out/images").iterdir()} == before


def test_a_failed_export_leaves_the_earlier_one(feature_path, match_path):
    latchpipe.export_hloc(**named(feature_path, "1.jpg", "2.jpg"))
    before, damaged = exported(), bytearray(match_path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("a.matches").write_bytes(damaged)
    with pytest.raises(latchpipe.InputError):
        latchpipe.export_hloc(feature_path, "out", matches="a.matches")
    assert exported() == before
    assert not list(Path("out").glob("*.partial"))


def test_a_folder_that_cannot_be_made_is_an_output_error(feature_path):
    with pytest.raises(latchpipe.OutputError, match="cannot write: Not a directory"):
        latchpipe.export_hloc(feature_path, feature_path / "hloc")
