"""Any kind of network, frozen for answering: rows of float32 in, rows of float32 out."""

from __future__ import annotations

from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from models.mlp_pass import MlpPass
from models.network import Weights

__all__ = ["FrozenNetwork"]

Rows = NDArray[np.float32]


class TilePass(Protocol):
    inputs: int
    outputs: int
    tile: int

    def __call__(self, values: torch.Tensor, out: torch.Tensor) -> None:
        """Write the outputs for `values` (tile, inputs) into `out` (tile, outputs)."""


class FrozenNetwork:
    """The forward pass of whatever network `weights` describes, computed on `device` in `dtype`.

    Matrix kernels round differently for different shapes, so the network only ever sees one: `tile` rows.
    A row's result is then the same to the bit whatever its neighbours, its position or its batch's size.
    """

    def __init__(self, weights: Weights, device: str = "cpu", dtype: torch.dtype = torch.float32) -> None:
        self._device, self._dtype = torch.device(device), dtype
        self._pass: TilePass = MlpPass(weights, self._device, dtype)
        self.inputs, self.outputs, self.tile = self._pass.inputs, self._pass.outputs, self._pass.tile

    def __call__(self, *batches: Rows) -> Rows:
        """The rows of all `batches` in order, each (B, inputs), to (sum of B, outputs)."""
        rows, tile = sum(map(len, batches)), self.tile
        # Torch allocates these, because kernels also depend on the alignment of their operands.
        padded = torch.zeros(rows + -rows % tile, self.inputs, dtype=torch.float32)
        np.concatenate(batches, out=padded.numpy()[:rows])
        inputs = padded.to(self._device, self._dtype)
        outputs = inputs.new_empty(len(padded), self.outputs)
        for start in range(0, rows, tile):
            self._pass(inputs[start : start + tile], outputs[start : start + tile])
        return outputs[:rows].to("cpu", torch.float32).numpy()
