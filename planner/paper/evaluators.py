"""The paper's evaluator, for any network; and the standard one, for a network that predicts paths."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cluster.link import Predict
from models.paths.design import Design
from planner.flight import state as s
from planner.flight.observation import observe
from planner.flight.pilot import Pilot
from planner.flight.world import FlightWorld
from planner.paper.cost_map import CostMap, worth
from planner.paper.prior import observed_tracks, path_logits
from planner.search import Evaluate, softmax

_WIDEST_MARGIN = 1e6  # stands in for infinity, which has no direction to normalise
REMEMBERED = 2**15


@dataclass(frozen=True)
class PaperPilot:
    """The prior `P`, the leaf's value, and `huct * H`, which the search adds to its selection score."""

    world: FlightWorld
    predict: Predict
    design: Design | None
    """None for a policy and value network."""
    cost_map: CostMap | None
    """Without one, a leaf's value is the network's, which must then have one."""
    huct: float

    def __call__(self, states: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        if self.design:
            logits = path_logits(self.world, self.design, self.predict, states)
        else:
            outputs = self.predict(observe(states))
            logits, values = outputs[:, :-1], np.exp(-np.logaddexp(0, -outputs[:, -1]))
        if self.cost_map is not None:
            # The runway in use stands for the wind, as pilots land into it.
            values = worth(self.cost_map, observed_tracks(states), tailwind=states[:, s.ALONG] < 0)
        if not self.huct:
            return logits, values, np.zeros_like(logits)
        heuristic = stl_heuristic(self.world, states)
        # Less its mean the term ranks the actions alike, and float32 keeps the digits that Q adds to it.
        return logits, values, self.huct * (heuristic - 1 / len(self.world.primitives))


def stl_heuristic(world: FlightWorld, states: NDArray) -> NDArray:
    """`H` (B, A): a softmax of the L2-normalised robustness of the path so far and then each action."""
    actions = len(world.primitives)
    after = world.step(states.repeat(actions, axis=0), np.tile(np.arange(actions), len(states))).states
    margins = np.nan_to_num(world.rulebook.robustness(after).astype(float), nan=-np.inf)
    margins = margins.clip(-_WIDEST_MARGIN, _WIDEST_MARGIN).reshape(len(states), actions)
    return softmax(margins / np.linalg.norm(margins, axis=1, keepdims=True).clip(min=1e-30))


@dataclass(frozen=True)
class PathPilot:
    """A path network has no value, so under the standard search all of a leaf's comes from the guidance."""

    world: FlightWorld
    predict: Predict
    design: Design
    pattern_guidance: float
    own_guidance: float

    def __call__(self, states: NDArray) -> tuple[NDArray, ...]:
        outputs = np.pad(path_logits(self.world, self.design, self.predict, states), ((0, 0), (0, 1)))
        return Pilot(self.world, lambda _: outputs, self.pattern_guidance, self.own_guidance)(states)


class Remembering:
    """An evaluator that keeps its last answers, because flights from one start meet the same states."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self._recent: dict[bytes, tuple[NDArray, ...]] = {}
        self._older = self._recent.copy()

    def __call__(self, states: NDArray) -> tuple[NDArray, ...]:
        if len(self._recent) > REMEMBERED:
            self._recent, self._older = {}, self._recent
        keys = [state.tobytes() for state in states]
        self._recent.update({key: self._older[key] for key in keys if key in self._older})
        new = {key: row for row, key in enumerate(keys) if key not in self._recent}
        if new:
            answers = self._evaluate(states[list(new.values())])
            self._recent.update(zip(new, zip(*answers, strict=True), strict=True))
        return tuple(np.array(part) for part in zip(*map(self._recent.__getitem__, keys), strict=True))
