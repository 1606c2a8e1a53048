"""Wind and pressure from METARs."""

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.importing.report import ImportOptions, ImportReport
from planner.data.importing.times import read_times
from planner.errors import InputError, did_you_mean
from planner.files.dates import UNDATED_S
from planner.files.table import LIMIT_BYTES, Table, parse_roles
from planner.files.text import read_bytes
from planner.flight.airport import Airport
from planner.flight.projection import runway_bearing
from planner.units import size_of

VALID_S = 90 * 60
"""Reports come hourly. One this far away in time says nothing."""

_COLUMNS = {
    "metar": "metar raw_text",
    "time": "time valid observation_time",
    "date": "date",
    "station": "station station_id",
    "from": "drct wind_dir_degrees",
    "knots": "sknt wind_speed_kt",
    "inches": "alti altim_in_hg",
}
"""The names of each role: ours, the Iowa Environmental Mesonet's, and the Aviation Weather Center's."""
_STATION = re.compile(r"(?:(?:METAR|SPECI|COR|AUTO) +)*+([A-Z][A-Z0-9]{3}) ")
_WIND = re.compile(r"\b(\d{3}|VRB)(\d{2,3})(?:G\d{2,3})?(KT|MPS|KMH)\b")
_PRESSURE = re.compile(r"\b([AQ])(\d{4})\b")
_NOT_OBSERVED = re.compile(r"\b(RMK|TEMPO|BECMG)\b.*")
_M_PER_S = {unit: size_of(unit, "m/s") for unit in ("KT", "MPS", "KMH")}
_HECTOPASCALS = {"A": 0.338639, "Q": 1.0}  # A2992 is in hundredths of an inch of mercury


class Weather:
    """Wind and pressure at any time, by the nearest of the `reports`: a table of `time` and `metar`."""

    def __init__(self, reports: pd.DataFrame, airport: Airport) -> None:
        reports, bearing = reports[np.isfinite(reports.time)], runway_bearing(airport)
        rows, metars = pd.factorize(reports.metar)
        decoded = np.reshape([_decode(metar, bearing) for metar in metars], (-1, 3))[rows]
        self._winds, self._corrections = (
            np.unique(np.column_stack([reports.time, values])[np.isfinite(values[:, 0])], axis=0)
            for values in (decoded[:, :2], decoded[:, 2:])
        )

    def wind(self, times: NDArray) -> NDArray:
        """The air's velocity (T, 2) in m/s in the airport's frame. It is NaN where it is unknown."""
        return _nearest(self._winds, times)

    def pressure_correction(self, times: NDArray) -> NDArray:
        """(T,): the km to add to a pressure altitude; NaN where it is unknown."""
        return _nearest(self._corrections, times)[:, 0]


def read_metars(path: Path, airport: Airport, options: ImportOptions, report: ImportReport) -> pd.DataFrame:
    """One station's `time` and `metar`, from a table that may hold its reports as text, decoded, or both."""
    table = parse_roles(read_bytes(path, LIMIT_BYTES), str(path), _COLUMNS)
    if "time" not in table or not ("metar" in table or ("from" in table and "knots" in table)):
        raise InputError(f"{path}: needs the columns 'time' and 'metar', or 'valid', 'drct' and 'sknt'")
    table = table.take(_rows_of_station(table, options.station, airport, report))
    times = read_times(table, "time", options.dates, report, dated=True)
    if not (times > UNDATED_S).any():
        raise InputError(f"{path}: no row has a date and time, such as 2024-03-14 09:50")
    return pd.DataFrame({"time": times, "metar": _metars(table)})


def _nearest(reports: NDArray, times: NDArray) -> NDArray:
    """The values (T, V) of the report nearest to each time. `reports` (N, 1 + V) begin with their times."""
    if not len(reports):
        return np.full((len(times), reports.shape[1] - 1), np.nan)
    nearest = reports[np.searchsorted((reports[1:, 0] + reports[:-1, 0]) / 2, times)]
    return np.where(np.abs(nearest[:, :1] - times[:, None]) <= VALID_S, nearest[:, 1:], np.nan)


def _rows_of_station(table: Table, asked: str | None, airport: Airport, report: ImportReport) -> list[int]:
    """The rows of the station that was `asked` for, or else of the airport's, or else of the only one."""
    in_text = (_STATION.match(metar.upper()) for metar in table.words("metar", default=""))
    pairs = zip(table.words("station", default=""), in_text, strict=True)
    names = [_icao(name or (text[1] if text else "")) for name, text in pairs]
    stations, wanted = sorted(set(names) - {""}), _icao(asked or airport.name)
    if wanted in stations:
        return [row for row, name in enumerate(names) if name == wanted or len(stations) == 1]
    if len(stations) > 1 or (asked and stations):
        advice = f"name a station with --station; {did_you_mean(wanted, stations)}"
        raise InputError(f"{table.source}: holds no report of {wanted}, so {advice}")
    if stations:
        report.guess(f"the weather at {wanted} is that of the station {stations[0]}")
    return list(range(len(table)))


def _icao(station: str) -> str:
    """A station of the United States goes by two names, as BTP and KBTP."""
    return f"K{station.upper()}" if len(station) == 3 else station.upper()


def _metars(table: Table) -> list[str]:
    """Each row's report. Decoded columns are added as METAR writes them, for what the text may lack."""
    metars = []
    decoded = (table.readings(role) for role in ("from", "knots", "inches"))
    for text, bearing, knots, inches in zip(table.words("metar", default=""), *decoded, strict=True):
        direction = f"{bearing:03.0f}" if bearing >= 0 else "VRB"
        wind = f"{direction}{knots:02.0f}KT" if knots >= 0 else ""
        pressure = f"A{100 * inches:.0f}" if inches > 0 else ""
        metars.append(f"{_NOT_OBSERVED.sub('', text)} {wind} {pressure}")
    return metars


def _decode(metar: str, runway_bearing: float) -> tuple[float, float, float]:
    """The wind's x and y in m/s, and the km to add to a pressure altitude. What it lacks is NaN."""
    observed = _NOT_OBSERVED.sub("", metar.upper())
    wind_x = wind_y = correction = math.nan
    if wind := _WIND.search(observed):
        # A METAR gives the true bearing that the wind comes from. A variable wind averages to none.
        speed = 0 if wind[1] == "VRB" else int(wind[2]) * _M_PER_S[wind[3]]
        angle = math.radians(runway_bearing - int(wind[1].replace("VRB", "0")))
        wind_x, wind_y = -speed * math.cos(angle), -speed * math.sin(angle)
    if pressure := _PRESSURE.search(observed):
        hectopascals = int(pressure[2]) * _HECTOPASCALS[pressure[1]]
        if 900 < hectopascals < 1100:
            correction = 44.3308 * ((hectopascals / 1013.25) ** 0.190263 - 1)  # the standard atmosphere
    return wind_x, wind_y, correction
