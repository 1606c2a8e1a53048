"""Finds a user's idle rules, which no flight of a run can break, and the likely mistake in each."""

import re

import numpy as np
import pandas as pd

from planner.flight.airport import RING_KM, Airport
from planner.flight.envelope import STEEPEST
from planner.flight.neighbours import NOBODY
from planner.flight.ranges import ROUNDING
from planner.flight.rulebook import Rulebook
from planner.flight.separation import FAR_APART
from planner.flight.signals import ABOUT_TRAFFIC, RATES, SIGNALS, TRAFFIC, signals_now
from planner.flight.state import LONGEST_FLIGHT_S, MONITORS, start_states
from planner.stl import Formula
from planner.stl.core import Op
from planner.stl.idle import Bounds, Idle, Traces, cannot_be_broken, find_idle

_SMALLEST_SLIP = 50
"""A bare length or speed below this was hardly meant in feet or knots."""
_ALONE = ". Every flight is alone, so it never sees another aircraft"
_BEYOND_LIMITS = 5
"""In gusts or in a simulator, an aircraft is taken to stay within this multiple of its speed and climb."""


def idle_rules(
    rulebook: Rulebook, airport: Airport, scenarios: pd.DataFrame, fastest: float, calm: bool, alone: bool
) -> dict[str, Idle]:
    """The idle rules by name, for a run of `scenarios` whose aircraft fly no faster than `fastest` m/s.

    Unless the air is `calm` and the dynamics are ours, an aircraft may pass its type's limits. Those then
    only suggest a cause, and prove nothing. `alone` says that no flight meets another aircraft.
    """
    first = signals_now(start_states(scenarios, airport, MONITORS))
    starts = rulebook.with_zones(dict(zip(SIGNALS, first.T, strict=True)))
    del starts["separation"]  # which a start does not know yet
    constants = frozenset(name for name, rate in RATES.items() if not rate)
    # What flights do within their limits, which suggests a cause; and the most they can do, which is proof.
    usual, certain = (
        Traces(
            starts, LONGEST_FLIGHT_S + 1, 1.0, _bounds(airport, scenarios, fastest, alone, slack), constants
        )
        for slack in (1, 1 if calm else _BEYOND_LIMITS)
    )
    found = {}
    for name, rule in (rulebook.own | rulebook.watched).items():
        causes = filter(None, (_forgotten_unit(predicate, usual) for predicate in rule.predicates()))
        if idle := find_idle(rule, certain, next(causes, None)):
            lacks_traffic = alone and rule.signals & ABOUT_TRAFFIC
            found[name] = idle._replace(reason=idle.reason + _ALONE) if lacks_traffic else idle
    return found


def _bounds(airport: Airport, scenarios: pd.DataFrame, fastest: float, alone: bool, slack: float) -> Bounds:
    """The least and the most of each signal, for aircraft that stay within `slack` times their limits."""
    airspeed, climb = slack * max(fastest, scenarios["speed"].max()) + ROUNDING, slack * STEEPEST
    reach = RING_KM + airport.runway_km + 1  # the last sample of a flight that leaves lies outside the ring
    height = -np.inf, scenarios["height"].max() + climb * LONGEST_FLIGHT_S / 1000
    return {
        **dict.fromkeys(("x", "y", "u", "v", "outbound"), (-reach, reach)),
        **dict.fromkeys(("height",) if airport.terrain else ("height", "agl"), height),
        "speed": (0, airspeed + np.hypot(scenarios["wind_x"], scenarios["wind_y"]).max()),
        "airspeed": (0, airspeed),
        "climb": (-climb, climb),
        "track": (-180, 180),
        "bank": (-90, 90),
        "separation": (FAR_APART if alone else 0, FAR_APART),
        **{name: (value, value) for name, value in zip(TRAFFIC, NOBODY, strict=True) if alone},
    }


def _forgotten_unit(predicate: Formula, traces: Traces) -> str | None:
    """A hint, if a comparison with a bare number always comes out the same, as if `ft` or `kt` is missing."""
    numbers = [side for side in predicate.operands if side.op is Op.NUMBER]
    if predicate.op is not Op.GREATER or len(numbers) != 1 or abs(numbers[0].number) < _SMALLEST_SLIP:
        return None
    unit, written = predicate.unit[0], numbers[0].text
    meant = {"km": "ft", "m/s": "fpm" if "climb" in predicate.signals else "kt"}.get(unit)
    if not meant or not re.fullmatch(r"[-+\d\s._eE]+", written):
        return None
    if any(
        cannot_be_broken(way, traces._replace(samples=1))
        for way in (predicate, Formula(Op.NOT, (predicate,)))
    ):
        return f"in '{predicate.text}', a bare number is in {unit}. Give it its unit, as in {written}{meant}"
    return None
