"""The two kinds of actor. Only the model actor imports torch."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import cache
from typing import TYPE_CHECKING, Any

import ray
from ray import cloudpickle
from ray.exceptions import RayError

from cluster import link
from cluster.errors import death_of
from cluster.failure import Failure

if TYPE_CHECKING:
    from models.network import Weights

JOBS_PER_ACTOR = 2  # one searches while the other waits for the model
ITEMS_AHEAD = 2  # a job pauses when the driver has this many of its items still to take

ONE_THREAD = {
    "env_vars": dict.fromkeys(
        ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "ARROW_IO_THREADS"], "1"
    )
}


class ModelActor:
    """Holds the network and answers the jobs' requests."""

    def __init__(self, weights: Weights, gpu: bool) -> None:
        from models.serving import ModelServer

        self._server = ModelServer(weights, gpu)
        self._address = link.serve(self._server.predict, ray.util.get_node_ip_address())

    def address(self) -> link.Address:
        return self._address

    def device(self) -> str:
        return self._server.device

    def set_weights(self, weights: Weights) -> None:
        self._server.set_weights(weights)


class Cancelled(BaseException):
    """Unwinds a job whose run has ended. A job's own `except Exception` lets it through."""


class EpisodeActor:
    """Runs jobs, each on a thread. Runs are numbered upward, so that one number cancels all older jobs."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._first_live_run = 0

    @ray.method(concurrency_group="control")
    def cancel_before(self, run: int) -> None:
        self._first_live_run = max(self._first_live_run, run)

    @ray.method(_generator_backpressure_num_objects=ITEMS_AHEAD)
    def work(self, run: int, pickled_job: bytes) -> Iterator[bytes]:
        """The job's items, pickled: the driver then owns copies, which pin nothing in the object store."""

        def check() -> None:
            if run < self._first_live_run:
                raise Cancelled

        @cache  # connect at the first request, so that a job can load its code while torch loads
        def connect() -> link.Link:
            return stack.enter_context(closing(link.Link(self._model_address())))

        def predict(features: link.Rows) -> link.Rows:
            check()
            return connect().predict(features)

        with ExitStack() as stack:
            try:
                check()
                for item in cloudpickle.loads(pickled_job)(predict):
                    yield cloudpickle.dumps(item)
                    check()
            except Cancelled:
                return
            except Exception as error:
                yield cloudpickle.dumps(Failure(error))

    def _model_address(self) -> link.Address:
        try:
            return ray.get(self._model.address.remote())
        except RayError as error:
            raise death_of("the model actor", error) from error


def start_model(weights: Weights, gpu: bool) -> Any:
    actor = ray.remote(ModelActor).options(num_cpus=0, num_gpus=int(gpu), runtime_env=ONE_THREAD)
    return actor.remote(weights, gpu)


def start_workers(count: int, model: Any) -> list[Any]:
    options: dict[str, Any] = {"max_concurrency": JOBS_PER_ACTOR, "concurrency_groups": {"control": 1}}
    actor = ray.remote(num_cpus=1, runtime_env=ONE_THREAD, **options)(EpisodeActor)
    return [actor.remote(model) for _ in range(count)]
