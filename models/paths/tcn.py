"""A temporal convolutional network (Bai et al., arXiv 1803.01271), for tracks of a few samples."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

DROPOUT = 0.05


class CausalConvolution(nn.Module):
    """(T, B, inputs) to (T, B, outputs). A matrix product a tap, which skips the padding's zeros."""

    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int) -> None:
        super().__init__()
        bound = (inputs * kernel) ** -0.5
        taps = (torch.empty(inputs, outputs).uniform_(-bound, bound) for _ in range(kernel))
        self.taps, self.bias = nn.ParameterList(taps), nn.Parameter(torch.zeros(outputs))
        self._dilation = dilation

    def forward(self, samples: Tensor) -> Tensor:
        total = samples @ self.taps[0] + self.bias
        for tap in range(1, len(self.taps)):
            if (lag := tap * self._dilation) < len(samples):
                total = total + functional.pad(samples[:-lag] @ self.taps[tap], (0, 0, 0, 0, lag, 0))
        return total


class Level(nn.Module):
    def __init__(self, inputs: int, outputs: int, kernel: int, dilation: int) -> None:
        super().__init__()
        self.first = CausalConvolution(inputs, outputs, kernel, dilation)
        self.second = CausalConvolution(outputs, outputs, kernel, dilation)
        # Not a Linear: at a few channels its rounding depends on a row's place in the batch.
        self.shortcut = nn.Identity() if inputs == outputs else CausalConvolution(inputs, outputs, 1, 1)

    def forward(self, samples: Tensor) -> Tensor:
        hidden = functional.dropout(self.first(samples).relu(), DROPOUT, self.training)
        return self.second(hidden) + self.shortcut(samples)


class Tcn(nn.Module):
    """(B, T, widths[0]) to (B, T, widths[-1]), by levels whose dilations are 1, 2, 4 and so on."""

    def __init__(self, widths: tuple[int, ...], kernel: int) -> None:
        super().__init__()
        levels = (Level(*pair, kernel, 2**index) for index, pair in enumerate(pairwise(widths)))
        self.levels = nn.ModuleList(levels)

    def forward(self, samples: Tensor) -> Tensor:
        samples = samples.transpose(0, 1).contiguous()
        *hidden, output = self.levels
        for level in hidden:
            samples = level(samples).relu()
        # A ReLU here would soon leave many of the output level's few channels dead.
        return output(samples).transpose(0, 1)
