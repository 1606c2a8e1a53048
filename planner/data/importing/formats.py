"""What the columns of each format mean.

A column's *role* is its meaning, such as `latitude`. A new format of table is one more line in `FORMATS`,
above any whose signature it would also fit.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from string import ascii_letters

from planner.errors import InputError


class NoTracksError(InputError):
    """A file that holds something else. One that was merely found in a folder or zip is passed over."""


class EmptyLogError(NoTracksError):
    """A recorder's file with nothing in it yet. It is passed over even if it was named."""


class IncompleteTracksError(NoTracksError):
    """A table with positions, but no column of times or of altitudes. It may be a mere list of places."""


class Datum(IntEnum):
    """What an altitude is measured from. A height above the ground is taken as one above the `FIELD`."""

    SEA = 0
    PRESSURE = 1
    FIELD = 2
    UNKNOWN = 3
    ELLIPSOID = 4


# In order of preference. A plain `altitude` comes first, as it is likely to be the recorder's main one.
_ALTITUDES = {
    Datum.UNKNOWN: "altitude alt",
    Datum.SEA: "altmsl altitudemsl msl gpsaltitude gpsalt altgps",
    Datum.PRESSURE: "baroaltitude altbaro baroalt altitudebaro barometricaltitude pressurealtitude palt altp",
    Datum.FIELD: "agl heightagl altitudeagl altagl",
    Datum.ELLIPSOID: "geoaltitude altgeom hae althae altitudehae ellipsoidheight ellipsoidalheight",
}
# These names do not tell their datum. `altb` and `altind` are what a Garmin's altimeter showed the pilot.
_LAST_RESORTS = "height altb altind elevation ele"
DATUMS = {name: datum for datum, names in _ALTITUDES.items() for name in names.split()}

ROLES = {
    "latitude": "latitude lat",
    "longitude": "longitude lon lng long",
    "position": "position latlon",  # latitude and longitude in one cell
    "altitude": " ".join([*DATUMS, _LAST_RESORTS]),
    # `valid` is the time of a report in weather archives.
    "time": "timestamp datetime time utc utctime gpsdatetime gpstime unixtime epoch when valid t date",
    "date": "date utcdate day",
    "utc_offset": "utcofst utcoffset",
    "aircraft": "icao24 icao hex aircraft aircraftid tail tailnumber registration callsign flightid flight "
    "faflightid trackid id",
    "on_ground": "onground",
    "is_gps": "altisgnss isgps",  # 1 in each row whose altitude is above the ellipsoid
    "metar": "metar",  # a weather report, which gives the pressure and the wind
}
"""The names that a column of each role goes by, in the `spelling` below, the best first."""
SPARE_TIME = "spare_time"
"""The role of the second best column of times, which stands in if a spreadsheet has rounded the best."""


@dataclass(frozen=True)
class Format:
    """What is known of the files of one recorder or service, beyond what they say themselves."""

    name: str
    signature: str = ""
    """The spellings of the columns that give it away, parted by spaces."""
    unit: str | None = None
    """The unit of its altitudes: `ft`, `hundreds of ft` or `m`. With None, the file or the user must say."""
    datum: Datum = Datum.UNKNOWN
    """The datum of its altitudes, unless the column's name gives one in `DATUMS`."""
    roles: Mapping[str, str] = field(default_factory=dict)
    """The names to look for instead of those in ROLES."""
    month_first: bool = False
    """Whether 01/02/2024 is in January."""
    dated_above: bool = False
    """Whether only a line above the header has the date."""
    gap_s: float = 0
    """How far apart its samples may lie in straight flight, if it thins them. 0 leaves the usual limit."""


THINNED_S = 60
"""Flight trackers keep about a sample a minute of straight flight."""
BASESTATION = (
    "message transmission session number hex trip date time datelogged timelogged callsign altitude speed "
    "track lat lon climb squawk alert emergency ident onground"
)
"""The fields of a line that a receiver sends on port 30003, which has no header."""
_STRATUX = "id time date altitude lat lon age range bearing"  # as logged from a Stratux ADS-B receiver
_GARMIN = {"date": "lcldate", "time": "lcltime", "altitude": "altmsl altgps altb altind altp"}
Tracker = partial(Format, datum=Datum.PRESSURE, gap_s=THINNED_S)
"""The format of a service that follows aircraft by their transponders."""
FORMATS = (
    Format("raw TrajAir", f"{_STRATUX} metar", "ft", Datum.PRESSURE, {"aircraft": "id"}, month_first=True),
    Format("TartanAviation", _STRATUX, "ft", Datum.PRESSURE, {"aircraft": "id"}, month_first=True),
    # A state vector repeats the last position, whose own time is in `lastposupdate`.
    Format("OpenSky", "icao24 lat lon baroaltitude", "m", roles={"time": "lastposupdate time"}),
    Format("OpenSky", "icao24 lat lon geoaltitude", "m", roles={"time": "lastposupdate time"}),
    Format("OpenSky", "icao24 timeposition baroaltitude", "m", roles={"time": "timeposition"}),
    Tracker("traffic", "timestamp icao24 latitude longitude altitude", "ft"),  # the Python library
    Tracker("FlightRadar24", "timestamp utc callsign position altitude", "ft"),
    Tracker("FlightRadar24 playback", "timestamp latitude longitude altitude heading squawk", "ft"),
    Tracker("FlightRadar24 API", "timestamp lat lon alt gspeed vspeed", "ft"),
    Tracker("FlightAware AeroAPI", "timestamp altitude altitudechange updatetype", "hundreds of ft"),
    Format("BaseStation", BASESTATION, "ft", Datum.PRESSURE),
    Format("Garmin", "lcldate lcltime latitude longitude", "ft", Datum.SEA, _GARMIN),
    Format("Avidyne", "time lat lon palt", "ft", Datum.PRESSURE, dated_above=True),
    Format("Dynon", "sessiontime gpsdatetime latitude longitude", "ft"),
    Format("ForeFlight", "timestamp latitude longitude altitude course speed bank pitch", "ft", Datum.SEA),
    Format("a table"),
)
"""The first format whose signature fits is taken. The last has none, and so fits any table."""
KNOWN_NAMES = " ".join([*ROLES.values(), *(each.signature for each in FORMATS)]).split()
"""A file's header is the line that has the most of these."""

LENGTH_UNITS = {"ft": "ft", "feet": "ft", "m": "m", "km": "km", "metres": "m", "meters": "m"}
_ALL_UNITS = {*LENGTH_UNITS, "deg", "degree", "degrees", "dd", "s", "sec", "ms", "utc", "z"}
_WORD_BREAK = re.compile("(?<=[a-z])(?=[A-Z])")
# A word that has a unit run into it, as in `altft` and X-Plane's `alt_ftmsl`.
_JOINED_UNIT = re.compile(
    rf"""(?<![a-z])
    (alt|altitude|height|elevation|(?:alt)?(?:msl|agl))?  # the quantity
    ({"|".join(LENGTH_UNITS)})  # the unit
    (msl|agl)?  # the datum
    (?![a-z])""",
    re.VERBOSE,
)


def spelling(name: str) -> str:
    """A name without its case, punctuation and unit: `Alt. MSL (ft)` is `altmsl`."""
    first, *rest = _words(name) or [""]
    return "".join([first, *(word for word in rest if word not in _ALL_UNITS)])


def unit_in(text: str) -> str | None:
    """The unit of length in a name or a value, such as `alt_ft` or `310m`."""
    return next(
        (LENGTH_UNITS[word] for word in _words(re.sub(r"\d", " ", text)) if word in LENGTH_UNITS), None
    )


def without_unit(cell: str, unit: str) -> str:
    """Turn `310 m` into `310`. A cell in another unit stays as it is, and so is no number."""
    number = cell.rstrip(ascii_letters)
    return number.strip() if LENGTH_UNITS.get(cell[len(number) :].lower()) == unit else cell


def in_milliseconds(name: str) -> bool:
    """Whether the name of a column of times says so, as `time_ms` does."""
    return "ms" in _words(name)


def _words(text: str) -> list[str]:
    return re.findall("[a-z0-9]+", _JOINED_UNIT.sub(r"\1 \2 \3", _WORD_BREAK.sub(" ", text).lower()))


def recognise(header: list[str]) -> Format:
    spelt = set(map(spelling, header))
    return next(each for each in FORMATS if spelt.issuperset(each.signature.split()))


def choose_columns(header: list[str], format: Format, named: Mapping[str, str], where: str) -> dict[str, int]:
    """The position in `header` of the column for each role that has one. `where` begins any message.

    A column that the user has `named` for a role comes first. A file that lacks it keeps the usual names, as
    a folder may mix formats; `SampleReader` refuses a name that no file has.
    """
    spelt, positions, repeated = list(map(spelling, header)), dict[str, int](), []
    for role, usual in ROLES.items():
        if role in named and spelling(name := named[role]) in spelt:
            positions[role] = header.index(name) if name in header else spelt.index(spelling(name))
            continue
        names = format.roles.get(role, usual).split()
        found = [at for name in names for at, word in enumerate(spelt) if word == name]
        if not found:
            continue
        positions[role] = found[0]
        if header.count(header[found[0]]) > 1:
            repeated.append(header[found[0]])
        # `date` has a role of its own, so it is read anyway and need not be the spare.
        if role == "time" and len(found) > 1 and spelt[found[1]] != "date":
            positions[SPARE_TIME] = found[1]
    place = () if "position" in positions else ("latitude", "longitude")
    for role in (*place, "time", "altitude"):
        if role not in positions:
            first = ", ".join(repr(name[:30]) for name in header[:15])
            cause = f"no column for the {role} among {first}; name it with --column {role}=NAME"
            raise (NoTracksError if role in place else IncompleteTracksError)(f"{where}: {cause}")
    if repeated:  # only now, as a table without tracks must not stop an import
        raise InputError(f"{where}: several columns are named {repeated[0]!r}")
    return positions
