"""The chance that an episode takes after its start is drawn, as standard normal numbers.

They come from a scenario's `seed`, unless it has the columns `draws` and `noise`, each an array a row.
That is how a search for failures steers them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

DRAWS, NOISE = "draws", "noise"
NoiseSource = int | NDArray
"""A seed, or the numbers themselves."""


class Chance(NamedTuple):
    """How many numbers one row of the scenarios takes."""

    draws: int = 0
    """The numbers that are drawn once, such as for a pilot's style."""
    channels: int = 0
    """The channels of noise. Each has a number for each of the `steps`, which are the signals' samples."""
    steps: int = 0
    early: int = 0
    """How many of the steps come before the episode begins."""


def noise_sources(scenarios: pd.DataFrame) -> list[NoiseSource]:
    return scenarios[NOISE if NOISE in scenarios else "seed"].tolist()


def noise_from(source: NoiseSource, channels: int, steps: int) -> NDArray:
    """The noise (channels, steps) of one row."""
    if isinstance(source, np.ndarray):
        return source.reshape(channels, steps).astype(float)
    return np.random.default_rng([source, 1]).standard_normal((channels, steps))
