"""Cut recorded tracks into arrivals, circuits and departures, and find the traffic that each one met.

Every flight lies between two passes along the runway, or between one and the edge of coverage.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from planner.data.dataset import Scene
from planner.data.motion import ground_velocity, on_the_airfield, runs, stretches
from planner.flight.airport import KBTP, RUNWAYS, Airport, sector_of
from planner.flight.separation import REMEMBERED_S, Recording, Track, closeness
from planner.flight.state import LONGEST_FLIGHT_S

LONGEST_BRIDGED_GAP_S = 5
FLYING_SPEED = 15.0
"""Nothing flies slower than this, in m/s over the ground."""
PASS_HALF_WIDTH_KM = 0.15
PASS_HEIGHT_KM = 0.15
PASS_DEGREES = 30.0
WHEELS_DOWN_KM = 0.045
"""An aircraft below this height has touched down. It is one and a half steps of a recorded altitude."""
LEFT_COVERAGE_KM = 3.5
"""A track that stops nearer than this to the runway's middle was lost, and not seen to leave."""

OFF_THE_GROUND_KM = 0.015
"""Half a step of a recorded altitude."""
RUNWAY_HALF_WIDTH_KM = 0.03
"""Half the runway's width, with room for the error of a recorded position."""


@dataclass(frozen=True, eq=False)
class RecordedFlight:
    kind: str
    """`arrival`: from first sight to a landing threshold. `circuit`: from a take-off, touch-and-go or
    go-around to the next threshold. `departure`: from a take-off or touch-and-go to the edge of coverage."""
    runway: str
    """The end that it landed on; for a departure, the one that it left from."""
    sector: str | None
    """Where an arrival was first seen or a departure last; None for a circuit."""
    path: NDArray[np.float64]
    """(T, 3): x, y and height in km, a sample a second."""
    wind: NDArray[np.float64]
    """(2,) in m/s, the mean over the flight."""
    scene: Scene
    aircraft: int
    first_frame: int


class _Pass(NamedTuple):
    """Samples flown or rolled at speed along the runway, low and lined up."""

    start: int
    stop: int
    runway: str
    from_final: bool
    """Whether it began by crossing the threshold, which makes it a landing."""


def find_flights(scenes: Iterable[Scene], airport: Airport = KBTP) -> list[RecordedFlight]:
    """The flights that used the runway, in order of scene, aircraft and time."""
    flights = []
    for scene in scenes:
        for track in scene.tracks():
            aircraft = int(scene.aircraft[track.start])
            for frame, samples in unbroken_pieces(scene, track, airport):
                for kind, runway, span in _cut(samples[:, :3], airport):
                    path, wind = samples[span, :3].copy(), samples[span, 3:].mean(axis=0)
                    edge = {"arrival": 0, "departure": -1}.get(kind)
                    sector = None if edge is None else str(sector_of(*path[edge, :2]))
                    flights.append(
                        RecordedFlight(kind, runway, sector, path, wind, scene, aircraft, frame + span.start)
                    )
    return flights


def unbroken_pieces(scene: Scene, track: slice, airport: Airport) -> Iterator[tuple[int, NDArray]]:
    """The first frame and the samples, (T, 5) of x, y, height and wind at 1 Hz, between long gaps."""
    frames = scene.frame[track]
    recorded = np.column_stack(
        [scene.position[track, :2], _without_spikes(scene.height[track]), scene.wind[track]]
    )
    for piece in stretches(np.diff(frames) > LONGEST_BRIDGED_GAP_S):
        frame = np.arange(frames[piece][0], frames[piece][-1] + 1)
        samples = np.column_stack([np.interp(frame, frames[piece], column) for column in recorded[piece].T])
        # TrajAir fills some gaps with a straight line: an aircraft that left coverage and came back
        # seems to creep along its edge.
        flying = np.hypot(*ground_velocity(frame, samples[:, :2]).T) > FLYING_SPEED
        for run in runs(flying | on_the_airfield(samples[:, 0], samples[:, 1], airport)):
            yield int(frame[run.start]), samples[run]


def _without_spikes(height: NDArray) -> NDArray:
    """A running median of five, which leaves any steady climb or descent as it is."""
    return np.median(sliding_window_view(np.pad(height, 2, "edge"), 5), axis=1)


def _cut(path: NDArray, airport: Airport) -> Iterator[tuple[str, str, slice]]:
    """The kind, runway and samples of each flight in an unbroken `path` (T, 3)."""
    x, y, height = path.T
    away = ~on_the_airfield(x, y, airport)
    last = None
    for this in _passes(path, airport):
        if this.from_final and away[last.stop if last else 0 : this.start].any():
            kind, start = ("circuit", last.start) if last else ("arrival", 0)
            yield kind, this.runway, slice(start, this.start + 1)
        last = this
    if last and height[last.start : last.stop].min() < WHEELS_DOWN_KM:
        distance = np.hypot(x - airport.runway_km / 2, y)[last.start :]
        if distance[-1] > LEFT_COVERAGE_KM:
            yield "departure", last.runway, slice(last.start, last.start + int(distance.argmax()) + 1)


def _passes(path: NDArray, airport: Airport) -> list[_Pass]:
    x, y, height = path.T
    velocity = ground_velocity(np.arange(len(path)), path[:, :2])
    speed = np.hypot(*velocity.T)
    low_and_fast = (np.abs(y) < PASS_HALF_WIDTH_KM) & (height < PASS_HEIGHT_KM) & (speed > FLYING_SPEED)
    passes = []
    for runway in RUNWAYS:
        end = airport.end(runway)
        u, _ = end.frame(x, y)
        lined_up = velocity[:, 0] * end.along > speed * np.cos(np.radians(PASS_DEGREES))
        for run in runs(low_and_fast & lined_up & (u >= 0) & (u <= airport.runway_km)):
            passes.append(_Pass(run.start, run.stop, runway, run.start > 0 and u[run.start - 1] < 0))
    return sorted(passes)


def count_flights(scenes: list[Scene], airport: Airport = KBTP) -> dict[str, int]:
    """The figures of `planner data info`. Its `arrivals` are all landings, circuits included."""
    kinds = Counter(flight.kind for scene in scenes for flight in find_flights([scene], airport))
    return {
        "scenes": len(scenes),
        "rows": sum(map(len, scenes)),
        "aircraft": len({scene.aircraft[track.start] for scene in scenes for track in scene.tracks()}),
        "arrivals": kinds["arrival"] + kinds["circuit"],
        "arrivals_from_outside": kinds["arrival"],
        "circuits": kinds["circuit"],
        "departures": kinds["departure"],
        "guessed_field_levels": sum(scene.field_level_guessed for scene in scenes),
    }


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
