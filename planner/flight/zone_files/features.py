"""The named features of GeoJSON and KML: their shapes, and the floor and ceiling in their properties."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from pyproj import Transformer
from pyproj.exceptions import ProjError
from shapely.errors import ShapelyError
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from planner.errors import InputError, did_you_mean
from planner.files.xml import parse_xml
from planner.flight.airport import Airport
from planner.flight.zones import Limit
from planner.units import FOOT_KM

Properties = dict[str, Any]

NO_FLOOR, NO_CEILING = Limit(-math.inf), Limit(math.inf)

# A key is a side, then perhaps a part of the limit, as in the FAA's LOWER_VAL, LOWER_UOM and LOWER_CODE.
_KEY = re.compile(
    r"""(?:(?P<floor>floor|lowalt|minalt(?:itude)?|lower(?:limit|alt|ceiling)?)
    |ceiling|highalt|maxalt(?:itude)?|upper(?:limit|alt|ceiling)?)
    (?:val|value|uom|unit|code|ref|reference|datum|(?P<words>(?:ft|feet|m|fl)?(?:a?msl|agl)?))""",
    re.VERBOSE,
)
_NUMBER = re.compile(r"-?\d+(?:[, ]\d{3}\b)*(?:\.\d+)?")
_KM = {**dict.fromkeys(["ft", "f", "feet"], FOOT_KM), "m": 0.001, "fl": 100 * FOOT_KM}
_GROUND = {"sfc", "surface", "gnd", "ground", "agl", "asfc", "agnd"}
_SEA = {"msl", "amsl", "alt", "std"}
_UNLIMITED = {"unl", "unlim", "unltd", "unlimited"}
_FAA_UNLIMITED = -9998
_OPENAIP = {"unit": {0: "m", 1: "ft", 6: "fl"}, "referenceDatum": {0: "gnd", 1: "msl", 2: "std"}}


class Feature(NamedTuple):
    """One named shape of a file. Several with one name make one zone."""

    name: str
    where: str
    """The start of a message about it."""
    shape: Callable[[], BaseGeometry]
    """Reads its shape, or raises `InputError`."""
    properties: Properties
    to_degrees: Transformer | None = None
    """Converts the shape's coordinates, if they are not longitude and latitude."""


def geojson_features(text: str, source: str, name_property: str | None) -> list[Feature]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "it is nested or numbered past any use")
        raise InputError(f"{source}, line {getattr(error, 'lineno', 1)}: not GeoJSON: {cause}") from None
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list) or not all(isinstance(each, dict) for each in features):
        raise InputError(f"{source}: this JSON is neither a Feature nor a FeatureCollection")
    found = []
    for feature in features:
        properties = feature["properties"] if isinstance(feature.get("properties"), dict) else {}
        outside = {key: feature[key] for key in ("name", "id") if key in feature}
        found.append((outside | properties, feature.get("geometry")))
    to_degrees = _to_degrees(document.get("crs") if isinstance(document, dict) else None, source)
    return [each._replace(to_degrees=to_degrees) for each in _named(found, source, name_property)]


def kml_features(text: str, source: str, name_property: str | None) -> list[Feature]:
    placemarks = parse_xml(text, source).iter("placemark")
    found = [(_kml_properties(each), _kml_geometry(each)) for each in placemarks]
    return list(_named(found, source, name_property))


def _named(found: list[tuple[Properties, Any]], source: str, chosen: str | None) -> Iterator[Feature]:
    """Yield the features that have a shape and a name: the `chosen` property, `name`, or the only text."""
    shaped = [(_texts(properties), properties, geometry) for properties, geometry in found if geometry]
    keys = dict.fromkeys(key for texts, _, _ in shaped for key in texts)
    if chosen and (chosen := chosen.casefold()) not in keys:
        raise InputError(f"{source}: no feature has the property {chosen!r}; {did_you_mean(chosen, keys)}")
    if not chosen and "name" not in keys:
        words = (key for texts, _, _ in shaped for key, text in texts.items() if not text.isdigit())
        candidates = [key for key in dict.fromkeys(words) if not _states_a_limit(key)] or list(keys)
        if not candidates:
            raise InputError(f"{source}: no feature in it has both a name and a shape")
        if len(candidates) > 1:
            raise InputError(
                f"{source}: its features have no 'name'; choose one of {', '.join(candidates[:20])}, "
                f"as in --zones {source}:{candidates[0]}"
            )
        [chosen] = candidates
    for texts, properties, geometry in shaped:
        if name := texts.get(chosen or "name"):
            where = f"{source}: {name[:60]!r}"
            yield Feature(name, where, partial(_shape, geometry, where), properties)


def _texts(properties: Properties) -> dict[str, str]:
    """The properties that could be a name, by their keys in lower case."""
    texts = {
        key.casefold(): str(value).strip() for key, value in properties.items() if type(value) in (str, int)
    }
    return {key: text for key, text in texts.items() if text}


def _shape(geometry: Any, where: str) -> BaseGeometry:
    try:
        with np.errstate(invalid="ignore"):
            return shape(geometry)
    except (ShapelyError, ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(f"{where} has a shape that cannot be read: {str(error).strip()[:120]}") from None


def _to_degrees(crs: Any, source: str) -> Transformer | None:
    if not crs or re.search(r"CRS:?84|\b4326\b", text := json.dumps(crs, ensure_ascii=False)):
        return None
    code = re.search(r"EPSG.*\b(\d{4,5})\b", text, re.IGNORECASE)
    try:
        return Transformer.from_crs(int(code[1]) if code else 0, 4326, always_xy=True)
    except ProjError:
        raise InputError(f"{source}: its crs is not one of EPSG's: {text[:120]}") from None


def _kml_properties(placemark: Element) -> Properties:
    data = (each for each in placemark.iter() if each.tag in ("data", "simpledata"))
    extended = {each.get("name", ""): each.findtext("value", each.text) for each in data}
    return extended | {tag: text for tag in ("name", "description") if (text := placemark.findtext(tag))}


def _kml_geometry(placemark: Element) -> Properties | None:
    """A placemark's shape, as GeoJSON would write it."""
    parts: list[Properties] = []
    for element in placemark.iter():
        if element.tag == "polygon":
            sides = [*element.iterfind("outerboundaryis/*"), *element.iterfind("innerboundaryis/*")]
            parts.append({"type": "Polygon", "coordinates": list(map(_kml_positions, sides))})
        elif element.tag == "linestring":
            parts.append({"type": "LineString", "coordinates": _kml_positions(element)})
        elif element.tag == "point":
            parts.append({"type": "MultiPoint", "coordinates": _kml_positions(element)})
    for ring in (*placemark.iterfind("linearring"), *placemark.iterfind("multigeometry/linearring")):
        parts.append({"type": "Polygon", "coordinates": [_kml_positions(ring)]})
    return {"type": "GeometryCollection", "geometries": parts} if parts else None


def _kml_positions(element: Element) -> list[list[str]]:
    text = ",".join(map(str.strip, element.findtext("coordinates", "").split(",")))
    return [position.split(",")[:2] for position in text.split()]


def _states_a_limit(key: str) -> re.Match[str] | None:
    return _KEY.fullmatch(re.sub(r"[\W_]", "", key.casefold()))


def read_limits(properties: Mapping[str, Any], airport: Airport, where: str) -> tuple[Limit, Limit]:
    """The floor and the ceiling. A bare number is in feet above the sea, and the day is a standard one."""
    texts = {NO_FLOOR: "", NO_CEILING: ""}
    for key, value in properties.items():
        if (found := _states_a_limit(key)) and value not in (None, ""):
            words = re.sub(r"(a?msl|agl)$", r" \1", found["words"] or "")
            texts[NO_FLOOR if found["floor"] else NO_CEILING] += f" {_as_text(value)} {words}"
    floor, ceiling = (_limit(text.strip(), none, airport, where) for none, text in texts.items())
    if ceiling == NO_FLOOR or (floor.above_ground == ceiling.above_ground and floor.km >= ceiling.km):
        stated = texts[NO_CEILING].strip()[:40]
        raise InputError(f"{where} has its ceiling, {stated!r}, at or below its floor")
    return floor, ceiling


def _as_text(value: Any) -> str:
    """A property as words. OpenAIP states a limit as a table, with codes for its unit and its datum."""
    if not isinstance(value, dict):
        return str(value)
    return " ".join(
        str(_OPENAIP.get(key, {}).get(part, part) if type(part) is int else part)
        for key, part in value.items()
    )


def _limit(text: str, none: Limit, airport: Airport, where: str) -> Limit:
    """A floor or a ceiling from text such as `2500 ft MSL`. It is `none` if there is no text."""
    numbers = [float(re.sub("[, ]", "", each)) for each in _NUMBER.findall(text)]
    words = set(re.findall(r"[^\W\d]+", text.casefold()))
    if not text or words & _UNLIMITED or numbers == [_FAA_UNLIMITED]:
        return NO_CEILING if text else none
    units = {_KM[word] for word in words & _KM.keys()} or {FOOT_KM}
    is_known = words <= {*_KM, *_GROUND, *_SEA} and not (words & _GROUND and words & _SEA)
    if not is_known or len(units) > 1 or len(numbers) > 1 or not (numbers or words & _GROUND):
        side = "floor" if none == NO_FLOOR else "ceiling"
        examples = "SFC, 2500 ft MSL, 700 ft AGL, 900 m or FL 95"
        raise InputError(f"{where} has the {side} {text[:40]!r}, which is not like {examples}")
    if not any(numbers):
        return NO_FLOOR  # nothing passes under the surface, so it bounds no margin
    km = numbers[0] * units.pop()
    if words & _GROUND:
        return Limit(km, above_ground=airport.terrain is not None)
    return Limit(km - airport.elevation_km)
