"""Points followed from image to image."""

import threading
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._errors import ArgumentError
from ._images import Array, Order, as_mask, view_of
from ._options import TrackerOptions, with_arrangement_text
from ._records import Features, Header


class Tracker:
    """Follows points through images that come in order. Images and masks are as for an Extractor."""

    header: Header  # for latchpipe.write
    device: str  # such as "CPU (AVX2)"

    def __init__(self, *, mask: ArrayLike | None = None, **options: Unpack[TrackerOptions]) -> None:
        handle, self.device, bits, arrangement = _native.tracker_open(with_arrangement_text(options))
        self._handle: _native.Handle | None = handle
        self._lock = threading.Lock()
        self.header = Header(bits, arrangement)
        self.set_mask(mask)

    def _open_handle(self) -> _native.Handle:
        if self._handle is None:
            raise ArgumentError("the tracker is closed")
        return self._handle

    def track(
        self,
        image: Array,
        prediction: ArrayLike | None = None,
        *,
        order: Order = "rgb",
        depth: int | None = None,
    ) -> Features:
        """The points of the next image, with their `track_ids`.

        `prediction` is a 3 x 3 homography from places in the last image to those expected in this one.
        """
        view = view_of(image, order, depth)
        matrix = None if prediction is None else np.asarray(prediction, np.float64)
        if matrix is not None and matrix.shape != (3, 3):
            raise ArgumentError(f"a prediction must be 3 x 3, not of shape {matrix.shape}")
        with self._lock:
            fields, ids = _native.tracker_track(
                self._open_handle(), view, None if matrix is None else matrix.tobytes()
            )
        return Features(*fields, track_ids=ids)

    def set_mask(self, mask: ArrayLike | None) -> None:
        """From now on, keeps no points where `mask`, H x W as the images are, is zero. None removes it."""
        array = as_mask(mask)
        with self._lock:
            _native.tracker_set_mask(self._open_handle(), None if array is None else view_of(array))

    def close(self) -> None:
        """Frees the device's memory. So does dropping the last reference."""
        with self._lock:
            self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Tracker of {self.header.bits} bits on {self.device}>"
