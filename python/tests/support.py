"""Pictures and comparisons for the tests."""

import struct
import zlib
from pathlib import Path

import numpy as np


def scene(seed, height=120, width=160):
    """Overlapping grey rectangles."""
    random = np.random.default_rng(seed)
    image = np.full((height, width), 128, np.uint8)
    for _ in range(height * width // 60):
        y, x, tall, wide = random.integers((0, 0, 3, 3), (height, width, 18, 18))
        image[y : y + tall, x : x + wide] = random.integers(256)
    return image


def save_png(path, image):
    """Grey or RGB, of 8 or 16 bits."""
    rows = b"".join(b"\0" + row.astype(image.dtype.newbyteorder(">")).tobytes() for row in image)
    head = struct.pack(">2I5B", *image.shape[1::-1], 8 * image.itemsize, 2 * (image.ndim == 3), 0, 0, 0)
    chunks = b"IHDR" + head, b"IDAT" + zlib.compress(rows), b"IEND"
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b"\x89PNG\r\n\x1a\n" + body)


def content(features):
    """What must be equal in equal results. There must be some keypoints."""
    assert len(features.keypoints) > 10
    return features.width, features.height, features.keypoints.tobytes(), features.descriptors.tobytes()


class OnlyDLPack:
    """A tensor that offers the protocol and nothing else."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__
