"""Matches that are refined on the pixels: of two images in memory, or of whole files as a table."""

import os
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import ArgumentError
from .._extractor import Extractor
from .._files import FeatureFile, MatchFile, as_features, as_matches
from .._images import Array, Order, view_of
from .._options import AnyPath, ExportMatchesOptions, FeatureOptions, OnProgress, Source, paths_of
from .._records import Features, Matches, Record
from .._watch import Watch, run_abandonably
from .geometry import Cameras, Geometry, camera_of, geometry_of, pack_cameras
from .matching import QUICK_COMPARISONS, bits_of, fields_of

# Opening a GPU costs more than using it, so each thread keeps its last extractor and refiner.
_thread_cache = threading.local()


@dataclass(slots=True, eq=False, repr=False)
class RefinedPair(Record):
    """Matched points of two images, row for row, and their geometry. It is false if there are none."""

    first: NDArray[np.float32]  # N x 2: x and y
    second: NDArray[np.float32]
    geometry: Geometry
    matches: Matches  # the same as rows of the images' keypoints; rows past those are added points

    def __len__(self) -> int:
        return len(self.first)

    def __repr__(self) -> str:
        return f"<RefinedPair: {len(self)} matches, {self.geometry.kind}>"


def match_images(
    first: Array,
    second: Array,
    *,
    features: tuple[Features, Features] | None = None,
    cameras: Cameras | None = None,
    max_error: float | None = None,
    order: Order = "rgb",
    depth: int | None = None,
    **options: Unpack[FeatureOptions],
) -> RefinedPair:
    """Extracts, matches, verifies and refines two images in host memory. `features` saves the extraction."""
    if "mask" in options:
        raise TypeError(
            "match_images takes no mask; refine the matches of a feature file that was made with one"
        )
    views = [view_of(image, order, depth) for image in (first, second)]
    if features is None:
        if vars(_thread_cache).get("options") != options:
            _thread_cache.extractor, _thread_cache.options = Extractor(**options), options
        a, b = (_thread_cache.extractor.extract(image, order=order, depth=depth) for image in (first, second))
    elif unused := sorted(options.keys() - {"device"}):
        raise ArgumentError(f"the features are given, so {', '.join(unused)} can have no effect")
    else:
        a, b = features
    one, two = (views[0], *fields_of(a)), (views[1], *fields_of(b))
    bits = bits_of(one[-1], two[-1])
    packed = pack_cameras(map(camera_of, (a, b)) if cameras is None else cameras, 2)
    settings = {"refine": True, "max_error": max_error, "device": options.get("device")}
    wanted = os.getpid(), bits, settings
    # It leaves the cache meanwhile, since an interrupted call may still use it.
    made_for, refiner = vars(_thread_cache).pop("refiner", (None, None))
    if made_for != wanted:
        refiner = _native.refiner_open(bits, settings)

    def call() -> tuple[bytes, Matches, bytes]:
        return _native.refiner_refine(refiner, bits, packed, *one, *two)

    quick = len(a.keypoints) * len(b.keypoints) <= QUICK_COMPARISONS
    data, matches, geometry = call() if quick else run_abandonably(call)
    _thread_cache.refiner = wanted, refiner
    points = np.frombuffer(data, np.float32).reshape(-1, 2, 2)
    return RefinedPair(points[:, 0].copy(), points[:, 1].copy(), geometry_of(geometry), matches)


def files_and_sources(
    features: FeatureFile | AnyPath | Iterable[FeatureFile | AnyPath], source: Source | None
) -> tuple[list[FeatureFile], list[bytes] | None]:
    several = [features] if isinstance(features, FeatureFile | str | bytes | os.PathLike) else features
    files = [as_features(one) for one in several]
    sources = None if source is None else paths_of(source)
    if sources is not None and len(sources) != len(files):
        raise ArgumentError(f"{len(files)} feature files need as many sources, not {len(sources)}")
    return files, sources


def export_matches(
    features: FeatureFile | AnyPath | Iterable[FeatureFile | AnyPath],
    output: AnyPath,
    *,
    matches: MatchFile | AnyPath,
    source: Source | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[ExportMatchesOptions],
) -> None:
    """Writes the table that `latchpipe export FEATURES... --format matches` does."""
    opened, sources = files_and_sources(features, source)
    files = [file._handle for file in opened]
    watch = Watch()
    arguments = watch.handle, files, sources, as_matches(matches)._handle, os.fsencode(output), options
    watch.run(lambda: _native.export_matches(*arguments), on_progress)
