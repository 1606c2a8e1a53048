"""Make up for an aircraft's lag: learn how it answers its commands, and then lead it.

If a rate follows its command with a lag, then the point that lies one lag ahead of the aircraft obeys at
once. So the pilot flies that point, and the aircraft comes after it along the same path.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import PITCHING, ROLLING, SLOWING, SPEEDING, within
from planner.flight.piloted.columns import Leg
from planner.flight.piloted.landing import TOUCHDOWN_ZONE_KM
from planner.flight.piloted.pilot import command_on_leg, leg_now
from planner.flight.piloted.steering import over_ground

LONGEST_DELAY_S = 3
DELAYS_S, LAGS_S, _GAINS = (
    grid.ravel()
    for grid in np.meshgrid(
        range(LONGEST_DELAY_S + 1), [0, 0.5, 1, 1.5, 2, 3, 4, 5, 7, 10, 13], [0.65, 0.8, 0.9, 1, 1.15, 1.35]
    )
)
GAINS = np.column_stack([np.ones_like(_GAINS), _GAINS, _GAINS])
"""For each candidate model of the aircraft, the share of a commanded rate that is really flown."""
USUAL_LAGS_S = np.array([5.0, 1.0, 2.0])
"""These lags are assumed, with no delay and a gain of 1, until the aircraft shows otherwise."""
LARGEST_ERRORS = np.array([2.5, 1.5, 1.5])
"""Beyond these, the aircraft is taken to be at its limits, where asking for more does not help."""
STEADY_S = 15.0
"""The time constant in which a steady error is learned."""
_EACH = np.arange(3)

SPEED, TURN, CLIMB = range(3)
STEEPEST_DESCENT = 4.5
"""In m/s. It leaves room for an overshoot, or a downdraught."""
FLOATING_KM, FIRMEST_SINK = 0.005, 1.5
"""An aircraft that floats is put down ever more firmly, up to this many m/s at the end of the zone."""


class Estimate(NamedTuple):
    """Each is (3,): for airspeed, turn and climb."""

    seconds: NDArray
    """How far the aircraft trails its commands."""
    rates: NDArray
    """The mean rates over that coming time, as they follow from the commands that were already given."""
    gains: NDArray
    errors: NDArray


class Response:
    """Each of airspeed, turn and climb follows its command with a delay, a lag, a gain and a steady error.

    Combinations of the first three are tried side by side, and the best predictor so far is believed.
    """

    def __init__(self, rates: ArrayLike) -> None:
        self._commands = np.tile(np.asarray(rates, float), (LONGEST_DELAY_S + 1, 1))
        """The latest first."""
        self._expected = self._commands[DELAYS_S]
        self._errors = np.zeros_like(self._expected)
        unusual = np.log1p(LAGS_S[:, np.newaxis]) - np.log1p(USUAL_LAGS_S)
        self._misses = np.square(unusual) + DELAYS_S[:, np.newaxis] + 10 * np.abs(GAINS - 1)

    def learn(self, commanded: NDArray, flown: NDArray) -> None:
        """Score each candidate by the rates (3,) that were commanded and flown in the last second."""
        self._commands[1:], self._commands[0] = self._commands[:-1], commanded
        self._expected += (GAINS * self._commands[DELAYS_S] - self._expected) / (1 + LAGS_S[:, np.newaxis])
        miss = flown - self._expected - self._errors
        self._misses += miss * miss
        self._errors += miss / STEADY_S

    def estimate(self, rates: NDArray) -> Estimate:
        """For an aircraft that has these `rates` (3,) now."""
        best = self._misses.argmin(axis=0)
        errors = np.minimum(np.maximum(self._errors[best, _EACH], -LARGEST_ERRORS), LARGEST_ERRORS)
        delays, seconds = DELAYS_S[best], DELAYS_S[best] + LAGS_S[best]
        gains = GAINS[best, _EACH]
        pending = np.arange(len(self._commands))[:, np.newaxis] < delays
        change = ((gains * self._commands + errors - rates) * pending).sum(axis=0)
        return Estimate(seconds, rates + change / np.maximum(seconds, 1), gains, errors)


@compiled
def lead(
    state: NDArray,
    manoeuvre: NDArray,
    kind: NDArray,
    runway_km: float,
    lags: NDArray,
    rates: NDArray,
    wanted: NDArray,
    ahead: NDArray,
) -> None:
    """Move the `wanted` rates (3,) on by a second, and update the leg in `state`.

    `lags` and `rates` are an `Estimate`'s. `ahead` (S,) is working space.
    """
    _look_ahead(state, lags[TURN], rates, ahead)
    # A turn onto the next leg must begin early, but a landing is given up only where the aircraft is.
    judged = state if state[c.LEG] == Leg.APPROACH.value else ahead
    state[c.LEG] = leg_now(judged, over_ground(judged), manoeuvre, runway_km)
    for rate in range(3):
        _look_ahead(state, lags[rate], rates, ahead)
        if rate == SPEED:
            ahead[s.SPEED] = wanted[SPEED]
        change = command_on_leg(ahead, over_ground(ahead), manoeuvre, kind, runway_km)[rate] - wanted[rate]
        down, up = (SLOWING, ROLLING, PITCHING)[rate], (SPEEDING, ROLLING, PITCHING)[rate]
        wanted[rate] += within(change, -down, up)
    most, past_threshold = kind[t.CLIMB_RATE], over_ground(state).u
    if state[c.LEG] == Leg.APPROACH.value and past_threshold > 0 and state[s.HEIGHT] < FLOATING_KM:
        most = -FIRMEST_SINK * min(past_threshold / TOUCHDOWN_ZONE_KM, 1.0)
    wanted[CLIMB] = within(wanted[CLIMB], -STEEPEST_DESCENT, most)


@inlined
def _look_ahead(state: NDArray, seconds: float, rates: NDArray, ahead: NDArray) -> None:
    for column in range(len(state)):
        ahead[column] = state[column]
    turned = rates[TURN] * state[s.SIDE] * seconds
    chord = math.radians(state[s.HEADING] + turned / 2)
    ahead[s.X] += (state[s.SPEED] * math.cos(chord) + state[s.WIND_X] + state[s.GUST_X]) * seconds / 1000
    ahead[s.Y] += (state[s.SPEED] * math.sin(chord) + state[s.WIND_Y] + state[s.GUST_Y]) * seconds / 1000
    ahead[s.HEIGHT] += rates[CLIMB] * seconds / 1000
    ahead[s.HEADING] += turned
