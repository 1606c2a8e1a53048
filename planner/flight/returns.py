"""A flight's return: goal x rules x likeness x time, each from 0 to 1.

The factors multiply, so no cost along the way can make giving up better than going on.
"""

from __future__ import annotations

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

BROKEN_RULE = 0.02
"""The factor for each rule that is broken."""
TIME_COST = float(os.environ.get("TC", 0.0003))
"""For each second."""
UNUSUAL_COST = float(os.environ.get("UC", 0.004))
"""For each second in air that pilots never use."""
CHANGE_COST = float(os.environ.get("CC", 0.004))
"""For a change of manoeuvre of size 1."""
ABRUPT_CHANGE = 1.5
_UNIT_CHANGE = np.array([10.0, 4.0, 2.5])  # of airspeed, turn and climb


def time_factor(seconds: ArrayLike) -> NDArray:
    return np.exp(-TIME_COST * np.asarray(seconds))


def rules_factor(broken: ArrayLike) -> NDArray:
    return np.exp(np.log(BROKEN_RULE) * np.asarray(broken))


def likeness_factor(usualness: NDArray, seconds: ArrayLike, change: ArrayLike = 0.0) -> NDArray:
    """For `seconds` in air of that usualness, after a `change` of manoeuvre."""
    return np.exp(-UNUSUAL_COST * (1 - usualness) * seconds - CHANGE_COST * np.square(change))


def change_of_manoeuvre(before: NDArray, after: NDArray) -> NDArray:
    """The size (N,) of the change between rates (N, 3). 1 is about 20 kt, 15 degrees of bank or 500 ft/min."""
    return np.sqrt(np.square(after - before) @ _UNIT_CHANGE**-2)
