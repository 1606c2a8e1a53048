"""The units in which a report shows the tables' km, m/s, degrees and seconds."""

import math
from typing import NamedTuple

from planner.flight.signals import RATES
from planner.stl import Formula
from planner.units import FOOT_A_MINUTE, FOOT_KM, KNOT, is_unit_of, size_of


class ShownUnit(NamedTuple):
    name: str
    per: float = 1.0
    """How many of it make one of the tables' unit: a km, a m/s, a degree or a second."""

    def words(self, value: float) -> str:
        """A value of the tables in this unit, to three digits or more."""
        shown = value * self.per + 0.0
        return f"{shown:{',.0f' if abs(shown) >= 100 else '.3g'}} {self.name}".strip()


MIXED = ShownUnit("mixed units")


class ShownUnits(NamedTuple):
    distance: ShownUnit
    """The unit of distances across the map."""
    height: ShownUnit
    """The unit of heights, of the short distances between aircraft, and of margins."""
    speed: ShownUnit
    climb: ShownUnit

    def of_margin(self, written: str, text: str) -> ShownUnit:
        """Choose the unit for a margin that is stored in the `written` unit. `text` is that of its rule."""
        is_climb = written in ("fpm", "ft/min") or ("climb" in text and "speed" not in text)
        ours = {
            "km": self.height,
            "m/s": self.climb if is_climb else self.speed,
            "degrees": ShownUnit("deg"),
            "s": ShownUnit("s"),
        }
        base = _base_of(written)
        return ShownUnit(ours[base].name, ours[base].per * _size(written)) if base else ShownUnit(written)

    def of_rule(self, rule: Formula) -> ShownUnit:
        """Choose the unit for a rule's robustness. It is `MIXED` unless all its comparisons are alike."""
        shown = {}
        for comparison in rule.predicates():
            written, size = comparison.unit
            # Words such as `arrival` are simply true or false. And in `abs(track) * 0.01 < 0.2` the
            # rule's author has weighed an angle so that it counts as a length.
            varies = any(RATES.get(name) != 0 for name in comparison.signals)
            if varies and math.isclose(size, _size(written)):
                unit = self.of_margin(written, comparison.text)
                shown[unit.name] = ShownUnit(unit.name, unit.per / size)
        return shown.popitem()[1] if len(shown) == 1 else MIXED


def _base_of(written: str) -> str | None:
    """Find the unit in which the tables hold the quantity that `written` measures."""
    return next((base for base in ("km", "m/s", "degrees", "s") if is_unit_of(written, base)), None)


def _size(written: str) -> float:
    return size_of(written, base) if (base := _base_of(written)) else 1.0


OF_THE_TABLES = ShownUnits(ShownUnit("km"), ShownUnit("km"), ShownUnit("m/s"), ShownUnit("m/s"))
UNITS = {
    "aviation": ShownUnits(
        ShownUnit("NM", 1 / size_of("NM", "km")),
        ShownUnit("ft", 1 / FOOT_KM),
        ShownUnit("kt", 1 / KNOT),
        ShownUnit("ft/min", 1 / FOOT_A_MINUTE),
    ),
    "metric": ShownUnits(ShownUnit("km"), ShownUnit("m", 1000), ShownUnit("m/s"), ShownUnit("m/s")),
}
