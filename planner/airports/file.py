"""Read and write an airport file (format 1)."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from planner.errors import InputError, did_you_mean
from planner.files.delimited import fold
from planner.files.toml import Section, read_section
from planner.flight.airport import KBTP, RING_KM, RUNWAYS, STANDARD_PATTERN_KM, Airport, Threshold
from planner.flight.projection import bearing_and_km
from planner.flight.terrain import Terrain
from planner.units import FOOT_KM

FORMAT = 1
PACKAGED = Path(__file__).with_name("kbtp.toml")

# The far corner of R2's base leg, 3.5 km out and 2.2 km aside, leaves the ring at a length of 5.2 km.
RUNWAY_KM = (0.2, 5.0)
# Lower, the base leg sinks under the floor. Higher, 500 ft a minute cannot lose the height in the pattern.
PATTERN_FT = (500, 2000)
ELEVATION_FT = (-1500, 15_000)
LENGTH_SLACK_KM = 0.05

_KEYS = ("name", "elevation_ft", "elevation_m", "runway_km", "terrain", "zones", *RUNWAYS)
_END_KEYS = ("name", "latitude", "longitude", "pattern", "pattern_height_ft", "pattern_height_m")
_SIDES = ("left", "right")


def read_airport(path: str | Path | None = None) -> Airport:
    """The airport in a file; KBTP for None."""
    path = PACKAGED if path is None else path
    top = read_section(path, _KEYS, FORMAT)
    ends = [top.section(runway, _END_KEYS, "its latitude and longitude") for runway in RUNWAYS]
    thresholds = tuple(
        Threshold(
            end.text("name", runway), end.number("latitude", (-90, 90)), end.number("longitude", (-180, 180))
        )
        for runway, end in zip(RUNWAYS, ends, strict=True)
    )
    first, second = (_height_km(end, "pattern_height", PATTERN_FT, STANDARD_PATTERN_KM) for end in ends)
    return Airport(
        name=top.text("name", Path(path).stem),
        runway_km=_runway_km(top, thresholds),
        elevation_km=_height_km(top, "elevation", ELEVATION_FT),
        pattern_height_km=first,
        right_hand=tuple(runway for runway, end in zip(RUNWAYS, ends, strict=True) if _is_right_hand(end)),
        r2_pattern_height_km=None if second == first else second,
        thresholds=thresholds,
        terrain_files=top.files("terrain"),
        zone_files=top.files("zones"),
    )


def airport_record(airport: Airport) -> dict[str, Any]:
    """The airport as plain values, for a run's `run.json` or a data set's manifest."""
    record = asdict(replace(airport, terrain=None))
    del record["terrain"], record["terrain_files"], record["zone_files"]
    if airport.terrain:
        record["terrain"] = airport.terrain.record()
    # Stored runs at KBTP hold no coordinates, and a run resumes only if its record matches.
    if airport == KBTP and airport.thresholds == KBTP.thresholds:
        del record["thresholds"]
    return record


def airport_from_record(record: Mapping[str, Any]) -> Airport:
    thresholds = tuple(Threshold(**threshold) for threshold in record.get("thresholds", ()))
    airport = Airport(**{**record, "right_hand": tuple(record["right_hand"]), "thresholds": thresholds})
    terrain = Terrain.from_record(record["terrain"]) if "terrain" in record else None
    return replace(KBTP if airport == KBTP and not thresholds else airport, terrain=terrain)


def airport_text(airport: Airport, notes: Sequence[str]) -> str:
    """The file that `read_airport` reads back, under a comment for each of `notes`."""
    lines = [f"# {' '.join(note.split())}" for note in notes]
    lines += [f"format = {FORMAT}", f"name = {_quoted(airport.name)}"]
    lines += [f"elevation_ft = {_feet(airport.elevation_km)}"]
    if round(bearing_and_km(*airport.thresholds)[1], 3) != airport.runway_km:
        lines += [f"runway_km = {airport.runway_km}"]
    for runway, threshold in zip(RUNWAYS, airport.thresholds, strict=True):
        lines += [
            "",
            f"[{runway}]  # " + ("the origin" if runway == "R1" else "x runs from R1 to here"),
            f"name = {_quoted(threshold.name)}",
            f"latitude = {threshold.latitude}",
            f"longitude = {threshold.longitude}",
            f'pattern = "{_SIDES[runway in airport.right_hand]}"  # the way that its turns go: left or right',
            f"pattern_height_ft = {_feet(airport.end(runway).pattern_height_km)}  # above the field",
        ]
    return "\n".join(lines) + "\n"


def check_length(km: float, where: str) -> None:
    shortest, longest = RUNWAY_KM
    if not shortest <= km <= longest:
        limit = f"a runway is from {shortest:g} to {longest:g} km long, for both patterns to fit"
        raise InputError(f"{where}: the thresholds are {km:,.3f} km apart; {limit} the {RING_KM:g} km ring")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _feet(km: float) -> str:
    """Whole feet if they read back as `km`, or else tenths."""
    return f"{round(km / FOOT_KM, 0 if round(round(km / FOOT_KM) * FOOT_KM, 4) == km else 1):g}"


def _runway_km(top: Section, thresholds: tuple[Threshold, ...]) -> float:
    measured = round(bearing_and_km(*thresholds)[1], 3)
    check_length(measured, top.where("R2"))
    stated = top.number("runway_km", RUNWAY_KM, default=measured)
    if abs(stated - measured) > LENGTH_SLACK_KM:
        cause = f"runway_km is {stated:g}, but the thresholds are {measured:g} km apart"
        raise InputError(f"{top.where('runway_km')}: {cause}; correct them, or delete this line")
    return stated


def _is_right_hand(end: Section) -> bool:
    side = end.text("pattern", "left")
    if (word := fold(side).removesuffix("_hand")) not in _SIDES:
        raise InputError(f"{end.where('pattern')}: no pattern {side[:40]!r}; {did_you_mean(side, _SIDES)}")
    return word == "right"


def _height_km(
    section: Section, key: str, limits_ft: tuple[float, float], default: float | None = None
) -> float:
    """`KEY_ft` or `KEY_m`, to a tenth of a metre."""
    feet, metres = f"{key}_ft", f"{key}_m"
    if feet in section and metres in section:
        raise InputError(f"{section.where(metres)}: give {feet} or {metres}, not both")
    if metres in section:
        low, high = (round(limit * FOOT_KM * 1000, -1) for limit in limits_ft)
        return round(section.number(metres, (low, high)) / 1000, 4)
    return round(section.number(feet, limits_ft, default and default / FOOT_KM) * FOOT_KM, 4)
