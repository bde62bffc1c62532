"""Features from images in memory."""

import os
import threading
import time
import weakref
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import ArgumentError, Error
from ._images import CHANNELS, Array, Order, as_mask, view_of
from ._options import FeatureOptions, with_arrangement_text
from ._records import Features, Header, as_keypoints
from ._stacks import FeatureStack, stack_on_gpu, stack_on_host

# Where a loop takes longer than this for each image, as with a camera, more in flight would only delay them.
SLOW_SECONDS, SLOW_IN_FLIGHT = 1e-3, 4


class Extractor:
    """Finds and describes keypoints. Threads may share one, and take turns; separate ones work at once.

    An image is H x W, H x W x C or C x H x W, of uint8 or uint16, on the CPU or on this extractor's GPU.
    `order` is that of its colours, and `depth` is how many low bits of a uint16 are used, which is
    otherwise found as it is for a PNG.
    """

    header: Header  # for latchpipe.write
    device: str  # such as "CPU (AVX2)"
    max_keypoints: int

    def __init__(self, *, mask: ArrayLike | None = None, **options: Unpack[FeatureOptions]) -> None:
        self._options = with_arrangement_text(options)
        self._mask = as_mask(mask)
        self._closed = False
        self._forget_process()
        self._open()

    def _forget_process(self) -> None:
        """A fork or an unpickled copy opens its device when it is first used."""
        self._lock = threading.Lock()
        self._handle: _native.Handle | None = None
        self._spare: _native.Handle | None = None
        _extractors.add(self)

    def _open_another(self) -> _native.Handle:
        """A library extractor with no mask."""
        if self._closed:
            raise ArgumentError("the extractor is closed")
        handle, self.device, self.max_keypoints, bits, arrangement, self._gpu = _native.extractor_open(
            self._options
        )
        self.header = Header(bits, arrangement)
        return handle

    def _open(self) -> _native.Handle:
        handle = self._open_another()
        _apply_mask(handle, self._mask)
        self._handle = handle
        return handle

    def _finish(self, features: Features, handle: _native.Handle, view: _native.Handle) -> Features:
        """Adds the colours, if they are wanted."""
        if self._options.get("colour"):
            features.colours = np.empty((len(features.keypoints), 3), np.uint8)
            _native.extractor_sample_colours(handle, view, features.keypoints, features.colours)
        return features

    def extract(
        self, image: Array, *, order: Order = "rgb", depth: int | None = None, copy: bool = True
    ) -> Features:
        """The features of one image. Without `copy` they are lent, as in C: the next call overwrites them."""
        view = view_of(image, order, depth)
        with self._lock:
            handle = self._handle or self._open()
            while not (fields := _native.extractor_extract(handle, view, copy)):
                handle = self._open()
            return self._finish(Features(*fields), handle, view)

    def extract_stack(
        self, images: Array, *, order: Order = "rgb", depth: int | None = None, keep_on_device: bool = False
    ) -> FeatureStack[Any]:
        """The features of N images of one size, which are the first axis of `images`, as padded arrays.

        Those are NumPy's, unless `keep_on_device` leaves them on this extractor's GPU, for `from_dlpack`.
        """
        colour = self._options.get("colour")
        if colour and keep_on_device:
            raise ArgumentError("colours are not kept on the device; leave out colour or keep_on_device")
        view = view_of(images, order, depth, stacked=True)
        count, size = _native.stack_size(view)
        if size[0] in CHANNELS:
            raise ArgumentError(
                f"a stack of images {size[0]} px wide looks like one image; add an axis for N"
            )
        with self._lock:
            handle = self._handle or self._open()
            if _native.extractor_has_lent(handle):  # a larger image would free those arrays
                handle = self._open()
            on_gpu = bool(keep_on_device) and self._gpu >= 0
            room = size, count, self.max_keypoints, self.header.bits // 8
            stack, addresses = stack_on_gpu(self._gpu, *room) if on_gpu else stack_on_host(*room)
            _native.extractor_extract_stack(handle, view, addresses, on_gpu)
            if colour:
                stack.colours = colours = np.zeros((count, self.max_keypoints, 3), np.uint8)
                for index, features in enumerate(stack):
                    _native.extractor_sample_colours(handle, view, features.keypoints, colours[index], index)
            return stack

    def describe(
        self, image: Array, keypoints: Features | ArrayLike, *, order: Order = "rgb", depth: int | None = None
    ) -> Features:
        """Describes an array of KEYPOINT, or N x 2 positions, row for row. None is dropped."""
        view, rows = view_of(image, order, depth), as_keypoints(keypoints)
        with self._lock:
            handle = self._handle or self._open()
            return self._finish(Features(*_native.extractor_describe(handle, view, rows)), handle, view)

    def map(
        self, images: Iterable[Array], *, order: Order = "rgb", depth: int | None = None
    ) -> Generator[Features, None, None]:
        """The features of each image, in order. A GPU works ahead, while the caller goes on."""
        with self._lock:
            handle, self._spare = self._spare or self._open_another(), None
        _apply_mask(handle, self._mask)
        sent: deque[_native.Handle] = deque()

        def receive(leaving: int) -> Iterator[Features]:
            while len(sent) > leaving:
                view = sent.popleft()
                yield self._finish(Features(*_native.extractor_receive(handle)), handle, view)

        try:
            last_sent = time.perf_counter()
            for image in images:
                view = view_of(image, order, depth)
                is_slow = time.perf_counter() - last_sent > SLOW_SECONDS
                ahead = _native.extractor_send(handle, view)
                last_sent = time.perf_counter()
                if self._options.get("colour"):  # read after the features, and before the image is refilled
                    ahead = 1
                elif is_slow:
                    ahead = min(ahead, SLOW_IN_FLIGHT)
                sent.append(view)
                yield from receive(ahead - 1)
            yield from receive(0)
            self._spare = None if self._closed else handle
        except Exception:
            yield from receive(0)  # the images before a bad one give their features on every device
            raise
        finally:
            for _ in sent:  # their pixels must outlast the work on them
                with suppress(Error):
                    _native.extractor_receive(handle)

    def set_mask(self, mask: ArrayLike | None) -> None:
        """From now on, finds no keypoints where `mask`, H x W as the images are, is zero. None removes it."""
        mask = as_mask(mask)
        with self._lock:
            if mask is not self._mask and not np.array_equal(mask, self._mask):  # type: ignore[arg-type]
                _apply_mask(self._handle or self._open(), mask)
                self._mask = mask

    def close(self) -> None:
        """Frees the device's memory. So does dropping the last reference."""
        with self._lock:
            self._closed, self._handle, self._spare = True, None, None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value for name, value in vars(self).items() if name not in ("_lock", "_handle", "_spare")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget_process()

    def __repr__(self) -> str:
        return f"<Extractor of {self.header.bits} bits on {self.device}>"


def _apply_mask(handle: _native.Handle, mask: NDArray[np.uint8] | None) -> None:
    _native.extractor_set_mask(handle, None if mask is None else view_of(mask))


def _after_fork() -> None:
    for extractor in list(_extractors):
        extractor._forget_process()


_extractors: weakref.WeakSet[Extractor] = weakref.WeakSet()
os.register_at_fork(after_in_child=_after_fork)
