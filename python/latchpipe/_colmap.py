"""The COLMAP export."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

from . import _native
from ._errors import warn
from ._files import FeatureFile, MatchFile, as_matches
from ._geometry import parameters_text
from ._options import AnyPath, ColmapOptions, OnProgress, Source
from ._refining import files_and_sources
from ._watch import Watch


@dataclass(frozen=True)
class ColmapSummary:
    images: int
    cameras: int
    pairs: int
    pairs_listed: bool  # False if pairs.txt was left out, because its syntax cannot hold some image's name


def export_colmap(
    features: FeatureFile | AnyPath | Iterable[FeatureFile | AnyPath],
    folder: AnyPath,
    *,
    matches: MatchFile | AnyPath,
    source: Source | None = None,
    camera_params: str | Iterable[float] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[ColmapOptions],
) -> ColmapSummary:
    """Writes the project that `latchpipe export FEATURES... --format colmap` does."""
    files, sources = files_and_sources(features, source)
    watch = Watch()
    arguments = (
        watch.handle,
        [file._handle for file in files],
        sources,
        as_matches(matches)._handle,
        os.fsencode(folder),
    )
    all_options = {
        **options,
        "camera_params": None if camera_params is None else parameters_text(camera_params),
    }
    summary = ColmapSummary(*watch.run(lambda: _native.export_colmap(*arguments, all_options), on_progress))
    if left_out := sum(map(len, files)) - summary.images:
        paths, whose = ", ".join(str(file.path) for file in files), "their" if files[1:] else "its"
        warn(f"{paths}: left out {left_out} of {whose} frames, which could not be read")
    return summary
