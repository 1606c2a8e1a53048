"""Turn the altitudes of visits into heights above the field.

A visit's *level* is what its altitude reads on the ground. That is about the field's elevation for an
altitude above the sea, but for a pressure altitude it moves with the weather.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from planner.data.altitude import (
    STEP_KM,
    WEATHER_KM,
    Evidence,
    GroundReading,
    approach_reading,
    field_levels,
    ground_reading,
)
from planner.data.importing.formats import Datum
from planner.data.importing.report import ImportReport
from planner.data.importing.visits import SHORTEST_S, Visit
from planner.data.importing.weather import Weather
from planner.data.motion import on_the_airfield
from planner.flight.airport import Airport
from planner.units import FOOT_KM, HOUR_S

SAME_WEATHER_S = 2 * HOUR_S
TRUE_ALTITUDE_ERROR_KM = 0.11
"""The most by which an altitude above the sea can be off: GPS may give it above the ellipsoid."""

# The methods by which a level is found, as the report names them.
_ELEVATION = "altitude above the sea, less the field's elevation"
_RUNWAY = "what altitudes read on the runway"
_APPROACH = "the glide path, continued to the runway"
_LIFT_OFF = "the lowest altitude"
_GUESS = "a guess"


def drop_misread_visits(visits: list[Visit], airport: Airport, report: ImportReport) -> list[Visit]:
    """Leave out each visit whose altitude on the airfield shows that its unit or its datum is wrong."""
    kept = []
    for visit in visits:
        field = 0 if visit.datum is Datum.FIELD else airport.elevation_km
        level = _resting_level(visit, field, airport)
        reads = f"it reads {level / FOOT_KM:,.0f} ft, the field {field / FOOT_KM:,.0f} ft"
        # Some transponders go on repeating an old altitude once they have landed.
        above_sea = _above_sea(visit, np.nan, airport)
        if abs(level - field) > WEATHER_KM and not _on_the_runway(above_sea, airport):
            what = "tracks that miss the field's elevation (is the unit right, and the datum?)"
            report.drop(what, 1, reads)
            continue
        kept.append(visit)
        for unit, flag, factor in ("metres", "m", 0.001 / FOOT_KM), ("feet", "ft", FOOT_KM / 0.001):
            fits = abs(level * factor - field) < STEP_KM < abs(level - field) / 2
            if fits and visit.datum is not Datum.PRESSURE:  # which the weather moves as far
                report.guess(
                    f"altitudes are not in {unit}, though only then would the ground match the field's "
                    f"elevation. If they are, import again with --altitude-unit {flag}"
                )
    return kept


def with_heights(
    visits: list[Visit], airport: Airport, weather: Weather, report: ImportReport
) -> list[Visit]:
    """The `visits`, which must be in order of time, with heights above the field as their altitudes."""
    starts = np.array([visit.time[0] for visit in visits])
    corrections = weather.pressure_correction(starts)
    visits = [_above_sea(*pair, airport) for pair in zip(visits, corrections, strict=True)]
    readings = [_ground_readings(visit, airport) for visit in visits]
    levelled, methods = [], Counter[str]()
    for index, visit in enumerate(visits):
        if np.isnan(visit.position[:, 2]).all():  # it never left the ground
            level, method = airport.elevation_km, ""
        elif visit.datum is Datum.SEA:
            level, method = _true_level(visit, readings[index][_LIFT_OFF], airport, report)
        else:
            # As in a recorded scene, the aircraft that flew in the same weather check each other.
            first, last = np.searchsorted(starts, starts[index] + np.array([-1, 1]) * SAME_WEATHER_S)
            witnesses = [
                readings[i] for i in (index, *range(first, last)) if visits[i].datum is not Datum.SEA
            ]
            level, method = _pressure_level(witnesses, airport)
        methods[method] += 1
        km = np.where(visit.on_ground, 0, np.maximum(visit.position[:, 2] - level, 0))
        height = np.interp(visit.time, visit.time[np.isfinite(km)], km[np.isfinite(km)])
        position = np.column_stack([visit.position[:, :2], height])
        levelled.append(replace(visit, position=position, datum=Datum.FIELD, level_guessed=method == _GUESS))
    _explain(methods, report)
    return levelled


def _ground_readings(visit: Visit, airport: Airport) -> dict[str, GroundReading | None]:
    """What the visit's altitude reads on the ground, by each method, the surest first."""
    lowest = _on_the_runway(visit, airport)
    return {
        _RUNWAY: lowest if lowest and _touched(visit, lowest) else None,
        _APPROACH: approach_reading(*_measured(visit), airport),
        _LIFT_OFF: lowest,
    }


def _pressure_level(witnesses: list[dict[str, GroundReading | None]], airport: Airport) -> tuple[float, str]:
    """What the ground reads in the pressure altitude of the first of `witnesses`, and how that was found."""
    by_method = {method: field_levels([each[method] for each in witnesses]) for method in witnesses[0]}
    if not (levels := {method: found[1][0] for method, found in by_method.items() if found}):
        return airport.elevation_km, _GUESS
    # A glide path cannot end above what was read over the runway.
    return levels.get(_RUNWAY, min(levels.values())), next(iter(levels))


def _true_level(
    visit: Visit, reading: GroundReading | None, airport: Airport, report: ImportReport
) -> tuple[float, str]:
    """What the ground reads in an altitude that is said to be above the sea, and how that was found."""
    field = airport.elevation_km
    if reading is None:
        return field, _ELEVATION
    if abs(reading.level - field) < TRUE_ALTITUDE_ERROR_KM:
        sure = (reading.evidence > Evidence.LOW_PASS and _touched(visit, reading)) or reading.level < field
        return (reading.level, _RUNWAY) if sure else (field, _ELEVATION)
    # A slow pass above the runway reads high too, but nothing flies under the ground.
    if reading.level < field or abs(_resting_level(visit, field, airport) - reading.level) < 2 * STEP_KM:
        report.guess(
            "altitudes that miss the field's elevation are pressure altitudes, whatever the file says"
        )
        return reading.level, _RUNWAY
    return field, _ELEVATION


def _resting_level(visit: Visit, field: float, airport: Airport) -> float:
    """The usual altitude on the airfield while taxiing or under the ground; NaN if there is too little."""
    x, y, z = visit.position.T
    low = z[(visit.taxiing(airport) & np.isfinite(z)) | (on_the_airfield(x, y, airport) & (z < field))]
    return float(np.median(low)) if len(low) >= SHORTEST_S else np.nan


def _above_sea(visit: Visit, correction: float, airport: Airport) -> Visit:
    """The visit with its altitude above the sea, if that can be known. The `correction` may be NaN."""
    rise = {Datum.FIELD: airport.elevation_km, Datum.PRESSURE: correction}.get(visit.datum, np.nan)
    if np.isnan(rise):
        return visit
    return replace(visit, position=visit.position + np.array([0, 0, rise]), datum=Datum.SEA)


def _measured(visit: Visit) -> tuple[NDArray, NDArray]:
    """The times and positions that have an altitude."""
    known = np.isfinite(visit.position[:, 2])
    return visit.time[known], visit.position[known]


def _on_the_runway(visit: Visit, airport: Airport) -> GroundReading | None:
    time, position = _measured(visit)
    return ground_reading(time, position, airport) if len(time) else None


def _touched(visit: Visit, reading: GroundReading) -> bool:
    """Whether it stayed at the level of `reading`. A tracker may say `ground` before the wheels touch."""
    level = np.abs(visit.position[:, 2] - reading.level) < STEP_KM / 8
    return not visit.on_ground.any() or level.sum() >= SHORTEST_S / 2


def _explain(methods: Counter[str], report: ImportReport) -> None:
    if hidden := methods.pop(_LIFT_OFF, 0):
        report.guess(
            f"the lowest altitude next to a tracker's 'ground' is the runway's in {hidden:,} of the tracks. "
            "If the aircraft was in the air by then, heights are too low; --metar would settle it"
        )
    if guessed := methods.pop(_GUESS, 0):
        report.guess(
            f"altitudes are above the sea in {guessed:,} of the tracks, for lack of a METAR or an aircraft "
            "on the runway near that time. If they are pressure altitudes, heights may be 200 m off"
        )
    report.notes += [
        f"tracks whose heights come from {how}: {count:,}" for how, count in methods.items() if how
    ]
