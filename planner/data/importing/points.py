"""The formats that are no tables: the JSON feeds of trackers, KML, GPX and IGC.

Each reader gives the file's `Format` and its points.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from planner.data.importing.formats import THINNED_S, Datum, EmptyLogError, Format, NoTracksError, Tracker
from planner.data.importing.times import Calendar
from planner.errors import InputError
from planner.files.dates import ticks_a_second
from planner.files.xml import parse_xml

Cell = str | float | None


class Point(NamedTuple):
    """One sample. Its fields are named as the roles of a table's columns, and hold what its cells would."""

    aircraft: Cell
    time: Cell
    latitude: Cell
    longitude: Cell
    altitude: Cell
    on_ground: Cell = None
    is_gps: Cell = None


# A feed is a series of *answers*: JSON objects that each hold a list of samples.
_Answer = dict[str, Any]
_READSB_GPS_FLAG = 8


def _readsb_trace(answer: _Answer, sample: list[Any]) -> Point:
    after, latitude, longitude, altitude, *more = sample
    flags = int(more[2] or 0) if len(more) > 2 else 0
    time = None if after is None else _seconds(answer["timestamp"]) + float(after)
    return Point(answer.get("icao"), time, latitude, longitude, altitude, None, flags & _READSB_GPS_FLAG > 0)


def _readsb_aircraft(answer: _Answer, sample: dict[str, Any]) -> Point:
    time = round(_seconds(answer["now"]) - float(sample.get("seen_pos") or 0), 3)
    return Point(sample["hex"], time, sample.get("lat"), sample.get("lon"), sample.get("alt_baro"))


def _opensky_track(answer: _Answer, sample: list[Any]) -> Point:
    time, latitude, longitude, altitude, _track, on_ground, *_ = sample
    return Point(answer["icao24"], time, latitude, longitude, altitude, on_ground)


def _opensky_state(answer: _Answer, sample: list[Any]) -> Point:
    icao24, _callsign, _country, time, _last_contact, longitude, latitude, altitude, on_ground, *_ = sample
    return Point(icao24, time, latitude, longitude, altitude, on_ground)


# For each feed: its format, the type of a sample, and the function that reads one. The format's signature
# names the keys of an answer, and first the one that holds the samples.
_FEEDS: list[tuple[Format, type, Callable[[_Answer, Any], Point]]] = [
    (Tracker("readsb trace", "trace", "ft"), list, _readsb_trace),
    (Format("readsb aircraft", "aircraft now", "ft", Datum.PRESSURE), dict, _readsb_aircraft),
    (Format("ADS-B Exchange", "ac now", "ft", Datum.PRESSURE), dict, _readsb_aircraft),
    # It has a point only where the track has turned by 2.5 degrees, or the altitude changed by 100 m.
    (Tracker("OpenSky track", "path icao24", "m", gap_s=5 * THINNED_S), list, _opensky_track),
    (Format("OpenSky states", "states time", "m", Datum.PRESSURE), list, _opensky_state),
]


def feed_points(content: Any, source: str) -> tuple[Format, list[Point]] | None:
    """Read parsed JSON, which is one answer or a list of them. Returns None if it is of no known feed."""
    values = content if isinstance(content, list) else [content]
    objects = [value for value in values if isinstance(value, dict)]
    lists = ((key, value) for each in objects for key, value in each.items() if isinstance(value, list))
    shapes = {(key.lower(), type(value[0]) if value else None) for key, value in lists}
    for kind, shape, point in _FEEDS:
        samples, *others = kind.signature.split()
        if not shapes & {(samples, shape), (samples, None)}:
            continue
        lowered = ({key.lower(): value for key, value in each.items()} for each in objects)
        if answers := [each for each in lowered if each.keys() >= {samples, *others}]:
            try:
                return kind, [point(each, sample) for each in answers for sample in each[samples] or []]
            except (AttributeError, KeyError, TypeError, ValueError, OverflowError) as error:
                cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:80]
                raise InputError(
                    f"{source}: {samples!r} is not as in the {kind.name} format: {cause}"
                ) from None
    return None


def _seconds(stamp: float | str) -> float:
    return float(stamp) / (ticks_a_second(float(stamp)) or 1)


# Loggers, like trackers, may leave out the points of straight flight.
_Xml = partial(Format, unit="m", datum=Datum.SEA, gap_s=THINNED_S)
# Trackers write pressure altitude as `absolute`. Each is known by a word in the file's text, or in its name.
_KML_TRACKERS = {
    "flightradar24": _Xml("FlightRadar24 KML", datum=Datum.PRESSURE),
    "flightaware": _Xml("FlightAware KML", datum=Datum.PRESSURE),
    "-track-press_alt": _Xml("ADS-B Exchange KML", datum=Datum.PRESSURE),
    "-track-egm96": _Xml("ADS-B Exchange KML"),
}


def xml_points(text: str, source: str) -> tuple[Format, list[Point]]:
    root = parse_xml(text, source)
    if root.tag == "kml":
        kind, points = _kml(root, (PurePath(source).name + text).lower(), source)
    elif root.tag == "gpx":
        kind, points = _Xml("GPX"), list(_gpx_points(root, source))
    else:
        raise NoTracksError(f"{source}: this XML is <{root.tag[:40]}>, not KML or GPX")
    if not points:
        needs = "a gx:Track, or points with a TimeStamp" if root.tag == "kml" else "a <trk> of <trkpt>"
        raise NoTracksError(f"{source}: holds no positions with times; it needs {needs}")
    return kind, points


def _kml(root: Element, words: str, source: str) -> tuple[Format, list[Point]]:
    """`words` are the file's name and text, in which a tracker may give itself away."""
    points, first_aloft = [], dict[bool, Point]()  # by whether its altitude is above the ground
    for mode, point in _kml_points(root, source):
        on_ground = mode != "absolute" and not str(point.altitude).strip("0.") and point.altitude != ""
        points.append(point._replace(on_ground=on_ground))
        if not on_ground:
            first_aloft.setdefault(mode == "relativeToGround", point)
    if len(first_aloft) > 1:
        raise InputError(
            f"{source}: the altitude at {first_aloft[True].time} is relativeToGround, but that at "
            f"{first_aloft[False].time} is not; save each kind in a file of its own"
        )
    if True in first_aloft:
        return _Xml("KML", datum=Datum.FIELD), points
    return next((kind for word, kind in _KML_TRACKERS.items() if word in words), _Xml("KML")), points


def _kml_points(root: Element, source: str) -> Iterator[tuple[str, Point]]:
    """The file's points, each with its altitude mode."""
    has_tracks = root.find(".//track") is not None
    spans: dict[str, list[tuple[str, str]]] = {}
    for number, placemark in enumerate(root.iter("placemark"), start=1):
        # FlightRadar24 makes a placemark of each sample.
        if not has_tracks and (stamp := _text(placemark.find("timestamp/when"))):
            place = _coordinates(_text(placemark.find("point/coordinates")))
            yield _text(placemark.find("point/altitudemode")), Point(None, stamp, *place)
        if not (stamps := [_text(when) for when in placemark.iterfind(".//track/when")]):
            continue
        # ADS-B Exchange makes a placemark of each stretch in the air or on the ground, all under one name.
        # So those of one name are one aircraft, unless their times overlap.
        name, start, end = _text(placemark.find("name")), min(stamps), max(stamps)
        if not name or any(start < last and first < end for first, last in spans.get(name, [])):
            name += str(number)
        spans.setdefault(name, []).append((start, end))
        for track in placemark.iter("track"):
            mode = _text(track.find("altitudemode")) or _text(placemark.find("multitrack/altitudemode"))
            times, places = track.findall("when"), track.findall("coord")
            if len(times) != len(places):
                raise InputError(f"{source}: a track has {len(times)} times for {len(places)} positions")
            for time, coord in zip(times, places, strict=True):
                yield mode, Point(f"{source} #{name}", _text(time), *_coordinates(_text(coord)))


def _coordinates(text: str) -> tuple[str, str, str]:
    """Latitude, longitude and altitude. A track parts its values with spaces, and a point with commas."""
    with_commas = "." in text or len(text.split()) == 1
    values = (text.replace(",", " ") if with_commas else text).split()
    longitude, latitude, altitude, *_ = *values, "", "", ""
    return latitude, longitude, altitude


def _gpx_points(root: Element, source: str) -> Iterator[Point]:
    for number, track in enumerate(root.iter("trk"), start=1):
        for point in track.iter("trkpt"):
            time, altitude = _text(point.find("time")), _text(point.find("ele"))
            yield Point(f"{source} #{number}", time, point.get("lat"), point.get("lon"), altitude)


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


_IGC_DATE = re.compile(r"^H[FOP]DTE\D*(\d{6})", re.MULTILINE)
_IGC_ABOVE_THE_SEA = re.compile(r"^H[FOP]ALG.*(GEO|MSL)", re.MULTILINE)
_IGC_FIX = re.compile(
    r"""^B(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?P<latitude>\d{7}[NS])(?P<longitude>\d{8}[EW])
    (?P<validity>[AV])(?P<pressure>[-\d]\d{4})(?P<gps>[-\d]\d{4})""",
    re.MULTILINE | re.VERBOSE,
)


def igc_points(text: str, source: str) -> tuple[Format, list[Point]] | None:
    """Read a glider's recorder. Returns None if the text lacks the date that every IGC file begins with."""
    if not (first_day := _IGC_DATE.search(text)):
        return None
    try:
        calendar = Calendar(datetime.strptime(first_day[1], "%d%m%y").date())
    except ValueError:
        raise InputError(f"{source}: HFDTE {first_day[1]} is not a day, a month and a year") from None
    if not (fixes := list(_IGC_FIX.finditer(text))):
        raise EmptyLogError(f"{source}: this IGC file holds no B record")
    # A recorder writes zeros for a sensor that it lacks, and V for a fix without a GPS altitude.
    has_gps = any(fix["validity"] == "A" and int(fix["gps"]) for fix in fixes)
    points = []
    for fix in fixes:
        time = calendar.dated("{hour}:{minute}:{second}Z".format_map(fix))
        altitude = fix["pressure"] if not has_gps else fix["gps"] if fix["validity"] == "A" else None
        points.append(Point(None, time, _degrees(fix["latitude"]), _degrees(fix["longitude"]), altitude))
    gps_datum = Datum.SEA if _IGC_ABOVE_THE_SEA.search(text) else Datum.ELLIPSOID
    return Format("IGC", unit="m", datum=gps_datum if has_gps else Datum.PRESSURE), points


def _degrees(angle: str) -> float:
    """Read an angle that is written as degrees, thousandths of a minute, and a letter."""
    return (int(angle[:-6]) + int(angle[-6:-1]) / 60_000) * (-1 if angle[-1] in "SW" else 1)
