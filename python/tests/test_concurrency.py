"""Threads, forks and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import content, save_png, scene

import latchpipe

PATIENCE = 60  # seconds; each interrupted call would take far longer, or for ever


def test_threads_share_an_extractor(device):
    extractor, images = latchpipe.Extractor(device=device), [scene(seed, 90 + seed) for seed in range(8)]

    def work(number):
        image = images[number % 8]
        found = extractor.extract(image)
        mapped = list(extractor.map([image, image]))[1]
        described = extractor.describe(image, found.keypoints)
        matches = latchpipe.match(found, mapped, device=device)
        return content(found), content(mapped), content(described), matches.tobytes()

    expected = [work(number) for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(64))) == expected * 8


def test_threads_share_frames(video, feature_path):
    frames = latchpipe.frames(video, every=3, max_keypoints=300)
    with ThreadPoolExecutor(3) as pool:
        taken = [frame for part in pool.map(list, [frames] * 3) for frame in part]
    assert len(taken) == 24
    assert {f.index: content(f) for f in taken} == {f.index: content(f) for f in latchpipe.open(feature_path)}


def test_closing_under_another_thread(feature_path):
    file, extractor, image = latchpipe.open(feature_path), latchpipe.Extractor(), scene(1)
    for owner, call in ((file, lambda: file[3]), (extractor, lambda: extractor.extract(image))):
        expected = content(call())
        threading.Timer(0.02, owner.close).start()
        with pytest.raises(ValueError, match="closed"):
            while True:
                assert content(call()) == expected


def test_the_gil_is_released():
    """With no switching, the other thread can run only while a call has let go."""
    extractor, image, ticks = latchpipe.Extractor(device="cpu"), scene(1, 240, 320), []
    found, done = extractor.extract(image), threading.Event()

    def tick():
        while not done.wait(0.0001):
            ticks.append(None)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(10 * PATIENCE)
    threading.Thread(target=tick).start()
    try:
        for call in (lambda: extractor.extract(image), lambda: latchpipe.match(found, found, device="cpu")):
            before, deadline = len(ticks), time.monotonic() + PATIENCE
            while len(ticks) == before:
                assert time.monotonic() < deadline
                call()
    finally:
        done.set()
        sys.setswitchinterval(interval)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_uses_an_extractor_and_drops_a_job(video):
    extractor, frames, image = latchpipe.Extractor(), latchpipe.frames(video), scene(1)
    expected = content(extractor.extract(image))
    next(frames)

    def child():
        assert content(extractor.extract(image)) == expected
        with pytest.raises(RuntimeError, match="forked"):
            next(frames)
        frames.close()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode == 0
    assert next(frames).index == 1


ENDLESS = "photos = ['scene.png'] * 50_000"
MANY_ROWS = "rows = np.random.default_rng(1).integers(256, size=(1_000_000, 64), dtype=np.uint8)"
MANY_FRAMES = """file = latchpipe.open(sys.argv[1])
latchpipe.write('a.bin', (replace(file[0], index=i) for i in range(2000)), file.header)"""


@pytest.mark.parametrize(
    ("preparation", "call"),
    [
        ("", "latchpipe.frames('-')"),
        ("", "latchpipe.extract('-', 'a.bin')"),
        (ENDLESS, "list(latchpipe.frames(photos, max_keypoints=1, device='cpu'))"),
        (ENDLESS, "latchpipe.extract(photos, 'a.bin', device='cpu')"),
        (MANY_ROWS, "latchpipe.match(rows, rows, device='cpu')"),
        (MANY_FRAMES, "latchpipe.match_files('a.bin', 'b', exhaustive=True, max_distance=0, device='cpu')"),
        (f"import h5py; {MANY_FRAMES}", "while True: latchpipe.export_hloc('a.bin', 'out')"),
    ],
    ids=["waiting to iterate", "waiting to write", "frames", "extract", "match", "match_files", "hloc"],
)
def test_sigint_interrupts(feature_path, preparation, call):
    save_png("scene.png", scene(1, 480, 640))
    script = f"""
import signal, sys, numpy as np, latchpipe
from dataclasses import replace
signal.signal(signal.SIGINT, signal.default_int_handler)
{preparation}
try:
    print(flush=True)
    {call}
except KeyboardInterrupt:
    sys.exit(42)
"""
    line = [sys.executable, "-c", script, feature_path]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(0.3)
            os.kill(process.pid, signal.SIGINT)
            assert process.wait(PATIENCE) == 42
        finally:
            process.kill()


def interrupt(done, total):
    if done:
        raise KeyboardInterrupt


def test_an_interrupted_job_resumes_at_once():
    save_png("a.png", scene(1))
    photos, options = ["a.png"] * 2000, {"max_keypoints": 20, "device": "cpu", "threads": 1}
    with pytest.raises(KeyboardInterrupt) as _held_with_its_frames:
        latchpipe.extract(photos, "a.bin", on_progress=interrupt, **options)
    assert not Path("a.bin").exists()
    summary = latchpipe.extract(photos, "a.bin", resume=True, **options)
    assert (summary.resumed_at > 0, summary.totals.frames) == (True, 2000)


def test_an_interrupted_colmap_export_leaves_no_database(video):
    latchpipe.extract(video, "a.bin", max_keypoints=50)
    latchpipe.match_files("a.bin", "a.matches", window=1)
    with pytest.raises(KeyboardInterrupt):
        latchpipe.export_colmap(
            "a.bin", "out", matches="a.matches", source=video, threads=1, on_progress=interrupt
        )
    assert not Path("out/database.db").exists()
