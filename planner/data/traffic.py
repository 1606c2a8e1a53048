"""The other aircraft that were in the air during a recorded flight."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from planner.data.dataset import Scene
from planner.data.flights import FLYING_SPEED, RecordedFlight, unbroken_pieces
from planner.data.motion import ground_velocity, on_the_airfield
from planner.flight.airport import Airport
from planner.flight.separation import REMEMBERED_S, Recording, Track, closeness
from planner.flight.state import LONGEST_FLIGHT_S

OFF_THE_GROUND_KM = 0.015
"""Half a step of a recorded altitude."""
RUNWAY_HALF_WIDTH_KM = 0.03
"""Half the runway's width, with room for the error of a recorded position."""


def other_aircraft(
    flights: Iterable[RecordedFlight], airport: Airport, on_runway: bool = False
) -> Iterator[list[Track]]:
    """For each flight, the `tracks_in_the_air` of the rest of its scene, on a clock that starts with it."""
    for scene, of_scene in groupby(flights, lambda flight: flight.scene):
        tracks = tracks_in_the_air(scene, airport, on_runway=on_runway)
        for flight in of_scene:
            others = (track for aircraft, track in tracks.items() if aircraft != flight.aircraft)
            yield [Track(start - flight.first_frame, path) for start, path in others]


def tracks_in_the_air(
    scene: Scene, airport: Airport, above_km: float = OFF_THE_GROUND_KM, on_runway: bool = False
) -> dict[int, Track]:
    """Each aircraft's track on the scene's clock. It is NaN on the ground, unless that is `on_runway`.

    Over the airfield, an aircraft is in the air once it is `above_km` up.
    """
    tracks = {}
    for rows in scene.tracks():
        start, last = scene.frame[rows][[0, -1]].tolist()
        path = np.full((last + 1 - start, 3), np.nan, np.float32)
        for frame, samples in unbroken_pieces(scene, rows, airport):
            seconds, (x, y, height) = np.arange(len(samples)), samples[:, :3].T
            flying = np.hypot(*ground_velocity(seconds, samples[:, :2]).T) > FLYING_SPEED
            airborne = flying & ((height > above_km) | ~on_the_airfield(x, y, airport))
            rolls = on_runway & (np.abs(y) < RUNWAY_HALF_WIDTH_KM) & (x >= 0) & (x <= airport.runway_km)
            kept = airborne | rolls
            path[frame - start + seconds[kept]] = np.column_stack([x, y, height * airborne])[kept]
        tracks[int(scene.aircraft[rows.start])] = Track(start, path)
    return tracks


def separation(flight: RecordedFlight, others: list[Track]) -> NDArray:
    """The flight's signal `separation` (T,) from its `other_aircraft`."""
    return closeness(Track(0, flight.path.astype(np.float32)), others).separation


def recording(flight: RecordedFlight, others: list[Track]) -> Recording:
    """The traffic that a planner meets when it flies in this pilot's place."""
    paths = (other.during(-REMEMBERED_S, LONGEST_FLIGHT_S + 1) for other in others)
    kept = [Track(-REMEMBERED_S, path) for path in paths if not np.isnan(path[REMEMBERED_S:]).all()]
    return Recording(kept, float(separation(flight, others).min()))
