"""What the tests that are written in Python share."""

import os
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
SAMPLE = SOURCE / "data/sample.mp4"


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


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (SOURCE / page).read_text(), re.DOTALL)


def documented_readers():
    """The NumPy readers of docs/formats.md: read_frame and read_pairs."""
    names = {}
    exec("\n".join(code_blocks("docs/formats.md", "python")), names)
    return names["read_frame"], names["read_pairs"]


class ScratchTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, SOURCE)
        os.chdir(folder.name)
