"""The driver's side: start the actors, deal out jobs, and stream their items back.

Ray is imported where it is used, because importing it takes a good part of a second.
"""

from __future__ import annotations

import pickle
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self, TypeVar

from cluster.errors import CrewError, ResourceError, death_of
from cluster.failure import Failure
from cluster.link import Predict
from cluster.local import local_ray

if TYPE_CHECKING:
    from models.network import Weights

Item = TypeVar("Item")

RESOURCE_WAIT_SECONDS = 5  # Ray takes a moment to report what an earlier crew has given back


class Crew:
    """Episode actors and the model actor that they share, for the length of a `with` block.

    It uses the caller's Ray if `ray.init` has been called, and otherwise starts and stops its own.
    `workers` defaults to one for each core. `gpus` is 0 or 1, and defaults to 1 where there is a GPU.
    """

    def __init__(self, weights: Weights, workers: int | None = None, gpus: int | None = None) -> None:
        if workers is not None and workers < 1:
            raise ResourceError(f"workers must be at least 1, not {workers}")
        if gpus is not None and gpus < 0:
            raise ResourceError(f"gpus must be at least 0, not {gpus}")
        self._request = weights, workers, gpus
        self._model: Any = None
        self._actors: list[Any] = []
        self._streams: dict[Any, Any] = {}  # each running job's stream of items, and its actor
        self._run = 0

    def __enter__(self) -> Self:
        """Returns while the actors are still starting."""
        weights, workers, gpus = self._request
        with ExitStack() as stack:
            if not ("ray" in sys.modules and sys.modules["ray"].is_initialized()):
                stack.enter_context(local_ray())
            from cluster import actors

            workers, gpu = _allot(workers, gpus)
            stack.callback(self._dismiss)
            self._model = actors.start_model(weights, gpu)
            self._actors = actors.start_workers(workers, self._model)
            self.workers: int = workers
            self.capacity: int = workers * actors.JOBS_PER_ACTOR
            if gpus and self.device != "cuda":
                raise ResourceError("a GPU was asked for, but this build of torch cannot use it")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @cached_property
    def device(self) -> str:
        """Where the network runs: "cpu" or "cuda". Waits until the model actor has started."""
        import ray

        self._check_open()
        with _plain_errors("the model actor"):
            return ray.get(self._model.device.remote())

    def set_weights(self, weights: Weights) -> None:
        """Returns once `weights` are in force. A run that was left unfinished is cancelled."""
        import ray

        self._check_open()
        self._end_run()
        with _plain_errors("the model actor"):
            ray.get(self._model.set_weights.remote(weights))

    def run(self, jobs: Iterable[Callable[[Predict], Iterable[Item]]]) -> Iterator[Item]:
        """The items of all `jobs`, as they are yielded: in order within a job, in any order between jobs.

        A job is a picklable `job(predict)`, where `predict` maps float32 features (B, F) to read-only
        outputs (B, A + 1). Jobs are drawn as actors come free. A job's exception is raised here.
        Leaving early cancels each job at its next request or item.
        """
        self._check_open()
        self._end_run()
        run, unstarted = self._run, iter(jobs)
        try:
            self._deal(unstarted)
            while self._streams:
                pickled = self._receive()
                if pickled is None:
                    self._deal(unstarted)
                    continue
                item = pickle.loads(pickled)
                if isinstance(item, Failure):
                    item.reraise()
                yield item
                if run != self._run:
                    raise CrewError("this run was cancelled, because the crew has gone on to other work")
        finally:
            if run == self._run:
                self._end_run()

    def _deal(self, jobs: Iterator[Callable[..., Any]]) -> None:
        """Start jobs until the crew is full, each on the actor that has the fewest."""
        from ray import cloudpickle

        for job in islice(jobs, self.capacity - len(self._streams)):
            loads = Counter(self._streams.values())
            actor = min(self._actors, key=loads.__getitem__)
            self._streams[actor.work.remote(self._run, cloudpickle.dumps(job))] = actor

    def _receive(self) -> bytes | None:
        """The next item of any job, or None when a job has finished."""
        import ray

        with _plain_errors("an episode actor"):
            stream: Any = ray.wait(list(self._streams))[0][0]
            reference = next(stream, None)
            actor = self._streams.pop(stream)
            if reference is None:
                return None
            self._streams[stream] = actor  # at the back of the queue, so that no job starves the others
            return ray.get(reference)

    def _end_run(self) -> None:
        import ray

        self._run += 1
        for stream, actor in self._streams.items():
            actor.cancel_before.remote(self._run)
            ray.cancel(stream)  # wakes a job that is paused for the driver to take its items
        self._streams.clear()

    def _dismiss(self) -> None:
        import ray

        self._run += 1
        self._streams.clear()
        if ray.is_initialized():  # if the caller has shut it down, any Ray call would start another
            for actor in filter(None, [*self._actors, self._model]):
                ray.kill(actor)
        self._model, self._actors = None, []

    def _check_open(self) -> None:
        if self._model is None:
            raise CrewError("a crew works only inside its `with` block")


def _allot(workers: int | None, gpus: int | None) -> tuple[int, bool]:
    """The number of workers and whether to take a GPU. Ray itself would wait for ever for what it lacks."""
    import ray

    total = ray.cluster_resources()
    cores, cards = int(total.get("CPU", 0)), int(total.get("GPU", 0))
    workers = max(cores, 1) if workers is None else workers
    gpus = min(cards, 1) if gpus is None else gpus
    if workers > cores:
        raise ResourceError(f"too many workers: each needs a CPU core ({workers} asked for, {cores} found)")
    if gpus > cards:
        raise ResourceError(f"too many GPUs ({gpus} asked for, {cards} found)")
    if gpus > 1:
        raise ResourceError(f"too many GPUs ({gpus} asked for, and the model actor uses one)")
    deadline = time.monotonic() + RESOURCE_WAIT_SECONDS
    for name, needed in ("CPU", workers), ("GPU", gpus):
        while (free := int(ray.available_resources().get(name, 0))) < needed:
            if time.monotonic() > deadline:
                raise ResourceError(f"other work holds this Ray's {name}s ({needed} asked for, {free} free)")
            time.sleep(0.05)
    return workers, gpus == 1


@contextmanager
def _plain_errors(actor: str) -> Iterator[None]:
    """Raise an actor's exception as itself, and any failure of Ray's as a CrewError."""
    from ray.exceptions import RayError, RayTaskError

    try:
        yield
    except RayTaskError as error:
        raise error.cause from error
    except RayError as error:
        raise death_of(actor, error) from error
