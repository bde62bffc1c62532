"""Times the Python package beside its floors.

    python bench/python.py calls cpu|cuda FRAMES.grey [BUILD]    a call on a VGA frame, beside the same from C
    python bench/python.py files VIDEO                           files, conversions and the hloc export

FRAMES.grey comes from `ffmpeg -i VIDEO -vf crop=640:480:0:0 -pix_fmt gray -f rawvideo`. BUILD (build) holds
libbench_call.so. The sides of a comparison take turns, and each figure is the median over rounds: of the
elapsed time with a GPU, and otherwise of the processor time, which other programs disturb less.
"""

import ctypes
import mmap
import os
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

import latchpipe

WIDTH, HEIGHT, FRAMES = 640, 480, 12
ROUNDS, CUDA_LAPS = 15, 20
LONG_FILE, READS = 100_000, 1000


def microseconds(
    count: int, *works: Callable[[], object], rounds: int = ROUNDS, gpu: bool = False
) -> list[float]:
    """For each work, the time of one of the `count` steps that it makes."""
    clock = time.perf_counter if gpu else time.process_time
    times = np.zeros((rounds + 1, len(works)))
    for row in times:
        for column, work in enumerate(works):
            start = clock()
            work()
            row[column] = clock() - start
    return [float(median) for median in np.median(times[1:], axis=0) * 1e6 / count]


def drain(results: Iterable[object]) -> None:
    deque(results, maxlen=1)


def time_calls(
    name: str, device: str, frames: Sequence[Any], addresses: list[int], floor: ctypes.CDLL
) -> None:
    laps = CUDA_LAPS if device == "cuda" else 1
    images, pointers = list(frames) * laps, (ctypes.c_void_p * (FRAMES * laps))(*addresses * laps)
    extractor, handle = latchpipe.Extractor(device=device), ctypes.c_void_p(floor.bench_open(device.encode()))
    kept = ctypes.create_string_buffer(1 << 20)

    def from_c(copy: object = None) -> int:
        on_gpu = not isinstance(frames[0], np.ndarray)
        return int(floor.bench_extract(handle, pointers, len(images), WIDTH, HEIGHT, on_gpu, copy))

    def from_python(copy: bool) -> None:
        for image in images:
            extractor.extract(image, copy=copy)

    found = from_c()
    assert found == sum(len(extractor.extract(image).keypoints) for image in images)
    stack = import_module(type(frames[0]).__module__).stack(images)
    stacker = latchpipe.Extractor(device=device)  # one that has lent its arrays would set itself up again
    c, copied, lent, python, mapped, stacked, kept_there = microseconds(
        len(images),
        from_c,
        lambda: from_c(kept),
        lambda: from_python(False),
        lambda: from_python(True),
        lambda: drain(extractor.map(images)),
        lambda: stacker.extract_stack(stack),
        lambda: stacker.extract_stack(stack, keep_on_device=True),
        gpu=device == "cuda",
    )
    print(
        f"{name:8} {found / len(images):5.0f} keypoints: C {c:.1f} us, or {copied:.1f} keeping the result;",
        f"Python {lent:.1f} ({lent / c - 1:+.1%}), or",
        f"{python:.1f} ({python / c - 1:+.1%}, {python / copied - 1:+.1%}); map {mapped:.1f};",
        f"a stack {stacked:.1f}, or {kept_there:.1f} on the device",
    )


def calls(device: str, path: str, build: str = "build") -> None:
    floor = ctypes.CDLL(str(Path(build, "libbench_call.so").absolute()))
    floor.bench_open.restype = ctypes.c_void_p
    clip = np.fromfile(path, np.uint8).reshape(-1, HEIGHT, WIDTH)
    arrays = [clip[i * len(clip) // FRAMES].copy() for i in range(FRAMES)]
    print(latchpipe.Extractor(device=device).device)
    time_calls("NumPy", device, arrays, [array.ctypes.data for array in arrays], floor)
    if device == "cuda":
        large = [np.tile(array, (3, 3))[:1080].copy() for array in arrays] * CUDA_LAPS
        extractor = latchpipe.Extractor(device=device)
        [mapped] = microseconds(len(large), lambda: drain(extractor.map(large)), gpu=True)
        print(f"NumPy, tiled to 1080p: map {mapped:.1f} us")
    if device == "cuda" and find_spec("torch"):
        tensors = [import_module("torch").tensor(array, device=device) for array in arrays]
        time_calls("PyTorch", device, tensors, [tensor.data_ptr() for tensor in tensors], floor)
    if device == "cuda" and find_spec("cupy"):
        tensors = [import_module("cupy").asarray(array) for array in arrays]
        time_calls("CuPy", device, tensors, [tensor.data.ptr for tensor in tensors], floor)


def compare(
    name: str, count: int, work: Callable[[], object], floor: str, least: Callable[[], object]
) -> None:
    ours, theirs = microseconds(count, work, least, rounds=5)
    print(f"{name:40} {ours:9.1f} us   {floor:44} {theirs:9.1f} us")


def time_reading(name: str, path: Path) -> None:
    file, whole = latchpipe.open(path), np.asarray(np.memmap(path, np.uint64, "r"))
    positions, size = (
        np.random.default_rng(1).integers(len(file), size=READS).tolist(),
        len(whole) // len(file),
    )

    def only_map() -> None:
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, prot=mmap.PROT_READ) as mapping:
            mapping[-8 * len(file) :]

    compare(f"open, {name}", 1, lambda: latchpipe.open(path), "mapping it and copying its index", only_map)
    compare(
        f"a random frame, {name}",
        READS,
        lambda: drain(file[i] for i in positions),
        "NumPy adding up as many bytes",
        lambda: drain(whole[i * size : (i + 1) * size].sum() for i in positions),
    )


def files(video: str) -> None:
    import cv2

    with tempfile.TemporaryDirectory() as scratch:
        short, long, out = Path(scratch, "short.bin"), Path(scratch, "long.bin"), Path(scratch, "hloc")
        latchpipe.extract(video, short)
        file = latchpipe.open(short)
        small = [replace(f, keypoints=f.keypoints[:20], descriptors=f.descriptors[:20]) for f in file]
        repeated = (replace(frame, index=i) for i, frame in enumerate(islice(cycle(small), LONG_FILE)))
        latchpipe.write(long, repeated, file.header)
        time_reading(f"{len(file)} frames", short)
        time_reading(f"{LONG_FILE:,} small frames", long)

        frame, keypoints = file[0], latchpipe.to_cv_keypoints(file[0])
        compare(
            f"to {len(keypoints)} cv2.KeyPoint",
            1,
            lambda: latchpipe.to_cv_keypoints(frame),
            "OpenCV making them from positions",
            lambda: cv2.KeyPoint.convert(frame.points),  # type: ignore[call-overload]
        )
        compare(
            f"from {len(keypoints)} cv2.KeyPoint",
            1,
            lambda: latchpipe.from_cv_keypoints(keypoints),
            "OpenCV taking their positions",
            lambda: cv2.KeyPoint.convert(keypoints),
        )

        latchpipe.export_hloc(file, out)
        payload = (out / "features.h5").read_bytes()

        def only_write() -> None:
            with Path(scratch, "plain").open("wb") as stream:
                stream.write(payload)
                os.fdatasync(stream.fileno())

        compare(
            "hloc export, a frame",
            len(file),
            lambda: latchpipe.export_hloc(file, out),
            "writing and syncing as many bytes",
            only_write,
        )


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {"calls": calls, "files": files}
    if len(sys.argv) < 3 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](*sys.argv[2:])
