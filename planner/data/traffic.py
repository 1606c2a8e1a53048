"""The other aircraft that were in the air during a recorded flight."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from planner.data.dataset import Scene
from planner.data.flights import FLYING_SPEED, Flight, unbroken_pieces
from planner.data.motion import ground_velocity, on_the_airfield
from planner.flight.airport import Airport
from planner.flight.separation import REMEMBERED_S, Recording, Track, closeness
from planner.flight.state import LONGEST_FLIGHT_S

OFF_THE_GROUND_KM = 0.015
"""Half a step of a recorded altitude."""


def recordings(flights: Iterable[Flight], airport: Airport) -> list[Recording]:
    found = []
    for scene, of_scene in groupby(flights, lambda flight: flight.scene):
        tracks = _airborne_tracks(scene, airport)
        found += [_around(flight, tracks) for flight in of_scene]
    return found


def _airborne_tracks(scene: Scene, airport: Airport) -> dict[int, Track]:
    """By aircraft, on the scene's clock."""
    tracks = {}
    for rows in scene.tracks():
        start, last = scene.frame[rows][[0, -1]].tolist()
        path = np.full((last + 1 - start, 3), np.nan, np.float32)
        for frame, samples in unbroken_pieces(scene, rows, airport):
            seconds, (x, y, height) = np.arange(len(samples)), samples[:, :3].T
            flying = np.hypot(*ground_velocity(seconds, samples[:, :2]).T) > FLYING_SPEED
            airborne = flying & ((height > OFF_THE_GROUND_KM) | ~on_the_airfield(x, y, airport))
            path[frame - start + seconds[airborne]] = samples[airborne, :3]
        tracks[int(scene.aircraft[rows.start])] = Track(start, path)
    return tracks


def _around(flight: Flight, tracks: dict[int, Track]) -> Recording:
    others = [
        Track(track.start - flight.first_frame, track.path)
        for aircraft, track in tracks.items()
        if aircraft != flight.aircraft
    ]
    pilot = closeness(Track(0, flight.path.astype(np.float32)), others)
    paths = (other.during(-REMEMBERED_S, LONGEST_FLIGHT_S + 1) for other in others)
    kept = [Track(-REMEMBERED_S, path) for path in paths if not np.isnan(path[REMEMBERED_S:]).all()]
    return Recording(kept, float(pilot.separation.min()))
