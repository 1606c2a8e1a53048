"""A flight's route: where it will be over the next 50 s, if its pilot is left alone.

A *scout* is a copy of the flight that is flown that far ahead. The state keeps the route, and where the scout
stopped. So after a move that went just as the route said, the scout has only one more move to fly.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.dynamics import ROUTE_POINTS, ROUTE_S, ROUTE_STEP_S
from planner.flight.piloted import columns as c
from planner.flight.piloted.pilot import MOVE_S, STOP

MOVES = ROUTE_S // MOVE_S
_A_MOVE = 3 * MOVE_S // ROUTE_STEP_S
"""The columns of a route that one move covers."""


@compiled
def send_scouts(states: NDArray, scouts: NDArray, scripts: NDArray) -> None:
    """Set copies of `states` where their `scouts` begin, and end `scripts` (batch, MOVES) where they stop."""
    for row in range(len(states)):
        state = states[row]
        if not state[s.SEAT]:  # it sees no other aircraft, so it needs no route
            scripts[row, 0] = STOP
        elif _kept_to_route(state):
            for index, column in enumerate(c.SCOUTED):
                scouts[row, column] = state[c.SCOUT + index]
            scouts[row, s.ELAPSED] = state[c.SCOUTED_UNTIL]
            has_ended = np.isnan(state[c.SCOUT - 1])  # the route's last point
            scripts[row, 0 if has_ended else 1] = STOP


@compiled
def note_routes(
    states: NDArray, scouts: NDArray, positions: NDArray, first: NDArray, counts: NDArray
) -> None:
    """Bring the routes in `states` up to date with the stretch that their `scouts` have flown."""
    for row in range(len(states)):
        state, path, now = states[row], positions[row], max(first[row] - 1, 0)
        if not state[s.SEAT]:
            continue
        route, last = state[c.ROUTE : c.SCOUT], first[row] + counts[row] - 1
        known = len(route) - _A_MOVE if _kept_to_route(state) else 0  # the columns that only move up
        for column in range(known):
            route[column] = route[column + _A_MOVE]
        for point in range(ROUTE_POINTS - known // 3):
            at = now + (point + 1) * ROUTE_STEP_S
            for axis in range(3):
                route[known + 3 * point + axis] = path[at, axis] if at <= last else np.nan
        for index, column in enumerate(c.SCOUTED):
            state[c.SCOUT + index] = (
                path[last, column] if column in (s.X, s.Y, s.HEIGHT) else scouts[row, column]
            )
        state[c.SCOUTED_UNTIL] = state[s.ELAPSED] + ROUTE_S


@inlined
def _kept_to_route(state: NDArray) -> bool:
    """Whether the route is one move old, and the flight is just where it said."""
    there = state[c.ROUTE + _A_MOVE - 3 :]
    on_time = state[c.SCOUTED_UNTIL] == state[s.ELAPSED] + ROUTE_S - MOVE_S
    return on_time and there[0] == state[s.X] and there[1] == state[s.Y] and there[2] == state[s.HEIGHT]
