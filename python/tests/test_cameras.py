"""COLMAP's newer camera models and its position priors, as pycolmap has them."""

from pathlib import Path

import numpy as np
import pytest

import latchpipe

pycolmap = pytest.importorskip("pycolmap", minversion="4.1")


def project(camera, rays):
    """By the definitions in latchpipe/geometry.h."""
    x, y, z = rays.T
    if camera.lens == "equirectangular":
        u, v = np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))
    else:
        *radial, p1, p2, sx, sy = np.pad(camera.distortion, (0, 8))[:8]
        angle = np.arctan2(np.hypot(x, y), z)
        x, y = angle * (x, y) / np.hypot(x, y)
        factor = np.polyval([*radial[::-1], 1], angle**2)
        u = x * factor + 2 * p1 * x * y + p2 * (angle**2 + 2 * x * x) + sx * angle**2
        v = y * factor + 2 * p2 * x * y + p1 * (angle**2 + 2 * y * y) + sy * angle**2
    return np.c_[camera.fx * u + camera.cx, camera.fy * v + camera.cy]


@pytest.mark.parametrize(
    ("model", "params"),
    [
        (
            "RAD_TAN_THIN_PRISM_FISHEYE",
            [400, 410, 322, 238, 0.4, -0.5, 0.2, 0.1, -0.1, 0.02, 2e-4, -3e-4, 4e-4, 0, -2e-4, 0],
        ),
        ("SIMPLE_DIVISION", [400, 322, 238, -0.2]),
        ("DIVISION", [400, 410, 322, 238, 0.05]),
        ("SIMPLE_FISHEYE", [400, 322, 238]),
        ("FISHEYE", [400, 410, 322, 238]),
        ("EUCM", [300, 310, 322, 238, 0.6, 1.1]),
        ("EQUIRECTANGULAR", [640, 480]),
    ],
)
def test_verification_sees_what_colmap_does(model, params):
    pixels = np.random.default_rng(0).uniform(0, (640, 480), (300, 2))
    theirs = pycolmap.Camera(model=model, width=640, height=480, params=params)
    rays = np.array([theirs.cam_ray_from_img(pixel) for pixel in pixels])
    assert np.abs(project(latchpipe.Camera.from_colmap(model, params), rays) + 0.5 - pixels).max() < 0.25


def test_pycolmap_reads_the_priors(video):
    Path("a.mp4").write_bytes(Path(video).read_bytes())
    Path("a.SRT").write_text(
        "1\n00:00:00,000 --> 00:00:01,000\n[latitude: 1.5] [longitude: 2.5] [altitude: 3]\n"
    )
    latchpipe.extract("a.mp4", "a.bin", end=0.1, max_keypoints=50)
    latchpipe.match_files("a.bin", "a.matches")
    summary = latchpipe.export_colmap("a.bin", "project", matches="a.matches", camera_model="EQUIRECTANGULAR")
    with pycolmap.Database.open("project/database.db") as database:
        priors, [camera] = database.read_all_pose_priors(), database.read_all_cameras()
    assert [prior.position.tolist() for prior in priors] == [[1.5, 2.5, 3]] * summary.images
    assert (priors[0].coordinate_system.name, camera.model.name) == ("WGS84", "EQUIRECTANGULAR")
