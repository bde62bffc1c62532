# The extension module, whose source is in python/native. It takes no locks and checks no shapes.

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias, final

from ._records import Colours, Descriptors, Keypoints, Matches, TrackIds

version: str

@final
class Handle: ...  # a capsule that owns one of the library's objects

_Options: TypeAlias = Mapping[str, object]
_Header: TypeAlias = tuple[int, int, int, int, list[tuple[str, str]]]
_Totals: TypeAlias = tuple[int, int, int, bool]
_Features: TypeAlias = tuple[int, int, Keypoints, Descriptors]
_Frame: TypeAlias = tuple[
    int,
    int,
    Keypoints,
    Descriptors,
    int,
    int,
    float,
    str | None,
    bool,
    float,
    float,
    float,
    int,
    Colours | None,
    TrackIds | None,
]

def watch_open(faults: list[str], notices: list[str], /) -> Handle: ...
def watch_stop(watch: Handle, /) -> None: ...
def watch_progress(watch: Handle, /) -> tuple[int, int]: ...
def file_open(path: bytes, /) -> Handle: ...
def file_info(file: Handle, /) -> tuple[_Header, _Totals, str | None]: ...
def file_read(file: Handle, position: int, /) -> _Frame: ...
def file_verify(file: Handle, /) -> None: ...
def file_write(
    path: bytes,
    force: bool,
    header: tuple[int, int, int, int, list[str]],
    frames: Iterator[tuple[Any, ...]],
    /,
) -> None: ...
def job_open(watch: Handle, inputs: list[bytes], options: _Options, /) -> Handle: ...
def job_header(job: Handle, /) -> _Header: ...
def job_totals(job: Handle, /) -> _Totals: ...
def job_next(job: Handle, bits: int, /) -> _Frame | None: ...
def job_write(
    watch: Handle, inputs: list[bytes], output: bytes, options: _Options, /
) -> tuple[_Totals, int, str, str, str]: ...
def has_exchange(kind: type, /) -> bool: ...
def image_view(array: object, bgr: bool, depth: int, /) -> Handle | None: ...
def extractor_open(options: _Options, /) -> tuple[Handle, str, int, int, int, int]: ...
def extractor_extract(extractor: Handle, image: Handle, copy: bool, /) -> _Features | None: ...
def extractor_describe(extractor: Handle, image: Handle, keypoints: object, /) -> _Features: ...
def extractor_sample_colours(
    extractor: Handle, image: Handle, keypoints: object, colours: Colours, /
) -> None: ...
def extractor_send(extractor: Handle, image: Handle, /) -> None: ...
def extractor_receive(extractor: Handle, /) -> _Features: ...
def extractor_set_mask(extractor: Handle, mask: Handle | None, /) -> None: ...
def tracker_open(options: _Options, /) -> tuple[Handle, str, int, int]: ...
def tracker_track(
    tracker: Handle, image: Handle, prediction: bytes | None, /
) -> tuple[_Features, TrackIds]: ...
def tracker_set_mask(tracker: Handle, mask: Handle | None, /) -> None: ...
def camera_choose(
    width: int,
    height: int,
    pixel_aspect: float,
    focal_length: float,
    model: str | None,
    params: str | None,
    /,
) -> bytes: ...
def matcher_open(bits: int, options: _Options, /) -> Handle: ...
def matcher_match(matcher: Handle, bits: int, first: object, second: object, /) -> Matches: ...
def matcher_verify(
    matcher: Handle, first: _Features, second: _Features, cameras: bytes, /
) -> tuple[Matches, bytes]: ...
def matcher_match_regions(
    matcher: Handle, descriptors: object, regions: object, target: _Features, /
) -> Matches: ...
def matcher_match_epipolar(
    matcher: Handle, first: _Features, second: _Features, fundamental: list[float], radius: float, /
) -> Matches: ...
def matcher_match_stereo(
    matcher: Handle,
    left_image: Handle,
    right_image: Handle,
    left: _Features,
    right: _Features,
    min_disparity: float,
    max_disparity: float,
    row_error: float,
    /,
) -> tuple[Matches, bytearray]: ...
def undistort_points(camera: bytes, points: object, pixels: object, rays: object, /) -> None: ...
def fit_geometry(
    points: object,
    size1: tuple[int, int],
    size2: tuple[int, int],
    cameras: bytes,
    max_error: float,
    inliers: object,
    /,
) -> bytes: ...
def match_files(
    watch: Handle,
    files: list[Handle],
    between: bool,
    options: _Options,
    output: bytes,
    pairs: bytes | None,
    cameras: bytes | None,
    /,
) -> tuple[int, int, str, str, int]: ...
def find_similar(
    watch: Handle, files: list[Handle], between: bool, options: _Options, pairs: object, /
) -> int: ...
def matches_open(path: bytes, /) -> Handle: ...
def matches_info(matches: Handle, /) -> tuple[int, int, int, bool, bool, float, bool, int, str | None]: ...
def matches_read(
    matches: Handle, position: int, /
) -> tuple[int, int, Matches, int, int, bytes | None, bytes | None]: ...
def matches_verify(matches: Handle, /) -> None: ...
def matches_check_sources(matches: Handle, files: list[Handle], /) -> None: ...
def export_colmap(
    watch: Handle,
    files: list[Handle],
    sources: list[bytes] | None,
    matches: Handle,
    folder: bytes,
    options: _Options,
    /,
) -> tuple[int, int, int, bool]: ...
def reconstruct(
    watch: Handle, inputs: list[bytes], folder: bytes, mapper: int, colmap: list[bytes], options: _Options, /
) -> tuple[str | None, int, tuple[int, int, int, int, int, float, bool, bool], dict[str, float]]: ...
def export_matches(
    watch: Handle,
    files: list[Handle],
    sources: list[bytes] | None,
    matches: Handle,
    output: bytes,
    options: _Options,
    /,
) -> None: ...
def refiner_open(bits: int, options: _Options, /) -> Handle: ...
def refiner_refine(
    refiner: Handle, bits: int, cameras: bytes, /, *images_and_features: object
) -> tuple[bytes, Matches, bytes]: ...
def export_images(
    watch: Handle, file: Handle, folder: bytes, images: list[tuple[int, str, str, bool]], options: _Options, /
) -> None: ...
def dataset_list(
    watch: Handle, inputs: list[bytes], folder: bytes, root: bytes, shard: tuple[int, int], /
) -> tuple[list[tuple[str, str]], str]: ...
def batch_open(folder: bytes, options: _Options, /) -> Handle: ...
def batch_run(
    watch: Handle, batch: Handle, paths: list[bytes], outcomes: list[tuple[Any, ...]], /
) -> None: ...
def report_open(path: bytes, force: bool, /) -> Handle: ...
def report_add(
    report: Handle,
    video: bytes,
    output: bytes,
    state: int,
    damaged: bool,
    message: bytes,
    totals: _Totals,
    resumed_at: int,
    seconds: float,
    notice: bytes,
    /,
) -> None: ...
