"""Matching two sets of descriptors, or the frames of files."""

import os
import threading
from dataclasses import dataclass
from functools import partial
from typing import Unpack

from numpy.typing import ArrayLike

from . import _native
from ._errors import ArgumentError
from ._files import FeatureFile, as_features
from ._options import AnyPath, MatchFilesOptions, MatchOptions, OnProgress
from ._records import Features, Matches, as_descriptors
from ._watch import Watch, run_abandonably

QUICK_COMPARISONS = 100_000_000  # a core's work for about a tenth of a second

# Opening a matcher on a GPU costs more than using it, so each thread keeps its last.
_thread_cache = threading.local()


def match(
    first: Features | ArrayLike, second: Features | ArrayLike, **options: Unpack[MatchOptions]
) -> Matches:
    """Pairs rows of `first` with their nearest in `second`, as an array of MATCH in the order of `first`."""
    a, b = as_descriptors(first), as_descriptors(second)
    bits = 8 * a.shape[1]
    if a.shape[1] != b.shape[1]:
        raise ArgumentError(f"descriptors of {bits} and of {8 * b.shape[1]} bits cannot be matched")
    wanted = os.getpid(), bits, options
    made_for, matcher = vars(_thread_cache).pop(
        "matcher", (None, None)
    )  # an interrupted call may still use it
    if made_for != wanted:
        matcher = _native.matcher_open(bits, options)
    call = partial(_native.matcher_match, matcher, bits, a, b)
    matches = call() if len(a) * len(b) <= QUICK_COMPARISONS else run_abandonably(call)
    _thread_cache.matcher = wanted, matcher
    return matches


@dataclass(frozen=True)
class MatchSummary:
    pairs: int
    matches: int
    device: str
    note: str  # why an automatic choice did without a GPU that failed, or empty


def match_files(
    features: FeatureFile | AnyPath,
    output: AnyPath,
    *,
    other: FeatureFile | AnyPath | None = None,
    on_progress: OnProgress | None = None,
    **options: Unpack[MatchFilesOptions],
) -> MatchSummary:
    """Writes the match file that `latchpipe match FEATURES [OTHER] -o OUTPUT` does."""
    files = as_features(features)._handle, None if other is None else as_features(other)._handle
    watch, path = Watch(), os.fsencode(output)
    return MatchSummary(
        *watch.run(lambda: _native.match_files(watch.handle, *files, path, options), on_progress)
    )
