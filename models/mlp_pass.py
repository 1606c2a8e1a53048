"""The policy and value network's forward pass, spelled out: calls through its modules would add a sixth."""

from __future__ import annotations

from collections.abc import Iterable
from typing import cast

import torch

from models.network import PolicyValueNetwork, Weights

TILE_ROWS = {"cpu": 256, "cuda": 4096}


class MlpPass:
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
