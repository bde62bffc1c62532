"""bench/quality.py, on sequences whose truth is known or is wrong on purpose."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import scene

SHIFT = 16  # pixels to the left, from one image to the next


def write_truth(kind, number, x, y):
    if kind == "plane":
        np.savetxt(f"views/H1to{number}p", [[1, 0, x], [0, 1, y], [0, 0, 1]])
    else:
        np.savetxt(
            f"views/img{number}.camera", [[300, 0, 150], [0, 300, 100], [0, 0, 1], *np.eye(3), [x, y, 0]]
        )


@pytest.mark.parametrize("kind", ["plane", "scene"])
def test_matches_count_only_where_the_truth_puts_them(source, kind):
    def figures(right, down):
        for step in range(4):
            write_truth(kind, step + 1, right * step, down * step)
        command = [sys.executable, source / "bench/quality.py", "views", "--methods", "latchpipe"]
        row = subprocess.check_output(command, text=True).splitlines()[-1]
        return [float(cell) for cell in row.split("|")[2:-1]]

    Path("views").mkdir()
    picture = scene(1)
    for step in range(4):
        cv2.imwrite(
            f"views/img{step + 1}.png", picture[:, step * SHIFT : picture.shape[1] - (3 - step) * SHIFT]
        )
    usable, hard, error, geometry = figures(-SHIFT, 0)
    assert usable > hard > 50
    assert error < 0.1
    assert geometry > 95 or kind == "scene"  # a flat scene leaves the pose ambiguous
    usable, _, _, geometry = figures(0, SHIFT)
    assert (usable, geometry) == (0, 0)
