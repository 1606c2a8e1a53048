"""What the network sees. All of it is in the frame of the runway in use, so any runway looks alike."""

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.habits import ARRIVAL_STAGES, DEPARTURE_STAGES, apparent_height, apparent_u, stage_of
from planner.flight.state import LONGEST_FLIGHT_S

FEATURES = 32
OWN_RULE_FEATURES = slice(FEATURES - 4, FEATURES)
"""The features of the user's rules, which are zero without any. The last two are unused."""
COMPANY_FEATURES = 1 + s.MONITORS - s.VIEW
"""How many features end a row, after a `Dynamics`' own: whether a rule is lost, and the view of traffic."""
_STAGES = ARRIVAL_STAGES + DEPARTURE_STAGES


def observe(states: NDArray, width: int = FEATURES + COMPANY_FEATURES) -> NDArray:
    """Features (batch, width) of about unit size, with zeros where a `Dynamics` puts its own.

    New features are only ever added at the end, so an older model reads as many as it knows.
    """
    features = np.zeros((len(states), width), np.float32)
    _observe(states, features)
    return features


@compiled
def _observe(states: NDArray, features: NDArray) -> None:
    for row in range(len(states)):
        state, out = states[row], features[row]
        to_u, to_v = state[s.ALONG], state[s.ALONG] * state[s.SIDE]
        u, v = (state[s.X] - state[s.THRESHOLD_X]) * to_u, state[s.Y] * to_v
        height = apparent_height(state, state[s.HEIGHT])
        track = np.radians(state[s.TRACK])
        cos, sin = np.cos(track), np.sin(track)

        # An arrival makes for the threshold, and a departure for the middle of its sector's edge.
        goal_u, goal_v = -u, -v
        if not state[s.ARRIVING]:
            goal_u += (RING_KM * state[s.GOAL_X] - state[s.THRESHOLD_X]) * to_u
            goal_v += RING_KM * state[s.GOAL_Y] * to_v
        distance = np.sqrt(goal_u**2 + goal_v**2) + 1e-3
        u = apparent_u(state, u)

        # The position: coarse, and then fine near the runway, where metres decide.
        out[0], out[1], out[2] = u / 3, v / 3, min(height, 1.5) * 3 - 1
        out[3], out[4], out[5] = squash(u / 1.5), squash(v / 1.0), squash(v / 0.15)
        out[6], out[7] = squash((height - 0.3) / 0.1), squash((height - 0.1) / 0.06)
        # The track; the goal's direction as the pilot sees it, its distance, and its sector.
        out[8], out[9], out[10] = cos, sin, squash(state[s.TRACK] / 15) * max(cos, 0)
        out[11] = (goal_u * cos + goal_v * sin) / distance
        out[12] = (goal_v * cos - goal_u * sin) / distance
        out[13] = distance / 4 - 1
        out[14], out[15] = state[s.GOAL_X] * to_u, state[s.GOAL_Y] * to_v
        # The manoeuvre, the time used, the way to the next leg, and which leg that is (one-hot).
        out[16], out[17], out[18] = (state[s.SPEED] - 41) / 10, state[s.TURN] / 4, state[s.CLIMB] / 3
        out[19] = 2 * state[s.ELAPSED] / LONGEST_FLIGHT_S - 1
        out[20] = 2 * (state[s.PATTERN_TO_DO] % 1) - 1
        out[21] = state[s.ARRIVING] * squash((height - 0.04 - 0.06 * distance) / 0.05)  # off the glide path
        out[22 + stage_of(state)] = 1

        own = 22 + _STAGES
        out[own], out[own + 1] = min(state[s.OWN_TO_DO], 4), min(np.ceil(state[s.OWN_TO_DO]), 4)

        company = out[len(out) - COMPANY_FEATURES :]
        company[0] = min(state[s.LOST], 1)
        for column in range(1, COMPANY_FEATURES):
            company[column] = state[s.VIEW + column - 1]


@inlined
def squash(value: float) -> float:
    """Compress any `value` to between -2 and 2, keeping most detail near 0."""
    return value / (1 + abs(value)) * 2
