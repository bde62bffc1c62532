"""Replaces a set of files in a folder, for an export whose formats have no room for a mark of ours."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from ._errors import Error, OutputError

MANIFEST = ".latchpipe-export"  # a line for each file that an export left: its quoted name, size and time
SCRATCH = ".latchpipe-export.partial"


@dataclass
class Replacement:
    """An export that is being written. It may add names and inputs."""

    scratch: Path
    names: list[str]  # of its files, within `scratch`. The first takes its place last
    inputs: list[Path]  # which are never replaced or removed
    dependents: Sequence[str]  # files that refer to the export, so that none may outlive an earlier one


def _lstat(path: Path) -> os.stat_result | None:
    try:
        return path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _line(folder: Path, name: str) -> str | None:
    status = _lstat(folder / name)
    return status and f"{quote(name)} {status.st_size} {status.st_mtime_ns}\n"


def _unchanged(folder: Path, lines: list[str]) -> set[str]:
    """The names of the manifest's files that are still as an export left them."""
    named = ((unquote(line.partition(" ")[0]), line) for line in lines)
    inside = ((name, line) for name, line in named if not {"", ".."} & set(name.split("/")))
    return {name for name, line in inside if _line(folder, name) == line}


def _check(folder: Path, new: Replacement, lines: list[str], force: bool) -> set[str]:
    """Fails unless the new files may take their places. Returns the names of those that must go first."""
    earlier = _unchanged(folder, lines)
    doomed = {*new.names, *earlier, *new.dependents}
    found = (_lstat(path) for source in new.inputs for path in (source, source.resolve()))
    inputs = {(status.st_dev, status.st_ino) for status in found if status}
    for name in sorted(doomed):
        path = folder / name
        if not (status := _lstat(path)):
            continue
        if (status.st_dev, status.st_ino) in inputs:
            raise OutputError(f"{path}: is an input, so it cannot be the output")
        if path.is_dir() or not (force or name in earlier):
            raise OutputError(
                f"{path}: exists, and is not as an earlier export left it; force=True replaces a file"
            )
    return doomed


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


def _swap(folder: Path, new: Replacement, old: set[str]) -> None:
    """At no moment is a new file beside an old one, and the first name is there only when all are."""
    first, *others = new.names
    for name in (first, *old):
        (folder / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (folder / parent).rmdir()
    for name in (*others, first):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (new.scratch / name).replace(folder / name)


@contextmanager
def replacing(
    folder: Path, names: Sequence[str], dependents: Sequence[str], inputs: Sequence[Path], force: bool
) -> Iterator[Replacement]:
    """Once all is written in the scratch folder, its files move to `folder`.

    An earlier export's other files go, since they would pass for part of this one.
    """
    with _as_output_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    new = Replacement(folder / SCRATCH, list(names), list(inputs), dependents)
    with _as_output_errors(folder), (folder / MANIFEST).open("a+", errors="replace") as manifest:
        try:
            fcntl.flock(manifest, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OutputError(f"{folder}: another export is writing there") from None
        manifest.seek(0)
        lines = manifest.readlines()
        _check(folder, new, lines, force)
        shutil.rmtree(new.scratch, ignore_errors=True)  # a killed export leaves it
        new.scratch.mkdir()
        try:
            yield new
            for name in names:
                with (new.scratch / name).open("rb") as file:
                    os.fdatasync(file.fileno())
            old = _check(folder, new, lines, force)
            manifest.writelines(_line(new.scratch, name) or "" for name in new.names)
            manifest.flush()
            _swap(folder, new, old)
        finally:
            shutil.rmtree(new.scratch, ignore_errors=True)
