"""The forward pass in torch, for any kind of network and any device: float32 rows in and out."""

from functools import partial

import numpy as np
import torch

from models.gpu import GpuPipeline
from models.network import Network, build
from models.paths.network import PathNetwork
from models.weights import PathPredictor, Perceptron, Rows, Weights


class FrozenNetwork:
    """The forward pass of the architecture that `weights` state, on `device`; with `half`, in 16 bits.

    Matrix kernels round differently for different shapes, so the network only ever sees one: `tile` rows.
    A row's result is then the same to the bit whatever its neighbours, its position or its batch's size.
    """

    def __init__(self, weights: Weights, device: str = "cpu", half: bool = False) -> None:
        network = build_any(weights).eval().requires_grad_(False)
        self.inputs, self.outputs, self.tile = network.inputs, network.outputs, _tile_rows(network, device)
        # A path network's rows are positions, and 16 bits would move them by metres.
        dtype = torch.float16 if half and not isinstance(network, PathNetwork) else torch.float32
        self._forward = partial(_tile_by_tile, network.to(device, dtype), dtype, self.tile)
        is_perceptron = weights.architecture == Perceptron()
        if is_perceptron:  # weights stored column by column multiply faster, though they round differently
            for parameter in network.parameters():
                parameter.data = parameter.t().contiguous().t()
        self._gpu = None
        if device == "cuda":  # other networks may branch or copy from the CPU, which a graph cannot hold
            self._gpu = GpuPipeline(self._forward, self.inputs, self.outputs, self.tile, graphs=is_perceptron)

    def __call__(self, *batches: Rows) -> Rows:
        """The rows of all `batches` in order, each (B, inputs), to (sum of B, outputs)."""
        if self._gpu:
            return self._gpu(np.concatenate(batches))
        rows = sum(map(len, batches))
        # Torch allocates these, because kernels also depend on the alignment of their operands.
        padded = torch.zeros(rows + -rows % self.tile, self.inputs, dtype=torch.float32)
        np.concatenate(batches, out=padded.numpy()[:rows])
        self._forward(padded, answers := padded.new_empty(len(padded), self.outputs))
        return answers.numpy()[:rows]


def build_any(weights: Weights) -> Network:
    """The network that `weights` state, whether it gives a policy and a value or predicts paths."""
    return PathNetwork.from_weights(weights) if weights.architecture == PathPredictor() else build(weights)


def _tile_rows(network: Network, device: str) -> int:
    """How many rows the network sees at once."""
    if device == "cuda":
        return 512
    if isinstance(network, PathNetwork):  # a TCN's row costs up to a millisecond, so padding is dear
        return 16 if network.design.channels > 128 else 64
    return 256


def _tile_by_tile(
    network: Network, dtype: torch.dtype, tile: int, rows: torch.Tensor, answers: torch.Tensor
) -> None:
    for start in range(0, len(rows), tile):
        answers[start : start + tile] = network(rows[start : start + tile].to(dtype))
