"""Exceptions and warnings. Each exception is also of the built-in class that a caller would expect."""

import errno
import sys
import warnings


class Error(Exception):
    """Any failure that the library reports."""


class ArgumentError(Error, ValueError):
    """An option or an argument is wrong."""


class InputError(Error, OSError):
    """An input is missing, unreadable, damaged or past a limit."""


class InputNotFoundError(InputError, FileNotFoundError):
    """An input does not exist."""


class OutputError(Error, OSError):
    """An output cannot be written, or may not be replaced."""


class DeviceError(Error, RuntimeError):
    """The GPU is missing, is out of memory, or failed."""


class OutOfMemoryError(Error, MemoryError):
    """The host is out of memory or threads."""


class DamageWarning(UserWarning):
    """Some input was damaged or lost, and the rest was used."""


class NoticeWarning(UserWarning):
    """Some undamaged input was left out. The message says how to include it."""


def exception(kind: str, message: str, code: int | None) -> Error:
    """The exception for a message of the library's, with the system's error number if there is one."""
    if kind == "InputError" and code == errno.ENOENT:
        kind = "InputNotFoundError"
    error: Error = globals()[kind](message)
    if isinstance(error, OSError):
        error.errno = code or None
    return error


def warn(message: str, category: type[Warning] = DamageWarning) -> None:
    """Warns at the nearest line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("latchpipe."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, level)
