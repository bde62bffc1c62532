"""Recognizing places that a camera has seen before."""

import operator
import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._errors import ArgumentError
from .._options import AnyPath
from .._records import Descriptors, Features, Header, Keypoints, Matches, Record, as_descriptors
from .geometry import Camera, Geometry, camera_of, geometry_of, pack_cameras
from .matching import fields_of


@dataclass(slots=True, eq=False)
class Loop(Record):
    """A frame of a PlaceIndex that shows the query's place. The query is the first view."""

    id: int
    score: float  # the share of the query's keypoints that matched, of those that were tried
    matches: Matches = field(repr=False)  # rows of the two frames as they were given
    points: NDArray[np.float32] = field(repr=False)  # N x 2 x 2: each match's x and y in the two frames
    geometry: Geometry


class PlaceIndex:
    """Takes frames as they come, and finds the earlier ones that show a query's place."""

    header: Header  # says which descriptors it takes

    def __init__(self, header: Header, *, sample: ArrayLike | None = None) -> None:
        """`header` is that of the extractor, tracker, job or file that the features come from.

        An arrangement other than the built-in one needs a `sample`: 4,096 descriptors or more.
        """
        self._open(header, None, sample)

    @classmethod
    def load(cls, path: AnyPath, header: Header) -> Self:
        """Reads a saved index, which must be of the header's bits and arrangement."""
        self = cls.__new__(cls)
        self._open(header, os.fsencode(path), None)
        return self

    def _open(self, header: Header, path: bytes | None, sample: ArrayLike | None) -> None:
        if not isinstance(header, Header):
            raise TypeError(f"a place index needs its features' Header, not {type(header).__name__}")
        self.header = header
        rows = np.empty(0, np.uint8) if sample is None else self._check_bits(as_descriptors(sample))
        self._handle = _native.places_open(path, header.bits, header.arrangement, rows, len(rows))
        self._lock = threading.Lock()

    def _check_bits(self, descriptors: Descriptors) -> Descriptors:
        bits = 8 * descriptors.shape[1]
        if bits != self.header.bits:
            raise ArgumentError(f"the place index takes descriptors of {self.header.bits} bits, not {bits}")
        return descriptors

    def _view_of(
        self, features: Features, camera: Camera | None
    ) -> tuple[bytes, tuple[int, int, Keypoints, Descriptors]]:
        fields = fields_of(features)
        self._check_bits(fields[-1])
        return pack_cameras([camera_of(features) if camera is None else camera], 1), fields

    def add(self, id: int, features: Features, *, camera: Camera | None = None) -> None:
        """Adds a frame under an id that no other has. Without `camera`, its own focal length makes one."""
        view = self._view_of(features, camera)
        with self._lock:
            _native.places_add(self._handle, id, *view)

    def remove(self, id: int) -> None:
        with self._lock:
            _native.places_remove(self._handle, id)

    def query(
        self,
        features: Features,
        *,
        camera: Camera | None = None,
        recent: int | None = None,
        exclude: Iterable[int] = (),
        max_loops: int | None = None,
        min_matches: int | None = None,
    ) -> list[Loop]:
        """The verified loops of a frame, the best first. It does not add the frame.

        `recent`: how many of the newest frames to leave out, 30 by default. A place that has stayed in view
        is left out too. 0 searches all.
        `exclude`: the ids of more frames to leave out.
        `max_loops`: how many frames are verified, 1 by default.
        `min_matches`: the fewest that make a loop, 20 by default.
        """
        view = self._view_of(features, camera)
        excluded = np.fromiter(map(operator.index, exclude), np.int64)
        options = {"recent": recent, "max_loops": max_loops, "min_matches": min_matches}
        with self._lock:
            found = _native.places_query(self._handle, *view, excluded, options)
        return [
            Loop(
                id, score, matches, np.frombuffer(points, np.float32).reshape(-1, 2, 2), geometry_of(geometry)
            )
            for id, score, matches, points, geometry in found
        ]

    @property
    def ids(self) -> NDArray[np.int64]:
        """The frames' ids, in the order in which they were added."""
        with self._lock:
            return np.frombuffer(_native.places_ids(self._handle), np.int64)

    def save(self, path: AnyPath, *, force: bool = False) -> None:
        """Writes a file that appears only when whole. Only `force` replaces what is no place index."""
        with self._lock:
            _native.places_save(self._handle, os.fsencode(path), force)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<PlaceIndex of {len(self)} frames, {self.header.bits} bits>"
