"""The place index on real pixels. tests/matching/places.c has its rules."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from support import scene

import latchpipe


@pytest.fixture(scope="module")
def views():
    """Eight places, each as a first and a second picture. The second is taken 12 pixels to the right."""
    blocks = np.random.default_rng(1).integers(0, 256, (8, 40, 56), np.uint8)
    scenes = (
        blocks.repeat(6, 1).repeat(6, 2) // 2 + blocks[:, ::-1][:, :15, :21].repeat(16, 1).repeat(16, 2) // 2
    )
    return [(scene[:, :320], scene[:, 12:332]) for scene in scenes]


@pytest.mark.parametrize("options", [{}, {"bits": 256, "upright": True}, {"tracker": True}])
def test_places_are_found_again_after_saving(views, options, tmp_path):
    options = dict(options)
    source = latchpipe.Tracker() if options.pop("tracker", False) else latchpipe.Extractor(**options)
    features_of = (
        (lambda image: latchpipe.Tracker().track(image))
        if isinstance(source, latchpipe.Tracker)
        else source.extract
    )
    index, known = latchpipe.PlaceIndex(source.header), [features_of(first) for first, _ in views[:6]]
    for i, features in enumerate(known):
        index.add(10 * i, features)
    index.remove(0)
    index.save(tmp_path / "index")
    loaded = latchpipe.PlaceIndex.load(tmp_path / "index", source.header)
    assert loaded.ids.tolist() == [10, 20, 30, 40, 50] and len(loaded) == 5

    query = features_of(views[2][1])
    (loop,) = loaded.query(query, recent=3)
    assert [loop] == index.query(query, recent=0, max_loops=5) and loop.id == 20 and loop.geometry
    assert np.array_equal(loop.points[:, 0], query.points[loop.matches["first"]])
    assert np.array_equal(loop.points[:, 1], known[2].points[loop.matches["second"]])
    assert np.allclose(np.median(loop.points[:, 1] - loop.points[:, 0], axis=0), (12, 0), atol=0.2)
    assert not index.query(query) and not index.query(query, recent=0, exclude={20})
    assert not index.query(features_of(views[7][1]), recent=0)


def test_a_scrolling_caption_hides_no_loop():
    extractor, ticker = latchpipe.Extractor(device="cpu"), scene(999, 60, 1200)

    def see(place, time, shift=0):
        picture = scene(place, 480, 680)[:, shift : shift + 640].copy()
        picture[-60:] = ticker[:, 4 * time : 4 * time + 640]
        return extractor.extract(picture)

    places = latchpipe.PlaceIndex(extractor.header)
    for time in range(40):
        places.add(time, see(time, time))
    assert [loop.id for loop in places.query(see(0, 40, shift=25))] == [0]


def test_misuse(views, tmp_path):
    extractor = latchpipe.Extractor(bits=256)
    features, index = extractor.extract(views[0][0]), latchpipe.PlaceIndex(latchpipe.Extractor().header)
    for call in (
        lambda: index.add(1, features),
        lambda: index.query(features),
        lambda: latchpipe.PlaceIndex(index.header, sample=features.descriptors),
    ):
        with pytest.raises(latchpipe.ArgumentError, match="of 512 bits, not 256"):
            call()
    with pytest.raises(latchpipe.ArgumentError, match="needs a sample"):
        latchpipe.PlaceIndex(latchpipe.Header(256, 1))
    assert len(latchpipe.PlaceIndex(latchpipe.Header(256, 1), sample=features.descriptors.repeat(50, 0))) == 0
    with pytest.raises(TypeError, match="Header"):
        latchpipe.PlaceIndex(extractor)
    with pytest.raises(FileNotFoundError):
        latchpipe.PlaceIndex.load(tmp_path / "missing", index.header)
    index.save(tmp_path / "index")
    with pytest.raises(latchpipe.InputError, match="of 512 bits, not 256"):
        latchpipe.PlaceIndex.load(tmp_path / "index", extractor.header)


def test_the_example_follows_a_walk_there_and_back(source, tmp_path):
    """The camera slides along three walls of different depths, which fill a third of the picture each."""
    walls = np.random.default_rng(2).integers(0, 256, (3, 16, 300), np.uint8).repeat(5, 1).repeat(5, 2)
    steps = [*range(55), *range(55, -1, -1)]  # until the first views are out of sight
    (tmp_path / "walk").mkdir()
    for i, step in enumerate(steps):
        picture = np.vstack(
            [wall[:, step * speed :][:, :320] for wall, speed in zip(walls, (9, 12, 16), strict=True)]
        )
        (tmp_path / f"walk/{i:02}.pgm").write_bytes(b"P5 320 240 255\n" + picture.tobytes())
    np.savetxt("truth", [[*np.eye(3).flat, *np.eye(3).flat, -step, 0, 0] for step in steps])
    line = [
        sys.executable,
        source / "examples/loops.py",
        "walk",
        "path.svg",
        "250",
        "250",
        "160",
        "120",
        "truth",
    ]
    output = subprocess.run(line, check=True, capture_output=True, text=True).stdout
    loops = re.findall(r"loop from frame (\d+) to (\d+)", output)
    assert len(loops) > 5 and abs(steps[int(loops[-1][0])] - steps[int(loops[-1][1])]) <= 2
    assert float(re.search(r"RMS error (\S+)", output)[1]) < 0.5
    assert len(ElementTree.parse("path.svg").getroot()) == len(loops) + 2
