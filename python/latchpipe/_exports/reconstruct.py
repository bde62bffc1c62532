"""From videos and photographs to a 3D model. The steps and their settings are the library's."""

import importlib.util
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Unpack, get_args

from .. import _native
from .._errors import ArgumentError, Error
from .._matches.geometry import parameters_text
from .._options import AnyPath, ImageOptions, OnProgress, Source, paths_of
from .._watch import Watch

# These two are in the order of the library's enumerations.
Mapper = Literal["incremental", "global", None]
Verdict = Literal["unmapped", "sound", "split", "implausible", "no model"]


class ReconstructOptions(ImageOptions, total=False):
    keyframes: int | Literal["auto"] | None
    max_keypoints: int | None
    mask: AnyPath | None
    masks: AnyPath | None
    cameras: Literal["auto", "one", "folder", "image"] | None
    focal_length: float | None
    camera_model: str | None
    undistort: bool | None
    device: str | None
    threads: int | None
    force: bool | None


@dataclass(frozen=True)
class Reconstruction:
    verdict: Verdict
    images: int
    pairs: int
    registered: int
    cameras: int
    points: int
    reprojection_error: float  # the points' mean, in pixels
    upright: bool
    damaged: bool  # some input was damaged or lost
    seconds: dict[str, float]  # of each step


class ReconstructionError(Error, RuntimeError):
    """The model is split or implausible, or there is none. The report and any model were written."""

    summary: Reconstruction


def reconstruct(
    source: Source,
    folder: AnyPath,
    *,
    mapper: Mapper = "incremental",
    camera_params: str | Iterable[float] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[ReconstructOptions],
) -> Reconstruction:
    """Does what `latchpipe reconstruct` does, with pycolmap. With `mapper=None` it stops at the database."""
    if mapper not in get_args(Mapper):
        raise ArgumentError(f"mapper must be 'incremental', 'global' or None, not {mapper!r}")
    if mapper and not importlib.util.find_spec("pycolmap"):
        raise ModuleNotFoundError(
            "the mapper needs pycolmap: pip install 'latchpipe[reconstruct]'", name="pycolmap"
        )
    # In a process of its own, the mapper can be stopped, and neither its log nor a crash reaches this one.
    colmap = [sys.executable, "-P", str(Path(__file__).with_name("_pycolmap.py")), os.pathsep.join(sys.path)]
    all_options = {
        **options,
        "camera_params": None if camera_params is None else parameters_text(camera_params),
    }
    watch = Watch()
    job = (
        watch.handle,
        paths_of(source),
        os.fsencode(folder),
        get_args(Mapper).index(mapper),
        paths_of(colmap),
    )
    flaw, verdict, figures, seconds = watch.run(lambda: _native.reconstruct(*job, all_options), on_progress)
    summary = Reconstruction(get_args(Verdict)[verdict], *figures, seconds)
    if flaw:
        error = ReconstructionError(flaw)
        error.summary = summary
        raise error
    return summary
