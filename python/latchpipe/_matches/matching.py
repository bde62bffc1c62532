"""Matching two sets of descriptors, or the frames of files."""

import os
import threading
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _native
from .._errors import ArgumentError
from .._files import FeatureFile, FeatureFiles, as_feature_files, as_features
from .._options import AnyPath, MatchFilesOptions, MatchOptions, OnProgress, SimilarOptions, VerifyOptions
from .._records import Descriptors, Features, Keypoints, Matches, as_descriptors, as_keypoints
from .._watch import Watch, run_abandonably
from .geometry import Cameras, Geometry, camera_of, geometry_of, pack_cameras, parameters_text

QUICK_COMPARISONS = 100_000_000  # a core's work for about a tenth of a second
PAIR_COLUMNS = 4  # those of latchpipe_frame_pair

Result = TypeVar("Result")

# Opening a matcher on a GPU costs more than using it, so each thread keeps its last.
_thread_cache = threading.local()


def bits_of(a: Descriptors, b: Descriptors) -> int:
    if a.shape[1] != b.shape[1]:
        raise ArgumentError(f"descriptors of {8 * a.shape[1]} and of {8 * b.shape[1]} bits cannot be matched")
    return 8 * int(a.shape[1])


def _check_rules(options: Mapping[str, object], verifying: bool) -> None:
    given = {name for name, value in options.items() if value is not None}
    if verifying and given & {"ratio", "mutual"}:
        raise ArgumentError("verification chooses matches by geometry, so it takes neither ratio nor mutual")
    if not verifying and "max_error" in given:
        raise ArgumentError("max_error is only for verification")


def with_matcher(
    a: Descriptors,
    b: Descriptors,
    options: Mapping[str, object],
    call: Callable[[_native.Handle], Result],
    verifying: bool = False,
) -> Result:
    """Gives `call` a matcher of these options, for the descriptors `a` and `b`."""
    _check_rules(options, verifying)
    bits = bits_of(a, b)
    wanted = os.getpid(), bits, options
    # It leaves the cache meanwhile, since an interrupted call may still use it.
    made_for, matcher = vars(_thread_cache).pop("matcher", (None, None))
    if made_for != wanted:
        matcher = _native.matcher_open(bits, options)
    quick = len(a) * len(b) <= QUICK_COMPARISONS
    result = call(matcher) if quick else run_abandonably(lambda: call(matcher))
    _thread_cache.matcher = wanted, matcher
    return result


def match(
    first: Features | ArrayLike, second: Features | ArrayLike, **options: Unpack[MatchOptions]
) -> Matches:
    """Pairs rows of `first` with their nearest in `second`, as an array of MATCH in the order of `first`."""
    a, b = as_descriptors(first), as_descriptors(second)
    return with_matcher(a, b, options, lambda matcher: _native.matcher_match(matcher, 8 * a.shape[1], a, b))


def fields_of(features: Features) -> tuple[int, int, Keypoints, Descriptors]:
    if not isinstance(features, Features):
        raise TypeError(f"this needs keypoints, so it takes Features, not {type(features).__name__}")
    keypoints, descriptors = as_keypoints(features), as_descriptors(features)
    if len(keypoints) != len(descriptors):
        raise ArgumentError(f"{len(keypoints)} keypoints need as many descriptors, not {len(descriptors)}")
    return features.width, features.height, keypoints, descriptors


def verify(
    first: Features, second: Features, *, cameras: Cameras | None = None, **options: Unpack[VerifyOptions]
) -> tuple[Matches, Geometry]:
    """The matches that agree with their neighbours and with one geometry, and that geometry.

    `cameras` is one for both, or two. Without it, a frame's own focal length makes its camera.
    """
    a, b = fields_of(first), fields_of(second)
    packed = pack_cameras(map(camera_of, (first, second)) if cameras is None else cameras, 2)
    matches, geometry = with_matcher(
        a[-1], b[-1], options, lambda matcher: _native.matcher_verify(matcher, a, b, packed), verifying=True
    )
    return matches, geometry_of(geometry)


@dataclass(frozen=True)
class MatchSummary:
    pairs: int  # those that were compared
    matches: int
    device: str
    note: str  # why an automatic choice did without a GPU that failed, or empty
    verified_pairs: int = 0


def _open_inputs(features: FeatureFiles, other: FeatureFile | AnyPath | None) -> list[FeatureFile]:
    files = as_feature_files(features)
    if other is None:
        return files
    if len(files) != 1:
        raise ArgumentError("`other` is matched with one file, not with a collection")
    return [*files, as_features(other)]


def _pack_pairs(pairs: ArrayLike, collection: bool) -> bytes:
    """An array of latchpipe_frame_pair."""
    rows = np.asarray(list(pairs) if isinstance(pairs, Iterable) and not hasattr(pairs, "shape") else pairs)
    if rows.size == 0:
        return b""
    if rows.dtype.kind not in "iu" or rows.shape[1:] not in ((2,), (PAIR_COLUMNS,)):
        raise TypeError("pairs must be a path, or rows of two frame indices and perhaps their files' numbers")
    if collection and rows.shape[1] != PAIR_COLUMNS:
        raise ArgumentError(
            "a collection's pairs are rows of first_frame, second_frame, first_file, second_file"
        )
    return np.pad(rows.astype(np.int64), ((0, 0), (0, PAIR_COLUMNS - rows.shape[1]))).tobytes()


def match_files(
    features: FeatureFiles,
    output: AnyPath,
    *,
    other: FeatureFile | AnyPath | None = None,
    pairs: AnyPath | ArrayLike | None = None,
    cameras: Cameras | None = None,
    camera_params: str | Iterable[float] | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[MatchFilesOptions],
) -> MatchSummary:
    """Writes the match file that `latchpipe match FEATURES [OTHER] -o OUTPUT` does.

    A list of files is one collection, even a list of two. `pairs` is a list's path, or rows of two frame
    indices and, in a collection, their two files' numbers. `cameras` is one for all frames, or one for each.
    """
    _check_rules(options, verifying=bool(options.get("verify")))
    files, watch, path = _open_inputs(features, other), Watch(), os.fsencode(output)
    all_options: dict[str, object] = {**options}
    rows = None
    if isinstance(pairs, str | bytes | os.PathLike):
        all_options["pairs"] = pairs
    elif pairs is not None:
        rows = _pack_pairs(pairs, collection=other is None and len(files) > 1)
    if camera_params is not None:
        all_options["camera_params"] = parameters_text(camera_params)
    packed = None if cameras is None else pack_cameras(cameras, sum(map(len, files)))
    job = watch.handle, [file._handle for file in files], other is not None, all_options
    return MatchSummary(*watch.run(lambda: _native.match_files(*job, path, rows, packed), on_progress))


def find_similar(
    features: FeatureFiles,
    count: int,
    *,
    other: FeatureFile | AnyPath | None = None,
    **options: Unpack[SimilarOptions],
) -> NDArray[np.int64]:
    """The pairs that `similar=count` adds to `match_files`, without matching them.

    Each row is first_frame, second_frame, first_file, second_file. A frame's most similar comes first.
    """
    files, watch = _open_inputs(features, other), Watch()
    lengths = [len(file) for file in files]
    queries = sum(lengths) if other is None else lengths[0]
    pairs = np.empty((queries * max(0, min(count, sum(lengths))), PAIR_COLUMNS), np.int64)
    job = watch.handle, [file._handle for file in files], other is not None, {**options, "similar": count}
    return pairs[: watch.run(lambda: _native.find_similar(*job, pairs), None)]
