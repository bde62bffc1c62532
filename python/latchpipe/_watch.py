"""Long calls. Each runs on a thread of its own, while the caller's waits where signals can reach it."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from typing import TypeVar

from . import _native
from ._errors import Error, NoticeWarning, warn
from ._options import OnProgress

Result = TypeVar("Result")

SECONDS_BETWEEN_REPORTS = 0.1


class Watch:
    """Gathers one call's progress and messages. `handle` goes to the extension."""

    def __init__(self) -> None:
        self.faults: list[str] = []
        self._notices: list[str] = []
        self.handle = _native.watch_open(self.faults, self._notices)
        self._warned = 0
        self._stopped = False

    def until_stopped(self, items: Iterable[Result]) -> Iterator[Result]:
        """Makes a loop in Python obey this watch."""
        for item in items:
            if self._stopped:
                raise Error("stopped")
            yield item

    def issue_warnings(self) -> None:
        while self._notices:
            warn(self._notices.pop(0), NoticeWarning)
        while self._warned < len(self.faults):
            self._warned += 1
            warn(self.faults[self._warned - 1])

    def run(self, call: Callable[[], Result], on_progress: OnProgress | None = None) -> Result:
        """Makes a call that obeys this watch. An exception here, as from Ctrl-C, stops it first."""
        future: Future[Result] = Future()
        try:
            _start(future, call)
            while True:
                finished = wait([future], SECONDS_BETWEEN_REPORTS).done
                self.issue_warnings()
                if on_progress:
                    on_progress(*_native.watch_progress(self.handle))
                if finished:
                    return future.result()
        finally:
            self._stopped = True
            _native.watch_stop(self.handle)
            if not future.cancel():
                wait([future])


def run_abandonably(call: Callable[[], Result]) -> Result:
    """Makes a call that cannot be stopped and changes nothing. After Ctrl-C it runs out in the background."""
    future: Future[Result] = Future()
    _start(future, call)
    while not future.done():  # a signal that another thread catches would not end one long wait
        wait([future], SECONDS_BETWEEN_REPORTS)
    return future.result()


def _start(future: Future[Result], call: Callable[[], Result]) -> None:
    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(call())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=work, name="latchpipe", daemon=True).start()
