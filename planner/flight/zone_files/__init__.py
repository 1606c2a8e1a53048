"""Zones from users' files. Each is checked and built only when it is needed, so a file may cover a nation.

`features` and `openair` read named shapes, of which `shapes` makes zones. `obstacles` reads tables of masts.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from planner.errors import InputError
from planner.files.archives import MAX_FILE_BYTES, File, in_zip, read_unpacked
from planner.files.text import decode, read_bytes
from planner.flight.airport import RING_KM, Airport
from planner.flight.zone_files.features import Feature, geojson_features, kml_features
from planner.flight.zone_files.obstacles import holds_obstacles, obstacle_zone, read_obstacles
from planner.flight.zone_files.openair import OPENAIR, openair_features
from planner.flight.zone_files.shapes import FARTHEST_KM, ORDER, comes_near, feature_zone
from planner.flight.zones import OBSTACLES, Zone, Zones


def read_zones(paths: Sequence[str | Path], airport: Airport) -> Zones:
    """The zones of these files. `FILE:PROPERTY` says which property holds a feature's name."""
    features, obstacles = list[Feature](), []
    for given in map(str, paths):
        path, name_property = given, None
        if not Path(given).exists() and (chosen := re.fullmatch(r"(.+):([^:/\\]+)", given)):
            path, name_property = chosen.groups()
        data = read_bytes(path, MAX_FILE_BYTES)
        text = decode(_unzipped(data, path) if data.startswith(b"PK") else data, path)
        if re.match(r"\s*<", text):
            features += kml_features(text, path, name_property)
        elif re.match(r"\s*[{[]", text):
            features += geojson_features(text, path, name_property)
        elif OPENAIR.search(text):
            features += openair_features(text, path)
        elif holds_obstacles(text):
            obstacles.append(read_obstacles(text, path))
        else:
            raise InputError(f"{path}: this is not GeoJSON, KML, OpenAir or a Digital Obstacle File")
    return _Catalogue(features, pd.concat(obstacles) if obstacles else None, airport) if paths else Zones()


class _Catalogue(Zones):
    """Knows every name in the files, and builds a zone only when that is first asked for."""

    def __init__(self, features: list[Feature], obstacles: pd.DataFrame | None, airport: Airport) -> None:
        self._obstacles, self._airport = obstacles, airport
        self._features = defaultdict[str, list[Feature]](list)
        for feature in features:
            self._features[feature.name].append(feature)
        of_obstacles = [] if obstacles is None else [OBSTACLES, *obstacles["name"].tolist()]
        self.data: dict[str, Any] = dict.fromkeys([*self._features, *of_obstacles])
        """The zone of each name, or None until it is built."""

    def __getitem__(self, name: str) -> Zone:
        if self.data[name] is None:
            self.data[name] = self._built(name)
        return self.data[name]

    def for_flights(self) -> Zones:
        """The zones that were asked for, and for the maps those others that are sound and near."""
        kept = {name: zone for name, zone in self.data.items() if zone}
        for name in (*self._features, *[OBSTACLES] * (self._obstacles is not None)):
            with suppress(InputError):
                if name not in self._features or comes_near(self._features[name], self._airport):
                    kept[name] = self[name]
        return Zones({name: zone.within(3 * RING_KM) for name, zone in kept.items()})

    def _built(self, name: str) -> Zone:
        if name in self._features:
            zone, where = feature_zone(self._features[name], self._airport), self._features[name][0].where
        else:
            assert self._obstacles is not None
            rows = self._obstacles if name == OBSTACLES else self._obstacles[self._obstacles["name"] == name]
            zone, where = obstacle_zone(rows, self._airport), f"{rows['source'].iloc[0]}: {name!r}"
        if (km := float(zone.distance(0, 0))) > FARTHEST_KM:
            raise InputError(f"{where} is {km:,.0f} km from {self._airport.name}; {ORDER}")
        return zone


def _unzipped(data: bytes, path: str) -> bytes:
    """The first KML file in a KMZ. It is opened from its `data`, since a pipe can be read only once."""
    for member in in_zip(File(path, Path(path), len(data), lambda: data, depth=1)):
        if member.path.suffix.lower() == ".kml":
            return read_unpacked(member)
    raise InputError(f"{path}: this archive holds no KML")
