"""Between latitude and longitude and the airport's frame.

The projection is azimuthal equidistant about R1, turned so that R2 lies on +x. It keeps every
distance and bearing from R1, in any hemisphere and across the 180th meridian.
"""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.errors import InputError
from planner.flight.airport import Airport, Threshold

if TYPE_CHECKING:
    from pyproj import Geod


def to_frame(airport: Airport, latitude: ArrayLike, longitude: ArrayLike) -> tuple[NDArray, NDArray]:
    """`x` and `y` in km."""
    latitude, longitude = np.asarray(latitude, float), np.asarray(longitude, float)
    bearing, _, metres = earth().inv(*_origin(airport, latitude.shape), longitude, latitude)
    angle = np.radians(runway_bearing(airport) - bearing)
    return metres / 1000 * np.cos(angle), metres / 1000 * np.sin(angle)


def to_globe(airport: Airport, x: ArrayLike, y: ArrayLike) -> tuple[NDArray, NDArray]:
    """Latitude and longitude in degrees."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    bearing = runway_bearing(airport) - np.degrees(np.arctan2(y, x))
    longitude, latitude, _ = earth().fwd(*_origin(airport, x.shape), bearing, np.hypot(x, y) * 1000)
    return latitude, longitude


def runway_bearing(airport: Airport) -> float:
    """The bearing of +x, in degrees clockwise from true north."""
    return bearing_and_km(*_thresholds(airport))[0]


def bearing_and_km(start: Threshold, end: Threshold) -> tuple[float, float]:
    """The true bearing in degrees, and the distance, from `start` to `end`."""
    bearing, _, metres = earth().inv(start.longitude, start.latitude, end.longitude, end.latitude)
    return bearing % 360, metres / 1000


def moved(start: Threshold, bearing: float, km: float) -> Threshold:
    """The place `km` from `start` on a true `bearing`, under the same name."""
    longitude, latitude, _ = earth().fwd(start.longitude, start.latitude, bearing, km * 1000)
    return Threshold(start.name, latitude, longitude)


def _origin(airport: Airport, shape: tuple[int, ...]) -> tuple[NDArray, NDArray]:
    """The longitude and the latitude of R1, in the order that pyproj takes them."""
    origin = _thresholds(airport)[0]
    return np.full(shape, origin.longitude), np.full(shape, origin.latitude)


def _thresholds(airport: Airport) -> tuple[Threshold, ...]:
    if not airport.thresholds:
        raise InputError(f"the airport {airport.name} has no latitude and longitude; read it from a file")
    return airport.thresholds


@cache
def earth() -> Geod:
    from pyproj import Geod

    return Geod(ellps="WGS84")
