"""latchpipe.batch gives what the command does."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import save_png

import latchpipe

OPTIONS = {"device": "cpu", "max_keypoints": 50, "end": 0.3}


@pytest.fixture
def videos(video):
    Path("videos/b").mkdir(parents=True)
    for name in ("1.mp4", "b/1.mp4", "b/\udcff é.mp4"):
        shutil.copy(video, Path("videos", name))
    return "videos"


def report(folder):
    (path,) = Path(folder).glob("*.jsonl")
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    return sorted([(key, value) for key, value in line.items() if key != "seconds"] for line in lines)


def test_each_video_has_a_folder_of_masks(video):
    first = next(latchpipe.frames(video, **OPTIONS))
    mask = np.zeros((first.height, first.width), np.uint8)
    mask[:, : first.width // 2] = 255
    save_png(f"masks/{Path(video).name}/0.png", mask)
    options = {**OPTIONS, "end": 0.001, "masks": "masks"}
    (outcome,) = latchpipe.batch(video, "out", root=Path(video).parent, **options)
    assert latchpipe.open(outcome.output)[0].points[:, 0].max() < first.width / 2 < first.points[:, 0].max()


def test_outputs_and_report_are_the_commands(videos, command):
    command("batch", videos, "-o", "out", "--device", "cpu", "--max-keypoints", 50, "--end", 0.3, "--quiet")
    Path("out").rename("expected")
    seen = []
    outcomes = latchpipe.batch(videos, "out", on_outcome=seen.append, **OPTIONS)
    assert [outcome.input for outcome in outcomes] == [
        "videos/1.mp4",
        "videos/b/1.mp4",
        "videos/b/\udcff é.mp4",
    ]
    assert sorted(seen) == outcomes
    for outcome in outcomes:
        assert outcome.state == "done"
        assert outcome.totals == latchpipe.open(outcome.output).totals
        assert Path(outcome.output).read_bytes() == Path("expected", outcome.output[4:]).read_bytes()
    assert report("out") == report("expected")
    assert {outcome.state for outcome in latchpipe.batch(videos, "out", **OPTIONS)} == {"skipped"}


def test_a_bad_video_is_named_and_stops_nothing(videos):
    Path(videos, "0.mp4").write_text("not a video")
    with pytest.warns(latchpipe.DamageWarning, match="of 4 videos, 1 failed"):
        outcomes = latchpipe.batch(videos, "out", **OPTIONS)
    assert [outcome.state for outcome in outcomes] == ["failed", "done", "done", "done"]
    assert "0.mp4" in outcomes[0].message


def test_shards_cover_the_dataset_once(videos):
    outcomes = [
        outcome for i in range(2) for outcome in latchpipe.batch(videos, "out", shard=(i, 2), **OPTIONS)
    ]
    assert [outcome.state for outcome in outcomes] == ["done"] * 3


def test_wrong_options_leave_nothing(videos):
    with pytest.raises(latchpipe.ArgumentError, match="bits"):
        latchpipe.batch(videos, "out", bits=100)
    with pytest.raises(TypeError, match="resume"):
        latchpipe.batch(videos, "out", resume=True)
    assert not Path("out").exists()


def test_an_interrupted_batch_goes_on(videos):
    def interrupt(_outcome):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        latchpipe.batch(videos, "out", on_outcome=interrupt, **OPTIONS)
    assert report("out")
    states = [outcome.state for outcome in latchpipe.batch(videos, "out", **OPTIONS)]
    assert "skipped" in states
    assert set(states) <= {"skipped", "done"}


def test_a_stream_that_is_left_out_is_a_notice(video):
    both = ["-map", "0", "-map", "0", "-c", "copy"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", video, *both, "two.mp4"], check=True)
    with pytest.warns(latchpipe.NoticeWarning, match="two.mp4"):
        (outcome,) = latchpipe.batch("two.mp4", "out", **OPTIONS)
    assert ("notice", outcome.notice) in report("out")[0]


def test_a_read_error_fails_the_batch_after_the_rest(videos):
    Path(videos, "0.mp4").symlink_to("/proc/self/mem")  # its first page gives EIO
    seen = []
    with pytest.raises(latchpipe.Error, match=r"0\.mp4.*goes on from here"):
        latchpipe.batch(videos, "out", on_outcome=seen.append, **OPTIONS)
    assert [(outcome.state, outcome.machine_fault) for outcome in sorted(seen)] == [("failed", True)] + 3 * [
        ("done", False)
    ]
