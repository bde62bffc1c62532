"""What the tests that are written in Python share."""

import os
import re
import shlex
import subprocess
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[2]
SAMPLE = SOURCE / "data/sample.mp4"
SKIPPED = 77  # the exit status that CTest shows as skipped
FENCED = re.compile(r"^( *)```(.*)\n((?:.*\n)*?)\1```$", re.MULTILINE)


def run(command, status=0):
    """Runs a shell command, in which $SAMPLE is the sample video, and checks its exit status."""
    environment = {**os.environ, "SAMPLE": str(SAMPLE), "QT_QPA_PLATFORM": "offscreen"}
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", command],
        capture_output=True,
        env=environment,
        stdin=subprocess.DEVNULL,
    )
    assert result.returncode == status, f"{command}\ngave {result.returncode}: {result.stderr.decode()}"
    return result


def install(build, prefix):
    """Installs a build, moves it to `prefix`, and makes it the one that commands and compilers find."""
    first_place = prefix.with_name("before the move")
    # One by one, which leaves alone the build's record of a user's own installation.
    for component in ("runtime", "trainer", "development", "documentation"):
        run(shlex.join(["cmake", "--install", build, "--component", component, "--prefix", str(first_place)]))
    first_place.rename(prefix)
    [library] = prefix.rglob("liblatchpipe.so")
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    os.environ["CMAKE_PREFIX_PATH"] = str(prefix)
    os.environ["PKG_CONFIG_PATH"] = str(library.parent / "pkgconfig")
    os.environ["LD_RUN_PATH"] = str(library.parent)


class Block(NamedTuple):
    line: int  # of the opening fence
    language: str
    code: str


def code_blocks(page):
    text = (SOURCE / page).read_text()
    return [
        Block(text.count("\n", 0, found.start()) + 1, found[2], textwrap.dedent(found[3]))
        for found in FENCED.finditer(text)
    ]


def documented_readers():
    """The NumPy readers of docs/formats.md: read_frame and read_pairs."""
    names = {}
    exec(
        "\n".join(block.code for block in code_blocks("docs/formats.md") if block.language == "python"), names
    )
    return names["read_frame"], names["read_pairs"]


class ScratchTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, SOURCE)
        os.chdir(folder.name)
