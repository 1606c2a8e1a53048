"""What passes between an aircraft and its pilot, once a second."""

from typing import NamedTuple

from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.primitives import bank_of


class Reading(NamedTuple):
    """In the airport's frame: km, m/s, and degrees anticlockwise from +x."""

    x: float
    y: float
    height: float
    """Exactly 0 on the ground."""
    heading: float
    """Of the nose."""
    speed: float
    """Through the air."""
    bank: float
    """Positive to the left."""
    climb: float
    wind_x: float
    wind_y: float
    """The steady wind."""


class Command(NamedTuple):
    """What an autopilot is to hold until the next command comes."""

    speed: float
    """Through the air, in m/s."""
    bank: float
    """In degrees, positive to the left."""
    climb: float
    """In m/s."""


def reading_of(state: NDArray) -> Reading:
    speed, turn, climb = state[s.SPEED : s.CLIMB + 1].tolist()
    place, wind = state[s.X : s.HEIGHT + 1].tolist(), state[s.WIND_X : s.WIND_Y + 1].tolist()
    bank = float(bank_of(speed, turn * state[s.SIDE]))
    return Reading._make([*place, float(state[s.HEADING]), speed, bank, climb, *wind])
