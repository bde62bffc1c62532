"""Replaces a set of files in a folder, for an export whose formats have no room for a mark of ours."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ._errors import Error, OutputError

LEDGER = ".latchpipe-export"  # a line for each file that an export left, with its size and time
SCRATCH = ".latchpipe-export.partial"


def _entry(path: Path) -> str:
    status = path.lstat()
    return f"{path.name} {status.st_size} {status.st_mtime_ns}\n"


def _check(paths: list[Path], ours: list[str], inputs: Sequence[Path], force: bool) -> None:
    for path in filter(os.path.lexists, paths):
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise OutputError(f"{path}: is an input, so it cannot be the output")
        if path.is_dir() or not (force or _entry(path) in ours):
            raise OutputError(
                f"{path}: exists, and is not as an earlier export left it; force=True replaces a file"
            )


@contextmanager
def _as_output_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except OSError as cause:
        error = OutputError(f"{folder}: cannot write: {os.strerror(cause.errno) if cause.errno else cause}")
        error.errno = cause.errno
        raise error from cause


@contextmanager
def replacing(folder: Path, names: Sequence[str], inputs: Sequence[Path], force: bool) -> Iterator[Path]:
    """Yields a scratch folder. Once all is written there, the files of `names` move to `folder`.

    An earlier export's other files go, since they would pass for part of this one.
    """
    with _as_output_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    paths, scratch = [folder / name for name in names], folder / SCRATCH
    with _as_output_errors(folder), (folder / LEDGER).open("a+", errors="replace") as ledger:
        try:
            fcntl.flock(ledger, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputError(f"{folder}: another export is writing there") from None
        ledger.seek(0)
        ours = ledger.readlines()
        _check(paths, ours, inputs, force)
        shutil.rmtree(scratch, ignore_errors=True)  # a killed export leaves it
        scratch.mkdir()
        try:
            yield scratch
            for name in names:
                with (scratch / name).open("rb") as file:
                    os.fdatasync(file.fileno())
            _check(paths, ours, inputs, force)
            earlier = [path for path in folder.iterdir() if _entry(path) in ours]
            ledger.writelines(_entry(scratch / name) for name in names)
            ledger.flush()
            for path in {*earlier, *paths} - {paths[0]}:  # at no moment is a new file beside an old one
                path.unlink(missing_ok=True)
            for path in paths:
                (scratch / path.name).replace(path)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
