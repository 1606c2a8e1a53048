"""How an action moves an aircraft: the `Dynamics` protocol, and the parts that its implementations share."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.state import LONGEST_FLIGHT_S, Outcome

TRACK_SPAN_S = 3
"""A track is the direction of the ground covered in this time."""
ROUTE_S, ROUTE_STEP_S = 50, 5
"""A route is where an aircraft is expected to fly: so many seconds ahead, with a point every so many."""
ROUTE_POINTS = ROUTE_S // ROUTE_STEP_S
NO_DRIFT = np.zeros((0, 0, 2))  # the `drift` of air without gusts


class Stretch(NamedTuple):
    """A piece of each flight's path."""

    positions: NDArray
    """(batch, T, 3) float32: x, y and height in km, a sample a second."""
    first: NDArray
    """(batch,): the first sample that the rules have not seen. Earlier ones are past, and give the track."""
    counts: NDArray
    """(batch,): how many samples were flown, from `first` on."""


class Motion(NamedTuple):
    """One move of each flight, cut short at the ground, the ring or the time limit."""

    stretch: Stretch
    outcomes: NDArray
    """(batch,): each flight's `Outcome`."""
    after: NDArray
    """(batch, S): copies of the states, with the new heading, speed, turn, climb and dynamics' own columns.
    `advance` brings their positions and times up to date."""

    @classmethod
    def blank(cls, states: NDArray, seconds: int) -> Motion:
        positions = np.zeros((len(states), TRACK_SPAN_S + seconds, 3), np.float32)
        first, counts, outcomes = np.zeros((3, len(states)), np.int64)
        return cls(Stretch(positions, first, counts), outcomes, states.copy())


class Limits(NamedTuple):
    """The bounds that an aircraft keeps whatever its actions are. Airspeeds, sink and climb are in m/s."""

    fastest: float
    sink: float
    climb: float
    slowest: float = 0.0
    acceleration: float = np.inf
    """In m/s²."""
    bank: float = 90.0
    """In degrees."""


class Dynamics(Protocol):
    """A model of how aircraft move under the search's actions."""

    @property
    def seconds(self) -> int:
        """The length of a move."""

    @property
    def width(self) -> int:
        """How many columns it keeps for itself, at the end of a state."""

    @property
    def feature_count(self) -> int: ...

    @property
    def touches_down(self) -> bool:
        """Whether an arrival ends by landing, which `fly` then reports. If not, it ends in the gate,
        a box in the air over the threshold."""

    @property
    def draws(self) -> int:
        """How many random numbers a flight takes from the column `draws`, if its scenario has one."""

    def limits(self, state: NDArray) -> Limits:
        """The limits of the flight whose first state is `state` (S,)."""

    @property
    def action_names(self) -> list[str]: ...

    def __len__(self) -> int:
        """The number of actions."""

    def begin(self, states: NDArray, scenarios: pd.DataFrame) -> None:
        """Complete the first `states` of `scenarios`."""

    def fly(self, states: NDArray, actions: NDArray, drift: NDArray = NO_DRIFT) -> Motion:
        """Fly one move from each of `states`, which stay as they are.

        `drift` (batch, seconds, 2) is how far gusts have carried each flight after each second, in km.
        Where there is a pilot, `actions` may also be (batch, M), for as many moves in one stretch.
        """

    def routes(self, states: NDArray) -> NDArray:
        """(batch, ROUTE_POINTS * 3): x, y and height after each ROUTE_STEP_S, if the pilot is left alone.

        Points are NaN after a flight's end, and where there is no pilot. A flight that sees nobody needs no
        route, and gets a meaningless one. Routes may be cached in `states`.
        """

    def likeness(
        self, states: NDArray, actions: NDArray, after: NDArray, signals: NDArray, counts: NDArray
    ) -> NDArray:
        """(batch,), up to 1: how like a pilot's each move was. Its samples are `signals[row, :count]`."""

    def features(self, states: NDArray) -> NDArray:
        """What a network is shown (batch, feature_count)."""

    def type_names(self, states: NDArray) -> list[str | None]:
        """Each flight's aircraft type, if there are types."""

    def has_landed(self, start: NDArray, path: NDArray, winds: NDArray) -> bool:
        """Whether the `path` (T, 3) that was flown from `start` in `winds` (T, 2) ends in a good landing."""

    def landing_margins(self, start: NDArray, path: NDArray, winds: NDArray) -> dict[str, float]:
        """By name, how far such a path was from each fault of a landing, if it ends on the ground."""


@inlined
def lay_past(state: NDArray, path: NDArray) -> tuple[int, int]:
    """Begin a stretch's `path` with where `state` has been. Returns the present's index, and `first`."""
    now = first = 0
    if state[s.ELAPSED] > 0:
        path[0, 0], path[0, 1] = state[s.X_2], state[s.Y_2]
        path[1, 0], path[1, 1] = state[s.X_1], state[s.Y_1]
        path[1, 2] = state[s.HEIGHT] - state[s.CLIMB] / 1000  # a landing in the first second is judged by it
        now, first = 2, TRACK_SPAN_S
    path[now, 0], path[now, 1], path[now, 2] = state[s.X], state[s.Y], state[s.HEIGHT]
    return now, first


@inlined
def outcome_at(point: NDArray, was_airborne: bool, elapsed: float) -> int:
    """The `Outcome` at a `point` of x, y and height. The caller judges whether the goal was reached."""
    x, y = np.float64(point[0]), np.float64(point[1])
    if point[2] == 0 and was_airborne:
        return Outcome.GROUND.value
    if x * x + y * y >= RING_KM**2:
        return Outcome.LEFT.value
    return Outcome.TIMEOUT.value if elapsed >= LONGEST_FLIGHT_S else Outcome.FLYING.value


@compiled
def advance(states: NDArray, positions: NDArray, first: NDArray, counts: NDArray) -> None:
    """Set the positions and the time in `states` to those at the end of their `Stretch`."""
    for row in range(len(states)):
        state, path = states[row], positions[row]
        last = first[row] + counts[row] - 1
        seconds = last - max(first[row] - 1, 0)
        for axis in range(3):
            state[s.X + axis] = path[last, axis]
        state[s.X_1], state[s.Y_1] = path[max(last - 1, 0), 0], path[max(last - 1, 0), 1]
        state[s.X_2], state[s.Y_2] = path[max(last - 2, 0), 0], path[max(last - 2, 0), 1]
        state[s.ELAPSED] += seconds
