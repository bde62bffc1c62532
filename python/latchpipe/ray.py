"""A batch on a Ray cluster: one long-lived actor for each GPU, or for each group of cores.

Ray places the actors, starts them again when they die, and repeats the call that was under way. A repeat
skips the videos that were finished and resumes the rest, as a second run of `latchpipe batch` does.
"""

import os
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import ray
from ray.exceptions import ActorUnavailableError, RayTaskError

from ._batch import Batch, Dataset, OnOutcome, Outcome, Task
from ._errors import ArgumentError, DeviceError, OutputError
from ._options import AnyPath, BatchOptions, Source

__all__ = ["batch"]

RETRIES = 3  # of a call whose worker dies
MOST_TASKS_IN_A_CALL = 256  # a worker idles for a moment between calls, and outcomes come at their ends
MOST_CPUS_OF_A_WORKER = 16


class _Worker:
    def __init__(self, options: BatchOptions, report: str) -> None:
        self._options, self._report = options, report
        self._batch: Batch | None = None

    def run(self, tasks: Sequence[Task]) -> list[Outcome]:
        """Returns an outcome for each task, in their order."""
        # Otherwise the outputs would stay on this node's own disk, and the run would look like a success.
        if not Path(self._report).exists():
            raise OutputError(
                f"{Path(self._report).parent}: the node {ray.util.get_node_ip_address()} does not see this "
                "folder; every node needs the videos and the outputs at the same paths"
            )
        self._batch = self._batch or Batch(Path(self._report).parent, self._options)
        outcomes: dict[str, Outcome] = {}
        self._batch.run(tasks, lambda outcome: outcomes.update({outcome.output: outcome}))
        return [outcomes[output] for _, output in tasks]


class _Shape(NamedTuple):
    """Workers are all alike, so that any of them fits where another has finished."""

    workers: int
    cpus: int
    gpus: int


def _shape_for(device: str, workers: int | None, threads: int | None) -> _Shape:
    if ":" in device:
        raise ArgumentError("Ray gives each worker its GPU, so the device must be auto, cpu or cuda")
    if workers is not None and workers < 1:
        raise ArgumentError(f"workers must be at least 1, not {workers}")
    resources = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    nodes = [(int(has.get("CPU", 0)), int(has.get("GPU", 0))) for has in resources if has.get("CPU", 0) >= 1]
    gpu_nodes = [(cpus, gpus) for cpus, gpus in nodes if gpus and device != "cpu"]
    if gpu_nodes or device == "cuda":
        if not gpu_nodes and not workers:
            raise DeviceError("the cluster has no GPU; if it grows on demand, say how many workers you want")
        cpus = threads or max(min((cpus // gpus for cpus, gpus in gpu_nodes), default=1), 1)
        return _Shape(workers or sum(min(gpus, has // cpus) for has, gpus in gpu_nodes), cpus, 1)
    cpus = threads or min(min((cpus for cpus, _ in nodes), default=1), MOST_CPUS_OF_A_WORKER)
    return _Shape(workers or sum(has // cpus for has, _ in nodes), cpus, 0)


def _absolute(path: AnyPath) -> str:
    return str(Path(os.fsdecode(path)).absolute())


def _run(dataset: Dataset, actors: list[Any]) -> None:
    waiting = deque(dataset.tasks)
    suspects: set[Task] = set()  # tasks of a call that ran out of retries; each is then tried alone
    calls: dict[Any, tuple[Any, list[Task]]] = {}

    def await_life(actor: Any) -> None:
        calls[actor.run.options(max_task_retries=-1).remote([])] = actor, []

    def employ(actor: Any) -> None:
        if not waiting:
            ray.kill(actor)  # an actor that has lost its node may be waiting for this one's place
            return
        size = min(len(waiting) // (2 * len(actors)), MOST_TASKS_IN_A_CALL)
        tasks = [waiting.popleft() for _ in range(1 if waiting[0] in suspects else max(size, 1))]
        paths = [(_absolute(video), _absolute(output)) for video, output in tasks]
        calls[actor.run.remote(paths)] = actor, tasks

    for actor in actors:
        await_life(actor)
    while waiting or any(tasks for _, tasks in calls.values()):
        call = ray.wait(list(calls))[0][0]
        actor, tasks = calls.pop(call)
        try:
            outcomes = ray.get(call)
        except RayTaskError as error:
            raise error.cause from None
        except ActorUnavailableError:
            # A video may be to blame, or the node may be gone: retries run out before Ray knows that.
            if suspects.issuperset(tasks):
                dataset.record(
                    Outcome(*tasks[0], "failed", message=f"{tasks[0][0]}: its worker died at every try")
                )
            else:
                suspects.update(tasks)
                waiting.extendleft(tasks)
            await_life(actor)
        else:
            for (video, output), outcome in zip(tasks, outcomes, strict=True):
                dataset.record(outcome._replace(input=video, output=output))
            employ(actor)


def batch(
    source: Source,
    folder: AnyPath,
    *,
    workers: int | None = None,
    root: AnyPath | None = None,
    shard: tuple[int, int] | None = None,
    on_outcome: OnOutcome | None = None,
    **options: Unpack[BatchOptions],
) -> list[Outcome]:
    """Does what `latchpipe.batch` does, on the cluster that `ray.init` has joined.

    Every node must see the videos and the folder at the same paths. By default there is a worker for each
    GPU or, without GPUs, as many as the cores allow. `threads` is the number of cores for each worker.
    """
    if mask := options.get("mask"):
        options["mask"] = _absolute(mask)
    if masks := options.get("masks"):
        options["masks"] = _absolute(masks)
    if arrangement := options.get("arrangement"):
        options["arrangement"] = _absolute(arrangement)
    Batch(folder, options)  # wrong options fail here, once
    if not ray.is_initialized():
        ray.init()
    shape = _shape_for(str(options.get("device") or "auto"), workers, options.get("threads"))
    if shape.workers == 0:
        raise ArgumentError(f"no node has room for a worker of {shape.cpus} cores")
    options["threads"] = shape.cpus
    worker = ray.remote(num_cpus=shape.cpus, num_gpus=shape.gpus, max_restarts=-1, max_task_retries=RETRIES)(
        _Worker
    )
    with Dataset(source, folder, root, shard, bool(options.get("force")), on_outcome) as dataset:
        count = min(shape.workers, len(dataset.tasks))
        actors: list[Any] = [worker.remote(options, _absolute(dataset.report_path)) for _ in range(count)]
        try:
            _run(dataset, actors)
        finally:
            for actor in actors:
                ray.kill(actor)
    return dataset.conclude()
