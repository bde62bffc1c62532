"""Inputs that the tests share. They test the installed package, and need no other program."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import scene

import latchpipe

SOURCE = Path(os.environ.get("LATCHPIPE_SOURCE") or Path(__file__).parents[2])


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def source():
    return SOURCE.absolute()


@pytest.fixture(scope="session")
def video(source):
    return source / "data" / "sample.mp4"


@pytest.fixture(scope="session")
def feature_path(video, tmp_path_factory):
    """Frames 0, 3, 6 and so on to 69."""
    path = tmp_path_factory.mktemp("features") / "sample.bin"
    latchpipe.extract(video, path, every=3, max_keypoints=300, device="cpu")
    return path


@pytest.fixture(scope="session")
def match_path(feature_path):
    path = feature_path.with_suffix(".matches")
    latchpipe.match_files(feature_path, path, window=2, device="cpu")
    return path


@pytest.fixture(scope="session")
def colour():
    image = np.dstack([scene(seed) for seed in range(3)])
    image.flags.writeable = False
    return image


@pytest.fixture(scope="session")
def gpu():
    try:
        latchpipe.Extractor(device="cuda").close()
    except latchpipe.DeviceError as error:
        (pytest.fail if os.environ.get("LATCHPIPE_REQUIRE_GPU") else pytest.skip)(str(error))
    return "cuda"


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    return request.getfixturevalue("gpu") if request.param == "cuda" else "cpu"


@pytest.fixture(scope="session")
def command():
    """Runs the program, and returns what it printed."""

    def run(*arguments):
        line = [sys.executable, "-m", "latchpipe", *map(str, arguments)]
        return subprocess.run(line, check=True, capture_output=True, text=True).stdout

    return run
