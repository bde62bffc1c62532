"""Feature files and match files as sequences, and writing feature files."""

import math
import operator
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, SupportsIndex, TypeAlias, TypeVar, overload

from . import _native
from ._errors import ArgumentError, InputError, warn
from ._matches.geometry import geometry_of, unpack_cameras
from ._options import AnyPath
from ._records import (
    Features,
    Frame,
    Header,
    Pair,
    Totals,
    as_descriptors,
    as_keypoints,
    colours_of,
    frame_of,
    header_of,
    track_ids_of,
)
from ._watch import run_abandonably

Record = TypeVar("Record")
Stamp = tuple[int, int, int]


def stamp_of(path: Path) -> Stamp | None:
    """What changes when a file is replaced or written to."""
    with suppress(OSError):
        status = path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


class MappedFile(Sequence[Record]):
    """A sequence of records, whose arrays are read-only views that keep the mapping alive."""

    path: Path
    complete: bool  # if not, it holds the records before the first that is not whole
    _length: int

    def __init__(self, path: AnyPath) -> None:
        self.path = Path(os.fsdecode(path)).absolute()
        self._stamp = stamp_of(self.path)
        self._mapping: _native.Handle | None = None
        problem = self._map()
        self.complete = not problem
        if problem:
            warn(f"{self.path}: is {problem}; using its {len(self)} whole records")

    def _map(self) -> str | None:
        """Sets the mapping, the length and the public attributes. Returns why the file is not complete."""
        raise NotImplementedError

    def _read(self, position: int) -> Record:
        raise NotImplementedError

    @property
    def _handle(self) -> _native.Handle:
        handle = self._mapping
        if handle is None:
            raise ArgumentError(f"{self.path}: is closed")
        return handle

    def _search(self, wanted: Any, key: Callable[[Record], Any]) -> Record:
        position = bisect_left(self, wanted, key=key)
        if position < len(self) and key(record := self._read(position)) == wanted:
            return record
        raise KeyError(wanted)

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, position: SupportsIndex) -> Record: ...
    @overload
    def __getitem__(self, position: slice) -> list[Record]: ...
    def __getitem__(self, position: SupportsIndex | slice) -> Record | list[Record]:
        if isinstance(position, slice):
            return [self._read(i) for i in range(self._length)[position]]
        position = operator.index(position)
        if not -self._length <= position < self._length:
            raise IndexError(f"{self.path}: has {self._length} records, so none at position {position}")
        return self._read(position % self._length)

    def __iter__(self) -> Iterator[Record]:
        yield from map(self._read, range(self._length))
        self._check_unchanged()

    def _check_unchanged(self) -> None:
        """Raises InputError if the arrays that were given out may hold another file's bytes, or zeros."""
        if self._mapping is not None and self._length:
            try:
                self._read(0)
            except InputError as error:
                if error.errno:  # otherwise only that record is damaged
                    raise

    def close(self) -> None:
        """Lets go of the file. It is unmapped once the last array from it is gone."""
        self._mapping = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        try:
            if kind is None:
                self._check_unchanged()
        finally:
            self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_mapping": self._mapping is not None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _mapping=None)
        if state["_mapping"]:
            self._map()
            if stamp_of(self.path) != self._stamp:
                raise InputError(f"{self.path}: has changed since it was opened; open it again")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {str(self.path)!r}: {len(self)} records>"


class FeatureFile(MappedFile[Frame]):
    """The frames of a feature file, by position."""

    header: Header
    totals: Totals

    def _map(self) -> str | None:
        self._mapping = _native.file_open(bytes(self.path))
        header, totals, problem = _native.file_info(self._mapping)
        self.totals = Totals(*totals)
        self.header = replace(header_of(*header), lost_frames=self.totals.lost_frames)
        self._length = self.totals.frames
        return problem

    def _read(self, position: int) -> Frame:
        return frame_of(_native.file_read(self._handle, position))

    def find(self, index: int) -> Frame:
        """The frame that has this number in the source. Raises KeyError if the file does not hold it."""
        if 0 <= index < len(self) and (frame := self._read(index)).index == index:
            return frame
        return self._search(index, lambda frame: frame.index)

    def verify(self) -> None:
        """Raises InputError unless the file is complete and every byte of it is sound."""
        run_abandonably(lambda: _native.file_verify(self._handle))


FeatureFiles: TypeAlias = FeatureFile | AnyPath | Iterable[FeatureFile | AnyPath]


class MatchFile(MappedFile[Pair]):
    """The pairs of a match file, sorted by their first frame's file and index, and then their second's."""

    total_matches: int
    file_count: int  # of the feature files that it was made from
    two_files: bool  # each pair has one frame of the first file, and one of the second
    verified: bool  # each pair has a geometry, and those for which none was found are left out
    ratio: float
    mutual: bool
    max_distance: int

    def _map(self) -> str | None:
        self._mapping = _native.matches_open(bytes(self.path))
        info = _native.matches_info(self._mapping)
        self._length, self.total_matches, self.file_count, self.two_files, self.verified = info[:5]
        self.ratio, self.mutual, self.max_distance, problem = info[5:]
        return problem

    def _read(self, position: int) -> Pair:
        values = _native.matches_read(self._handle, position)
        pair, (geometry, cameras) = Pair(*values[:5]), values[5:]
        if geometry:
            pair.geometry = geometry_of(geometry)
        if cameras:
            pair.cameras = unpack_cameras(cameras)
        return pair

    def find(self, first_frame: int, second_frame: int, files: tuple[int, int] | None = None) -> Pair:
        """The pair of these frame numbers, of which within one file the first is the smaller; or KeyError.

        In a collection, `files` has the numbers of their feature files, and the first is not the larger.
        """
        if files is None and self.file_count > 1 and not self.two_files:
            raise ArgumentError(f"{self.path}: holds the pairs of a collection, so give `files` too")
        first_file, second_file = files or (0, int(self.two_files))
        return self._search(
            (first_file, first_frame, second_file, second_frame),
            operator.attrgetter("first_file", "first_frame", "second_file", "second_frame"),
        )

    def verify(self) -> None:
        """Raises InputError unless the file is complete and every byte of it is sound."""
        run_abandonably(lambda: _native.matches_verify(self._handle))

    def check_source(self, features: FeatureFiles, other: FeatureFile | AnyPath | None = None) -> None:
        """Raises InputError unless the matches were made from these very features."""
        if other is not None and self.file_count > 1 and not self.two_files:
            raise InputError(f"{self.path}: holds the matches of a collection, not those between two files")
        files = as_feature_files(features) + ([] if other is None else [as_features(other)])
        _native.matches_check_sources(self._handle, [file._handle for file in files])


def open(path: AnyPath) -> FeatureFile:
    """Maps a feature file. One that is cut short gives its whole frames, and a DamageWarning."""
    return FeatureFile(path)


def open_matches(path: AnyPath) -> MatchFile:
    """Maps a match file. One that is cut short gives its whole pairs, and a DamageWarning."""
    return MatchFile(path)


def as_features(file: FeatureFile | AnyPath) -> FeatureFile:
    return file if isinstance(file, FeatureFile) else FeatureFile(file)


def as_feature_files(files: FeatureFiles) -> list[FeatureFile]:
    """One file, or several, as a list."""
    several = [files] if isinstance(files, FeatureFile | str | bytes | os.PathLike) else files
    return [as_features(file) for file in several]


def as_matches(file: MatchFile | AnyPath) -> MatchFile:
    return file if isinstance(file, MatchFile) else MatchFile(file)


def write(path: AnyPath, frames: Iterable[Features], header: Header, *, force: bool = False) -> None:
    """Writes a feature file, which takes its name only when it is whole.

    A Frame keeps its own fields. Plain Features get the next index, and the same as their timestamp.
    `header` is that of the extractor, the file or the Frames that the features came from. The mark of
    lost frames is kept from the header, or from the `totals` that `frames` has at its end.
    """
    texts = [text for item in header.properties.items() for text in item]
    fields = (header.bits, header.arrangement, *header.time_base.as_integer_ratio(), texts)
    _native.file_write(os.fsencode(path), force, fields, _records_of(frames, header))


def _records_of(frames: Iterable[Features], header: Header) -> Iterator[tuple[Any, ...]]:
    index, bits, unit = 0, header.bits, float(header.time_base)
    for item in frames:
        keypoints, descriptors = as_keypoints(item.keypoints), as_descriptors(item)
        if descriptors.shape != (len(keypoints), bits // 8):
            wanted = f"{len(keypoints)} keypoints need as many descriptors of {bits // 8} bytes"
            raise ArgumentError(f"{wanted}, not an array of shape {descriptors.shape}")
        common = item.width, item.height, keypoints, descriptors
        frame = item if isinstance(item, Frame) else Frame(*common, index=index, timestamp=index)
        if frame.time and not math.isclose(frame.time, frame.timestamp * unit):
            raise ArgumentError(
                f"frame {frame.index} is at {frame.time} s, but this header puts its timestamp at "
                f"{frame.timestamp * unit} s; pass the header that came with the frames"
            )
        name = None if frame.name is None else os.fsencode(frame.name)
        if name and 0 in name:
            raise ArgumentError(f"the name {frame.name!r} has a null character")
        optics = frame.pixel_aspect, frame.focal_length, frame.sharpness
        extras = frame.fingerprint, colours_of(item), track_ids_of(item)
        yield (*common, frame.index, frame.timestamp, name, frame.damaged, *optics, *extras)
        index = frame.index + 1
    totals = getattr(frames, "totals", None)
    if header.lost_frames or (isinstance(totals, Totals) and totals.lost_frames):
        yield ()  # marks the file
