"""The policy and value network."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

Weights = dict[str, NDArray[np.float32]]
"""A network's parameters as NumPy arrays, which any machine can receive, with or without CUDA."""


class PolicyValueNetwork(nn.Module):
    """Features (batch, F) to (batch, A + 1): a logit for each action, then the logit of the value."""

    def __init__(self, features: int, hidden: tuple[int, ...], actions: int) -> None:
        super().__init__()
        widths = (features, *hidden, actions + 1)
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        *hidden, output = self.layers
        for layer in hidden:
            features = layer(features).relu_()
        return output(features)

    def weights(self) -> Weights:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    @classmethod
    def from_weights(cls, weights: Weights) -> PolicyValueNetwork:
        """The network whose shape and parameters are those of `weights`."""
        shapes = [weights[f"layers.{index}.weight"].shape for index in range(len(weights) // 2)]
        network = cls(shapes[0][1], tuple(shape[0] for shape in shapes[:-1]), shapes[-1][0] - 1)
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return network
