"""Cameras and models against OpenCV's, on seeded scenes."""

import numpy as np
import pytest

import latchpipe
from latchpipe import Camera

cv2 = pytest.importorskip("cv2")

PINHOLE = Camera(900, 900, 639.5, 479.5)


def views(seed, camera, noise=0.4, wrong=100, depth=3):
    """300 right matches, projected by OpenCV, then the wrong ones; and the true rotation and step."""
    random = np.random.default_rng(seed)
    points = random.uniform((-3, -2, 7 - depth), (3, 2, 7 + depth), (300, 1, 3))
    turn, step = random.uniform(-0.1, 0.1, 3), random.normal(size=3)
    step /= np.linalg.norm(step)
    project = cv2.fisheye.projectPoints if camera.lens == "fisheye" else cv2.projectPoints
    distortion = np.array(camera.distortion or [0.0] * 4)
    pixels = []
    for pose in ((np.zeros(3), np.zeros(3)), (turn, step)):
        seen = project(points, *pose, camera.matrix, distortion)[0][:, 0]
        pixels.append(np.r_[seen + random.normal(0, noise, seen.shape), random.uniform(0, 960, (wrong, 2))])
    return *pixels, cv2.Rodrigues(turn)[0], step


def pose_error(rotation, translation, true_rotation, true_step):
    cosines = (np.trace(rotation.T @ true_rotation) - 1) / 2, translation.ravel() @ true_step
    return np.degrees(np.arccos(np.clip(cosines, -1, 1))).max()


@pytest.mark.parametrize(
    "camera",
    [
        Camera(900, 920, 600, 500, (-0.2, 0.05, 0.003, -0.002, 0.01, 0.05, 0.01, 0.002)),
        Camera(400, 410, 630, 470, (0.05, -0.02, 0.01, -0.003), "fisheye"),
    ],
)
def test_distortion_is_opencvs(camera):
    first, second, *truth = views(0, camera, noise=0, wrong=0)
    inliers, geometry = latchpipe.fit_geometry(first, second, cameras=camera, max_error=0.05)
    assert inliers.all()
    assert pose_error(geometry.rotation, geometry.translation, *truth) < 0.01
    ideal = views(0, Camera(camera.fx, camera.fy, camera.cx, camera.cy), noise=0, wrong=0)[0]
    assert np.abs(camera.undistort(first) - ideal).max() < 0.02
    rays = np.c_[ideal, np.ones(len(ideal))] @ np.linalg.inv(camera.matrix).T
    assert np.abs(camera.rays(first) - rays / np.linalg.norm(rays, axis=1, keepdims=True)).max() < 3e-5


def test_poses_are_as_good_as_opencvs():
    ours, theirs = [], []
    for seed in range(30):
        first, second, *truth = views(seed, PINHOLE)
        geometry = latchpipe.fit_geometry(first, second, cameras=PINHOLE)[1]
        ours.append(pose_error(geometry.rotation, geometry.translation, *truth))
        essential, mask = cv2.findEssentialMat(first, second, PINHOLE.matrix, cv2.USAC_ACCURATE, 0.999, 1.5)
        pose = cv2.recoverPose(essential, first, second, PINHOLE.matrix, mask=mask)[1:3]
        theirs.append(pose_error(*pose, *truth))
    assert np.median(ours) < 1.1 * np.median(theirs)
    assert max(ours) < 1


@pytest.mark.parametrize(("wrong", "method"), [(0, cv2.FM_8POINT), (100, cv2.USAC_ACCURATE)])
def test_fundamental_matrices_fit_as_well_as_opencvs(wrong, method):
    errors = np.zeros(2)
    for seed in range(10):
        first, second, *_ = views(seed, PINHOLE, wrong=wrong)
        right = list(zip(np.c_[first[:300], np.ones(300)], np.c_[second[:300], np.ones(300)], strict=True))
        ours = latchpipe.fit_geometry(first, second)[1].fundamental
        theirs = cv2.findFundamentalMat(first, second, method, 1.5, 0.999)[0]
        errors += [np.mean([cv2.sampsonDistance(p, q, f) for p, q in right]) for f in (ours, theirs)]
    assert errors[0] < 1.03 * errors[1]


def test_homographies_agree_with_opencvs_least_squares_on_the_right_matches():
    for seed in range(10):
        first, second, *_ = views(seed, PINHOLE, depth=0)
        homographies = (
            latchpipe.fit_geometry(first, second)[1].homography,
            cv2.findHomography(first[:300], second[:300])[0],
        )
        images = [cv2.perspectiveTransform(first[None, :300], h) for h in homographies]
        assert np.abs(images[0] - images[1]).max() < 0.2
