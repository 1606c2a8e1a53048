"""A network as plain data: its parameters, and the architecture that says what they compute."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn

Rows = NDArray[np.float32]
Arrays = Mapping[str, NDArray[np.float32]]
DESIGN_PREFIX = "design."  # of the arrays that hold a path network's sizes


class Weights(dict[str, NDArray[np.float32]]):
    """Parameters by name, as NumPy arrays, which any machine can receive, with or without CUDA."""

    def __init__(self, arrays: Arrays, architecture: Architecture) -> None:
        super().__init__(arrays)
        self.architecture = architecture

    def __or__(self, changes: Arrays) -> Weights:  # type: ignore[override]
        return Weights({**self, **changes}, self.architecture)

    def copy(self) -> Weights:
        return self | {}

    @property
    def size(self) -> int:
        """The number of weights, which is about the number of multiply-adds that a row takes."""
        return sum(array.size for array in self.values())


@dataclass(frozen=True)
class Perceptron:
    """Dense layers, with a ReLU between each and the next."""

    @property
    def statement(self) -> dict[str, Any]:
        return {"name": "relu-perceptron"}

    @staticmethod
    def layers(arrays: Arrays) -> list[tuple[Rows, Rows]]:
        """Each layer's weight (outputs, inputs) and bias (outputs,)."""
        names = [(f"layers.{index}.weight", f"layers.{index}.bias") for index in range(len(arrays) // 2)]
        if not names or arrays.keys() != {name for layer in names for name in layer}:
            raise ValueError("a perceptron's weights are layers.N.weight and layers.N.bias, for N from 0")
        return [(arrays[weight], arrays[bias]) for weight, bias in names]

    @staticmethod
    def weights(layers: list[tuple[Rows, Rows]]) -> Weights:
        """The inverse of `layers`."""
        arrays: dict[str, Rows] = {}
        for index, (weight, bias) in enumerate(layers):
            arrays |= {f"layers.{index}.weight": weight, f"layers.{index}.bias": bias}
        return Weights(arrays, Perceptron())


@dataclass(frozen=True)
class PathPredictor:
    """The networks of `models.paths`."""

    @property
    def statement(self) -> dict[str, Any]:
        return {"name": "path-predictor"}


@dataclass(frozen=True)
class OwnModule:
    """A user's `module(features, actions)`, which maps features to logits (B, actions) and values (B,)."""

    module: type[nn.Module]
    features: int
    actions: int

    NAME = "own-module"

    @property
    def statement(self) -> dict[str, Any]:
        sizes = {"features": self.features, "actions": self.actions}
        return {"name": self.NAME, "class": self.module.__name__, **sizes}


Architecture = Perceptron | PathPredictor | OwnModule
"""Says what weights compute. Actors are sent the object, but a file holds only its `statement`."""


def stated(weights: Arrays) -> Weights:
    """Give `weights` an architecture. A plain dict is taken for one of our networks, with a warning."""
    if isinstance(weights, Weights):
        return weights
    architecture = (
        PathPredictor() if any(name.startswith(DESIGN_PREFIX) for name in weights) else Perceptron()
    )
    warnings.warn(
        f"these weights state no architecture, so they run as a {architecture.statement['name']}; "
        "state one with models.weights.Weights(arrays, architecture)",
        stacklevel=3,
    )
    return Weights(weights, architecture)
