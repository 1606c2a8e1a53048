"""Bounds on a flight's signals, whatever it does. They prove rules impossible, so they err wide."""

from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.dynamics import Limits
from planner.flight.envelope import FASTEST, STEEPEST
from planner.flight.signals import RATES, SIGNALS, signals_now
from planner.flight.state import LONGEST_FLIGHT_S
from planner.flight.world import FlightWorld
from planner.flight.zones import depends_on_height, zone_of
from planner.stl.reach import Range

ROUNDING = 0.01
"""The rounding error of a speed that is measured from positions, in m/s."""
ENDS_WITHIN_KM, ENDS_BELOW_KM = 0.46, 0.076
"""An arrival's gate and its touchdown zone both lie this near to the threshold, and this low."""
_SECONDS = np.arange(LONGEST_FLIGHT_S + 1.0)


def signal_ranges(world: FlightWorld, start: NDArray, gusty: bool) -> dict[str, Range]:
    """The least and the most of each signal at each second, if a flight from `start` (S,) reaches its goal.

    The limits of our dynamics bind only an aircraft that moves exactly as they say. One in gusts does not,
    and nor does one that a simulator moves, which counts as `gusty`. All that is known of those is that a
    flight succeeds only inside the envelope, which bounds neither airspeed nor bank.
    """
    limits = Limits(np.inf, STEEPEST, STEEPEST) if gusty else world.dynamics.limits(start)
    first = _signals_at(world, start)
    fastest, sink, climb = (each + ROUNDING for each in limits[:3])
    speed = FASTEST if gusty else fastest + np.hypot(start[s.WIND_X], start[s.WIND_Y])
    gain, ring = limits.acceleration + ROUNDING, RING_KM + speed / 1000
    # A signal spreads from its first value, between its least and its greatest change in a second.
    rates = {name: (0.0, 0.0) for name, rate in RATES.items() if not rate}
    rates |= dict.fromkeys(_places(first), (-speed / 1000, speed / 1000))
    slant = np.hypot(speed, max(sink, climb)) / 1000
    rates |= dict.fromkeys(_volumes(world, first), (-slant, slant))
    rates |= {"t": (1, 1), "height": (-sink / 1000, climb / 1000)}
    ranges = {name: np.add(first[name], np.outer(rates[name], _SECONDS)) for name in rates}
    # The first sample has the airspeed of the second.
    ranges["airspeed"] = first["airspeed"] + np.outer((-gain, gain), _SECONDS + 1)
    bounds = {  # these hold at every second
        "height": (-np.inf if gusty or world.airport.terrain else 0, np.inf),
        "track": (-180, 180),
        "speed": (0, speed),
        "airspeed": (limits.slowest, fastest),
        "climb": (-sink, climb),
        "bank": (-limits.bank, limits.bank),
        **dict.fromkeys(("x", "y", "v", "outbound"), (-ring, ring)),
        "u": (-ring, ring + world.airport.runway_km),
    }
    for name, ends in bounds.items():
        ranges[name] = ranges.get(name, np.outer(ends, np.ones(len(_SECONDS)))).clip(*ends)
    # Terrain may rise or fall by any amount after the first sample.
    unbounded = np.where(_SECONDS > 0, [[-np.inf], [np.inf]], first["agl"])
    ranges["agl"] = unbounded if world.airport.terrain else ranges["height"]
    return {name: (low, high) for name, (low, high) in ranges.items()}


def end_ranges(world: FlightWorld, start: NDArray) -> dict[str, Range]:
    """As `signal_ranges`, for the flight's last sample, whichever second that is. Only arrivals have any."""
    if not start[s.ARRIVING]:
        return {}
    threshold = start.copy()
    threshold[[s.X, s.Y, s.HEIGHT]] = start[s.THRESHOLD_X], 0, 0
    there = _signals_at(world, threshold)
    reach = dict.fromkeys(_places(there), ENDS_WITHIN_KM)
    reach |= dict.fromkeys(_volumes(world, there), ENDS_WITHIN_KM + ENDS_BELOW_KM)
    ends = {name: (there[name] - km, there[name] + km) for name, km in reach.items()}
    ends["height"] = 0, ENDS_BELOW_KM
    return {name: (low + 0 * _SECONDS, high + 0 * _SECONDS) for name, (low, high) in ends.items()}


def _signals_at(world: FlightWorld, state: NDArray) -> dict[str, NDArray]:
    signals = dict(zip(SIGNALS, signals_now(state[np.newaxis]).T, strict=True))
    return {name: values[0] for name, values in world.rulebook.with_zones(signals).items()}


def _places(signals: dict[str, NDArray]) -> list[str]:
    """The signals that change no faster than the aircraft moves over the ground."""
    return ["x", "y", "u", "v", "outbound", *filterfalse(depends_on_height, filter(zone_of, signals))]


def _volumes(world: FlightWorld, signals: dict[str, NDArray]) -> list[str]:
    """The zones' signals that change no faster than it moves in space. Over terrain, a floor may jump."""
    return [] if world.airport.terrain else list(filter(depends_on_height, signals))
