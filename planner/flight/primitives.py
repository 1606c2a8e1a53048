"""Motion primitives: the fixed manoeuvres that are the actions of `InstantDynamics`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import NDArray

from planner.flight.envelope import FASTEST, SHARPEST_TURN, SLOWEST, STEEPEST
from planner.units import FOOT_A_MINUTE, KNOT

GRAVITY = 9.80665


def bank_of(speed: NDArray, turn: NDArray) -> NDArray:
    """The bank in degrees of a coordinated turn of `turn` degrees a second at an airspeed of `speed` m/s."""
    return np.degrees(np.arctan(speed * np.radians(turn) / GRAVITY))


@dataclass(frozen=True)
class Primitives:
    """A library of steady, coordinated manoeuvres that all last `seconds`."""

    seconds: int
    manoeuvres: tuple[tuple[float, float, float], ...]
    """Airspeed in kt, bank in degrees toward the pattern side, and climb in ft/min."""

    def __post_init__(self) -> None:
        speed, turn, climb = np.abs(self.rates).T
        if not (isinstance(self.seconds, int) and 3 <= self.seconds <= 60):
            raise ValueError("a primitive lasts from 3 to 60 whole seconds")
        in_speed_range = speed.min() >= SLOWEST and speed.max() <= FASTEST
        if not (in_speed_range and turn.max() <= SHARPEST_TURN and climb.max() <= STEEPEST):
            raise ValueError("a light aircraft cannot fly all of these primitives")

    def __len__(self) -> int:
        return len(self.manoeuvres)

    @cached_property
    def rates(self) -> NDArray[np.float64]:
        """(actions, 3): airspeed in m/s, turn in degrees a second, and climb in m/s."""
        knots, bank, feet_a_minute = np.array(self.manoeuvres, float).T
        speed = knots * KNOT
        turn = np.degrees(GRAVITY * np.tan(np.radians(bank)) / speed)
        return np.column_stack([speed, turn, feet_a_minute * FOOT_A_MINUTE])

    @cached_property
    def offsets(self) -> NDArray[np.float64]:
        """(actions, seconds, 3): km ahead, to the pattern side and up, at the end of each second."""
        speed, turn, climb = self.rates.T[..., np.newaxis]
        t = np.arange(1, self.seconds + 1)
        half_angle = np.radians(turn) * t / 2
        chord = speed * t * np.sinc(half_angle / np.pi)
        return np.stack([chord * np.cos(half_angle), chord * np.sin(half_angle), climb * t], axis=2) / 1000


LIBRARIES = {
    # Shallow banks hold the centreline, and a steep descent brings down arrivals that start high.
    "standard": Primitives(
        10,
        (
            *product((70, 90), (0, 3, -3, 9, -9, 20, -20), (0, 500, -500)),
            *product((90,), (0, 9, -9, 20, -20), (-1000,)),
        ),
    ),
    "paper": Primitives(20, tuple(product((70, 90), (0, 7, -7, 15, -15), (0, 500, -500)))),
}
