"""The standard policy for flights: a network gives the search its prior and its value.

A network either gives both itself, or predicts paths. The prior is then over the primitives: the nearer one
stays to the predicted path, the likelier it is.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from models.paths.design import OBSERVED, Design, add_nearest
from planner.flight import state as s
from planner.flight.airport import GOALS, RUNWAYS, SECTOR_DEGREES, SECTORS
from planner.flight.instant import InstantDynamics
from planner.flight.world import FlightWorld
from planner.search import Evaluate
from planner.task.player import Predict

RELUCTANCE = 2.0
"""If a network has no action for waiting, the logit of waiting lies this far below its best."""
CACHED_STATES = 2**15
_NEAREST_KM = 1e-3  # keeps the inverse of a distance finite


@dataclass(frozen=True)
class NetworkPolicy:
    features: int | None = None
    """How many features the network reads, if not all."""
    leg_price: float = 0.0
    """What each leg still to be flown takes off the value, for a network that has not learned the pattern."""
    design: Design | None = None
    """That of a network that predicts paths. It has no value, so a leaf's comes from the legs alone."""

    def evaluator(self, world: FlightWorld, predict: Predict) -> Evaluate:
        evaluate = partial(self.evaluate, world, predict)
        return CachedEvaluator(evaluate) if self.design else evaluate

    def evaluate(self, world: FlightWorld, predict: Predict, states: NDArray) -> tuple[NDArray, NDArray]:
        """The logits (B, A) and the values (B,) of `states` (B, S)."""
        if self.design:
            outputs = np.pad(path_logits(world, self.design, predict, states), ((0, 0), (0, 1)))
        else:
            outputs = predict(np.ascontiguousarray(world.dynamics.features(states)[:, : self.features]))
        logits, price = outputs[:, :-1], np.logaddexp(0, -outputs[:, -1])
        if logits.shape[1] == world.wait:
            logits = np.column_stack([logits, logits.max(axis=1) - RELUCTANCE])
        return logits, np.exp(-price - self.leg_price * states[:, s.PATTERN_TO_DO])


def observed_tracks(states: NDArray) -> NDArray:
    """(B, OBSERVED, 3): x, y and height over the last seconds, by flying the last manoeuvre backwards.

    A flight that has just begun seems to have come straight and level. Gusts are left out.
    """
    columns = [s.HEADING, s.TURN, s.SIDE, s.SPEED, s.CLIMB, s.WIND_X, s.WIND_Y]
    heading, turn, side, speed, climb, wind_x, wind_y = states[:, columns, np.newaxis].swapaxes(0, 1)
    t = np.arange(1 - OBSERVED, 1)
    half_angle = np.radians(turn * side) * t / 2
    chord, bearing = speed * t * np.sinc(half_angle / np.pi), np.radians(heading) + half_angle
    metres = [chord * np.cos(bearing) + wind_x * t, chord * np.sin(bearing) + wind_y * t, climb * t]
    return states[:, np.newaxis, s.X : s.HEIGHT + 1] + np.stack(metres, axis=2) / 1000


def path_logits(
    world: FlightWorld[InstantDynamics], design: Design, predict: Predict, states: NDArray
) -> NDArray:
    """(B, A): the logarithm of each primitive's probability.

    Each predicted future shares its chance among the primitives, in inverse proportion to their distance.
    """
    primitives = world.dynamics.primitives
    seconds, count = design.seconds[design.seconds <= primitives.seconds], design.members * design.futures
    # Beyond the recordings a network has learned nothing, so the aircraft is expected to hold its course.
    onward = [states[:, s.SPEED], np.zeros(len(states)), states[:, s.CLIMB].clip(min=0)]
    held = np.array(onward, np.float32)[..., None, None] * np.float32(seconds / 1000)
    predicted = held.repeat(count, axis=2)
    chances = np.full((len(states), count), 1 / count, np.float32)
    known = np.hypot(states[:, s.X] - design.middle_km, states[:, s.Y]) <= design.reach_km
    if known.any():
        futures, chances[known] = _futures(world, design, predict, states[known])
        predicted[:, known] = _through_the_air(futures[:, :, : len(seconds)], seconds, states[known])

    distance = np.full((*chances.shape, len(primitives)), _NEAREST_KM, np.float32)
    for point, flown in enumerate(primitives.offsets[:, seconds - 1].T.astype(np.float32).swapaxes(0, 1)):
        distance += np.sqrt(sum((predicted[axis, ..., point, None] - flown[axis]) ** 2 for axis in range(3)))
    nearness = 1 / distance
    return np.log(((chances / nearness.sum(axis=2))[..., np.newaxis] * nearness).sum(axis=1))


def _futures(
    world: FlightWorld, design: Design, predict: Predict, states: NDArray
) -> tuple[NDArray, NDArray]:
    """The network's futures (B, K, P, 3) in x, y and height, and their chances (B, K)."""
    level = np.array([0, 0, design.level_km])
    seen = design.alone(observed_tracks(states) + level, states[:, s.WIND_X : s.WIND_Y + 1])
    if design.goals:
        seen.goal[np.arange(len(states)), _goals(states)] = 1
    if design.others and world.forecast and len(world.forecast.paths):
        others = world.forecast.recent(states) + level
        add_nearest(seen, others, np.isfinite(others).all(axis=(2, 3)))
    futures, chances = design.predictions(predict(seen.rows()))
    return futures - level, chances


def _through_the_air(paths: NDArray, seconds: NDArray, states: NDArray) -> NDArray:
    """`paths` (B, K, P, 3) as (3, B, K, P) km ahead, to the pattern side and up, like a primitive's."""
    state = states.T[..., np.newaxis, np.newaxis]
    x = paths[..., 0] - state[s.X] - state[s.WIND_X] * seconds / 1000
    y = paths[..., 1] - state[s.Y] - state[s.WIND_Y] * seconds / 1000
    cos, sin = np.cos(np.radians(state[s.HEADING])), np.sin(np.radians(state[s.HEADING]))
    axes = [x * cos + y * sin, (y * cos - x * sin) * state[s.SIDE], paths[..., 2] - state[s.HEIGHT]]
    return np.array(axes, np.float32)


def _goals(states: NDArray) -> NDArray:
    """(B,): the goal of each state, as an index into GOALS."""
    bearing = np.degrees(np.arctan2(states[:, s.GOAL_Y], states[:, s.GOAL_X]))
    sector = np.rint(bearing / SECTOR_DEGREES).astype(int) % len(SECTORS)
    runway = np.where(states[:, s.ALONG] > 0, *map(GOALS.index, RUNWAYS))
    return np.where(states[:, s.ARRIVING] > 0, runway, GOALS.index(SECTORS[0]) + sector)


class CachedEvaluator:
    """An evaluator that keeps its last answers, because flights from one start meet the same states."""

    def __init__(self, evaluate: Evaluate) -> None:
        self._evaluate = evaluate
        self._recent: dict[bytes, tuple[NDArray, ...]] = {}
        self._older = self._recent.copy()

    def __call__(self, states: NDArray) -> tuple[NDArray, ...]:
        if len(self._recent) > CACHED_STATES:
            self._recent, self._older = {}, self._recent
        keys = [state.tobytes() for state in states]
        self._recent.update({key: self._older[key] for key in keys if key in self._older})
        new = {key: row for row, key in enumerate(keys) if key not in self._recent}
        if new:
            answers = self._evaluate(states[list(new.values())])
            self._recent.update(zip(new, zip(*answers, strict=True), strict=True))
        return tuple(np.array(part) for part in zip(*map(self._recent.__getitem__, keys), strict=True))
