"""Policy and value networks: features (batch, F) to a logit for each action, then the value's logit."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Self

import torch
from torch import nn

from models.weights import Architecture, Arrays, OwnModule, Perceptron, Weights


class Network(nn.Module):
    """The base of every torch network here. It maps rows (batch, inputs) to rows (batch, outputs)."""

    def __init__(self, architecture: Architecture, inputs: int, outputs: int) -> None:
        super().__init__()
        self.architecture, self.inputs, self.outputs = architecture, inputs, outputs

    def weights(self) -> Weights:
        arrays = {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}
        return Weights(arrays, self.architecture)

    def loaded_with(self, arrays: Arrays) -> Self:
        """This network, with a copy of `arrays` as its parameters."""
        self.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return self


class PolicyValueNetwork(Network):
    """Dense layers, with a ReLU between each and the next."""

    def __init__(self, features: int, hidden: tuple[int, ...], actions: int) -> None:
        super().__init__(Perceptron(), features, actions + 1)
        widths = (features, *hidden, actions + 1)
        self.layers = nn.ModuleList(nn.Linear(*pair) for pair in pairwise(widths))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        *hidden, output = self.layers
        for layer in hidden:
            features = layer(features).relu_()
        return output(features)

    def weights(self) -> Weights:
        if type(self).forward is not PolicyValueNetwork.forward:
            raise TypeError(
                f"{type(self).__name__} has a forward pass of its own, which its weights would lose; "
                "make it the module of a models.weights.OwnModule"
            )
        return super().weights()

    @classmethod
    def from_weights(cls, weights: Arrays) -> PolicyValueNetwork:
        """The network whose shape and parameters are those of `weights`."""
        shapes = [weight.shape for weight, _ in Perceptron.layers(weights)]
        return cls(shapes[0][1], tuple(shape[0] for shape in shapes[:-1]), shapes[-1][0] - 1).loaded_with(
            weights
        )


class OwnNetwork(Network):
    """Lays the logits and the values of a user's module side by side."""

    def __init__(self, architecture: OwnModule) -> None:
        super().__init__(architecture, architecture.features, architecture.actions + 1)
        self.module = architecture.module(architecture.features, architecture.actions)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        answer, wanted = self.module(features), [(len(features), self.outputs - 1), (len(features),)]
        parts = answer if isinstance(answer, tuple | list) else [answer]
        if (shapes := [tuple(getattr(part, "shape", ())) for part in parts]) != wanted:
            raise ValueError(
                f"{type(self.module).__name__}.forward must return logits {wanted[0]} and values "
                f"{wanted[1]}, not {' and '.join(map(str, shapes))}"
            )
        return torch.column_stack(tuple(parts))


def build(weights: Weights) -> Network:
    """The policy and value network that `weights` state, with a copy of them. Raises unless they fit."""
    if isinstance(weights.architecture, OwnModule):
        return OwnNetwork(weights.architecture).loaded_with(weights)
    return PolicyValueNetwork.from_weights(weights)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draws in this block follow `seed`, and leave torch's own generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        yield
