"""Turn the altitudes of visits into heights above the field."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.airports.projection import KM_A_FOOT
from planner.data.altitude import SLOWEST_FLIGHT, WEATHER_KM, Evidence, Reading, field_levels, ground_reading
from planner.data.importing.formats import Datum
from planner.data.importing.report import Report
from planner.data.importing.visits import SHORTEST_S, Visit
from planner.data.importing.weather import Weather
from planner.data.motion import ground_velocity, on_the_airfield
from planner.flight.airport import Airport

SAME_WEATHER_S = 2 * 3600
TRUE_ALTITUDE_ERROR_KM = 0.11
"""The most by which an altitude above the sea can be off: GPS may give it above the ellipsoid."""


class Heights(NamedTuple):
    km: NDArray[np.float64]
    """(T,), never negative."""
    guessed: bool


def believable(visits: list[Visit], airport: Airport, report: Report) -> list[Visit]:
    """The visits but those whose altitude on the airfield shows that it is not what it was said to be."""
    kept = []
    for visit in visits:
        x, y, z = visit.position.T
        speed = np.hypot(*ground_velocity(visit.time, visit.position[:, :2]).T)
        field = 0 if visit.datum is Datum.FIELD else airport.elevation_km
        at_most_on_it = (speed < SLOWEST_FLIGHT / 2) | (z < field)  # taxiing, or under the ground
        low = z[on_the_airfield(x, y, airport) & at_most_on_it & ~visit.on_ground]
        far_off = len(low) >= SHORTEST_S and abs(np.median(low) - field) > WEATHER_KM
        # Some transponders go on repeating an old altitude once they have landed.
        if far_off and not _reading(_above_sea(visit, np.nan, airport), airport):
            reads = f"it reads {np.median(low) / KM_A_FOOT:,.0f} ft, the field {field / KM_A_FOOT:,.0f} ft"
            report.drop(
                "tracks that miss the field's elevation (is the unit right, and the datum?)", 1, reads
            )
        else:
            kept.append(visit)
    return kept


def find_heights(visits: list[Visit], airport: Airport, weather: Weather, report: Report) -> list[Heights]:
    """For `visits` in order of time."""
    starts = np.array([visit.time[0] for visit in visits])
    corrections = weather.pressure_correction(starts)
    visits = [_above_sea(*pair, airport) for pair in zip(visits, corrections, strict=True)]
    readings = [_reading(visit, airport) for visit in visits]
    drifts = np.array([visit.datum is not Datum.SEA for visit in visits])
    heights, methods = [], Counter[str]()
    for index, (visit, reading) in enumerate(zip(visits, readings, strict=True)):
        level, method = airport.elevation_km, "altitude above the sea, less the field's elevation"
        if visit.on_ground.all():
            method = ""
        elif drifts[index]:
            # As in a recorded scene, the aircraft that flew in the same weather check each other.
            first, last = np.searchsorted(starts, starts[index] + np.array([-1, 1]) * SAME_WEATHER_S)
            levels = field_levels([reading, *(readings[i] for i in range(first, last) if drifts[i])])
            level = levels[1][0] if levels else level
            method = "what altitudes read on the runway" if levels else "guessed"
        elif (
            reading
            and reading.evidence > Evidence.LOW_PASS
            and abs(reading.level - level) < TRUE_ALTITUDE_ERROR_KM
        ):
            level, method = reading.level, "what altitudes read on the runway"
        methods[method] += 1
        km = np.where(visit.on_ground, 0, np.maximum(visit.position[:, 2] - level, 0))
        heights.append(Heights(km, method == "guessed"))
    _explain(methods, report)
    return heights


def _above_sea(visit: Visit, correction: float, airport: Airport) -> Visit:
    """The visit with its altitude above the sea, if that can be known."""
    rise = {Datum.FIELD: airport.elevation_km, Datum.PRESSURE: correction}.get(visit.datum, np.nan)
    return (
        visit
        if np.isnan(rise)
        else replace(visit, position=visit.position + np.array([0, 0, rise]), datum=Datum.SEA)
    )


def _reading(visit: Visit, airport: Airport) -> Reading | None:
    return None if visit.on_ground.all() else ground_reading(visit.time, visit.position, airport)


def _explain(methods: Counter[str], report: Report) -> None:
    if guessed := methods.pop("guessed", 0):
        report.guess(
            f"altitudes are above the sea in {guessed:,} of the tracks, for lack of a METAR or an aircraft "
            "on the runway near that time. If they are pressure altitudes, heights may be 200 m off"
        )
    report.notes += [
        f"tracks whose heights come from {how}: {count:,}" for how, count in methods.items() if how
    ]
