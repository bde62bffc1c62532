"""The exports of a COLMAP project, and of its pictures alone."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

from .. import _native
from .._errors import ArgumentError, warn
from .._files import FeatureFile, MatchFile, as_features, as_matches
from .._matches.geometry import parameters_text
from .._matches.refining import files_and_sources
from .._options import AnyPath, ColmapOptions, ExportImagesOptions, OnProgress, Source, paths_of
from .._watch import Watch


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
    masks: Source | None = None,
    camera_params: str | Iterable[float] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[ColmapOptions],
) -> ColmapSummary:
    """Writes the project that `latchpipe export FEATURES... --format colmap` does."""
    files, sources = files_and_sources(features, source)
    masks_folders = None if masks is None else paths_of(masks)
    if masks_folders is not None and len(masks_folders) != len(files):
        raise ArgumentError("give one folder of masks for each feature file")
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
        "masks": masks_folders,
        "camera_params": None if camera_params is None else parameters_text(camera_params),
    }
    summary = ColmapSummary(*watch.run(lambda: _native.export_colmap(*arguments, all_options), on_progress))
    if left_out := sum(map(len, files)) - summary.images:
        paths, whose = ", ".join(str(file.path) for file in files), "their" if files[1:] else "its"
        warn(f"{paths}: left out {left_out} of {whose} frames, which could not be read")
    return summary


def export_images(
    features: FeatureFile | AnyPath, folder: AnyPath, **options: Unpack[ExportImagesOptions]
) -> dict[int, str]:
    """Saves what `latchpipe export FEATURES --format images` does, and gives the names by index."""
    file, watch = as_features(features), Watch()
    found: list[tuple[int, str, str, bool]] = []
    watch.run(
        lambda: _native.export_images(watch.handle, file._handle, os.fsencode(folder), found, {**options}),
        None,
    )
    if len(found) < len(file):
        warn(f"{file.path}: left out {len(file) - len(found)} of its frames, which could not be read")
    return {index: name for index, name, _, _ in sorted(found)}
