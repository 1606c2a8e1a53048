"""Answer many callers with one network, merging the requests that are waiting into one pass."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray

from models.network import PolicyValueNetwork, Weights

__all__ = ["ModelServer"]

Rows = NDArray[np.float32]

# Matrix kernels round differently for different shapes, so the network only ever sees one: a tile.
TILE_ROWS = {"cpu": 256, "cuda": 4096}


class ModelServer:
    """A network that any number of threads may call at once.

    A row's result is the same to the bit whatever its neighbours, its position or its batch's size.
    """

    def __init__(self, weights: Weights, gpu: bool = True) -> None:
        """Run on CUDA if `gpu` allows it and torch finds a GPU, else on the CPU."""
        self.device = "cuda" if gpu and torch.cuda.is_available() else "cpu"
        self._waiting: deque[tuple[Rows, Future[Rows]]] = deque()
        self._turn = threading.Lock()
        self.set_weights(weights)

    def set_weights(self, weights: Weights) -> None:
        """Use `weights` from the next pass on."""
        network = PolicyValueNetwork.from_weights(weights).to(self.device).requires_grad_(False)
        linears = cast(Iterable[torch.nn.Linear], network.layers)
        layers = [(layer.bias, layer.weight.T.contiguous()) for layer in linears]
        with self._turn:
            self._layers = layers
            self._inputs = len(layers[0][1])

    def predict(self, features: Rows) -> Rows:
        """Features (B, F) to the network's outputs (B, A + 1)."""
        if features.ndim != 2 or features.shape[1] != self._inputs:
            raise ValueError(f"the network takes (rows, {self._inputs}) features, not {features.shape}")
        reply: Future[Rows] = Future()
        self._waiting.append((features, reply))
        # Whoever gets the turn answers everyone who has queued up, so no timer or extra thread is needed.
        with self._turn:
            if not reply.done():
                self._answer_waiting()
        return reply.result()

    def _answer_waiting(self) -> None:
        requests = [self._waiting.popleft() for _ in range(len(self._waiting))]
        try:
            outputs = self._forward([features for features, _ in requests])
        except BaseException as error:
            for _, reply in requests:
                reply.set_exception(error)
            return
        for features, reply in requests:
            reply.set_result(outputs[: len(features)])
            outputs = outputs[len(features) :]

    def _forward(self, batches: list[Rows]) -> Rows:
        """The outputs for the rows of all `batches` in order, followed by those for the padding."""
        rows, tile = sum(map(len, batches)), TILE_ROWS[self.device]
        *hidden, (last_bias, last_matrix) = self._layers
        # Torch allocates these, because kernels also depend on the alignment of their operands.
        padded = torch.zeros(rows + -rows % tile, self._inputs, dtype=torch.float32)
        outputs = last_bias.new_empty(len(padded), len(last_bias))
        np.concatenate(batches, out=padded.numpy()[:rows])
        inputs = padded.to(self.device)
        # The network's forward(), spelled out: calls through its modules would add a sixth to the cost.
        for start in range(0, rows, tile):
            values = inputs[start : start + tile]
            for bias, matrix in hidden:
                values = torch.addmm(bias, values, matrix).relu_()
            torch.addmm(last_bias, values, last_matrix, out=outputs[start : start + tile])
        return outputs.cpu().numpy()
