"""Arrays and tensors on their way to the library. The extension reads them in place wherever it can."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any, Literal, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._errors import ArgumentError

Order: TypeAlias = Literal["rgb", "bgr"]

CHANNELS = (1, 3, 4)
DLPACK_HOST_DEVICES = (1, 3)  # ordinary memory, and pinned
DLPACK_DEFAULT_STREAM = 1

_has_exchange: Callable[[type], bool] = cache(_native.has_exchange)


class Array(Protocol):
    """A NumPy array, or a tensor of PyTorch, CuPy, JAX or any other library that speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...


def view_of(
    image: Array, order: Order = "rgb", depth: int | None = None, stacked: bool = False
) -> _native.Handle:
    """The image, or the stack of them, as the library takes it. The handle keeps the pixels alive."""
    if order not in ("rgb", "bgr"):
        raise ArgumentError(f"order must be rgb or bgr, not {order!r}")
    bgr = order == "bgr"
    view = _native.image_view(_readable(image), bgr, depth or 0, stacked)
    view = view or _native.image_view(_readable(_packed(image, stacked)), bgr, depth or 0, stacked)
    if not view:
        raise ArgumentError("the image's rows must be packed pixels, with the channels last")
    return view


def as_mask(mask: ArrayLike | None) -> NDArray[np.uint8] | None:
    if mask is None:
        return None
    array = np.asarray(mask)
    if array.shape[2:] == (1,):
        array = array[..., 0]
    if array.ndim != 2:
        raise ArgumentError(f"a mask must be an H x W array, not of shape {array.shape}")
    return np.array(array, bool, order="C").view(np.uint8)


def _readable(image: Any) -> object:
    """What the extension can read: an array, a tensor with exchange functions, or a capsule."""
    if isinstance(image, np.ndarray) or _has_exchange(type(image)):
        return image
    if not hasattr(image, "__dlpack__"):
        hint = "; latchpipe.frames reads files" if isinstance(image, str | os.PathLike) else ""
        raise TypeError(
            f"an image must be a NumPy array or a DLPack tensor, not {type(image).__name__}{hint}"
        )
    return np.from_dlpack(image) if _is_on_host(image) else image.__dlpack__(stream=DLPACK_DEFAULT_STREAM)


def _is_on_host(image: Any) -> bool:
    return isinstance(image, np.ndarray) or image.__dlpack_device__()[0] in DLPACK_HOST_DEVICES


def _packed(image: Any, stacked: bool) -> Any:
    """A compact copy with the channels last, on the same device; or the reason why this is no image."""
    if _is_on_host(image) and not isinstance(image, np.ndarray):
        image = np.from_dlpack(image)
    kind, shape = getattr(image.dtype, "name", str(image.dtype)), tuple(image.shape)
    if not kind.endswith(("uint8", "uint16")):
        raise TypeError(f"an image must be of uint8 or uint16, not {kind}; scale it to 0..255 and convert it")
    each = shape[stacked:]
    if len(each) == 3 and each[2] not in CHANNELS and each[0] in CHANNELS:
        image = image.swapaxes(-3, -2).swapaxes(-2, -1)
    elif len(each) != 2 and (len(each) != 3 or each[2] not in CHANNELS):
        forms = (
            "a stack must be N x H x W, N x H x W x C or N x C x H x W"
            if stacked
            else "an image must be H x W, H x W x C or C x H x W"
        )
        raise ArgumentError(f"{forms}, with C 1, 3 or 4, not {shape}")
    if isinstance(image, np.ndarray):
        return np.array(image, kind, order="C")
    return image.contiguous() if hasattr(image, "contiguous") else image.copy()
