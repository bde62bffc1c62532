"""Extraction from arrays, describing, and matching."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from support import OnlyDLPack, content, save_png, scene

import latchpipe


@pytest.fixture
def extractor(device):
    with latchpipe.Extractor(device=device) as opened:
        yield opened


def from_png(image):
    save_png("image.png", image)
    return content(next(latchpipe.frames("image.png", device="cpu")))


def test_an_array_gives_the_features_of_its_png(extractor, colour):
    grey = scene(1)
    for image in (grey, colour, grey * np.uint16(257), grey * np.uint16(16), colour * np.uint16(257)):
        assert content(extractor.extract(image)) == from_png(image)
    assert content(extractor.extract(grey * np.uint16(16), depth=12)) == from_png(grey * np.uint16(16))


def test_colour_orders(extractor, colour):
    expected, alpha = content(extractor.extract(colour)), scene(9)
    assert content(extractor.extract(colour[..., ::-1], order="bgr")) == expected
    assert content(extractor.extract(np.dstack((colour, alpha)))) == expected
    assert content(extractor.extract(np.dstack((colour[..., ::-1], alpha)), order="bgr")) == expected
    assert content(extractor.extract(colour, order="bgr")) != expected


def test_any_strides_give_the_features_of_a_copy(extractor, colour):
    grey, wide = scene(1), scene(1) * np.uint16(257)
    unaligned = np.frombuffer(b"\0" + wide.tobytes(), np.uint16, offset=1).reshape(wide.shape)
    views = [grey[::-1], grey[:, ::-1], grey[5:, 7:-3], grey[::2], grey.T, colour[..., 1], colour[3:, 5:]]
    views += [
        colour[::-1, ::-1],
        colour.swapaxes(0, 1),
        np.broadcast_to(grey[..., None], colour.shape),
        wide[:, 1:],
    ]
    for view in [*views, unaligned, wide.astype(">u2")]:
        expected = content(extractor.extract(np.array(view, view.dtype.name, order="C")))
        assert content(extractor.extract(view)) == expected
    for view in views:
        assert content(extractor.extract(OnlyDLPack(view.copy("K")))) == content(extractor.extract(view))
    for channel_first in (colour.transpose(2, 0, 1), colour.transpose(2, 0, 1).copy()):
        assert content(extractor.extract(channel_first)) == content(extractor.extract(colour))
    for single in (grey[None], grey[..., None]):
        assert content(extractor.extract(single)) == content(extractor.extract(grey))


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (3, 3, 3), (40, 40)])
def test_a_featureless_image_gives_empty_arrays(extractor, shape):
    features = extractor.extract(np.zeros(shape, np.uint8))
    assert (features.keypoints.shape, features.descriptors.shape) == ((0,), (0, 64))


@pytest.mark.parametrize(
    ("image", "options", "kind", "message"),
    [
        (np.zeros((9, 9), np.float32), {}, TypeError, "not float32"),
        (np.zeros((9, 9), np.int16), {}, TypeError, "not int16"),
        (np.zeros((9, 9), bool), {}, TypeError, "not bool"),
        (OnlyDLPack(np.zeros((9, 9))), {}, TypeError, "not float64"),
        (None, {}, TypeError, "not NoneType"),
        ("a.png", {}, TypeError, "not str"),
        (np.zeros(9, np.uint8), {}, ValueError, r"not \(9,\)"),
        (np.zeros((9, 9, 2), np.uint8), {}, ValueError, r"not \(9, 9, 2\)"),
        (np.zeros((1, 9, 9, 3), np.uint8), {}, ValueError, r"not \(1, 9, 9, 3\)"),
        (np.zeros((0, 9), np.uint8), {}, ValueError, "height"),
        (np.broadcast_to(np.uint8(0), (1 << 20, 1 << 33)), {}, latchpipe.InputError, "past the limit"),
        (np.zeros((9, 9), np.uint8), {"depth": 12}, ValueError, "depth"),
        (np.zeros((9, 9), np.uint8), {"depth": -1}, ValueError, "depth"),
        (np.zeros((9, 9), np.uint16), {"depth": 8}, ValueError, "depth"),
        (np.zeros((9, 9), np.uint16), {"depth": 17}, ValueError, "depth"),
        (np.zeros((9, 9), np.uint8), {"order": "yuv"}, ValueError, "rgb or bgr"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_image_is_refused(image, options, kind, message):
    with pytest.raises(kind, match=message):
        latchpipe.Extractor(device="cpu").extract(image, **options)


def test_results_and_inputs_are_not_held(extractor):
    image = scene(1)
    references = sys.getrefcount(image)
    first = extractor.extract(image)
    expected = content(first)
    extractor.extract(scene(2))
    extractor.close()
    assert content(first) == expected
    assert sys.getrefcount(image) == references
    with pytest.raises(ValueError, match="closed"):
        extractor.extract(image)


def test_lent_results_outlive_other_sizes_and_the_extractor(extractor):
    small, large = scene(1), scene(2, 480, 640)
    expected = content(extractor.extract(small))
    lent = extractor.extract(small, copy=False)
    assert np.shares_memory(lent.descriptors, extractor.extract(small, copy=False).descriptors)
    assert not lent.descriptors.flags.writeable
    assert content(extractor.extract(large)) == content(extractor.extract(large, copy=False))
    extractor.close()
    assert content(lent) == expected


def test_map_keeps_order_and_lets_a_buffer_be_refilled(extractor):
    images = [scene(seed) for seed in range(7)]
    expected = [content(extractor.extract(image)) for image in images]

    def refilled(buffer):
        for buffer[:] in images:
            yield buffer

    abandoned = extractor.map(images[::-1])
    next(abandoned)
    assert [content(features) for features in extractor.map(refilled(images[0].copy()))] == expected
    assert content(extractor.extract(images[3])) == expected[3]
    abandoned.close()
    with pytest.raises(TypeError):
        list(extractor.map([images[1], None]))
    assert [content(features) for features in extractor.map(images)] == expected


def test_masks(extractor):
    image, mask = scene(1), np.zeros((120, 160), bool)
    unmasked = content(extractor.extract(image))
    for columns in (slice(0, 80), slice(80, 160)):
        mask[:], mask[:, columns] = False, True
        extractor.set_mask(mask)
        features = extractor.extract(image)
        assert columns.start <= features.points[:, 0].min() < features.points[:, 0].max() < columns.stop
        assert content(next(extractor.map([image]))) == content(features)
        assert content(pickle.loads(pickle.dumps(extractor)).extract(image)) == content(features)
    with pytest.raises(latchpipe.InputError, match="mask is 160x120"):
        extractor.extract(image.T)
    extractor.set_mask(None)
    assert content(extractor.extract(image)) == unmasked


def test_describing_goes_row_for_row(extractor):
    image = scene(1)
    found = extractor.extract(image)
    assert np.array_equal(
        extractor.describe(image, found.keypoints[::-2]).descriptors, found.descriptors[::-2]
    )
    assert extractor.describe(image, found) == found
    points = [[0, 0], [50.5, 60.25], [159, 119]]
    described = extractor.describe(image, points)
    assert described.points.tolist() == points
    assert (described.keypoints["size"] > 0).all()
    given = latchpipe.make_keypoints(np.reshape(points, (3, 1, 2)), size=40, angle=[0, 90, 180])
    assert np.array_equal(extractor.describe(image, given).keypoints, given)
    assert extractor.describe(image, []).descriptors.shape == (0, 64)
    with pytest.raises(ValueError, match="N x 2"):
        extractor.describe(image, np.zeros((4, 3)))


def test_an_arrangement_must_be_readable():
    with pytest.raises(FileNotFoundError):
        latchpipe.Extractor(arrangement="a.txt")
    Path("a.txt").write_text("nonsense")
    with pytest.raises(latchpipe.Error):
        latchpipe.Extractor(arrangement="a.txt")


@pytest.mark.parametrize("width", [32, 64])
def test_matching_is_brute_force(device, width):
    random = np.random.default_rng(1)
    first, second = (random.integers(256, size=(rows, 64), dtype=np.uint8)[::-1, :width] for rows in (70, 50))
    distances = np.unpackbits(first[:, None] ^ second, axis=2).sum(axis=2)
    matches = latchpipe.match(first, second, ratio=1, mutual=False, device=device)
    assert matches["first"].tolist() == list(range(70))
    assert np.array_equal(matches["second"], distances.argmin(axis=1))
    assert np.array_equal(
        np.column_stack((matches["distance"], matches["next_distance"])), np.sort(distances)[:, :2]
    )
    unaligned = np.frombuffer(b"\0" + first.tobytes(), np.uint8, offset=1).reshape(first.shape)
    assert np.array_equal(latchpipe.match(unaligned, second, ratio=1, mutual=False, device=device), matches)
    assert len(latchpipe.match(first, second, device=device)) == 0
    assert len(latchpipe.match(first, second[:0], ratio=1, device=device)) == 0


def test_what_are_no_descriptors_is_refused():
    rows = np.zeros((3, 64), np.uint8)
    for other, kind in ((rows[:, :32], ValueError), (rows.astype("f4"), TypeError), (None, TypeError)):
        with pytest.raises(kind):
            latchpipe.match(rows, other)
    with pytest.raises(ValueError, match="256 or 512"):
        latchpipe.match(rows[:, :0], rows[:, :0])


@pytest.mark.parametrize("bad", [None, np.zeros((0, 9), np.uint8)])
def test_map_gives_all_that_came_before_a_bad_image(device, bad):
    extractor, images, results = latchpipe.Extractor(device=device), [scene(1), scene(2)], []
    with pytest.raises((TypeError, latchpipe.ArgumentError)):
        results.extend(extractor.map([*images, bad, scene(3)]))
    assert results == [extractor.extract(image) for image in images]
