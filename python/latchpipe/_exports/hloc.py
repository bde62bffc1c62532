"""The export to hloc's HDF5 layout. h5py is imported only when it runs."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .._errors import ArgumentError, InputError, NoticeWarning, warn
from .._files import FeatureFile, MatchFile, as_features, as_matches
from .._folder import replacing
from .._options import AnyPath
from .._records import Descriptors, Frame, Matches
from .._watch import Watch

Namer: TypeAlias = Callable[[FeatureFile, Frame], str]
Images: TypeAlias = dict[int, tuple[str, int]]  # a name and a number of keypoints, by frame index
NamedPair: TypeAlias = tuple[str, str, int, Matches]  # the number is of the first image's keypoints

FEATURES, MATCHES, PAIRS, IMAGES = "features.h5", "matches.h5", "pairs.txt", "images"
LEAST_DIGITS = 6
DETECTION_NOISE = 1.0  # pixels: what hloc assumes of a detector that does not say


class Picture(NamedTuple):
    frame: int  # its index
    name: str  # as in the COLMAP export
    original: Path  # the still, or the video
    saved: Path | None  # the upright picture, unless the original serves


def export_hloc(
    features: FeatureFile | AnyPath,
    folder: AnyPath,
    *,
    matches: MatchFile | AnyPath | None = None,
    other: FeatureFile | AnyPath | None = None,
    name: Namer | None = None,
    source: AnyPath | None = None,
    other_source: AnyPath | None = None,
    force: bool = False,
) -> None:
    """Writes features.h5 and, with `matches`, matches.h5 and pairs.txt.

    If any still must be turned or converted, it also writes images/, which hloc must then be given.
    `source` is the folder of stills, if it has moved. `other` is the second feature file of matches between
    two. `name` gives a frame's image name, if that is not the COLMAP export's. Only an earlier export is
    replaced, unless `force` is set.
    """
    files = [as_features(file) for file in (features, other) if file is not None]
    pairs = None if matches is None else as_matches(matches)
    if pairs is not None:
        pairs.check_source(*files)
    images = [_images_of(file, name or _default_namer(file)) for file in files]
    _check_names(images, paired=pairs is not None)
    inputs = [file.path for file in (*files, pairs) if file is not None]
    tables = [FEATURES] if pairs is None else [FEATURES, MATCHES, PAIRS]
    target, watch = Path(os.fsdecode(folder)), Watch()

    def write(scratch: Path) -> list[list[Picture]]:
        pictures = _save_pictures(files, [source, other_source], scratch, watch)
        if not name:
            for named, found in zip(images, pictures, strict=True):
                named.update({each.frame: (each.name, named[each.frame][1]) for each in found})
            _check_names(images, paired=pairs is not None)
        frames = (
            (named[frame.index][0], frame)
            for file, named in zip(files, images, strict=True)
            for frame in watch.until_stopped(file)
            if frame.index in named
        )
        _write_features(scratch / FEATURES, frames)
        if pairs is not None:
            named_pairs = watch.until_stopped(_named_pairs(pairs, images[0], images[-1]))
            _write_matches(scratch, named_pairs, files[0].header.bits)
        return pictures

    with replacing(target, tables, [MATCHES], inputs, force) as replacement:
        # On the main thread, a KeyboardInterrupt could be lost in one of h5py's weakref callbacks.
        pictures = watch.run(lambda: write(replacement.scratch))
        replacement.inputs += {picture.original for found in pictures for picture in found}
        for file, named, found in zip(files, images, pictures, strict=True):
            if named and not found and file[0].name:
                message = (
                    "cannot find its stills, so any that must be turned or converted were not; give source="
                )
                warn(f"{file.path}: {message}", NoticeWarning)
        needs_images = any(picture.saved for found in pictures for picture in found)
        if needs_images:
            replacement.names += _gather_images(images, pictures, replacement.scratch)
    if needs_images:
        message = f"some stills had to be turned or converted, so give hloc {target / IMAGES} as its images"
        warn(f"{target}: {message}", NoticeWarning)


def _save_pictures(
    files: list[FeatureFile], sources: list[AnyPath | None], scratch: Path, watch: Watch
) -> list[list[Picture]]:
    """Each file's pictures; none if its source is not found, or is a video that images/ does not need."""

    def save(number: int) -> list[Picture]:
        folder, source = scratch / str(number), os.fsencode(sources[number] or "")
        found: list[tuple[int, str, str, bool]] = []
        options = {"source": source or None, "only_changed": True}
        _native.export_images(watch.handle, files[number]._handle, os.fsencode(folder), found, options)
        return [
            Picture(frame, name, Path(original).absolute(), folder / name if saved else None)
            for frame, name, original, saved in found
        ]

    stills = {number: save(number) for number, file in enumerate(files) if file and file[0].name}
    if any(picture.saved for found in stills.values() for picture in found):
        return [stills[number] if number in stills else save(number) for number in range(len(files))]
    return [stills.get(number, []) for number in range(len(files))]


def _gather_images(images: list[Images], pictures: list[list[Picture]], scratch: Path) -> Iterator[str]:
    """Fills images/, with links to the stills that serve as they are. Yields the paths within `scratch`."""
    for named, found in zip(images, pictures, strict=True):
        for picture in found:
            name = f"{IMAGES}/{named[picture.frame][0]}"
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            if picture.saved:
                picture.saved.rename(scratch / name)
            else:
                (scratch / name).symlink_to(picture.original.resolve())
            yield name


def _default_namer(file: FeatureFile) -> Namer:
    digits = max(LEAST_DIGITS, len(str(file[-1].index))) if file else 0
    return lambda _, frame: frame.name or f"{frame.index:0{digits}}.jpg"


def _images_of(file: FeatureFile, name: Namer) -> Images:
    images = {frame.index: (str(name(file, frame)), len(frame.keypoints)) for frame in file if frame.width}
    if len(images) < len(file):
        warn(f"{file.path}: left out {len(file) - len(images)} of its frames, which could not be read")
    return images


def _pair_part(name: str) -> str:
    return name.replace("/", "-")


def _check_names(images: list[Images], paired: bool) -> None:
    seen: dict[str, str] = {}
    for name in (name for named in images for name, _ in named.values()):
        key, problem = _pair_part(name) if paired else name, None
        if (
            {"", ".", ".."} & set(name.split("/"))
            or "\0" in name
            or name.encode(errors="replace").decode() != name
        ):
            problem = "is not a relative path in UTF-8"
        elif paired and name.split() != [name]:
            problem = "has white space, which hloc's list of pairs cannot hold"
        elif key in seen:
            problem = f"is the same to hloc as another image's, {seen[key]!r}"
        if problem:
            raise ArgumentError(f"the image name {name!r} {problem}; give others with name=")
        seen[key] = name


def _unit_columns(descriptors: Descriptors) -> NDArray[np.float16]:
    """D x N, with 1/sqrt(D) for a set bit and its negative for a clear one."""
    count, width = descriptors.shape
    by_byte = np.ascontiguousarray(descriptors.T).astype(np.uint16)
    # Arithmetic on float16 is slow, so each bit is shifted to the place of the sign, and flips a negative.
    halves = by_byte[:, None] << np.arange(15, 7, -1, dtype=np.uint16)[:, None]
    halves &= 0x8000
    halves ^= np.float16(-((8 * width) ** -0.5)).view(np.uint16)
    return halves.view(np.float16).reshape(8 * width, count)


def _write_features(path: Path, frames: Iterator[tuple[str, Frame]]) -> None:
    import h5py

    with h5py.File(path, "w") as store:
        for name, frame in frames:
            group = store.create_group(name)
            group.create_dataset("keypoints", data=frame.points).attrs["uncertainty"] = DETECTION_NOISE
            group["descriptors"] = _unit_columns(frame.descriptors)
            group["scores"] = frame.keypoints["response"]
            group["image_size"] = np.array([frame.width, frame.height])


def _named_pairs(pairs: MatchFile, first: Images, second: Images) -> Iterator[NamedPair]:
    for pair in pairs:
        if pair.first_frame in first and pair.second_frame in second:
            (name0, count0), (name1, count1) = first[pair.first_frame], second[pair.second_frame]
            if (pair.matches["first"] >= count0).any() or (pair.matches["second"] >= count1).any():
                raise InputError(f"{pairs.path}: is damaged: {name0} and {name1} have no such keypoints")
            yield name0, name1, count0, pair.matches


def _write_matches(folder: Path, pairs: Iterator[NamedPair], bits: int) -> None:
    import h5py

    with h5py.File(folder / MATCHES, "w") as store, (folder / PAIRS).open("w", encoding="utf-8") as listing:
        for name0, name1, count, matches in pairs:
            # hloc's own type is int16, which cannot name every row.
            rows, scores = np.full(count, -1, np.int32), np.zeros(count, np.float16)
            rows[matches["first"]] = matches["second"]
            scores[matches["first"]] = 1 - matches["distance"] / bits  # hloc's (dot product + 1) / 2
            group = store.create_group(f"{_pair_part(name0)}/{_pair_part(name1)}")
            group["matches0"], group["matching_scores0"] = rows, scores
            listing.write(f"{name0} {name1}\n")
