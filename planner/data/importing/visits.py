"""Drop the false samples of each aircraft's track, cut the rest into visits, and resample them to 1 Hz."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.data.altitude import FASTEST_TAXI, SLOWEST_FLIGHT, STEP_KM
from planner.data.importing.formats import Datum
from planner.data.importing.report import ImportReport
from planner.data.motion import ground_velocity, on_the_airfield, runs, stretches
from planner.flight.airport import RING_KM, Airport
from planner.units import FOOT_KM

CEILING_KM = 2.0
"""Samples higher than this above the field are dropped."""
EDGE_KM = RING_KM - 0.001
"""An arrival's first sample must still be inside the ring after rounding."""
SHORTEST_S = 10
USUAL_GAP_S = 20.0
LONGEST_WAIT_S = 15 * 60
"""A longer standstill is between two flights."""
WAIT_KM = 0.2
"""How far an aircraft may have moved in a silence that counts as a wait."""
QUARTER_TURN = 0.9
"""The chord of a quarter turn, as a share of its arc."""
LONGEST_FINAL_S = 120
"""For how long a tracker may say `ground` of an aircraft that is still, or already, in the air."""

# The most that an aircraft can move between samples, across and up: km, and km more for each second.
FASTEST = (0.3, 0.2)
STEEPEST = (0.1, 0.05)


@dataclass(frozen=True, eq=False)
class Visit:
    """An aircraft's unbroken stay inside the ring, a sample a second."""

    aircraft: str
    time: NDArray[np.int64]
    """(T,) seconds since 1970."""
    position: NDArray[np.float64]
    """(T, 3): x, y and altitude in km. The altitude is NaN on the ground, and on the way to and from it."""
    on_ground: NDArray[np.bool_]
    """(T,): where the tracker said that it was on the ground, and that can be true."""
    datum: Datum
    """What its altitudes are measured from."""
    level_guessed: bool = False
    """True if its altitudes were turned into heights with nothing to show what the ground reads."""

    def taxiing(self, airport: Airport) -> NDArray[np.bool_]:
        """(T,): where it is on the airfield, and far too slow to fly."""
        x, y, _ = self.position.T
        speed = np.hypot(*ground_velocity(self.time, self.position[:, :2]).T)
        return on_the_airfield(x, y, airport) & (speed < FASTEST_TAXI)


def find_visits(
    samples: pd.DataFrame, airport: Airport, max_gap_s: float | None, report: ImportReport
) -> list[Visit]:
    """Each aircraft's visits, in order of time whatever the order of the rows and the files."""
    total = len(samples)
    samples = samples.assign(blank=samples.z.isna()).sort_values(["aircraft", "time", "blank"])
    # The same sample under two names is a file that was given twice. Of several in one second, the
    # first written is the nearest to its stamp.
    samples = samples.drop_duplicates(["time", "x", "y"]).drop_duplicates(["aircraft", "time"])
    report.drop("repeated rows", total - len(samples))
    visits: list[Visit] = []
    for aircraft, rows in samples.groupby("aircraft"):
        if len(track := _without_false_samples(rows, airport, report)):
            for piece in stretches(_breaks(track, airport, max_gap_s, report)):
                visits += _visits(str(aircraft), track.iloc[piece], airport, max_gap_s or USUAL_GAP_S, report)
    return sorted(visits, key=lambda visit: (visit.time[0], *visit.position[0, :2]))


def _breaks(track: pd.DataFrame, airport: Airport, max_gap_s: float | None, report: ImportReport) -> NDArray:
    """(T - 1,): where to cut the track, as it is not known how it was flown from one sample to the next.

    A long gap is bridged only if the aircraft waited on the ground, or if its format leaves out the samples
    of straight flight and it flew straight.
    """
    time, xy = track.time.to_numpy(), track[["x", "y"]].to_numpy()
    seconds, km = np.diff(time), np.hypot(*np.diff(xy, axis=0).T)
    speed = np.pad(1000 * km / seconds, 1, constant_values=np.nan)
    before, during, after = speed[:-2], speed[1:-1], speed[2:]
    at_the_field = on_the_airfield(xy[:, 0], xy[:, 1], airport)[1:]
    waits = at_the_field & (km < WAIT_KM) & (seconds <= LONGEST_WAIT_S)
    waits &= (during < FASTEST_TAXI) & ~(np.fmin(before, after) > SLOWEST_FLIGHT)
    bridged = waits | (seconds <= (max_gap_s or USUAL_GAP_S))
    if max_gap_s is None:  # across a turn, the straight line would be slower than the aircraft
        straight = during > QUARTER_TURN * np.fmin(before, after)
        bridged |= straight & (seconds <= track.gap_s.to_numpy()[1:])
    inside = np.hypot(*xy.T) < RING_KM
    lost = ~bridged & (inside[:-1] | inside[1:])  # else it left, and came back
    report.drop(f"gaps of over {max_gap_s or USUAL_GAP_S:g} s, not bridged", lost.sum())
    return ~bridged | _jumps(time, xy, FASTEST)


def _visits(
    name: str, piece: pd.DataFrame, airport: Airport, max_gap_s: float, report: ImportReport
) -> Iterator[Visit]:
    """Resample a `piece` of track without breaks, and yield its parts that are inside the ring and low."""
    stamps, x, y, said_down = (piece[column].to_numpy() for column in ("time", "x", "y", "on_ground"))
    if len(stamps) < 2:
        return
    z, datum = _in_one_datum(stamps, piece.z.to_numpy(), piece.datum.to_numpy())
    # At flying speed an aircraft can be on the ground only between the thresholds.
    slow = 1000 * np.hypot(np.gradient(x, stamps), np.gradient(y, stamps)) < SLOWEST_FLIGHT
    down = said_down & on_the_airfield(x, y, airport) & (slow | ((x >= 0) & (x <= airport.runway_km)))
    has_level = np.isfinite(z) | down
    if not has_level.any():
        report.drop("seconds without an altitude", int(np.ptp(stamps)))
        return

    seconds = np.arange(np.ceil(stamps[0]), np.floor(stamps[-1]) + 1)
    altitude = np.interp(seconds, stamps[has_level], z[has_level])
    position = np.column_stack([np.interp(seconds, stamps, x), np.interp(seconds, stamps, y), altitude])
    grounded = np.interp(seconds, stamps, down) == 1
    # A second has an altitude if the gap between known ones around it is short, or is one that was bridged.
    longest = np.where(np.interp(seconds, stamps, said_down) > 0, max(LONGEST_FINAL_S, max_gap_s), max_gap_s)
    covered = _gap_around(seconds, stamps[has_level]) <= np.maximum(longest, _gap_around(seconds, stamps))

    field = 0 if datum is Datum.FIELD else airport.elevation_km
    keep = np.ones(len(seconds), bool)
    for what, unfit in {
        f"seconds outside the {RING_KM:g} km ring": np.hypot(*position.T[:2]) > EDGE_KM,
        "seconds without an altitude": ~covered,
        f"seconds over {CEILING_KM:g} km above the field": altitude > field + CEILING_KM,
    }.items():
        report.drop(what, (keep & unfit).sum())
        keep &= ~unfit
    for run in runs(keep):
        if run.stop - run.start < SHORTEST_S:
            report.drop(f"seconds in scraps of under {SHORTEST_S} s", run.stop - run.start)
        elif np.isfinite(altitude[run]).any() or grounded[run].any():
            yield Visit(name, seconds[run].astype(np.int64), position[run], grounded[run], datum)


def _in_one_datum(time: NDArray, z: NDArray, datums: NDArray) -> tuple[NDArray, Datum]:
    """Some trackers change between pressure and GPS altitude. Move the rarer kind onto the commoner one."""
    known = np.isfinite(z)
    datum = Datum(int(np.bincount(datums[known] if known.any() else datums).argmax()))
    other = datums != datum
    time, changes = time[known], np.diff(other[known].astype(int))
    if not changes.any():
        return z, datum
    seconds, steps, flips = np.diff(time), np.diff(z[known]), changes != 0
    if not flips.all():  # part of each step is the aircraft's own climb
        steps = steps - seconds * np.interp(time[1:], time[1:][~flips], (steps / seconds)[~flips])
    return z - other * np.median((steps * changes)[flips]), datum


def _gap_around(seconds: NDArray, stamps: NDArray) -> NDArray:
    """How far apart the two of `stamps` are that each of `seconds` lies between: 0 at one, inf outside."""
    padded = np.concatenate([[-np.inf], stamps, [np.inf]])
    before, after = np.searchsorted(padded, seconds, "right") - 1, np.searchsorted(padded, seconds, "left")
    return padded[after] - padded[before]


def _without_false_samples(track: pd.DataFrame, airport: Airport, report: ImportReport) -> pd.DataFrame:
    """The track without wild or repeated positions, and with NaN for each altitude that cannot be true."""
    if airport.elevation_km > 2 * STEP_KM:  # else 0 is where a true descent ends, as it is above the field
        slid = _slides(track) & (track.datum != Datum.FIELD).to_numpy()
        report.drop("altitudes that slide to 0", slid.sum())
        track = track.assign(z=track.z.mask(slid), on_ground=track.on_ground | slid)
    # Wild positions are sought both before and after the repeats go: one may itself be repeated, or lie
    # among the repeats of a parked aircraft.
    track = _without_wild_positions(track, report)
    stale = (track.x.diff() == 0) & (track.y.diff() == 0)
    report.drop("rows that repeat the last position", stale.sum())
    track = _without_wild_positions(track[~stale], report)
    time, z = track.time.to_numpy(), track.z.to_numpy(copy=True)
    for _, rows in track[np.isfinite(z)].groupby("datum"):
        known = track.index.get_indexer(rows.index)
        wild = _spikes(time[known], z[known, None], STEEPEST)
        report.drop("wild altitudes", wild.sum())
        z[known[wild]] = np.nan
    return track.assign(z=z)


def _jumps(time: NDArray, values: NDArray, limit: tuple[float, float]) -> NDArray[np.bool_]:
    """(T - 1,): the steps along `values` (T, D) that no aircraft could make."""
    return np.linalg.norm(np.diff(values, axis=0), axis=1) > limit[0] + limit[1] * np.diff(time)


def _without_wild_positions(track: pd.DataFrame, report: ImportReport) -> pd.DataFrame:
    wild = _spikes(track.time.to_numpy(), track[["x", "y"]].to_numpy(), FASTEST)
    report.drop("wild positions", wild.sum())
    return track[~wild]


def _spikes(time: NDArray, values: NDArray, limit: tuple[float, float]) -> NDArray[np.bool_]:
    """(T,): the samples that jump away from all their neighbours."""
    if len(time) < 3:
        return np.zeros(len(time), bool)
    jumped = np.pad(_jumps(time, values, limit), 1, constant_values=True)
    return jumped[:-1] & jumped[1:]


def _slides(track: pd.DataFrame) -> NDArray[np.bool_]:
    """(T,): the altitudes that another program made up when it resampled the track.

    A tracker writes 0 for the ground, and such a program draws a straight line from the last true altitude.
    """
    time, on_ground = track.time.to_numpy(), track.on_ground.to_numpy()
    slid = np.zeros(len(time), bool)
    if not on_ground.any():
        return slid
    z = np.where(on_ground, 0, track.z)
    between = z[:-2] + (z[2:] - z[:-2]) * (time[1:-1] - time[:-2]) / (time[2:] - time[:-2])
    for run in runs((np.abs(z[1:-1] - between) < 1.5 * FOOT_KM) & ~on_ground[1:-1]):
        # A run's samples are one later than its indices. Its line may reach 0 between two samples.
        ends = slice(max(run.start - 1, 0), run.stop + 3)
        step = abs(z[run.start + 1] - z[run.start])
        if (
            on_ground[ends].any()
            and step > 0
            and np.nanmin(np.abs(z[run.start + 1 : run.stop + 1])) < 2 * step
        ):
            slid[run.start + 1 : run.stop + 1] = True
            slid[ends] |= (np.abs(z[ends]) < step) & ~on_ground[ends]
    return slid
