"""The types of keyword options, which are the command line's. One that is absent or None has its default."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal, TypeAlias, TypedDict

from ._errors import InputError, exception

AnyPath: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Source: TypeAlias = AnyPath | Iterable[AnyPath]
OnProgress: TypeAlias = Callable[[int, int], object]


class DescriptorOptions(TypedDict, total=False):
    preset: Literal["slam", "sfm"] | None
    max_keypoints: int | None
    bits: int | None
    upright: bool | None
    max_size: int | None
    arrangement: AnyPath | None
    device: str | None


class FeatureOptions(DescriptorOptions, total=False):
    colour: bool | None


class TrackerOptions(DescriptorOptions, total=False):
    min_distance: float | None


class VideoOptions(FeatureOptions, total=False):
    tracks: bool | None
    min_distance: int | None
    mask: AnyPath | None
    masks: AnyPath | None
    start: float | None
    end: float | None
    every: int | None
    stream: int | None
    decoder: Literal["auto", "cpu", "nvdec"] | None
    threads: int | None


class JobOptions(VideoOptions, total=False):
    order: Literal["auto", "numeric", "decimal", "given"] | None
    times: Literal["names"] | AnyPath | None
    time_unit: Literal["auto", "s", "ms", "us", "ns"] | None
    live: bool | None
    trace: AnyPath | None


class FramesOptions(JobOptions, total=False):
    pixels: Literal["none", "grey", "rgb"] | None


class BatchOptions(VideoOptions, total=False):
    keyframes: int | Literal["auto"] | None
    force: bool | None


class ExtractOptions(JobOptions, total=False):
    keyframes: int | Literal["auto"] | None
    resume: bool | None
    force: bool | None


class SearchOptions(TypedDict, total=False):
    max_distance: int | None
    device: str | None


class MatchOptions(SearchOptions, total=False):
    ratio: float | None
    mutual: bool | None


class VerifyOptions(SearchOptions, total=False):
    max_error: float | None


class SimilarOptions(TypedDict, total=False):
    window: int | None
    device: str | None
    threads: int | None


class MatchFilesOptions(MatchOptions, VerifyOptions, SimilarOptions, total=False):
    similar: int | None
    exhaustive: bool | None
    verify: bool | None
    focal_length: float | None
    camera_model: str | None
    force: bool | None


class ExportMatchesOptions(TypedDict, total=False):
    refine: bool | None
    max_error: float | None
    device: str | None
    threads: int | None
    force: bool | None


class ImageOptions(TypedDict, total=False):
    image_format: Literal["auto", "jpeg", "png"] | None
    image_size: int | None


class ExportImagesOptions(ImageOptions, total=False):
    source: AnyPath | None
    device: str | None
    threads: int | None


class ColmapOptions(ExportMatchesOptions, ImageOptions, total=False):
    cameras: Literal["auto", "one", "folder", "image"] | None
    mask: AnyPath | None
    focal_length: float | None
    camera_model: str | None


def paths_of(source: Source) -> list[bytes]:
    """One path, or several, as a list."""
    if hasattr(source, "__dlpack__"):
        raise TypeError("a source is a path, or several; latchpipe.Extractor takes arrays")
    several = [source] if isinstance(source, str | bytes | os.PathLike) else source
    return [os.fsencode(path) for path in several]


def with_arrangement_text(options: DescriptorOptions) -> dict[str, object]:
    """The options, with the arrangement file's text in place of its path."""
    path = options.get("arrangement")
    return {**options, "arrangement": None if path is None else _text_of(path)}


def _text_of(arrangement: AnyPath) -> bytes:
    name = os.fsdecode(arrangement)
    try:
        text = Path(name).read_bytes()
    except OSError as error:
        raise exception("InputError", f"{name}: {error.strerror}", error.errno) from None
    if 0 in text:
        raise InputError(f"{name}: not ASCII or UTF-8 text")
    return text
