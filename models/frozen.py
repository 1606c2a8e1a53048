"""Choose the fastest forward pass for a network. Torch takes seconds to load, so it waits until needed."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from models.dense import Dense

__all__ = ["Frozen", "freeze"]

Rows = NDArray[np.float32]


class Frozen(Protocol):
    """A row's result is the same to the bit whatever its neighbours, its position or its batch's size."""

    inputs: int
    outputs: int

    def __call__(self, *batches: Rows) -> Rows:
        """The rows of all `batches` in order, each (B, inputs), to (sum of B, outputs)."""


def freeze(weights: dict[str, Rows], device: str = "cpu", half: bool = False) -> Frozen:
    """The forward pass of whatever network `weights` describes."""
    layers = [(f"layers.{index}.weight", f"layers.{index}.bias") for index in range(len(weights) // 2)]
    if device == "cpu" and not half and weights.keys() == {name for layer in layers for name in layer}:
        return Dense([(weights[weight], weights[bias]) for weight, bias in layers])

    import torch

    from models.inference import FrozenNetwork

    return FrozenNetwork(weights, device, torch.float16 if half else torch.float32)
