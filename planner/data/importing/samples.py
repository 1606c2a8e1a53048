"""Read the samples near the airport from all the files of an import, and put them in the airport's frame."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from planner.data.altitude import WEATHER_KM
from planner.data.importing import formats
from planner.data.importing.formats import (
    SPARE_TIME,
    Datum,
    EmptyLogError,
    Format,
    IncompleteTracksError,
    NoTracksError,
    spelling,
)
from planner.data.importing.readers import open_tracks
from planner.data.importing.report import ImportOptions, ImportReport
from planner.data.importing.times import read_times
from planner.errors import DamagedFileError, InputError, did_you_mean
from planner.files.archives import File, check_size, in_folder, in_zip, on_disk, read_unpacked
from planner.files.dates import UNDATED_S
from planner.files.degrees import read_degrees
from planner.files.table import Table
from planner.flight.airport import RING_KM, Airport
from planner.flight.projection import to_frame
from planner.units import DAY_S, FOOT_KM

_ENDINGS = "csv tsv txt log json jsonl parquet kml gpx igc sbs bst gz zip kmz"
SUFFIXES = tuple(f".{end}" for end in _ENDINGS.split())
"""The files that are taken from a folder or a zip."""
MAX_UNPACKED_BYTES = 64 * 2**30
NEAR_KM = RING_KM + 3
"""Samples are kept out to here. It is beyond the ring, so that a sparse track can be followed up to it."""
APART_KM = 0.25
"""No aircraft covers this between two samples with the same stamp."""
LEAST_ALTITUDE, TRAVEL_KM = 20, 3
"""An altitude that stays below 20 while the aircraft travels for 3 km is in neither feet nor metres."""

_KM = {"ft": FOOT_KM, "hundreds of ft": 100 * FOOT_KM, "m": 0.001, "km": 1.0}


class FarAwayError(InputError):
    """A track that never comes near the airport."""


class SampleReader:
    """Reads the files of one import, and tells `report` what it drops and guesses."""

    def __init__(self, airport: Airport, options: ImportOptions, report: ImportReport) -> None:
        self._airport, self._options, self._report = airport, options, report
        self._passed_over: list[InputError] = []
        self._all_columns, self._track_columns = set[str](), set[str]()
        """The names of the columns of all tables so far, and of those that hold tracks."""
        self._unpacked_bytes, self._undated_until = 0, 0.0

    def read(self, paths: Sequence[Path]) -> pd.DataFrame:
        """The samples in these files, folders and zips.

        The columns are `aircraft`; `time` in seconds since 1970; `x`, `y` and the altitude `z` in km, which
        is NaN if unknown; its `datum`; `on_ground`; the `metar`, if any; and the format's `gap_s`.
        """
        try:
            tables = self._at_paths(paths)
        except InputError as error:  # a mistyped --column may be the real cause
            if self._all_columns and (typo := self._unmatched_column(self._all_columns, "no file so far")):
                raise InputError(f"{typo} (without it, {error})") from None
            raise
        if typo := self._unmatched_column(self._track_columns, "no file"):
            raise InputError(typo)
        return pd.concat(tables, ignore_index=True)

    def _unmatched_column(self, columns: set[str], no_file: str) -> str | None:
        """A message about the first `--column` that names none of these `columns`, if there is one."""
        spelt = set(map(spelling, columns))
        for role, name in self._options.columns.items():
            if spelling(name) not in spelt:
                advice = did_you_mean(name, sorted(column[:40] for column in columns if column))
                return f"--column {role}={name}: {no_file} has a column {name!r}; {advice}"
        return None

    def _at_paths(self, paths: Sequence[Path]) -> list[pd.DataFrame]:
        """The samples of each file that has any. There must be one."""
        found = (samples for path in paths for samples in self._at_path(path))
        if not (tables := list(tqdm(found, "reading", unit="file", leave=False, delay=2, disable=None))):
            if not self._passed_over:
                raise InputError(f"{listed(paths)}: holds no file whose name ends in {', '.join(SUFFIXES)}")
            # The file that came nearest to being of use says most about why nothing is left.
            first, *others = sorted(
                self._passed_over,
                key=lambda why: (
                    not isinstance(why, FarAwayError),
                    not isinstance(why, IncompleteTracksError),
                ),
            )
            more = f" (nor is any of the other {len(others):,} files of use)" if others else ""
            raise InputError(f"{first}{more}")
        return tables

    def _at_path(self, path: Path) -> Iterator[pd.DataFrame]:
        files = in_folder(path, SUFFIXES) if path.is_dir() else [on_disk(path)]
        for file in sorted(files, key=lambda file: file.label):
            self._unpacked_bytes = 0
            yield from self._in_file(file, is_named=not path.is_dir())

    def _in_file(self, file: File, is_named: bool) -> Iterator[pd.DataFrame]:
        """The samples of a file, or of each in a zip. Only one that the user named must be whole tracks."""
        try:
            if not file.is_zip():
                yield self._samples(file)
                return
            members = in_zip(file)
            if is_named and any(member.path.name == "[Content_Types].xml" for member in members):
                raise InputError(f"{file.label}: this is an Office document; save it as CSV")
            members = [member for member in members if member.label.lower().endswith(SUFFIXES)]
            self._unpacked_bytes += sum(member.size for member in members)
            check_size(file.label, self._unpacked_bytes, MAX_UNPACKED_BYTES, "an archive, unpacked")
            for member in members:
                yield from self._in_file(member, is_named=False)
        except FarAwayError as error:
            self._report.drop("files that never come near", 1, str(error))
            self._passed_over.append(error)
        except (DamagedFileError, NoTracksError) as error:
            if is_named and not isinstance(error, EmptyLogError):
                raise
            if isinstance(error, DamagedFileError):
                self._report.drop("damaged files", 1, file.label)
                self._report.notes.append(f"dropped {error}")
            elif isinstance(error, IncompleteTracksError):
                self._report.drop("tables of positions without times or altitudes", 1, str(error))
            else:
                self._report.drop("files without tracks", 1, str(error))
            self._passed_over.append(error)

    def _table(self, file: File) -> tuple[Format, Table]:
        """The file's format, and its columns under the names of their roles."""
        own = self._options.columns
        kind, opened = open_tracks(read_unpacked(file), file.label, own.values(), self._report)
        self._all_columns.update(opened.header)
        table = opened.read(formats.choose_columns(opened.header, kind, own, opened.where))
        if not len(table):
            raise EmptyLogError(f"{file.label}: holds no samples")
        self._track_columns.update(table.header)
        return kind, table

    def _samples(self, file: File) -> pd.DataFrame:
        kind, table = self._table(file)
        # A row of units has no position, so the unit must be read before such rows are dropped.
        altitudes = list(filter(None, table.words("altitude", default=""))) or [""]
        unit = formats.unit_in(table.heading("altitude")) or formats.unit_in(altitudes[0])
        if unit and formats.unit_in(altitudes[-1]):
            table = table.edited("altitude", lambda cell: formats.without_unit(cell, unit))
        table, x, y = self._near(table)
        samples = pd.DataFrame({"aircraft": _aircraft(table), "x": x, "y": y})
        samples["time"] = self._times(table, kind, samples)
        z = self._altitudes_km(table, kind, unit, travels=np.hypot(np.ptp(x), np.ptp(y)) > TRAVEL_KM)
        samples["z"], samples["datum"], samples["on_ground"] = self._interpreted(z, table, kind)
        samples["gap_s"] = kind.gap_s
        samples["metar"] = pd.Categorical(table.words("metar", default=""))  # thousands of rows repeat each
        return samples[np.isfinite(samples.time)]

    def _near(self, table: Table) -> tuple[Table, NDArray, NDArray]:
        """The rows that lie within `NEAR_KM`, and their x and y in km."""
        latitude, longitude = read_degrees(table)
        placed = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
        if not placed.any() and (np.abs(longitude) <= 90).any() and (np.abs(latitude) > 90).any():
            cause = "its latitudes are beyond 90. Are latitude and longitude swapped?"
            raise InputError(f"{table.source}: {cause}")
        given = [name for name in ("latitude", "longitude") if name in table] or ["position"]
        if not placed.any() and not any(cell.strip("0.,") for cell in table.words(given[0], "")[1:]):
            raise EmptyLogError(f"{table.source}: no row has a position")
        self._report_lacking(table, ~placed, "position", given)
        latitude, longitude = latitude[placed], longitude[placed]
        x, y = to_frame(self._airport, latitude, longitude)
        near = np.hypot(x, y) <= NEAR_KM
        if not (np.hypot(x, y) < RING_KM).any():
            raise FarAwayError(f"{table.source}: {_how_far(self._airport, latitude, longitude)}")
        self._report.drop(f"rows over {NEAR_KM:g} km from {self._airport.name}", (~near).sum())
        return table.take(np.flatnonzero(placed)[near].tolist()), x[near], y[near]

    def _times(self, table: Table, kind: Format, samples: pd.DataFrame) -> NDArray:
        """(N,): seconds since 1970, or NaN. No aircraft of `samples` may be in two places at once."""

        def read(role: str) -> NDArray:
            time = read_times(table, role, self._options.dates, self._report, month_first=kind.month_first)
            if np.isfinite(time).any():
                _check_one_place_at_a_time(samples.assign(time=time), table)
            self._report_lacking(table, np.isnan(time), "time", [role])
            return time

        try:
            time = read("time")
        except _TwoPlacesError as error:  # a spreadsheet rounds 1714572000 to 1.71E+09
            try:
                time = read(SPARE_TIME if SPARE_TIME in table else "date")
            except InputError:
                raise error from None
            self._report.guess(
                f"{table.heading('time')!r} has lost its seconds, so another column gives the times"
            )
        if np.nanmedian(time) < UNDATED_S:
            self._report.guess("files without dates are from different days, in the order given")
            time = time + self._undated_until
            self._undated_until = (np.nanmax(time) // DAY_S + 2) * DAY_S
        return time

    def _altitudes_km(self, table: Table, kind: Format, stated: str | None, travels: bool) -> NDArray:
        """(N,), in the unit that the file has `stated`, or else the user's, or else the format's."""
        name, unit = table.heading("altitude"), stated or self._options.altitude_unit or kind.unit
        if unit is None:
            advice = "give --altitude-unit ft or --altitude-unit m"
            raise InputError(f"{table.source}: nothing says whether {name!r} is in feet or metres; {advice}")
        why = "the file" if stated else "--altitude-unit" if self._options.altitude_unit else "that format"
        self._report.read[f"{kind.name}, with {name!r} in {unit} according to {why}"].append(table.source)
        readings = table.readings("altitude")
        if not (highest := np.abs(np.nan_to_num(readings)).max()):
            self._report.drop("files with no altitude near the airport", 1, table.source)
        elif highest < LEAST_ALTITUDE and unit in ("ft", "m") and travels:
            cause = f"{name!r} never exceeds {highest:g} {unit}"
            raise InputError(f"{table.source}: {cause}; is it in km, or does a point group its thousands?")
        return readings * _KM[unit]

    def _interpreted(self, z: NDArray, table: Table, kind: Format) -> tuple[NDArray, NDArray, NDArray]:
        """The columns `z`, `datum` and `on_ground`. A GPS altitude is turned into one above the sea."""
        datum, cells = self._datum(table.heading("altitude"), kind, z), table.words("altitude", default="")
        on_ground = np.array([cell.lower() == "ground" for cell in cells])
        on_ground |= np.abs(table.readings("on_ground")) == 1  # BaseStation writes -1 for true
        # Trackers write 0 for the ground. An altitude that truly reaches 0 goes below it too.
        if datum is not Datum.FIELD and (self._airport.elevation_km > WEATHER_KM or not (z < 0).any()):
            on_ground |= z == 0
        lacking = np.isnan(z) & ~on_ground
        first = f"{table.where(lacking.argmax())}, {cells[lacking.argmax()][:40]!r}"
        self._report.drop("blank or unreadable altitudes", lacking.sum(), first)
        datums = np.where(table.readings("is_gps") == 1, Datum.ELLIPSOID, datum)
        if (by_gps := datums == Datum.ELLIPSOID).any():
            origin = self._airport.thresholds[0]
            z[by_gps] -= geoid_km(origin.latitude, origin.longitude)
            datums[by_gps] = Datum.SEA
        return np.where(on_ground, np.nan, z), datums, on_ground

    def _datum(self, name: str, kind: Format, z: NDArray) -> Datum:
        """What the altitudes are measured from, by the user's word, the column's `name`, or the format."""
        if self._options.altitude_datum:
            return Datum[self._options.altitude_datum.upper()]
        if spelling(name) == "height" and np.isfinite(z).any():  # the word is used for both
            datum = Datum.FIELD if np.nanpercentile(z, 1) < self._airport.elevation_km / 2 else Datum.UNKNOWN
            above = "field" if datum is Datum.FIELD else "sea"
            self._report.guess(f"{name!r} is above the {above}, by its lowest values; see --altitude-datum")
            return datum
        datum = formats.DATUMS.get(spelling(name), Datum.UNKNOWN)
        return kind.datum if datum is Datum.UNKNOWN else datum

    def _report_lacking(self, table: Table, lacking: NDArray, what: str, columns: list[str]) -> None:
        """Count the rows that are `lacking` a position or a time, and refuse a file in which all are."""
        if lacking.all():
            row = min(1, len(table) - 1)  # the first may hold units
            cell = ", ".join(table.words(column, default="")[row][:40] for column in columns)
            # A column that is called `position` may hold anything, such as a job or a rank.
            raise (NoTracksError if columns == ["position"] else InputError)(
                f"{table.where(row)}: {cell!r} is not a {what} that can be read, and no row has one"
            )
        self._report.drop(f"rows without a {what}", lacking.sum(), table.where(lacking.argmax()))


def listed(paths: Sequence[Path]) -> str:
    """The first few paths, for the start of a message."""
    return ", ".join(map(str, paths[:3])) + ", ..." * (len(paths) > 3)


def _how_far(airport: Airport, latitude: NDArray, longitude: NDArray) -> str:
    """Say how far a track stays from the airport, and which slip would explain that."""

    def km(latitude: NDArray, longitude: NDArray) -> NDArray:
        return np.hypot(*to_frame(airport, latitude, longitude))

    nearest = km(latitude, longitude).argmin()
    north, east = latitude[nearest], longitude[nearest]
    message = f"never comes within {RING_KM:g} km of {airport.name}; "
    message += f"its nearest position, {north:.4f}, {east:.4f}, is {km(north, east):,.0f} km away"
    slips = {
        "Are latitude and longitude swapped": (longitude, latitude),
        "Has the latitude the wrong sign": (-latitude, longitude),
        "Has the longitude the wrong sign": (latitude, -longitude),
    }
    return message + "".join(f". {slip}?" for slip, place in slips.items() if (km(*place) < RING_KM).any())


def _aircraft(table: Table) -> list[str]:
    """Each row's aircraft. A file is of one aircraft if it has no names, or if `id` numbers its rows."""
    # A name with a `#` is that of a file and a track in it, whose case matters.
    names = [name if "#" in name else name.upper() for name in table.words("aircraft", default="")]
    if spelling(table.heading("aircraft")) == "id" and 2 * len(set(names)) > len(names):
        return [table.source] * len(table)
    known = set(names) - {""}
    blank = known.pop() if len(known) == 1 else table.source
    return [name or blank for name in names]


class _TwoPlacesError(InputError):
    """Times that are too coarse, or several aircraft that are taken for one."""


def _check_one_place_at_a_time(samples: pd.DataFrame, table: Table) -> None:
    first = samples.groupby(["aircraft", "time"])[["x", "y"]].transform("first")
    elsewhere = (np.hypot(samples.x - first.x, samples.y - first.y) > APART_KM).to_numpy()
    if elsewhere.mean() > 0.1:
        row = int(elsewhere.argmax())
        raise _TwoPlacesError(
            f"{table.where(row)}: an aircraft is in two places at {table.heading('time')} "
            f"{table.words('time', '')[row][:40]!r}; either the times have lost their seconds, "
            "or --column aircraft=NAME must tell aircraft apart"
        )


@cache
def geoid_km(latitude: float, longitude: float) -> float:
    """How far the sea's level lies above the WGS 84 ellipsoid, from which a GPS receiver measures.

    `egm96.npz` holds every fourth post of NGA's 15-minute grid of EGM96, which is in the public domain, in
    whole metres. Its rows run north from the south pole, and its columns east from 180 W. It is 0.5 m off
    the full grid in the mean square, and 14 m at the worst.
    """
    from scipy.ndimage import map_coordinates

    with np.load(Path(__file__).with_name("egm96.npz")) as grid:
        metres = grid["metres"].astype(float)
    return map_coordinates(metres, [[latitude + 90], [longitude + 180]], order=1, mode="grid-wrap")[0] / 1000
