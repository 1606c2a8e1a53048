"""Make an airport from OurAirports' runways.csv, and keep a note of all that had to be assumed."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from planner.airports.file import ELEVATION_FT, PATTERN_FT, check_length
from planner.errors import InputError, did_you_mean
from planner.files.table import Table, read_table
from planner.flight.airport import RUNWAYS, Airport, Threshold
from planner.flight.projection import bearing_and_km, moved
from planner.units import FOOT_KM

_SIDES = ("le", "he")  # the low-numbered end and the high
_END_COLUMNS = ("latitude_deg", "longitude_deg", "elevation_ft", "heading_degT", "displaced_threshold_ft")
_REQUIRED = ("airport_ident", "le_ident", "he_ident")
_OPTIONAL = ("length_ft", "surface", "closed", *(f"{side}_{of}" for side in _SIDES for of in _END_COLUMNS))
_US_LOCAL_CODE = re.compile(r"K?([A-Z0-9]{3})")


class _End(NamedTuple):
    """An end of the pavement. What the file lacks is NaN."""

    place: Threshold
    elevation_ft: float
    heading: float
    displaced_ft: float

    @property
    def is_placed(self) -> bool:
        return math.isfinite(self.place.latitude + self.place.longitude)


class _Runway:
    """One row of the file."""

    def __init__(self, row: Table) -> None:
        self._row, self.where = row, row.where(0)
        self.names = [_painted(row.words(f"{side}_ident", "")[0]) for side in _SIDES]
        self.name = "/".join(self.names)
        self.length_km = feet * FOOT_KM if (feet := self._number("length_ft")) > 0 else 0
        """As the file lists it, or 0 if it is unknown."""
        surface = row.words("surface", "")[0].upper()
        self.has_drawback = {  # the worst first
            "a water lane": surface.startswith("WAT") or bool(re.match(r"\d+W", self.name)),
            "a helipad": self.name.startswith("H"),
            "closed": self._number("closed") == 1,
            "without coordinates": all(math.isnan(self._number(f"{side}_latitude_deg")) for side in _SIDES),
        }
        self.drawbacks = [what for what, applies in self.has_drawback.items() if applies]

    def ends(self) -> list[_End]:
        ends = []
        for side, name in zip(_SIDES, self.names, strict=True):
            latitude, longitude, *others = (self._number(f"{side}_{column}") for column in _END_COLUMNS)
            if abs(latitude) > 90 or abs(longitude) > 180:
                raise InputError(
                    f"{self.where}: {latitude:g}, {longitude:g} is not a latitude and a longitude"
                )
            ends.append(_End(Threshold(name, latitude, longitude), *others))
        return ends

    def _number(self, column: str) -> float:
        """NaN for a blank. `readings` takes grouped thousands, and `numbers` refuses a word."""
        reading = float(self._row.readings(column)[0])
        return float(self._row.numbers(column, default=math.nan)[0]) if math.isnan(reading) else reading


def make_airport(
    path: Path,
    ident: str,
    runway: str | None = None,
    right_hand: Sequence[str] | None = None,
    pattern_ft: float | None = None,
    elevation_ft: float | None = None,
) -> tuple[Airport, list[str]]:
    """The airport whose R1 is the end named `runway`, and notes on what the file did not say."""
    table, notes = read_table(path, _REQUIRED, _OPTIONAL), list[str]()
    idents = [word.upper() for word in table.words("airport_ident", "")]
    ident = _as_listed(ident.strip().upper(), idents, path, notes)
    runways = [_Runway(table.take([row])) for row, found in enumerate(idents) if found == ident]
    chosen, ends = _choose(runways, ident, runway, notes)
    thresholds = _thresholds(chosen, ends, notes)
    km = round(bearing_and_km(*thresholds)[1], 3)
    check_length(km, chosen.where)
    notes += [f"OurAirports lists this runway as {what}." for what in chosen.drawbacks]
    if elevation_ft is None:
        elevation_ft = _elevation_ft(chosen, ends, notes)
    if right_hand is None:
        notes.append(
            "Assumed left-hand traffic at both ends: OurAirports has no pattern side. Check a chart."
        )
    if pattern_ft is None:
        pattern_ft = 1000
        notes.append("Assumed a pattern 1,000 ft above the field: OurAirports has no pattern height.")
    for what, feet, (low, high) in ("pattern", pattern_ft, PATTERN_FT), ("field", elevation_ft, ELEVATION_FT):
        if not low <= feet <= high:
            raise InputError(f"the {what} is {feet:g} ft high, but must be from {low:,} to {high:,} ft")
    elevation_km, pattern_km = (round(feet * FOOT_KM, 4) for feet in (elevation_ft, pattern_ft))
    right = _runways_named(right_hand or (), thresholds)
    return Airport(ident, km, elevation_km, pattern_km, right, thresholds=thresholds), notes


def _as_listed(ident: str, idents: list[str], path: Path, notes: list[str]) -> str:
    """OurAirports lists some small US fields with a K before their code, and some without."""
    if ident in idents:
        return ident
    if local := _US_LOCAL_CODE.fullmatch(ident):
        for listed in {local[1], f"K{local[1]}"}.intersection(idents):
            notes.append(f"Took {ident} for the US field that OurAirports lists as {listed}.")
            return listed
    advice = did_you_mean(ident, idents) if idents else ""
    advice = advice if "?" in advice else "give its ICAO code, such as KGON"
    raise InputError(f"{path}: no runway of an airport {ident!r}; {advice}")


def _choose(
    runways: list[_Runway], ident: str, wanted: str | None, notes: list[str]
) -> tuple[_Runway, list[_End]]:
    """The runway that has the `wanted` end, or else the best one, and its ends in the order R1, R2."""
    best, *others = runways = sorted(
        runways, key=lambda each: ([*each.has_drawback.values()], -each.length_km)
    )
    if wanted is None:
        notes.append(f"Chose {best.name}, the longest usable runway. Name another with --runway.")
        for other in others:
            if other.drawbacks and other.length_km >= best.length_km:
                notes.append(f"Passed over {other.name}, listed as {' and '.join(other.drawbacks)}.")
        return best, best.ends()
    first = _painted(wanted.split("/")[0])
    for runway in runways:
        if first in runway.names:
            return runway, runway.ends() if first == runway.names[0] else runway.ends()[::-1]
    known = ", ".join(dict.fromkeys(runway.name for runway in runways))
    raise InputError(f"{best.where}: {ident} has no runway {wanted!r}; it has {known}")


def _painted(name: str) -> str:
    """A runway end's name as it is painted. A spreadsheet turns 05 into 5, or 5.0."""
    number = re.fullmatch(r"(\d\d?)([.,]0+)?([A-Z]?)", name.strip().upper())
    return f"{int(number[1]):02}{number[3]}" if number else name.strip().upper()


def _thresholds(runway: _Runway, ends: list[_End], notes: list[str]) -> tuple[Threshold, ...]:
    """Where landings may begin, which can be some way along the pavement."""
    length_km = runway.length_km or math.nan
    places = [_place(end, other, length_km, runway.where, notes) for end, other in (ends, ends[::-1])]
    if abs((apart := bearing_and_km(*places)[1]) - length_km) > 0.05:
        notes.append(f"The ends are {apart:.3f} km apart, but the listed length is {length_km:.3f} km.")
    thresholds = []
    for end, place, other in zip(ends, places, places[::-1], strict=True):
        if end.displaced_ft > 0:
            place = moved(place, bearing_and_km(place, other)[0], end.displaced_ft * FOOT_KM)
            notes.append(f"Moved {place.name} along the runway to its threshold, {end.displaced_ft:g} ft on.")
        thresholds.append(Threshold(place.name, round(place.latitude, 7), round(place.longitude, 7)))
    return tuple(thresholds)


def _place(end: _End, other: _End, length_km: float, where: str, notes: list[str]) -> Threshold:
    """Where the pavement ends. If the file does not say, it follows from the `other` end."""
    if end.is_placed:
        return end.place
    bearing = other.heading if math.isfinite(other.heading) else end.heading + 180
    if not other.is_placed or not math.isfinite(bearing + length_km):
        cause = f"runway {end.place.name} has no coordinates"
        raise InputError(f"{where}: {cause}; fill them in from a map, or write the airport file by hand")
    notes.append(f"{end.place.name} has no coordinates: placed it by the runway's length and heading.")
    return replace(moved(other.place, bearing, length_km), name=end.place.name)


def _elevation_ft(runway: _Runway, ends: list[_End], notes: list[str]) -> float:
    known = [end.elevation_ft for end in ends if math.isfinite(end.elevation_ft)]
    if not known:
        raise InputError(f"{runway.where}: the runway has no elevation; give it with --elevation-ft")
    source = "the mean of the two ends" if len(known) == 2 else "the one end that has it"
    notes.append(f"Took the elevation from {source}.")
    return round(sum(known) / len(known))


def _runways_named(names: Sequence[str], thresholds: Sequence[Threshold]) -> tuple[str, ...]:
    known = {
        name: runway for runway, at in zip(RUNWAYS, thresholds, strict=True) for name in (runway, at.name)
    }
    for name in names:
        if _painted(name) not in known:
            raise InputError(f"--right-hand: the runway has no end {name!r}; choose from {', '.join(known)}")
    return tuple(sorted({known[_painted(name)] for name in names}))
