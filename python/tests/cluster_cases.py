"""latchpipe.ray, on the cluster of on_cluster.sh. The last case takes a node away."""

import os
import shutil
import signal
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import ray

import latchpipe
import latchpipe.ray

OPTIONS = {"max_keypoints": 100}
VIDEOS = 8
PRIVATE = Path("private").absolute()


@pytest.fixture(scope="module", autouse=True)
def cluster():
    ray.init()
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2


@pytest.fixture(scope="module")
def dataset(video, tmp_path_factory):
    """The videos, of which each has its own size in bytes, and the outputs of one machine."""
    folder = tmp_path_factory.mktemp("dataset")
    for i in range(VIDEOS):
        path = folder / "videos" / "ab"[i % 2] / f"{i // 2}.mp4"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(video.read_bytes() + b"\0\0\0\x08free" * i)
    latchpipe.batch(folder / "videos", folder / "expected", device="cpu", **OPTIONS)
    return folder


@pytest.fixture(autouse=True)
def videos(dataset, in_scratch_folder):
    shutil.copytree(dataset / "videos", "videos")


def outputs(folder):
    assert not list(Path(folder).rglob("*.partial"))
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.bin")}


def writers(pattern):
    """The processes that are some frames into such an output."""
    for descriptor in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if descriptor.readlink().match(f"{pattern}.bin.partial") and descriptor.stat().st_size > 20000:
                yield int(descriptor.parts[2])


def parent_of(process):
    return int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])


def kill(process):
    os.kill(process, signal.SIGKILL)
    return True


@contextmanager
def killing(pattern, times=1, strike=kill):
    """Strikes at workers in the middle of their work, and gives a list of those that were hit."""
    hit, over = [], threading.Event()

    def watch():
        while len(hit) < times and not over.is_set():
            with suppress(OSError):  # a process may end while it is looked at
                process = next((process for process in writers(pattern) if process not in hit), None)
                if process and strike(process):
                    hit.append(process)
            time.sleep(0.005)

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield hit
    finally:
        over.set()
        thread.join()


def test_a_killed_worker_changes_no_output(dataset):
    with killing("*") as hit:
        outcomes = latchpipe.ray.batch("videos", "out", **OPTIONS)
    assert hit
    assert outputs("out") == outputs(dataset / "expected")
    assert [outcome.input for outcome in outcomes] == sorted(map(str, Path("videos").glob("*/*")))
    assert any(outcome.resumed_at for outcome in outcomes)
    assert len(next(Path("out").glob("*.jsonl")).read_text().splitlines()) == VIDEOS
    assert {outcome.state for outcome in latchpipe.batch("videos", "out", **OPTIONS)} == {"skipped"}


def test_workers_last_and_share_the_work():
    def note(process):
        nodes[process] = parent_of(process)

    nodes = {}
    with killing("*", strike=note):
        latchpipe.ray.batch("videos", "out", **OPTIONS)
    assert len(nodes) == len(set(nodes.values())) == 2


def test_a_video_that_always_kills_its_worker_stops_nothing(dataset, video, monkeypatch):
    subprocess.run(
        ["ffmpeg", "-y", "-stream_loop", "40", "-i", video, "-c", "copy", "videos/a/0.mp4"], check=True
    )
    monkeypatch.setattr(latchpipe.ray, "RETRIES", 1)
    with killing("a/0.mp4", times=100), pytest.warns(latchpipe.DamageWarning, match="1 failed"):
        outcomes = latchpipe.ray.batch("videos", "out", **OPTIONS)
    assert "its worker died" in outcomes[0].message
    for outcome in outcomes[1:]:
        assert Path(outcome.output).read_bytes() == (dataset / "expected" / outcome.output[4:]).read_bytes()


def test_a_folder_that_a_node_lacks_is_refused():
    with pytest.raises(latchpipe.OutputError, match="does not see this folder"):
        latchpipe.ray.batch("videos", PRIVATE, **OPTIONS)


def test_what_cannot_run_is_refused_at_once():
    for options, error in [
        ({"device": "cuda"}, "no GPU"),
        ({"threads": 2}, "no node has room"),
        ({"bits": 7}, "bits"),
    ]:
        with pytest.raises(latchpipe.Error, match=error):
            latchpipe.ray.batch("videos", "out", **options)
    assert not Path("out").exists()


def test_a_lost_node_changes_no_output(dataset):
    def kill_second_node(process):
        node = parent_of(process)
        apart = Path(f"/proc/{node}/ns/mnt").readlink() != Path("/proc/self/ns/mnt").readlink()
        return apart and kill(node) and kill(process)

    with killing("*", strike=kill_second_node) as hit:
        latchpipe.ray.batch("videos", "out", **OPTIONS)
    assert hit
    assert outputs("out") == outputs(dataset / "expected")
