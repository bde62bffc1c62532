"""Runs the tests of cluster_cases.py on a real Ray cluster."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).absolute().parent


def test_on_a_cluster_of_two_nodes():
    pytest.importorskip("ray")
    if subprocess.run("unshare --map-root-user --net ip link set lo up", shell=True).returncode != 0:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("cannot make a network namespace")
    line = [
        HERE / "on_cluster.sh",
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "-p",
        "no:cacheprovider",
        HERE / "cluster_cases.py",
    ]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    result = subprocess.run(
        line, env={**os.environ, "PATH": path}, capture_output=True, text=True, timeout=900
    )
    assert result.returncode == 0, result.stdout + result.stderr
