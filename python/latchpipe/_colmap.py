"""The COLMAP export."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

from . import _native
from ._errors import warn
from ._files import FeatureFile, MatchFile, as_features, as_matches
from ._options import AnyPath, ColmapOptions, OnProgress
from ._watch import Watch


@dataclass(frozen=True)
class ColmapSummary:
    images: int
    cameras: int
    pairs: int
    pairs_listed: bool  # False if pairs.txt was left out, because its syntax cannot hold some image's name


def export_colmap(
    features: FeatureFile | AnyPath,
    folder: AnyPath,
    *,
    matches: MatchFile | AnyPath,
    camera_params: str | Iterable[float] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[ColmapOptions],
) -> ColmapSummary:
    """Writes the project that `latchpipe export FEATURES --format colmap` does."""
    if camera_params is not None and not isinstance(camera_params, str):
        camera_params = ",".join(str(float(value)) for value in camera_params)
    file, watch = as_features(features), Watch()
    arguments = watch.handle, file._handle, as_matches(matches)._handle, os.fsencode(folder)
    all_options = {**options, "camera_params": camera_params}
    summary = ColmapSummary(*watch.run(lambda: _native.export_colmap(*arguments, all_options), on_progress))
    if summary.images < len(file):
        warn(f"{file.path}: left out {len(file) - summary.images} of its frames, which could not be read")
    return summary
