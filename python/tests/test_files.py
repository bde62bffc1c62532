"""Feature files and match files: reading, sharing among processes, and writing."""

import csv
import errno
import gc
import multiprocessing
import operator
import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from support import content, scene

import latchpipe


def is_mapped(path):
    return str(Path(path).absolute()) in Path("/proc/self/maps").read_text()


def test_frames_hold_what_the_csv_export_does(feature_path, command):
    rows = list(csv.DictReader(command("export", feature_path, "-o", "-").splitlines()))
    file = latchpipe.open(feature_path)
    assert file.totals == (24, len(rows), 0, False)
    assert file.complete
    assert (file.header.bits, file.header.properties["source"]) == (512, "sample.mp4")
    for name in latchpipe.KEYPOINT.names:
        column = np.concatenate([frame.keypoints[name] for frame in file])
        assert np.array_equal(column, np.array([row[name] for row in rows], column.dtype))
    assert [row.tobytes().hex() for frame in file for row in frame.descriptors] == [
        r["descriptor"] for r in rows
    ]
    last = file[-1]
    assert (last.index, last.width, last.height) == tuple(
        int(rows[-1][k]) for k in ("frame", "width", "height")
    )
    assert (
        last.time
        == pytest.approx(float(rows[-1]["time"]), abs=1e-6)
        == last.timestamp * file.header.time_base
    )
    assert last.points.dtype == np.float32
    assert last.points[-1].tolist() == [np.float32(rows[-1][axis]) for axis in "xy"]


def test_a_file_is_a_sequence(feature_path):
    file = latchpipe.open(feature_path)
    assert [frame.index for frame in file] == list(range(0, 72, 3))
    assert [frame.index for frame in reversed(file)] == list(range(69, -1, -3))
    assert [frame.index for frame in file[-3::2]] == [63, 69]
    assert file.index(file[4]) == 4
    assert file[4] != replace(file[4], descriptors=~file[4].descriptors)
    assert (file[np.int64(2)].index, file[-24].index) == (6, 0)
    assert [file.find(index).index for index in range(0, 72, 3)] == list(range(0, 72, 3))
    for position in (24, -25, 1 << 70):
        with pytest.raises(IndexError):
            file[position]
    for index in (-1, 1, 70):
        with pytest.raises(KeyError):
            file.find(index)
    with pytest.raises(TypeError):
        file[1.0]


def test_views_are_read_only_and_keep_the_mapping(feature_path):
    shutil.copy(feature_path, "a.bin")
    with latchpipe.open("a.bin") as file:
        descriptors, expected = file[3].descriptors[5:], file[3].descriptors[5:].copy()
        assert np.shares_memory(descriptors, file[3].descriptors)
        assert np.shares_memory(file[3].keypoints, file[3].keypoints)
    with pytest.raises(ValueError, match="is closed"):
        file[0]
    del file
    gc.collect()
    assert is_mapped("a.bin")
    assert np.array_equal(descriptors, expected)
    with pytest.raises(ValueError, match="WRITEABLE"):
        descriptors.flags.writeable = True
    del descriptors
    assert not is_mapped("a.bin")


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_read_files(feature_path, match_path, method):
    file, pairs = latchpipe.open(feature_path), latchpipe.open_matches(match_path)
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        assert content(pool.submit(operator.getitem, file, -2).result()) == content(file[-2])
        assert np.array_equal(pool.submit(operator.getitem, pairs, 3).result().matches, pairs[3].matches)


def test_a_copy_never_reads_a_replacement(feature_path, monkeypatch):
    shutil.copy(feature_path, "a.bin")
    file = latchpipe.open("a.bin")
    before, pickled = content(file[0]), pickle.dumps(file)
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("/")
        assert content(pickle.loads(pickled)[0]) == before
    latchpipe.write("a.bin", file[1:], file.header)
    assert content(file[0]) == before
    with pytest.raises(latchpipe.InputError, match="has changed"):
        pickle.loads(pickled)


@pytest.mark.parametrize("name", ["é ü.bin", b"\xff\xfe.bin", os.fsdecode(b"\xe9.bin"), Path("a:%d.bin")])
def test_any_name_works(feature_path, name):
    with pytest.raises(FileNotFoundError) as caught:
        latchpipe.open(name)
    assert os.fsdecode(name) in str(caught.value)
    assert caught.value.errno == errno.ENOENT
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), latchpipe.InputError)
    file = latchpipe.open(feature_path)
    latchpipe.write(name, [replace(file[0], name=os.fsdecode(name))], file.header)
    assert latchpipe.open(name)[0].name == os.fsdecode(name)


def test_damage_is_never_silent(feature_path, match_path):
    whole = bytearray(feature_path.read_bytes())
    Path("cut.bin").write_bytes(whole[: len(whole) // 2])
    with pytest.warns(latchpipe.DamageWarning, match="cut short") as caught:
        file = latchpipe.open("cut.bin")
    assert caught[0].filename == __file__
    assert not file.complete
    assert 0 < len(file) < 24
    whole[len(whole) // 2] ^= 1
    Path("flipped.bin").write_bytes(whole)
    for check in (list, latchpipe.FeatureFile.verify):
        with pytest.raises(latchpipe.InputError, match="damaged in record"):
            check(latchpipe.open("flipped.bin"))
    with pytest.raises(latchpipe.InputError, match="not a latchpipe feature file"):
        latchpipe.open(match_path)


def test_a_match_file_is_a_sequence(feature_path, match_path):
    file, pairs = latchpipe.open(feature_path), latchpipe.open_matches(match_path)
    pairs.verify()
    pairs.check_source(file)
    assert (len(pairs), pairs.ratio, pairs.mutual, pairs.two_files) == (45, 0.8, True, False)
    assert sum(len(pair.matches) for pair in pairs) == pairs.total_matches
    matches = pairs.find(6, 12).matches
    with pytest.raises(KeyError):
        pairs.find(6, 15)
    del pairs
    assert not matches.flags.writeable
    assert np.array_equal(matches, latchpipe.match(file.find(6), file.find(12)))


def test_rewriting_gives_the_same_bytes(feature_path):
    file = latchpipe.open(feature_path)
    latchpipe.write("copy.bin", file, file.header)
    assert Path("copy.bin").read_bytes() == feature_path.read_bytes()


def test_a_copy_keeps_the_mark_of_lost_frames():
    stored = Path(__file__).parents[2] / "tests/format/stored/version1/video.bin"
    file = latchpipe.open(stored)
    latchpipe.write("whole.bin", file, replace(file.header, lost_frames=False))
    assert Path("whole.bin").read_bytes() == stored.read_bytes()
    latchpipe.write("part.bin", file[1:], file.header)
    assert latchpipe.open("part.bin").totals.lost_frames


def test_a_copy_still_knows_its_stills(command):
    for name, seed in (("1.pgm", 1), ("2.pgm", 2)):
        pixels = scene(seed)
        Path(name).write_bytes(b"P5\n%d %d\n255\n" % pixels.shape[::-1] + pixels.tobytes())
    latchpipe.extract(["1.pgm", "2.pgm"], "a.bin", device="cpu")
    file = latchpipe.open("a.bin")
    latchpipe.write("copy.bin", file, file.header)
    assert Path("copy.bin").read_bytes() == Path("a.bin").read_bytes()
    assert 0 != file[0].fingerprint != file[1].fingerprint
    command("draw", "copy.bin", "-o", "a.png")


def test_a_file_that_is_cut_while_open_raises(feature_path):
    shutil.copy(feature_path, "a.bin")
    file = latchpipe.open("a.bin")
    frames, rest = file[:], iter(file)
    for _ in frames:
        next(rest)
    os.truncate("a.bin", 0)
    for use in (
        lambda: file[-1],
        lambda: next(rest),
        file.verify,
        lambda: latchpipe.match_files(file, "out"),
        lambda: latchpipe.write("out", frames, file.header),
    ):
        with pytest.raises(latchpipe.InputError, match="changed while it was being read"):
            use()
    with pytest.raises(latchpipe.InputError, match="changed while"), file:
        pass
    assert not list(Path().glob("out*"))


def test_writing_an_extractors_features():
    extractor = latchpipe.Extractor(bits=256, device="cpu")
    results = [extractor.extract(image) for image in (scene(1), scene(2), np.zeros((9, 9), np.uint8))]
    latchpipe.write("a.bin", results, replace(extractor.header, time_base=Fraction(1, 4)))
    file = latchpipe.open("a.bin")
    file.verify()
    assert [(frame.index, frame.time) for frame in file] == [(0, 0), (1, 0.25), (2, 0.5)]
    assert content(file[1]) == content(results[1])
    assert (file[2].descriptors.shape, file[2].points.shape) == ((0, 32), (0, 2))


def test_a_failed_write_loses_nothing(feature_path):
    file = latchpipe.open(feature_path)
    Path("notes.txt").write_text("mine")
    with pytest.raises(latchpipe.OutputError):
        latchpipe.write("notes.txt", file, file.header)
    assert Path("notes.txt").read_text() == "mine"
    shutil.copy(feature_path, "a.bin")
    short = replace(file[1], descriptors=file[1].descriptors[1:])
    for frames in ([file[0], short], [file[1], file[0]], [replace(file[0], name="a\0b")]):
        with pytest.raises(latchpipe.ArgumentError):
            latchpipe.write("a.bin", frames, file.header)
        assert Path("a.bin").read_bytes() == feature_path.read_bytes()


def test_a_header_that_would_change_the_times_is_refused(feature_path):
    with pytest.raises(latchpipe.ArgumentError, match="pass the header that came with the frames"):
        latchpipe.write("a.bin", latchpipe.open(feature_path), latchpipe.Extractor(device="cpu").header)
    assert not Path("a.bin").exists()
