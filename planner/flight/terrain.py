"""The ground around an airport, as a grid of heights in the airport's frame."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.compiled import compiled

FORMAT = 1
CELL_KM, REACH_KM = 0.03, 9.6
"""The spacing of the grid, and how far it runs from the origin along each axis: a little past the ring."""
POSTS = 2 * round(REACH_KM / CELL_KM) + 1
AXIS_KM = np.linspace(-REACH_KM, REACH_KM, POSTS)
"""The `x` of each column of the grid, and the `y` of each row."""


@dataclass(frozen=True, eq=False)
class Terrain:
    metres: NDArray[np.int16]
    """(POSTS, POSTS): the ground's height above the field, with a row for each `y`."""

    def ground(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The ground's height above the field in km, shaped like `x` and `y`."""
        x, y = (np.array(each, float, order="C") for each in np.broadcast_arrays(x, y))
        heights = np.empty(x.shape)
        _interpolate(self.metres, x.ravel(), y.ravel(), heights.ravel())
        return heights

    def highest_near(self, x: NDArray, y: NDArray, km: float) -> NDArray[np.float64]:
        """The highest ground, in km above the field, in the square that reaches `km` from each point."""
        from scipy.ndimage import maximum_filter

        highest = maximum_filter(self.metres, size=2 * round(km / CELL_KM) + 1)
        return Terrain(highest).ground(x, y)

    def record(self) -> dict[str, Any]:
        """The terrain as run.json stores it. Steps between neighbours compress far better than heights."""
        steps = np.diff(self.metres, axis=1, prepend=0).astype("<i2")
        return {"format": FORMAT, "steps": base64.b64encode(zlib.compress(steps.tobytes())).decode()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Terrain:
        steps = np.frombuffer(zlib.decompress(base64.b64decode(record["steps"])), "<i2")
        return cls(steps.reshape(POSTS, POSTS).cumsum(axis=1, dtype=np.int16))


@compiled
def _interpolate(metres: NDArray, xs: NDArray, ys: NDArray, heights: NDArray) -> None:
    """Fill in `heights`, in km, from the four posts around each point. The grid's edge goes on for ever."""
    for at in range(len(xs)):
        if not np.isfinite(xs[at] + ys[at]):
            heights[at] = np.nan
            continue
        column = min(max((xs[at] + REACH_KM) / CELL_KM, 0.0), POSTS - 1.0)
        row = min(max((ys[at] + REACH_KM) / CELL_KM, 0.0), POSTS - 1.0)
        left, low = min(int(column), POSTS - 2), min(int(row), POSTS - 2)
        along, up = column - left, row - low
        below = metres[low, left] * (1 - along) + metres[low, left + 1] * along
        above = metres[low + 1, left] * (1 - along) + metres[low + 1, left + 1] * along
        heights[at] = (below * (1 - up) + above * up) / 1000
