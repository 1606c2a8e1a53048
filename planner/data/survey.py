"""What a field's traffic did: how it came to land, how closely it followed, and how near it passed.

Recorded and simulated traffic are both surveyed here, from positions alone.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.dataset import Scene
from planner.data.flights import WHEELS_DOWN_KM, RecordedFlight, find_flights, tracks_in_the_air
from planner.data.motion import ground_velocity, stretches
from planner.flight.airport import RUNWAYS, Airport
from planner.flight.entries import CIRCUIT, ENTRIES, FAR_SIDE_KM, Entry
from planner.flight.separation import Track, apart
from planner.units import HOUR_S

NEAR = 4.0
"""Two aircraft *pass* while they are within this separation. At 1 they are just well clear."""
LINED_UP_KM, LONG_FINAL_KM = 0.3, 2.8
"""A straight-in is this near the centreline from this far out, which is 1.5 NM."""
SAME_PASS_S = 30
"""Two that are near again within this time have not parted."""


class Pair(NamedTuple):
    """Two aircraft of a scene whose tracks overlap in time. A track is NaN while it is not in the air."""

    one: Track
    other: Track
    runway: str = RUNWAYS[0]
    """The runway of the approach that was nearest in time to their meeting."""


class Pass(NamedTuple):
    separation: float
    t: int
    """The second of the least separation, on the scene's clock."""
    pair: Pair


class TrafficSurvey(NamedTuple):
    approaches: pd.DataFrame
    """A row for each crossing of a threshold, by `scene` and `t`. It has the `aircraft`, the `runway`, the
    `entry`, whether it `goes_on` into another flight, and whether it `went_around` without touching."""
    pairs: list[Pair]

    def gaps(self) -> NDArray:
        """The seconds from each approach to the next on its runway, if another aircraft flew that."""
        before = self.approaches.groupby(["scene", "runway"])[["t", "aircraft"]].shift()
        gaps = (self.approaches["t"] - before["t"])[self.approaches["aircraft"] != before["aircraft"]]
        return gaps.dropna().to_numpy(float)

    def passes(self, shift: int = 0) -> tuple[list[Pass], float]:
        """The passes, and the hours for which pairs shared the air.

        With a `shift`, one of each pair flies that many seconds late. That shows how near they would come
        by chance, had they not given way to each other.
        """
        found, seconds = [], 0
        for one, (start, path), runway in self.pairs:
            other = Track(start + shift, path)
            offsets = other.during(one.start, one.end) - one.path
            separation, seconds = apart(offsets), seconds + np.isfinite(offsets[:, 0]).sum()
            near = np.flatnonzero(separation < NEAR)
            for each in stretches(np.diff(near) > SAME_PASS_S) if len(near) else ():
                at = near[each][separation[near[each]].argmin()]
                found.append(Pass(float(separation[at]), one.start + int(at), Pair(one, other, runway)))
        return found, seconds / HOUR_S


def survey(scenes: Sequence[Scene], airport: Airport) -> TrafficSurvey:
    columns = ["scene", "t", "aircraft", "runway", "entry", "goes_on", "went_around"]
    approaches = pd.DataFrame(_approaches(find_flights(scenes, airport), airport), columns=columns)
    pairs = [pair for scene in scenes for pair in _pairs(scene, approaches, airport)]
    return TrafficSurvey(approaches.sort_values(["scene", "t"], ignore_index=True), pairs)


def entry_flown(flight: RecordedFlight, airport: Airport) -> str:
    """How a flight that ends at a threshold came there."""
    if flight.kind == CIRCUIT:
        return CIRCUIT
    u, v = airport.end(flight.runway).frame(flight.path[:, 0], flight.path[:, 1])
    along, across = ground_velocity(np.arange(len(u)), np.column_stack([u, v])).T
    downwind = (u > 0) & (u < airport.runway_km) & (v > LINED_UP_KM) & (-along > np.abs(across))
    if downwind.any():
        crossed = v[: downwind.argmax()].min(initial=0) < -FAR_SIDE_KM
        return ENTRIES[Entry.CROSSING if crossed else Entry.DOWNWIND]
    straight = np.abs(v[u > -LONG_FINAL_KM]).max() < LINED_UP_KM
    return ENTRIES[Entry.STRAIGHT_IN if straight else Entry.BASE]


def _pairs(scene: Scene, approaches: pd.DataFrame, airport: Airport) -> Iterator[Pair]:
    tracks = sorted(tracks_in_the_air(scene, airport, WHEELS_DOWN_KM).values(), key=lambda track: track.start)
    times, runways = approaches.loc[approaches["scene"] == scene.name, ["t", "runway"]].to_numpy().T
    for number, one in enumerate(tracks, start=1):
        for other in tracks[number : bisect_left(tracks, one.end, key=lambda track: track.start)]:
            runway = runways[np.abs(times - other.start).argmin()] if len(times) else RUNWAYS[0]
            yield Pair(one, other, runway)


def _approaches(flights: Sequence[RecordedFlight], airport: Airport) -> Iterator[tuple]:
    """The rows of a survey's `approaches`."""
    beginning = {(each.scene, each.aircraft, each.first_frame): each for each in flights}
    for flight in flights:
        if flight.kind != "departure":
            t = flight.first_frame + len(flight.path) - 1
            onward = beginning.get((flight.scene, flight.aircraft, t))
            went_around = onward is not None and not _touches(onward, airport)
            which = flight.scene.name, t, flight.aircraft, flight.runway
            yield *which, entry_flown(flight, airport), onward is not None, went_around


def _touches(flight: RecordedFlight, airport: Airport) -> bool:
    """Whether a flight that begins over its threshold is on the ground before the runway's end."""
    u, _ = airport.end(flight.runway).frame(flight.path[:, 0], flight.path[:, 1])
    over_runway = np.maximum.accumulate(u) <= airport.runway_km
    return bool((flight.path[over_runway, 2] < WHEELS_DOWN_KM).any())
