"""The policy of "Follow The Rules" (arXiv 2209.13737), for any network.

It values a leaf by a *cost map*: how often pilots were seen in that cell, at that height, track and wind.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.world import FlightWorld
from planner.policies.network import CachedEvaluator, NetworkPolicy, observed_tracks
from planner.search import Evaluate, softmax
from planner.task.player import Predict
from planner.units import FOOT

CELL_KM, LEVELS, DIRECTIONS = 0.1, 5, 8
LEVEL_KM = FOOT  # a thousand feet in km, to the last bit
_EDGE = round(RING_KM / CELL_KM) + 1  # cells from the origin to beyond the ring
_SHAPE = (2 * _EDGE + 1, 2 * _EDGE + 1, LEVELS, DIRECTIONS, 2)
FULL_SHARE = 1e-4
"""A cell with this share of the samples is worth 1. The paper's limit is 200, of about two million."""
_WIDEST_MARGIN = 1e6  # stands in for infinity, which has no direction to normalise

CostMap = NDArray[np.int32]
"""(2, N): the cells that were visited, in order, and their visits up to the limit."""


@dataclass(frozen=True)
class PaperPolicy:
    """Gives the prior `P`, the leaf's value, and `huct * H`, which the search adds to an action's score."""

    network: NetworkPolicy
    cost_map: CostMap | None
    """Without one, a leaf's value is the network's, which must then have one."""
    huct: float

    def evaluator(self, world: FlightWorld, predict: Predict) -> Evaluate:
        evaluate = partial(self._evaluate, world, predict)
        return CachedEvaluator(evaluate) if self.network.design else evaluate

    def _evaluate(self, world: FlightWorld, predict: Predict, states: NDArray) -> tuple[NDArray, ...]:
        logits, values = self.network.evaluate(world, predict, states)
        if self.cost_map is not None:
            # The runway in use stands for the wind, as pilots land into it.
            values = cost_map_values(self.cost_map, observed_tracks(states), tailwind=states[:, s.ALONG] < 0)
        if not self.huct:
            return logits, values, np.zeros_like(logits)
        heuristic = stl_heuristic(world, states)
        # Taking off its mean changes no ranking, and leaves float32 the digits for the values added to it.
        return logits, values, np.pad(self.huct * (heuristic - 1 / len(world.dynamics)), ((0, 0), (0, 1)))


def stl_heuristic(world: FlightWorld, states: NDArray) -> NDArray:
    """`H` (B, A): a softmax of the L2-normalised robustness of the path so far and then each action."""
    actions = len(world.dynamics)
    after = world.step(states.repeat(actions, axis=0), np.tile(np.arange(actions), len(states))).states
    margins = np.nan_to_num(world.rulebook.robustness(after).astype(float), nan=-np.inf)
    margins = margins.clip(-_WIDEST_MARGIN, _WIDEST_MARGIN).reshape(len(states), actions)
    return softmax(margins / np.linalg.norm(margins, axis=1, keepdims=True).clip(min=1e-30))


def fit_cost_map(tracks: Iterable[tuple[NDArray, NDArray, NDArray]]) -> CostMap:
    """Each track is its positions (T, 3), its velocity (T, 2), and where the wind blew toward +x (T,)."""
    cells = [
        _cells(points, *rest)[np.hypot(points[:, 0], points[:, 1]) < RING_KM] for points, *rest in tracks
    ]
    visited, visits = np.unique(np.concatenate(cells), return_counts=True)
    return np.array([visited, np.minimum(visits, np.ceil(FULL_SHARE * visits.sum()))], np.int32)


def check_cost_map(cost_map: NDArray) -> None:
    is_table = cost_map.dtype == np.int32 and cost_map.ndim == 2 and len(cost_map) == 2 and cost_map.size
    if not (is_table and (np.diff(cost_map[0]) > 0).all() and (cost_map[1] > 0).all()):
        raise ValueError("the cost map is no table of cells and visits")


def cost_map_values(cost_map: CostMap, tracks: NDArray, tailwind: NDArray) -> NDArray:
    """(B,), from 0 to 1: the mean along `tracks` (B, T, 3). `tailwind` (B,) is wind toward +x."""
    cells = _cells(tracks[:, 1:], np.diff(tracks, axis=1), tailwind[:, np.newaxis])
    visited, visits = cost_map
    at = np.minimum(np.searchsorted(visited, cells.astype(visited.dtype)), len(visited) - 1)
    return np.where(visited[at] == cells, visits[at], 0).mean(axis=1) / visits.max()


def _cells(points: NDArray, velocity: NDArray, tailwind: NDArray) -> NDArray:
    x, y, level = np.moveaxis(np.rint(points / (CELL_KM, CELL_KM, LEVEL_KM)).astype(int), -1, 0)
    direction = np.rint(np.arctan2(velocity[..., 1], velocity[..., 0]) * DIRECTIONS / (2 * np.pi)).astype(int)
    index = (x + _EDGE, y + _EDGE, level, direction % DIRECTIONS, tailwind.astype(int))
    return np.asarray(np.ravel_multi_index(index, _SHAPE, mode="clip"))
