"""Answer many callers with one network, merging the requests that are waiting into one pass."""

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

from models.dense import Dense
from models.devices import choose_device
from models.weights import Arrays, Perceptron, Rows, Weights, stated

MOST_MERGED_ROWS = 2**16  # bounds the memory of a pass, however many callers wait


class Frozen(Protocol):
    """A network that only answers. A row's result is the same to the bit, whatever else is in its batch."""

    inputs: int
    outputs: int

    def __call__(self, *batches: Rows) -> Rows:
        """The rows of all `batches` in order, each (B, inputs), to (sum of B, outputs)."""


def freeze(weights: Weights, device: str = "cpu", half: bool = False) -> Frozen:
    """The fastest forward pass for the architecture that `weights` state."""
    if device == "cpu" and not half and weights.architecture == Perceptron():
        return Dense(Perceptron.layers(weights))
    from models.inference import FrozenNetwork  # imports torch, which takes seconds

    return FrozenNetwork(weights, device, half)


class Answer(NamedTuple):
    outputs: Rows
    waited: float
    """Seconds in the queue."""
    computed: float
    """This request's share of the seconds of its pass."""
    pass_rows: int
    """The rows of all the requests in its pass."""


class _Request(NamedTuple):
    features: Rows
    queued: float
    reply: Future[Answer]


class ModelServer:
    """A network that any number of threads may call at once.

    Requests that wait at the same time are answered in one *pass*. A row's result is the same to the bit,
    whatever else is in its pass.
    """

    def __init__(self, weights: Arrays, gpu: bool = True, half: bool = False) -> None:
        """Run on CUDA if `gpu` allows it and torch finds a GPU, else on the CPU; with `half`, in 16 bits."""
        self.device = choose_device(gpu)
        self._half = half
        # One thread makes all CUDA calls, because torch keeps a cuBLAS workspace for each thread that does.
        self._gpu_thread = ThreadPoolExecutor(1, "gpu") if self.device == "cuda" else None
        self._waiting: deque[_Request] = deque()
        self._turn = threading.Lock()
        self.set_weights(stated(weights))  # stated here, so that a warning names the caller's line

    def __reduce__(self) -> tuple[type, tuple]:
        """A copy is a new server of the same weights."""
        return ModelServer, (self._weights, self.device == "cuda", self._half)

    def set_weights(self, weights: Arrays) -> None:
        """Use `weights` from the next pass on."""
        network = self._on_device(freeze, stated(weights), self.device, self._half)
        with self._turn:
            self._network, self._weights = network, weights

    def predict(self, features: Rows) -> Rows:
        """Features (B, F) to the network's outputs (B, A + 1)."""
        return self.answer(features).outputs

    def answer(self, features: Rows) -> Answer:
        """Do as `predict` does, and also say how long the request waited and took."""
        width = self._network.inputs
        if features.ndim != 2 or features.shape[1] != width:
            raise ValueError(f"the network takes (rows, {width}) features, not {features.shape}")
        request = _Request(features, time.perf_counter(), Future())
        self._waiting.append(request)
        # Whoever gets the turn answers those who have queued up, so no timer or extra thread is needed.
        with self._turn:
            while not request.reply.done():
                self._answer_waiting()
        return request.reply.result()

    def _answer_waiting(self) -> None:
        requests = [self._waiting.popleft()]
        rows = len(requests[0].features)
        while self._waiting and rows + len(self._waiting[0].features) <= MOST_MERGED_ROWS:
            requests.append(self._waiting.popleft())
            rows += len(requests[-1].features)
        began = time.perf_counter()
        try:
            outputs = self._forward([request.features for request in requests])
        except BaseException as error:
            for request in requests:
                request.reply.set_exception(error)
            return
        seconds_a_row = (time.perf_counter() - began) / max(rows, 1)
        for features, queued, reply in requests:
            count = len(features)
            reply.set_result(Answer(outputs[:count], began - queued, seconds_a_row * count, rows))
            outputs = outputs[count:]

    def _forward(self, batches: list[Rows]) -> Rows:
        return self._on_device(self._network, *batches)

    def _on_device(self, work: Callable, *arguments: Any) -> Any:
        return self._gpu_thread.submit(work, *arguments).result() if self._gpu_thread else work(*arguments)
