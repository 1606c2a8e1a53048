"""Write flights, one at a time, as GeoJSON, KML, DAIDALUS's text, or the `traffic` library's table."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import escape

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray

from planner.units import FOOT, FOOT_A_MINUTE, KNOT

FIRST_MOMENT = np.datetime64("2000-01-01T12:00:00")
FLIGHTS_A_GROUP = 512
SCORED_ON = {
    **{"t": "t_s", "separation": "separation", "wind_x": "wind_x_mps", "wind_y": "wind_y_mps"},
    **{name: f"{name}_km" for name in ("x", "y", "height", "agl", "outbound")},
}
"""The column of each signal. Each names its unit, as `traffic` would take a plain `x` for metres."""

# RFC 7946 measures from the ellipsoid, but converting takes a geoid model that pyproj does not ship.
_GEOJSON_HEIGHTS = {"heightReference": "metres above mean sea level, not above the WGS 84 ellipsoid"}
_TRAFFIC = pa.schema(
    {
        "timestamp": pa.timestamp("ms", "UTC"),
        **dict.fromkeys(["flight_id", "icao24", "callsign"], pa.string()),
        **dict.fromkeys(
            ["latitude", "longitude", "altitude", "groundspeed", "track", "vertical_rate"], pa.float64()
        ),
        **dict.fromkeys(["episode", "aircraft"], pa.int64()),
        "planned": pa.bool_(),
        # What the rules were scored on, unrounded and in their own units, for `planner check`.
        **dict.fromkeys(["airport", "kind", "runway"], pa.string()),
        **dict.fromkeys(SCORED_ON.values(), pa.float64()),
    }
)
_KML_COLOURS = {"kept": "ffb4771f", "failed": "ff2827d6", "replayed": "ff999999"}  # alpha, blue, green, red


class GlobeTrack(NamedTuple):
    """One aircraft's flight. Its arrays are (T,), in degrees, metres and m/s."""

    facts: dict[str, Any]
    """`episode`, `aircraft` and `planned`; if it was planned, also how it went."""
    time: NDArray[np.datetime64]
    latitude: NDArray
    longitude: NDArray
    altitude: NDArray
    """The altitude above the sea."""
    speed: NDArray
    track: NDArray
    """Clockwise from true north."""
    climb: NDArray
    scored_on: dict[str, Any]
    """Its `airport`, `kind` and `runway`, and the signals of `SCORED_ON` in the rules' units."""

    @property
    def name(self) -> str:
        return "{episode}-{aircraft}".format(**self.facts)

    def coordinates(self) -> list[list[float]]:
        return np.column_stack([self.longitude, self.latitude, self.altitude.round(2)]).tolist()

    def stamps(self) -> list[str]:
        return np.datetime_as_string(self.time, timezone="UTC").tolist()


def _write_geojson(flights: Iterable[GlobeTrack], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, flight in enumerate(flights):
            geometry, stamps = _geometry(flight)
            facts = json.loads(json.dumps(flight.facts), parse_constant=lambda _: None)  # JSON has no inf
            feature = {
                "type": "Feature",
                "id": flight.name,
                "properties": facts | _GEOJSON_HEIGHTS | {"coordTimes": stamps},
                "geometry": geometry,
            }
            file.write(("," if index else "") + "\n" + json.dumps(feature, separators=(",", ":")))
        file.write("\n]}\n")


def _geometry(flight: GlobeTrack) -> tuple[dict[str, Any], list[Any]]:
    """A GeoJSON geometry, and its times in the same shape."""
    points, stamps = flight.coordinates(), flight.stamps()
    if len(points) == 1:
        return {"type": "Point", "coordinates": points[0]}, stamps
    if np.ptp(flight.longitude) < 180:
        return {"type": "LineString", "coordinates": points}, stamps
    # RFC 7946 cuts a line at the 180th meridian, or maps would draw it round the world.
    lines, times = [[points[0]]], [[stamps[0]]]
    for (before, point), stamp in zip(pairwise(points), stamps[1:], strict=True):
        if abs(point[0] - before[0]) > 180:
            edge = math.copysign(180, before[0])
            share = (edge - before[0]) / (point[0] + 2 * edge - before[0] or 1)
            crossing = [round(a + share * (b - a), 7) for a, b in zip(before[1:], point[1:], strict=True)]
            lines[-1].append([edge, *crossing])
            times[-1].append(stamp)
            lines.append([[-edge, *crossing]])
            times.append([stamp])
        lines[-1].append(point)
        times[-1].append(stamp)
    return {"type": "MultiLineString", "coordinates": lines}, times


def _write_kml(flights: Iterable[GlobeTrack], path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write(
            '<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:gx="http://www.google.com/kml/ext/2.2">\n'
        )
        file.write("<Document>\n")
        for style, colour in _KML_COLOURS.items():
            file.write(f'<Style id="{style}"><LineStyle><color>{colour}</color></LineStyle></Style>\n')
        for flight in flights:
            file.writelines(line + "\n" for line in _placemark(flight))
        file.write("</Document>\n</kml>\n")


def _placemark(flight: GlobeTrack) -> Iterator[str]:
    facts = flight.facts
    style = "replayed"
    if facts["planned"]:
        style = "kept" if facts["success"] and facts["stl_satisfied"] else "failed"
    yield f"<Placemark><name>{flight.name}</name><styleUrl>#{style}</styleUrl><ExtendedData>"
    yield from (
        f'<Data name="{name}"><value>{escape(str(fact))}</value></Data>' for name, fact in facts.items()
    )
    yield "</ExtendedData><gx:Track><altitudeMode>absolute</altitudeMode>"
    yield from (f"<when>{stamp}</when>" for stamp in flight.stamps())
    yield from ("<gx:coord>{:.7f} {:.7f} {:.2f}</gx:coord>".format(*point) for point in flight.coordinates())
    yield "</gx:Track></Placemark>"


def _write_table(open_writer: Callable[..., Any], flights: Iterable[GlobeTrack], path: Path) -> None:
    tables = (_traffic_rows(flight, number) for number, flight in enumerate(flights))
    with open_writer(str(path), _TRAFFIC) as writer:
        while group := list(islice(tables, FLIGHTS_A_GROUP)):
            writer.write_table(pa.concat_tables(group))


def _traffic_rows(flight: GlobeTrack, number: int) -> pa.Table:
    """A flight's rows, in the units of the `traffic` library: feet, knots and feet a minute."""
    names = {"flight_id": flight.name, "icao24": f"f{number % 16**5:05x}", "callsign": f"PLN{number}"}
    labels = flight.facts | flight.scored_on | names
    columns = {
        "timestamp": flight.time.astype("datetime64[ms]"),
        "latitude": flight.latitude,
        "longitude": flight.longitude,
        "altitude": (flight.altitude / FOOT).round(1),
        "groundspeed": (flight.speed / KNOT).round(1),
        "track": flight.track.round(1),
        "vertical_rate": (flight.climb / FOOT_A_MINUTE).round(),
        **{column: flight.scored_on[name] for name, column in SCORED_ON.items()},
    }
    repeated = {
        name: pa.repeat(pa.scalar(labels[name], _TRAFFIC.field(name).type), len(flight.time))
        for name in _TRAFFIC.names
        if name not in columns
    }
    return pa.table(columns | repeated, _TRAFFIC)


def _write_daa(flights: Iterable[GlobeTrack], path: Path) -> None:
    """DAIDALUS takes each second's first aircraft for the ownship, so only its seconds are written."""
    with path.open("w", encoding="utf-8") as file:
        file.write("NAME, lat, lon, alt, vx, vy, vz, time\n")
        file.write("[none], [deg], [deg], [ft], [knot], [knot], [fpm], [s]\n")
        for _, together in groupby(flights, lambda flight: flight.facts["episode"]):
            ownship, *others = map(_daa_lines, together)
            file.writelines(each[time] for time in ownship for each in (ownship, *others) if time in each)


def _daa_lines(flight: GlobeTrack) -> dict[int, str]:
    """A flight's line for each second. `vx` is to the east and `vy` to the north, over the ground."""
    east, north = (flight.speed / KNOT * part(np.radians(flight.track)) for part in (np.sin, np.cos))
    place = flight.latitude, flight.longitude, flight.altitude / FOOT
    rows = np.column_stack([*place, east, north, flight.climb / FOOT_A_MINUTE]).tolist()
    seconds = (flight.time - FIRST_MOMENT).astype(int).tolist()
    line = "{}, {:.7f}, {:.7f}, {:.1f}, {:.2f}, {:.2f}, {:.0f}, {}\n".format
    return {second: line(flight.name, *row, second) for second, row in zip(seconds, rows, strict=True)}


WRITERS: dict[str, Callable[[Iterable[GlobeTrack], Path], None]] = {
    ".geojson": _write_geojson,
    ".kml": _write_kml,
    ".daa": _write_daa,
    ".parquet": partial(_write_table, pyarrow.parquet.ParquetWriter),
    ".csv": partial(_write_table, pyarrow.csv.CSVWriter),
}
