"""Cut samples into visits, and resample them to 1 Hz."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.importing.formats import Datum
from planner.data.importing.report import Report
from planner.data.motion import on_the_airfield, runs, stretches
from planner.flight.airport import RING_KM, Airport

CEILING_KM = 2.0
"""Above the field."""
EDGE_KM = RING_KM - 0.001
"""An arrival's first sample must still be inside the ring after rounding."""
SHORTEST_S = 10
# The most that an aircraft can move between samples: km, and km more for each second.
FASTEST = (0.3, 0.2)
STEEPEST = (0.1, 0.05)


@dataclass(frozen=True, eq=False)
class Visit:
    """An aircraft's unbroken stay inside the ring, a sample a second."""

    aircraft: str
    time: NDArray[np.int64]
    """(T,) seconds since 1970."""
    position: NDArray[np.float64]
    """(T, 3): x, y and altitude in km. The altitude is NaN if the aircraft never left the ground."""
    on_ground: NDArray[np.bool_]
    datum: Datum


def find_visits(samples: pd.DataFrame, airport: Airport, max_gap_s: float, report: Report) -> list[Visit]:
    """In order of time, whatever the order of the rows and files."""
    total = len(samples)
    # The same sample under two names is a file that was given twice.
    samples = samples.sort_values(["aircraft", "time", "x", "y", "z"]).drop_duplicates(["time", "x", "y"])
    samples = samples.drop_duplicates(["aircraft", "time"])
    report.drop("repeated rows", total - len(samples))
    visits = [
        visit
        for aircraft, track in samples.groupby("aircraft")
        for visit in _visits(str(aircraft), _cleaned(track, report), airport, max_gap_s, report)
    ]
    return sorted(visits, key=lambda visit: (visit.time[0], *visit.position[0, :2]))


def _cleaned(track: pd.DataFrame, report: Report) -> pd.DataFrame:
    stale = (track.x.diff() == 0) & (track.y.diff() == 0)
    report.drop("rows that repeat the last position", stale.sum())
    track = track[~stale]
    wild = _spikes(track.time.to_numpy(), track[["x", "y"]].to_numpy(), FASTEST)
    report.drop("wild positions", wild.sum())
    track = track[~wild]
    time, z = track.time.to_numpy(), track.z.to_numpy(copy=True)
    known = np.flatnonzero(np.isfinite(z))
    wild = _spikes(time[known], z[known, None], STEEPEST)
    report.drop("wild altitudes", wild.sum())
    z[known[wild]] = np.nan
    return track.assign(z=z)


def _jumps(time: NDArray, values: NDArray, limit: tuple[float, float]) -> NDArray[np.bool_]:
    """(T - 1,): the steps along `values` (T, D) that no aircraft could make."""
    return np.linalg.norm(np.diff(values, axis=0), axis=1) > limit[0] + limit[1] * np.diff(time)


def _spikes(time: NDArray, values: NDArray, limit: tuple[float, float]) -> NDArray[np.bool_]:
    """(T,): the samples that jump away from all their neighbours."""
    if len(time) < 3:
        return np.zeros(len(time), bool)
    jumps = np.pad(_jumps(time, values, limit), 1, constant_values=True)
    return jumps[:-1] & jumps[1:]


def _visits(
    name: str, track: pd.DataFrame, airport: Airport, max_gap_s: float, report: Report
) -> Iterator[Visit]:
    time, x, y, z, datum = (track[column].to_numpy() for column in ("time", "x", "y", "z", "datum"))
    on_ground = track.on_ground.to_numpy() & on_the_airfield(x, y, airport)
    breaks = (
        (np.diff(time) > max_gap_s) | _jumps(time, np.column_stack([x, y]), FASTEST) | (np.diff(datum) != 0)
    )
    report.drop(f"gaps of over {max_gap_s:g} s, not bridged", int((np.diff(time) > max_gap_s).sum()))
    for piece in stretches(breaks) if len(time) else []:
        stamps = time[piece]
        seconds = np.arange(np.ceil(stamps[0]), np.floor(stamps[-1]) + 1)
        known = np.isfinite(z[piece])
        altitude = np.interp(seconds, stamps[known], z[piece][known]) if known.any() else seconds * np.nan
        position = np.column_stack([*(np.interp(seconds, stamps, axis[piece]) for axis in (x, y)), altitude])
        grounded = np.interp(seconds, stamps, on_ground[piece]) == 1

        field = 0 if datum[piece.start] == Datum.FIELD else airport.elevation_km
        keep = np.ones(len(seconds), bool)
        for what, unfit in {
            f"seconds outside the {RING_KM:g} km ring": np.hypot(*position.T[:2]) > EDGE_KM,
            "seconds without an altitude": ~_covered(seconds, stamps[known | on_ground[piece]], max_gap_s)
            | (np.isnan(altitude) & ~grounded),
            f"seconds over {CEILING_KM:g} km above the field": altitude > field + CEILING_KM,
        }.items():
            report.drop(what, (keep & unfit).sum())
            keep &= ~unfit
        for run in runs(keep):
            if run.stop - run.start < SHORTEST_S:
                report.drop(f"seconds in scraps of under {SHORTEST_S} s", run.stop - run.start)
                continue
            yield Visit(
                name, seconds[run].astype(np.int64), position[run], grounded[run], Datum(datum[piece.start])
            )


def _covered(seconds: NDArray, stamps: NDArray, max_gap_s: float) -> NDArray[np.bool_]:
    """Whether each of `seconds` lies at one of `stamps`, or between two that are close enough."""
    padded = np.concatenate([[-np.inf], stamps, [np.inf]])
    before, after = np.searchsorted(padded, seconds, "right") - 1, np.searchsorted(padded, seconds, "left")
    return padded[after] - padded[before] <= max_gap_s
