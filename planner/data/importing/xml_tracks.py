"""The columns of a KML or GPX file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from planner.data.importing.formats import NoTracksError
from planner.errors import InputError

# The text is decoded already, and an editor that saves it as UTF-16 leaves this saying UTF-8.
_DECLARATION = re.compile(r"<\?xml\b[^>\n]*\?>")
_MAX_DEPTH = 64
_MAX_TAGS = 10_000_000

_Point = tuple[str, str, str, str, str]
"""The aircraft, time, latitude, longitude and altitude."""


def xml_columns(text: str, source: str) -> tuple[str, dict[str, list[str]]]:
    """The format's name, and the text of each column."""
    root = _parse(text, source)
    if root.tag not in ("kml", "gpx"):
        raise NoTracksError(f"{source}: this XML is <{root.tag[:40]}>, not KML or GPX")
    points = list(_kml_points(root, source) if root.tag == "kml" else _gpx_points(root, source))
    if not points:
        needs = "a gx:Track, or points with a TimeStamp" if root.tag == "kml" else "a <trk> of <trkpt>"
        raise NoTracksError(f"{source}: holds no positions with times; it needs {needs}")
    modes = {(mode.text or "").strip() for mode in root.iterfind(".//track/altitudemode")}
    altitude = "agl (m)" if modes == {"relativeToGround"} else "altitude MSL (m)"
    names = "aircraft", "time", "latitude", "longitude", altitude
    return root.tag.upper(), dict(zip(names, map(list, zip(*points, strict=True)), strict=True))


def _parse(text: str, source: str) -> Element:
    """The tree, with its tags in lower case and without their namespaces."""
    if text.count("<") > _MAX_TAGS:
        raise InputError(f"{source}: has more than the limit of {_MAX_TAGS:,} tags; split it")
    if "<!ATTLIST" in text:
        raise InputError(f"{source}: declares default attributes, which can grow without limit")
    try:
        root = fromstring(_DECLARATION.sub("", text, count=1))
    except DefusedXmlException:
        raise InputError(f"{source}: declares XML entities, which can grow without limit") from None
    except ParseError as error:
        raise InputError(f"{source}, line {error.position[0]}: not XML: {ErrorString(error.code)}") from None
    level = [root]
    for _ in range(_MAX_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2].lower()
        level = [child for element in level for child in element]
    if level:
        raise InputError(f"{source}: nested more than {_MAX_DEPTH} deep")
    return root


def _kml_points(root: Element, source: str) -> Iterator[_Point]:
    has_tracks = root.find(".//track") is not None
    for number, placemark in enumerate(root.iter("placemark"), start=1):
        for track in placemark.iter("track"):
            times, places = track.findall("when"), track.findall("coord")
            if len(times) != len(places):
                raise InputError(f"{source}: a track has {len(times)} times for {len(places)} positions")
            for time, place in zip(times, places, strict=True):
                yield f"{source} #{number}", _text(time), *_coordinates(_text(place))
        # FlightRadar24 makes a placemark of each sample.
        if not has_tracks and (stamp := _text(placemark.find("timestamp/when"))):
            yield source, stamp, *_coordinates(_text(placemark.find("point/coordinates")))


def _coordinates(text: str) -> tuple[str, str, str]:
    """A track parts its values with spaces, and a point with commas."""
    with_commas = "." in text or len(text.split()) == 1
    longitude, latitude, altitude, *_ = [
        *(text.replace(",", " ") if with_commas else text).split(),
        "",
        "",
        "",
    ]
    return latitude, longitude, altitude


def _gpx_points(root: Element, source: str) -> Iterator[_Point]:
    for number, track in enumerate(root.iter("trk"), start=1):
        for point in track.iter("trkpt"):
            latitude, longitude = (point.get(name, "").strip() for name in ("lat", "lon"))
            yield (
                f"{source} #{number}",
                _text(point.find("time")),
                latitude,
                longitude,
                _text(point.find("ele")),
            )


def _text(element: Element | None) -> str:
    return "" if element is None else (element.text or "").strip()
