"""The two kinds of actor. Only those that run the network import it, as that may mean torch."""

import gc
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import Any

import ray
from ray import cloudpickle

from cluster import link
from cluster.errors import CrewError, Failure
from cluster.load import Meter
from cluster.ray_private import pausing_after
from cluster.tickets import Begun, Divisible

ITEMS_AHEAD = 2  # a job pauses when the driver has this many of its items still to take
SENDING_SECONDS = 0.05  # Ray sends an item in the background, so a crash at once could lose it
UNREACHABLE_SECONDS = 120  # longer than Ray takes to tell the driver of a lost node
MOST_MODELS_TRIED = 6  # with one request, which must then be what kills them


class ModelActor:
    """Answers the jobs' requests. The driver replaces it, as Ray's restart would bring back old weights."""

    def __init__(self, weights: bytes, gpu: bool, half: bool, search_path: list[str]) -> None:
        sys.path[:0] = search_path
        from models.serving import ModelServer

        self._server = ModelServer(pickle.loads(weights), gpu, half)
        self._address = link.serve(self._server.answer, ray.util.get_node_ip_address())

    def greet(self) -> tuple[link.Address, str]:
        return self._address, self._server.device

    def set_weights(self, weights: bytes) -> None:
        self._server.set_weights(pickle.loads(weights))


class Cancelled(BaseException):
    """Unwinds a job whose run has ended. A job's own `except Exception` lets it through."""


class EpisodeActor:
    """Runs jobs, each on a thread. Runs are numbered upward, so that one number cancels all older jobs."""

    def __init__(self, half: bool, search_path: list[str]) -> None:
        sys.path[:0] = search_path
        gc.disable()  # until the first job is loaded: its imports make many objects, and no garbage
        self._half, self._meter = half, Meter()
        self._first_live_run = 0
        self._model: tuple[int, link.Address | None] = 0, None
        self._own_weights, self._own_server = None, None

    @ray.method(concurrency_group="control")
    def greet(self) -> bool:
        return True

    @ray.method(concurrency_group="control")
    def cancel_before(self, run: int) -> None:
        self._first_live_run = max(self._first_live_run, run)

    @ray.method(concurrency_group="control")
    def use_model(self, serial: int, address: link.Address | None) -> None:
        """Send requests to `address`, or hold them if it is None. The highest `serial` is the newest."""
        if serial > self._model[0]:
            self._model = serial, address

    @pausing_after(ITEMS_AHEAD)
    def work(
        self, run: int, pickled_job: bytes, skip: int, again: bool, weights: list[Any]
    ) -> Iterator[bytes]:
        """The job's items after the first `skip`, each with the actor's usage since the last.

        They are pickled, so that the driver owns copies, which pin nothing in the object store.
        `again` says that the job has failed before. `weights` holds a reference to them if this actor is
        to run the network itself.
        """

        def check() -> None:
            if run < self._first_live_run:
                raise Cancelled

        def predict(features: link.Rows) -> link.Rows:
            check()
            if server:
                outputs, *cost = server.answer(features)
                outputs.flags.writeable = False  # as from a model actor
            else:
                with self._meter.working(-1):
                    outputs, *cost = caller.answer(features)
            self._meter.count(len(features), *cost)
            return outputs

        with closing(_Caller(lambda: self._model[1], check)) as caller, self._meter.working():
            try:
                check()
                job, server = self._load(pickled_job, weights)
                if again:
                    with suppress(Exception):  # the job itself will show what is wrong
                        if isinstance(job, Divisible):
                            job.rehearse(predict)
                    yield cloudpickle.dumps((Begun(), self._meter.take()))
                    time.sleep(SENDING_SECONDS)
                for item in islice(job(predict), skip, None):
                    message = cloudpickle.dumps((item, self._meter.take()))
                    with self._meter.working(-1):
                        yield message
                    check()
            except Cancelled:
                return
            except Exception as error:
                yield cloudpickle.dumps((Failure(error), self._meter.take()))

    def _load(self, pickled_job: bytes, weights: list[Any]) -> tuple[Any, Any]:
        try:
            if weights and weights[0].hex() != self._own_weights:
                from models.serving import ModelServer

                server: Any = ModelServer(pickle.loads(ray.get(weights[0])), gpu=False, half=self._half)
                self._own_weights, self._own_server = weights[0].hex(), server
            return cloudpickle.loads(pickled_job), self._own_server
        except Exception as error:  # the node's fault or the model's, so no part of the job is to blame
            cause = f"{type(error).__name__}: {error}"
            raise CrewError(
                f"the worker on {ray.util.get_node_ip_address()} cannot load its work: {cause}"
            ) from error
        finally:
            if not gc.isenabled():
                gc.freeze()
                gc.set_threshold(10_000)  # a search keeps many small objects, and few of them in circles
                gc.enable()


class _Caller:
    """A job's link to whichever model actor the driver names. It asks again if that one is lost."""

    def __init__(self, address: Callable[[], link.Address | None], check: Callable[[], None]) -> None:
        self._address, self._check = address, check
        self._link: link.Link | None = None

    def answer(self, features: link.Rows) -> link.Answer:
        failing_since: dict[link.Address, float] = {}
        while True:
            if address := self._address():
                try:
                    if not self._link or self._link.address != address:
                        self.close()
                        self._link = link.Link(address)
                    return self._link.answer(features)
                except OSError as error:
                    self.close()
                    since = failing_since.setdefault(address, time.monotonic())
                    if time.monotonic() - since > UNREACHABLE_SECONDS:
                        where = f"{address.host}, port {address.port}"
                        raise CrewError(f"cannot reach the model actor at {where}: {error}") from error
                    if len(failing_since) >= MOST_MODELS_TRIED:
                        raise CrewError(f"the model actor died {MOST_MODELS_TRIED} times in a row") from error
            time.sleep(0.02)
            self._check()

    def close(self) -> None:
        if self._link:
            self._link.close()
        self._link = None
