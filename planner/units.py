"""What each unit is worth, and the unit in a column's name, such as `speed (kt)` or `t_min`."""

import math
import re

import numpy as np
from numpy.typing import NDArray

FOOT, MILE, NAUTICAL_MILE = 0.3048, 1609.344, 1852.0
"""In metres."""
FOOT_KM = 0.0003048  # FOOT / 1000 differs in its last bit, and stored airports are compared exactly
KNOT, FOOT_A_MINUTE = NAUTICAL_MILE / 3600, FOOT / 60
"""In m/s."""
HOUR_S, DAY_S = 3600, 86_400

# For each quantity, the size of each unit under all its spellings. `ms` is also a way to write `m/s`.
_QUANTITIES: dict[str, dict[str, float]] = {
    "length": {
        "m metre metres meter meters": 1,
        "km kilometres kilometers": 1000,
        "ft foot feet": FOOT,
        "mi miles": MILE,
        "nm nmi": NAUTICAL_MILE,
    },
    "speed": {
        "m/s mps m/sec ms-1": 1,
        "km/h kph": 1 / 3.6,
        "kt kts kn knot knots": KNOT,
        "mph": MILE / 3600,
        "ft/s fps": FOOT,
        "ft/min fpm": FOOT_A_MINUTE,
    },
    "time": {
        "ns nanoseconds": 1,
        "us μs microseconds": 1e3,
        "ms msec millis milliseconds": 1e6,
        "s sec secs second seconds": 1e9,
        "min mins minute minutes": 60e9,
        "h hr hrs hour hours": 3600e9,
    },
    "angle": {"deg degree degrees °": 1, "rad radian radians": 180 / math.pi},
}
_SIZES = {
    quantity: {unit: size for names, size in units.items() for unit in names.replace("/", "").split()}
    for quantity, units in _QUANTITIES.items()
}
# The units that the planner computes in, and what each measures.
_OURS = {"km": "length", "m": "length", "ft": "length", "m/s": "speed", "s": "time", "degrees": "angle"}
_BRACKETED = re.compile(r"(.+?)[\s_]*[(\[]([^(\[]*)[)\]]")
_WORD_BREAK = re.compile(r"[\s_,/-]+(?:in[\s_]+)?|(?<=[a-z])(?=[A-Z°])")
_LONGEST_NAME = 100


def split_unit(name: str) -> tuple[str, str | None]:
    """A name without its unit, and the unit as written: whatever is in brackets, or a known last word."""
    if len(name) > _LONGEST_NAME:
        return name, None
    if bracketed := _BRACKETED.fullmatch(name):
        return bracketed[1], bracketed[2].strip()
    for gap in _WORD_BREAK.finditer(name, 1):
        if any(_spelling(name[gap.end() :]) in sizes for sizes in _SIZES.values()):
            return name[: gap.start()], name[gap.end() :]
    return name, None


def is_unit_of(unit: str, ours: str) -> bool:
    """Whether `unit` measures what `ours` does: km, m, ft, m/s, s or degrees."""
    return _spelling(unit) in _SIZES[_OURS[ours]] and ("/" not in unit or "/" in ours)  # m/s is not ms


def convert(values: NDArray[np.float64], unit: str, ours: str) -> NDArray[np.float64]:
    """`values` in `unit` as values in `ours`, or a ValueError that lists the units that would do."""
    quantity = _OURS[ours]
    if not is_unit_of(unit, ours):
        known = ", ".join(spellings.split()[0] for spellings in _QUANTITIES[quantity])
        raise ValueError(f"{unit!r} is not a known unit of {quantity}; write {known}")
    theirs, own = (_SIZES[quantity][_spelling(each)] for each in (unit, ours))
    return values if theirs == own else values * theirs / own


def size_of(unit: str, ours: str) -> float:
    """How many of `ours` make one `unit`."""
    return float(convert(np.ones(1), unit, ours)[0])


def _spelling(unit: str) -> str:
    return re.sub(r"[\s_/.]|per", "", unit.casefold())
