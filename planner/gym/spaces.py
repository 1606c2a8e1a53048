"""What a learner observes, and what its actions mean. docs/simulators.md lists both.

Observations are in the frame of the runway in use, so that every runway looks alike.
"""

import numpy as np
from gymnasium.spaces import Box
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import STEEPEST_BANK, STEEPEST_DESCENT
from planner.flight.state import LONGEST_FLIGHT_S

NEAREST, OWN_WIDTH, OTHER_WIDTH = 3, 16, 6
"""A learner sees so many other aircraft. It has so many numbers of its own, and for each of those."""
WIDTH = OWN_WIDTH + NEAREST * OTHER_WIDTH
ACROSS_KM, ABOVE_KM, SPEED, RATE = 3.0, 0.3, 50.0, 5.0
"""The units in which it observes a distance, a height, an airspeed and any other rate."""
LARGEST = 10.0
SLOWEST_SHARE = 1.05
"""The slowest airspeed that can be commanded, as a multiple of the stall speed."""


def single_spaces() -> tuple[Box, Box]:
    """The spaces of one learner's observations, and of its actions."""
    return Box(-LARGEST, LARGEST, (WIDTH,)), Box(-1.0, 1.0, (3,))


def observe(states: NDArray, traffic: dict[int, list[NDArray]]) -> NDArray[np.float32]:
    """(batch, WIDTH), for flights in `states`. `traffic` has the states of the others, by row."""
    now, axes = states.T, np.array([states[:, s.ALONG], states[:, s.ALONG] * states[:, s.SIDE]])
    threshold = np.array([now[s.THRESHOLD_X], np.zeros(len(states))])
    goal = np.where(now[s.ARRIVING], 0, RING_KM * now[s.GOAL_X : s.GOAL_Y + 1] - threshold)
    observations = np.zeros((len(states), WIDTH), np.float32)
    observations.T[:OWN_WIDTH] = (
        *((now[s.X : s.Y + 1] - threshold) * axes / ACROSS_KM),
        now[s.HEIGHT] / ABOVE_KM,
        *(_nose(now) * axes),
        now[s.SPEED] / SPEED,
        *(now[s.TURN : s.CLIMB + 1] / RATE),
        *(now[s.WIND_X : s.WIND_Y + 1] * axes / RATE),
        *(goal * axes / RING_KM),
        now[s.SIDE],
        now[s.ELAPSED] / LONGEST_FLIGHT_S,
        now[s.PATTERN_TO_DO],
        now[s.OWN_TO_DO],
    )
    for row, others in traffic.items():
        if others:
            seen = _others(states[row], np.array(others).T, axes[:, row, np.newaxis]).ravel()
            observations[row, OWN_WIDTH : OWN_WIDTH + len(seen)] = seen
    return observations.clip(-LARGEST, LARGEST)


def _others(own: NDArray, others: NDArray, axes: NDArray) -> NDArray:
    """(NEAREST or fewer, OTHER_WIDTH), from `others` (S, count)."""
    offsets = others[s.X : s.HEIGHT + 1] - own[s.X : s.HEIGHT + 1, np.newaxis]
    velocities = _nose(others) * others[s.SPEED] * axes / SPEED
    seen = np.ones(others.shape[1]), *(offsets[:2] * axes / ACROSS_KM), offsets[2] / ABOVE_KM, *velocities
    return np.transpose(seen)[np.linalg.norm(offsets, axis=0).argsort()[:NEAREST]]


def _nose(columns: NDArray) -> NDArray:
    heading = np.radians(columns[s.HEADING])
    return np.array([np.cos(heading), np.sin(heading)])


def commands_of(actions: NDArray, kinds: NDArray) -> NDArray:
    """Actions (batch, 3) from -1 to 1 as airspeed, bank and climb, for types with the rows `kinds`."""
    middle, below, above = _ranges(kinds)
    return middle + actions.clip(-1, 1) * np.where(actions < 0, below, above)


def actions_of(commands: NDArray, kinds: NDArray) -> NDArray[np.float32]:
    middle, below, above = _ranges(kinds)
    return ((commands - middle) / np.where(commands < middle, below, above)).clip(-1, 1).astype(np.float32)


def _ranges(kinds: NDArray) -> NDArray:
    """Each (batch, 3): the command for an action of 0, and how far -1 and 1 lie from it."""
    slowest, fastest = SLOWEST_SHARE * kinds[:, t.STALL], kinds[:, t.TOP]
    ranges = np.zeros((3, len(kinds), 3))
    ranges[0, :, 0], ranges[1:, :, 0] = (fastest + slowest) / 2, (fastest - slowest) / 2
    ranges[1:, :, 1] = STEEPEST_BANK
    ranges[1, :, 2], ranges[2, :, 2] = STEEPEST_DESCENT, kinds[:, t.CLIMB_RATE]
    return ranges
