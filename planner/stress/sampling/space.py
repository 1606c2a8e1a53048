"""The space that is searched: a point holds all the chance of one episode, as standard normal numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

MOST_BINS = 340
"""The most bins that all the channels may have together."""


class Trials(NamedTuple):
    """What became of some points. Each member is indexed by the episode's number."""

    failed: pd.Series
    """The episode's failed flights, as a share of the flights of an average episode."""
    margins: pd.DataFrame
    """A column for each way to fail, which is negative if it did so, and NaN if it could not."""
    moments: pd.DataFrame
    """The step that decided each margin."""


Fly = Callable[[NDArray, NDArray], Trials]
"""Flies points (N, width). It is also told how much likelier each is in a plain run than as drawn."""


@dataclass(frozen=True)
class Space:
    """A point is a seed, then `fixed` numbers, then `channels` of noise with a number for each step.

    The seed stands for all chance that cannot be steered: a small change in it changes everything.
    Learning sees only a point's *outline*: its fixed numbers, and its noise summed in bins of several steps.
    """

    fixed: int
    channels: int = 0
    steps: int = 0

    @property
    def span(self) -> int:
        """The steps in a bin."""
        most = max(MOST_BINS // max(self.channels, 1), 1)
        return max(ceil(self.steps / most), 1)

    @property
    def bins(self) -> int:
        return max(ceil(self.steps / self.span), 1)

    @property
    def width(self) -> int:
        return 1 + self.fixed + self.channels * self.bins * self.span

    @property
    def blocks(self) -> list[slice]:
        """The parts of an outline: first the fixed numbers, and then each channel."""
        ends = (self.fixed + channel * self.bins for channel in range(self.channels + 1))
        return [slice(*each) for each in pairwise([0, *ends])]

    def bin_of(self, steps: NDArray) -> NDArray:
        return (steps // self.span).clip(0, self.bins - 1).astype(int)

    def draw(self, count: int, rng: np.random.Generator) -> NDArray:
        return rng.standard_normal((count, self.width), np.float32)

    def parts(self, points: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Whole seeds (N,), the fixed numbers (N, fixed), and the noise (N, channels, steps)."""
        noise = self._binned(points).reshape(len(points), self.channels, self.bins * self.span)
        return points[:, 0].view(np.uint32), points[:, 1 : 1 + self.fixed], noise[..., : self.steps]

    def plain_outlines(self, count: int, rng: np.random.Generator) -> NDArray:
        """Draw the outlines (N, fixed + channels * bins) of plain points, which are standard normal."""
        return rng.standard_normal((count, self.blocks[-1].stop), np.float32)

    def filled_in(self, outlines: NDArray, rng: np.random.Generator) -> NDArray:
        """Draw whole points that have these outlines. All that an outline leaves open is drawn plain."""
        points = self.draw(len(outlines), rng)
        noise = self._binned(points)
        noise = noise - noise.mean(axis=2, keepdims=True)
        noise = noise + outlines[:, self.fixed :, np.newaxis] / sqrt(self.span)
        return np.hstack([points[:, :1], outlines[:, : self.fixed], noise.reshape(len(points), -1)])

    def rolled(self, outlines: NDArray, bins: NDArray) -> NDArray:
        """Delay each outline's noise by its number of `bins`. What passes the end wraps around."""
        if not self.channels:
            return outlines
        noise = outlines[:, self.fixed :].reshape(len(outlines), self.channels, self.bins)
        sources = (np.arange(self.bins) - bins[:, np.newaxis, np.newaxis]) % self.bins
        noise = np.take_along_axis(noise, sources, axis=2)
        return np.hstack([outlines[:, : self.fixed], noise.reshape(len(outlines), self.channels * self.bins)])

    def _binned(self, points: NDArray) -> NDArray:
        return points[:, 1 + self.fixed :].reshape(len(points), self.channels * self.bins, self.span)
