"""Extraction from paths, and the exports, beside the command line."""

import os
import sqlite3
import subprocess
import sys
import warnings
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support import content, save_png, scene

import latchpipe


def as_arguments(options):
    return [f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in options.items()]


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "sfm", "end": 0.1},
        {"preset": "sfm", "max_keypoints": 50, "bits": 256, "upright": True, "max_size": 200, "every": 9},
        {"start": 0.5, "end": 1.25, "keyframes": 3, "stream": 0, "decoder": "cpu", "threads": 1},
        {"end": 1.25, "keyframes": "auto", "max_keypoints": 100},
    ],
)
def test_extract_writes_the_programs_bytes(video, command, device, options):
    progress = []
    summary = latchpipe.extract(
        video, "a.bin", device=device, on_progress=lambda *p: progress.append(p), **options
    )
    command(video, "-o", "b.bin", "--device=cpu", *as_arguments(options))
    assert Path("a.bin").read_bytes() == Path("b.bin").read_bytes()
    assert summary.totals == latchpipe.open("a.bin").totals
    assert summary.device.lower().startswith(device)
    assert progress[-1][0] >= summary.totals.frames


def test_frames_are_those_of_the_file(video, feature_path, device):
    job = latchpipe.frames(os.fsencode(video), every=3, max_keypoints=300, device=device, mask=None)
    frames = list(job)
    assert frames == list(latchpipe.open(feature_path))
    latchpipe.write("a.bin", frames, job.header)
    assert Path("a.bin").read_bytes() == feature_path.read_bytes()


def test_closing_ends_the_threads(video):
    def threads():
        return len(list(Path("/proc/self/task").iterdir()))

    with latchpipe.frames(video, device="cpu") as frames:
        next(frames)
        running = threads()
    assert threads() < running
    assert list(frames) == []


def test_images_masks_and_arrangements(source):
    for number in (1, 2):
        save_png(f"photos/{number}.png", scene(number))
    mask = np.tile(np.arange(160) < 80, (120, 1))
    save_png("mask.png", mask * np.uint8(255))
    options = {"arrangement": source / "data" / "arrangement.txt", "device": "cpu"}
    expected = content(latchpipe.Extractor(mask=mask, **options).extract(scene(2)))
    for inputs in ("photos", Path("photos").glob("2.png"), ["photos/1.png", Path("photos/2.png")]):
        *_, last = latchpipe.frames(inputs, mask=Path("mask.png"), **options)
        assert (last.name, content(last)) == ("2.png", expected)


def test_a_mask_for_each_picture():
    masks = [np.tile(np.arange(160) < 60 + 20 * number, (120, 1)) for number in range(2)]
    for number, mask in enumerate(masks):
        save_png(f"photos/{number}.png", scene(number))
        save_png(f"masks/{number}.png.png", mask * np.uint8(255))
    found = [content(frame) for frame in latchpipe.frames("photos", masks=Path("masks"), device="cpu")]
    assert found == [content(latchpipe.Extractor(mask=masks[n]).extract(scene(n))) for n in range(2)]
    Path("masks/1.png.png").unlink()
    with pytest.raises(latchpipe.InputError, match=r"masks/1\.png\.png: the mask of"):
        latchpipe.frames("photos", masks="masks")


def test_colours_from_files_and_arrays_agree(device):
    image = np.dstack([scene(number) for number in range(3)])
    save_png("photo.png", image)
    with latchpipe.frames("photo.png", colour=True, device=device) as job:
        (frame,) = job
    extractor = latchpipe.Extractor(colour=True, device=device)
    for found in (extractor.extract(image[..., ::-1], order="bgr"), *extractor.map([image])):
        assert np.array_equal(found.colours, frame.colours)
    assert extractor.describe(image, [[30, 40], [-9, 0]]).colours.tolist() == image[[40, 0], [30, 0]].tolist()
    assert latchpipe.Extractor().extract(image).colours is next(latchpipe.frames("photo.png")).colours is None

    latchpipe.write("copy.bin", [frame], job.header)
    assert latchpipe.open("copy.bin")[0] == frame
    with pytest.raises(latchpipe.ArgumentError, match="has no colours, unlike"):
        latchpipe.write("copy.bin", [frame, latchpipe.Extractor().extract(image)], job.header)
    frame.colours = frame.colours[1:]
    with pytest.raises(latchpipe.ArgumentError, match="as many colours"):
        latchpipe.write("copy.bin", [frame], job.header)


def test_damage_warns():
    save_png("photos/1.png", scene(1))
    Path("photos/2.png").write_bytes(b"no picture")
    with pytest.warns(latchpipe.DamageWarning, match="2.png") as caught:
        assert [frame.damaged for frame in latchpipe.frames("photos")] == [False, True]
    assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(latchpipe.DamageWarning, match="2.png"):
        summary = latchpipe.extract("photos", "a.bin")
    assert (summary.totals.damaged_frames, len(summary.faults)) == (1, 1)
    with warnings.catch_warnings(action="error"), pytest.raises(latchpipe.DamageWarning):
        list(latchpipe.frames("photos"))


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"max_keypoint": 5}, TypeError, "no option 'max_keypoint'"),
        ({"every": 1.5}, TypeError, "every must be an integer"),
        ({"upright": "no"}, TypeError, "upright must be True or False"),
        ({"start": "1:00"}, TypeError, "start must be"),
        ({"start": float("nan")}, TypeError, "start must be"),
        ({"mask": np.zeros((2, 2))}, TypeError, "mask must be"),
        ({"threads": 1 << 40}, OverflowError, None),
        ({"bits": 128}, ValueError, "256 or 512"),
        ({"every": 0}, ValueError, None),
        ({"end": 0}, ValueError, "end must be"),
        ({"device": "gpu"}, ValueError, "cuda:N"),
        ({"preset": "fast"}, ValueError, "slam or sfm"),
        ({"decoder": "gpu"}, ValueError, "nvdec"),
        ({"mask": "missing.png"}, FileNotFoundError, "missing.png"),
        ({"device": "cuda:99"}, latchpipe.DeviceError, None),
    ],
)
def test_wrong_options_are_refused(video, options, kind, message):
    with pytest.raises(kind, match=message):
        latchpipe.extract(video, "a.bin", **options)
    assert not Path("a.bin").exists()


def test_wrong_inputs_and_outputs_are_refused(video):
    with pytest.raises(FileNotFoundError, match=r"missing\.mp4"):
        latchpipe.frames("missing.mp4")
    with pytest.raises(latchpipe.ArgumentError):
        latchpipe.frames([])
    with pytest.raises(TypeError, match="Extractor"):
        latchpipe.frames(scene(1))
    Path("notes.txt").write_text("mine")
    with pytest.raises(latchpipe.OutputError):
        latchpipe.extract(video, "notes.txt", end=0.1)
    assert Path("notes.txt").read_text() == "mine"
    assert latchpipe.extract(video, "notes.txt", end=0.1, force=True).totals.frames > 0


@pytest.mark.parametrize(
    "options", [{}, {"exhaustive": True, "ratio": 0.7, "max_distance": 90}, {"pairs": "list"}]
)
def test_match_files_writes_the_programs_bytes(feature_path, command, device, options):
    Path("list").write_text("0 9\n3 6\n")
    summary = latchpipe.match_files(latchpipe.open(feature_path), "a", device=device, **options)
    command("match", feature_path, "-o", "b", *as_arguments(options))
    assert Path("a").read_bytes() == Path("b").read_bytes()
    assert summary.matches == latchpipe.open_matches("a").total_matches > 0


def test_two_files_are_matched_exhaustively(feature_path):
    assert latchpipe.match_files(feature_path, "a", other=feature_path).pairs == 24 * 24


def test_colmap_export(video, feature_path, match_path):
    camera = {"camera_model": "PINHOLE", "camera_params": np.array([500, 501, 320, 180])}
    summary = latchpipe.export_colmap(feature_path, "project", matches=match_path, source=video, **camera)
    assert (summary.images, summary.cameras, summary.pairs) == (24, 1, 45)
    with closing(sqlite3.connect("project/database.db")) as database:
        ((parameters,),) = database.execute("SELECT params FROM cameras")
    assert np.frombuffer(parameters).tolist() == [500, 501, 320, 180]


def test_pictures_are_the_programs(video, command, feature_path, match_path):
    options = {"image_format": "png", "image_size": 64, "source": video}
    names = latchpipe.export_images(feature_path, "a", **options)
    command("export", feature_path, "--format=images", "-o", "b", *as_arguments(options))
    Path("own").mkdir()
    for index in names:
        save_png(Path(f"own/{index}.png"), np.full((360, 640), 255 * (index > 0), np.uint8))
    summary = latchpipe.export_colmap(
        feature_path, "c", matches=match_path, cameras="image", masks="own", **options
    )
    assert (names[3], len(names), summary.cameras) == ("000003.png", 24, 24)
    assert len({Path(folder, names[3]).read_bytes() for folder in ("a", "b", "c/images")}) == 1
    assert len({path.read_bytes() for path in Path("c/masks").iterdir()}) == 2
    with pytest.raises(latchpipe.ArgumentError, match="jpeg or png"):
        latchpipe.export_images(feature_path, "a", image_format="gif")


def test_importing_takes_no_optional_package(command):
    script = "import latchpipe, sys; assert not {'cv2', 'h5py', 'torch', 'ray'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    assert latchpipe.__version__ in command("--version")


def test_what_a_folder_leaves_out_is_a_notice():
    Path("photos/more").mkdir(parents=True)
    for name in ("loose.png", "more/1.png", "more/2.png"):
        save_png(Path("photos", name), scene(0))
    with pytest.warns(latchpipe.NoticeWarning, match="photos"):
        assert [frame.name for frame in latchpipe.frames("photos", device="cpu")] == ["loose.png"]


def test_written_frames_keep_the_mark_of_lost_frames(video):
    subprocess.run(["ffmpeg", "-v", "error", "-i", video, "-c", "copy", "cut.mkv"], check=True)
    os.truncate("cut.mkv", Path("cut.mkv").stat().st_size // 2)
    frames = latchpipe.frames("cut.mkv", device="cpu", max_keypoints=10)
    assert frames.totals is None
    with pytest.warns(latchpipe.DamageWarning):
        latchpipe.write("a.bin", frames, frames.header)
    assert frames.totals.lost_frames
    assert latchpipe.open("a.bin").totals == frames.totals
