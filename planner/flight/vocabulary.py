"""Aviation's words in rules: units, places, the legs of the pattern, and kinds of flight.

Most stand for a formula of the signals, so they cost nothing unless a rule names them.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from importlib.resources import files
from typing import Any

import numpy as np

from planner import stl
from planner.flight import signals as sig
from planner.flight.airport import RING_KM, RUNWAYS, STANDARD_PATTERN_KM, Airport
from planner.flight.projection import to_globe
from planner.flight.zones import MEASURES, Zones
from planner.stl.core import Op
from planner.stl.formula import Formula
from planner.stl.vocabulary import PLAIN, Unit, Vocabulary
from planner.units import size_of

LEGS = ("downwind", "base", "final")
BASE_UNITS = {"length": "km", "speed": "m/s", "angle": "degrees", "time": "s"}

_UNITS = {
    "length": "ft feet m km NM nm",
    "speed": "kt kts knots fpm ft/min m/s km/h mph",
    "angle": "deg degrees °",
    "time": "s min",
}
_KINDS = {
    "length": "x y height agl altitude u v outbound runway_length inside over distance clearance"
    " horizontal_separation vertical_separation last_on_final",
    "speed": "speed airspeed climb",
    "angle": "track bank latitude longitude",
    "time": "t seconds_behind",
    PLAIN: "separation pattern_scale",
}


def aviation(
    airport: Airport, zones: Zones, legs: str | None = None, arrival: str | None = None
) -> Vocabulary:
    """The words that rules may use at one airport.

    The rule text `legs` defines the legs, and `arrival` the gate. They default to the packaged files, and an
    earlier run gives the texts that it stored.
    """
    definitions: dict[str, Callable[[], Formula]] = {
        "altitude": lambda: stl.parse(f"height + {airport.elevation_km!r}"),
        "latitude": partial(_on_the_globe, airport, 0),
        "longitude": partial(_on_the_globe, airport, 1),
        "runway_occupied": lambda: stl.parse("aircraft_on_runway > 0.5"),
        **{f"traffic_on_{leg}": partial(stl.parse, f"aircraft_on_{leg} > 0.5") for leg in LEGS},
        "arrival": partial(_fact, "arrival", {sig.LANDS: True, sig.TAKES_OFF: False}),
        "departure": partial(_fact, "departure", {sig.LANDS: False}),
        "circuit": partial(_fact, "circuit", {sig.LANDS: True, sig.TAKES_OFF: True}),
        **{
            word: partial(_fact, word, {sig.USES_R1: runway == RUNWAYS[0]})
            for word, runway in runway_words(airport).items()
        },
    }
    words = Vocabulary(
        {
            unit: Unit(kind, size_of(unit, BASE_UNITS[kind]))
            for kind, units in _UNITS.items()
            for unit in units.split()
        },
        {name: kind for kind, names in _KINDS.items() for name in names.split()},
        definitions,
        {measure: partial(zones.signal, measure) for measure in MEASURES},
    )
    # Each of these two gives a runway end's formulas by name, and parses its text only when first asked.
    flown = cache(partial(_statements, airport, legs or packaged_rules("legs.stl"), words))
    boxes = cache(partial(pattern_boxes, airport, arrival or packaged_rules("floor.stl", "arrival.stl")))
    pattern = {leg: partial(_leg, flown, leg) for leg in LEGS} | {"gate": partial(_leg, boxes, "gate")}
    return replace(words, definitions=definitions | pattern)


def parse_flight_rules(text: str, source: str, airport: Airport, words: Vocabulary) -> stl.RuleSet:
    signals = [name for name in (*sig.SIGNALS, *sig.TRAFFIC) if name.isidentifier()]
    return stl.parse_rules(text, source, signals, rule_constants(airport), words)


def rule_constants(airport: Airport, runway: str = RUNWAYS[0]) -> dict[str, float]:
    """The numbers that rules may name. A user's rules get those of the first runway end."""
    scale = airport.end(runway).pattern_height_km / STANDARD_PATTERN_KM
    return {"runway_length": airport.runway_km, "pattern_scale": scale}


def runway_words(airport: Airport) -> dict[str, str]:
    """Each end's names in rules: `R1`, and as it is painted, `runway_08` or `runway_8`."""
    words = dict(zip(RUNWAYS, RUNWAYS, strict=True))
    for runway, threshold in zip(RUNWAYS, airport.thresholds, strict=False):
        painted = re.sub(r"\W", "_", threshold.name)
        words |= {f"runway_{name}": runway for name in (painted, painted.removeprefix("0"))}
    return words


def pattern_boxes(airport: Airport, arrival: str, runway: str) -> dict[str, Formula]:
    """The legs and the gate as the airport's rule text `arrival` has them for one runway end."""
    named = _statements(airport, arrival, Vocabulary(), runway)
    named = {"gate": named["goal"]} | named
    return {name: named[name] for name in (*LEGS, "gate") if name in named}


@cache
def looks_of_legs(airport: Airport) -> dict[str, Formula]:
    """What each leg looks like from outside, by an aircraft's `u`, `v` and `track`."""
    named = _statements(airport, packaged_rules("legs.stl"), aviation(airport, Zones()), RUNWAYS[0])
    return {leg: named[f"like_{leg}"] for leg in LEGS}


def stored_legs(record: Mapping[str, Any]) -> str | None:
    """The text of the legs that a run.json's rules were scored by.

    Before 0.3.0 a run stored none, because users' legs were the boxes of the airport's own rules.
    """
    return record.get("legs") or record.get("rules", {}).get("arrival")


def floor_rules(airport: Airport) -> str:
    """The rules that keep every flight off the ground. Where there is terrain, the floor follows it."""
    if airport.terrain is None:
        return packaged_rules("floor.stl")
    return packaged_rules("floor.stl", "terrain.stl").replace("G(height >=", "G(agl >=")


def packaged_rules(*names: str) -> str:
    return "\n".join((files(__package__) / name).read_text(encoding="utf-8") for name in names)


def _statements(airport: Airport, text: str, words: Vocabulary, runway: str) -> dict[str, Formula]:
    """The formulas that a rule `text` names, with the constants of one runway end."""
    return stl.parse_rules(text, "the legs", None, rule_constants(airport, runway), words).named


def _leg(legs: Callable[[str], dict[str, Formula]], name: str) -> Formula:
    """One leg's formula for either runway end. Where the ends differ, it picks by the end in use."""
    first, second = (legs(runway)[name] for runway in RUNWAYS)
    if first == second:
        return first
    ends = ((_fact(name, {sig.USES_R1: leg is first}), leg) for leg in (first, second))
    return Formula(Op.OR, tuple(Formula(Op.AND, end, text=name) for end in ends), text=name)


def _fact(word: str, wanted: dict[int, bool]) -> Formula:
    """Holds, by an infinite margin, on flights whose constant signals are as `wanted`."""
    tests = []
    for column, value in wanted.items():
        sides = Formula(Op.SIGNAL, signal=sig.SIGNALS[column]), Formula(Op.NUMBER)
        tests.append(Formula(Op.GREATER, sides if value else sides[::-1], text=word))
    return tests[0] if len(tests) == 1 else Formula(Op.AND, tuple(tests), text=word)


def _on_the_globe(airport: Airport, axis: int) -> Formula:
    """Latitude or longitude as a cubic in x and y, which over the airport's ring is true to a millimetre."""
    x, y = (each.ravel() for each in np.meshgrid(*[np.linspace(-RING_KM, RING_KM, 7)] * 2))
    origin = float(to_globe(airport, 0, 0)[axis])
    offsets = (to_globe(airport, x, y)[axis] - origin + 180) % 360 - 180
    powers = [(i, j) for i in range(4) for j in range(4 - i) if i + j]
    factors = np.linalg.lstsq(np.column_stack([x**i * y**j for i, j in powers]), offsets)[0].tolist()
    terms = (f"{factor!r}{' * x' * i}{' * y' * j}" for factor, (i, j) in zip(factors, powers, strict=True))
    return stl.parse(" + ".join([*terms, repr(origin)]))
