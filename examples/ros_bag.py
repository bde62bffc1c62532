"""Tracks points through a camera's topic in a ROS 2 bag, into a feature file that has the camera's times.

    pip install rosbags opencv-python-headless
    python ros_bag.py BAG OUTPUT [TOPIC]

It needs no ROS. The topic may be left out if the bag has just one with images.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from rosbags.highlevel import AnyReader, AnyReaderError
from rosbags.interfaces import Connection
from rosbags.typesys import Stores, get_typestore

import latchpipe

Picture: TypeAlias = tuple[NDArray[Any], Literal["rgb", "bgr"]]
RAW, COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
BILLION = 10**9

# For each encoding: the samples of a pixel, and which of them to take. A Bayer mosaic serves as grey.
ALL, FIRST, SECOND = slice(None), 0, 1
LAYOUTS: dict[str, tuple[int, slice | int]] = {
    **dict.fromkeys(["mono8", "mono16", "8UC1", "16UC1", "bayer", "nv12", "nv21", "nv24"], (1, FIRST)),
    **dict.fromkeys(["rgb8", "rgb16", "bgr8", "bgr16", "8UC3"], (3, ALL)),
    **dict.fromkeys(["rgba8", "rgba16", "bgra8", "bgra16", "8UC4"], (4, ALL)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (2, FIRST)),
    **dict.fromkeys(["yuv422", "uyvy"], (2, SECOND)),
}


def raw_picture(message: Any) -> Picture:
    """Rows may be padded, and 16-bit samples be in either byte order."""
    encoding = message.encoding
    layout = LAYOUTS.get("bayer" if encoding.startswith("bayer_") else encoding)
    if layout is None:
        raise ValueError(f"the encoding {encoding!r} is not one of a camera's pictures")
    channels, wanted = layout
    sample = np.dtype((">u2" if message.is_bigendian else "<u2") if "16" in encoding else "u1")
    shape = message.height, message.width, channels
    strides = message.step, channels * sample.itemsize, sample.itemsize
    pixels = np.ndarray(shape, sample, message.data, strides=strides)[:, :, wanted]
    pixels = np.ascontiguousarray(pixels, sample.newbyteorder("="))
    return pixels, "rgb" if encoding.startswith("rgb") else "bgr"


def compressed_picture(message: Any) -> Picture:
    pixels = cv2.imdecode(message.data, cv2.IMREAD_UNCHANGED) if len(message.data) else None
    if pixels is None:
        raise ValueError(f"a picture of the format {message.format!r} cannot be decoded")
    return pixels, "bgr"


def choose_topic(bag: AnyReader, topic: str | None) -> list[Connection]:
    cameras = [each for each in bag.connections if each.msgtype in (RAW, COMPRESSED)]
    chosen = [each for each in cameras if topic in (None, each.topic)]
    if len({each.topic for each in chosen}) != 1:
        names = ", ".join(sorted({each.topic for each in cameras}))
        raise ValueError(f"name one of its topics with images: {names}" if names else "it has no images")
    return chosen


def tracked_frames(
    bag: AnyReader, topic: list[Connection], tracker: latchpipe.Tracker
) -> Iterator[latchpipe.Frame]:
    for index, (connection, recorded_at, data) in enumerate(bag.messages(topic)):
        message: Any = bag.deserialize(data, connection.msgtype)
        pixels, order = raw_picture(message) if connection.msgtype == RAW else compressed_picture(message)
        found = tracker.track(pixels, order=order)
        # The header has the time of the exposure, unless the driver left it empty.
        timestamp = message.header.stamp.sec * BILLION + message.header.stamp.nanosec or recorded_at
        fields = found.width, found.height, found.keypoints, found.descriptors
        yield latchpipe.Frame(*fields, index=index, timestamp=timestamp, track_ids=found.track_ids)


def main(path: str, output: str, topic: str | None = None) -> None:
    types = get_typestore(Stores.LATEST)  # bags from Humble and earlier do not define their messages
    try:
        with AnyReader([Path(path)], default_typestore=types) as bag, latchpipe.Tracker() as tracker:
            header = replace(tracker.header, time_base=Fraction(1, BILLION))
            latchpipe.write(output, tracked_frames(bag, choose_topic(bag, topic), tracker), header)
    except (AnyReaderError, OSError, ValueError) as error:
        sys.exit(f"{path}: {error}")


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    main(*sys.argv[1:])
