"""The forward pass in torch, for any kind of network and any device: float32 rows in and out."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Protocol, cast

import numpy as np
import torch
from numpy.typing import NDArray

from models.network import PolicyValueNetwork, Weights
from models.paths.design import design_of
from models.paths.network import PathNetwork

__all__ = ["FrozenNetwork"]

Rows = NDArray[np.float32]

TILE_ROWS = {"cpu": 256, "cuda": 4096}  # of the policy and value network


class TilePass(Protocol):
    inputs: int
    outputs: int
    tile: int

    def __call__(self, values: torch.Tensor, out: torch.Tensor) -> None:
        """Write the outputs for `values` (tile, inputs) into `out` (tile, outputs)."""


class MlpPass:
    """Spelled out, since calls through the network's modules would add a sixth."""

    def __init__(self, weights: Weights, device: torch.device, dtype: torch.dtype) -> None:
        network = PolicyValueNetwork.from_weights(weights).to(device, dtype).requires_grad_(False)
        linears = cast(Iterable[torch.nn.Linear], network.layers)
        layers = [(layer.bias, layer.weight.T.contiguous()) for layer in linears]
        *self._hidden, self._last = layers
        self.inputs, self.outputs, self.tile = len(layers[0][1]), len(layers[-1][0]), TILE_ROWS[device.type]

    def __call__(self, values: torch.Tensor, out: torch.Tensor) -> None:
        for bias, matrix in self._hidden:
            values = torch.addmm(bias, values, matrix).relu_()
        bias, matrix = self._last
        torch.addmm(bias, values, matrix, out=out)


class PathPass:
    def __init__(self, weights: Weights, device: torch.device) -> None:
        self._network = PathNetwork.from_weights(weights).to(device).requires_grad_(False)
        design = self._network.design
        self.inputs, self.outputs = design.inputs, design.outputs
        # A TCN's row costs up to a millisecond of a core, so it can afford little padding.
        self.tile = 512 if device.type == "cuda" else 16 if design.channels > 128 else 64

    def __call__(self, values: torch.Tensor, out: torch.Tensor) -> None:
        out.copy_(self._network(values))


class FrozenNetwork:
    """The forward pass of whatever network `weights` describes, computed on `device` in `dtype`.

    Matrix kernels round differently for different shapes, so the network only ever sees one: `tile` rows.
    A row's result is then the same to the bit whatever its neighbours, its position or its batch's size.
    """

    def __init__(self, weights: Weights, device: str = "cpu", dtype: torch.dtype = torch.float32) -> None:
        """A path network keeps float32 whatever the `dtype`: its rows are positions, where metres count."""
        self._device, paths = torch.device(device), design_of(weights) is not None
        self._dtype = torch.float32 if paths else dtype
        self._pass: TilePass = (
            PathPass(weights, self._device) if paths else MlpPass(weights, self._device, dtype)
        )
        self.inputs, self.outputs, self.tile = self._pass.inputs, self._pass.outputs, self._pass.tile

    def __call__(self, *batches: Rows) -> Rows:
        """The rows of all `batches` in order, each (B, inputs), to (sum of B, outputs)."""
        rows, tile = sum(map(len, batches)), self.tile
        pinned = self._device.type == "cuda"  # page-locked, so that the copies run at the bus's speed
        # Torch allocates these, because kernels also depend on the alignment of their operands.
        padded = torch.zeros(rows + -rows % tile, self.inputs, dtype=torch.float32, pin_memory=pinned)
        np.concatenate(batches, out=padded.numpy()[:rows])
        inputs = padded.to(self._device, non_blocking=pinned).to(self._dtype)
        outputs = inputs.new_empty(len(padded), self.outputs)
        for start in range(0, rows, tile):
            self._pass(inputs[start : start + tile], outputs[start : start + tile])
        answers = outputs[:rows].float()
        if pinned:
            answers = torch.empty(answers.shape, dtype=torch.float32, pin_memory=True).copy_(answers)
        return answers.numpy()
