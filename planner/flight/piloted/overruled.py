"""Fly moves a second at a time, so that a logic may overrule each of the pilot's commands."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.flight import state as s
from planner.flight.dynamics import Motion, lay_past
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import STEEPEST_BANK, STEEPEST_DESCENT, steepest_turn, within
from planner.flight.piloted.dynamics import PilotedDynamics, fly_second
from planner.flight.piloted.pilot import MANOEUVRES, MOVE_S, adopt, command
from planner.flight.primitives import GRAVITY, bank_of

Overrule = Callable[[int, NDArray, NDArray, NDArray], NDArray]
"""It takes the second of the move, all states, the rows that still fly and their pilots' commands (rows, 3).
It returns the commands to fly. A command is an airspeed, a bank in degrees and a climb."""
SLOWEST_SHARE = 1.15
"""No logic can command less than this share of the stall speed."""


def fly_overruled(
    dynamics: PilotedDynamics, states: NDArray, actions: NDArray, drift: NDArray, overrule: Overrule | None
) -> Motion:
    """As `dynamics.fly`. If `overrule` changes no command, the flight is the same to the last bit."""
    (positions, first, counts), outcomes, after = motion = Motion.blank(states, MOVE_S)
    manoeuvres, kinds, rates = MANOEUVRES[actions], dynamics.kinds, np.zeros((len(states), 3))
    for second in range(MOVE_S):
        _ask_pilots(after, outcomes, second, manoeuvres, kinds, dynamics.runway_km, rates)
        if overrule and len(rows := np.flatnonzero(outcomes == 0)):
            now, (speed, turn, climb) = after[rows], rates[rows].T
            planned = np.column_stack([speed, bank_of(now[:, s.SPEED], turn * now[:, s.SIDE]), climb])
            _overrule_rates(after, kinds, rows, planned, overrule(second, after, rows, planned), rates)
        _fly_rates(after, rates, second, kinds, drift, positions, first, counts, outcomes)
    after[:, s.X : s.HEIGHT + 1] = states[:, s.X : s.HEIGHT + 1]  # the world takes them along the stretch
    return motion


@compiled
def _ask_pilots(
    states: NDArray,
    outcomes: NDArray,
    second: int,
    manoeuvres: NDArray,
    kinds: NDArray,
    runway_km: float,
    rates: NDArray,
) -> None:
    """Fill in the `rates` (batch, 3) that each pilot wants: an airspeed, a rate of turn and a climb."""
    for row in range(len(states)):
        state, kind = states[row], kinds[int(states[row, c.TYPE])]
        if second == 0:
            adopt(state, manoeuvres[row], kind)
        if state[c.LEG] == c.Leg.ROLL.value:
            rates[row, 0], rates[row, 1], rates[row, 2] = state[c.FIRST_SPEED], 0.0, 0.0
        elif not outcomes[row]:
            rates[row, 0], rates[row, 1], rates[row, 2] = command(state, manoeuvres[row], kind, runway_km)


@compiled
def _overrule_rates(
    states: NDArray, kinds: NDArray, rows: NDArray, planned: NDArray, wanted: NDArray, rates: NDArray
) -> None:
    """Put each part of a command that is not the `planned` one into `rates`, within the aircraft's limits."""
    for index, row in enumerate(rows):
        state, kind, (speed, bank, climb) = states[row], kinds[int(states[row, c.TYPE])], wanted[index]
        if speed != planned[index, 0]:
            rates[row, 0] = within(speed, SLOWEST_SHARE * kind[t.STALL], kind[t.TOP])
        if bank != planned[index, 1]:
            sideways = GRAVITY * np.tan(np.radians(within(bank, -STEEPEST_BANK, STEEPEST_BANK)))
            most = steepest_turn(state[s.SPEED])
            rates[row, 1] = within(np.degrees(sideways / state[s.SPEED]), -most, most) * state[s.SIDE]
        if climb != planned[index, 2]:
            rates[row, 2] = within(climb, -STEEPEST_DESCENT, max(kind[t.CLIMB_RATE], state[c.FIRST_CLIMB]))


@compiled
def _fly_rates(
    states: NDArray,
    rates: NDArray,
    second: int,
    kinds: NDArray,
    drift: NDArray,
    positions: NDArray,
    first: NDArray,
    counts: NDArray,
    outcomes: NDArray,
) -> None:
    for row in range(len(states)):
        state, path, kind = states[row], positions[row], kinds[int(states[row, c.TYPE])]
        if second == 0:
            now, first[row] = lay_past(state, path)
            counts[row] = now + 1 - first[row]
        if not outcomes[row]:
            wanted, at = (rates[row, 0], rates[row, 1], rates[row, 2]), first[row] + counts[row]
            outcomes[row] = fly_second(state, wanted, kind, drift, row, second, path, at)
            counts[row] += 1
