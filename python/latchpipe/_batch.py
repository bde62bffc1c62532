"""Datasets: many videos in, one feature file for each."""

import os
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Self, TypeAlias, Unpack, get_args

from . import _native
from ._errors import Error, NoticeWarning, warn
from ._options import AnyPath, BatchOptions, Source, paths_of
from ._records import Totals
from ._watch import Watch

State: TypeAlias = Literal["done", "skipped", "failed", "stopped"]
STATES: tuple[State, ...] = get_args(State)  # in the library's order

Task: TypeAlias = tuple[str, str]  # a video, and its feature file


class Outcome(NamedTuple):
    """What became of one video: a line of the report."""

    input: str
    output: str
    state: State
    damaged: bool = False  # the output is whole, but some of the video was damaged or lost
    message: str = ""  # why it failed, or the first damage
    totals: Totals = Totals(0, 0, 0, False)
    resumed_at: int = 0
    seconds: float = 0
    notice: str = ""  # what was left out or set aside, which is no damage
    machine_fault: bool = False  # it failed for want of memory or file descriptors, or by a read error


OnOutcome: TypeAlias = Callable[[Outcome], object]


class Batch:
    """Runs tasks, and keeps its GPUs and decoders open from one call to the next."""

    def __init__(self, folder: AnyPath, options: BatchOptions) -> None:
        self._handle = _native.batch_open(os.fsencode(folder), options)

    def run(self, tasks: Sequence[Task], on_outcome: OnOutcome) -> None:
        watch, paths = Watch(), [os.fsencode(path) for task in tasks for path in task]
        arrived: list[tuple[Any, ...]] = []

        def pass_on(*_progress: int) -> None:
            while arrived:
                position, state, damaged, message, totals, *rest = arrived.pop(0)
                video, output = tasks[position]
                on_outcome(Outcome(video, output, STATES[state], damaged, message, Totals(*totals), *rest))

        try:
            watch.run(lambda: _native.batch_run(watch.handle, self._handle, paths, arrived), pass_on)
        finally:
            pass_on()


class Dataset:
    """Lists the videos, and then records their outcomes in the report."""

    def __init__(
        self,
        source: Source,
        folder: AnyPath,
        root: AnyPath | None,
        shard: tuple[int, int] | None,
        force: bool,
        on_outcome: OnOutcome | None,
    ) -> None:
        watch = Watch()
        places = paths_of(source), os.fsencode(folder), os.fsencode(root or "")
        self.tasks, self.report_path = watch.run(
            lambda: _native.dataset_list(watch.handle, *places, shard or (0, 0))
        )
        self._report = _native.report_open(os.fsencode(self.report_path), force)
        self._on_outcome = on_outcome
        self._outcomes: list[Outcome] = []

    def record(self, outcome: Outcome) -> None:
        texts = outcome.input, outcome.output, outcome.message, outcome.notice
        video, output, message, notice = map(os.fsencode, texts)
        numbers = outcome.totals, outcome.resumed_at, outcome.seconds
        state = STATES.index(outcome.state)
        _native.report_add(self._report, video, output, state, outcome.damaged, message, *numbers, notice)
        self._outcomes.append(outcome)
        if self._on_outcome:
            self._on_outcome(outcome)
        if outcome.notice:
            warn(outcome.notice, NoticeWarning)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        del self._report

    def conclude(self) -> list[Outcome]:
        for outcome in self._outcomes:
            if outcome.machine_fault:
                raise Error(f"{outcome.message}; the same call goes on from here; see {self.report_path}")
        failed = sum(outcome.state == "failed" for outcome in self._outcomes)
        damaged = sum(outcome.damaged for outcome in self._outcomes)
        if failed or damaged:
            total = len(self.tasks)
            warn(f"of {total} videos, {failed} failed and {damaged} had damage; see {self.report_path}")
        places = {output: place for place, (_, output) in enumerate(self.tasks)}
        return sorted(self._outcomes, key=lambda outcome: places[outcome.output])


def batch(
    source: Source,
    folder: AnyPath,
    *,
    root: AnyPath | None = None,
    shard: tuple[int, int] | None = None,
    on_outcome: OnOutcome | None = None,
    **options: Unpack[BatchOptions],
) -> list[Outcome]:
    """Does what `latchpipe batch SOURCE -o FOLDER` does, and returns the outcomes in the order of the names.

    A video that fails does not stop the rest; one DamageWarning at the end counts them. If the
    machine was at fault, and not the video, the end is an Error instead.
    """
    runner = Batch(folder, options)
    with Dataset(source, folder, root, shard, bool(options.get("force")), on_outcome) as dataset:
        runner.run(dataset.tasks, dataset.record)
    return dataset.conclude()
