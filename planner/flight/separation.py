"""How close aircraft came to each other.

Separation is the size of the offset between two aircraft, measured so that 1 is the edge of a cylinder about
either. The signal `separation` has a value at each sample, as every signal has. But two aircraft that meet
head-on close by 100 m in a second, so all else here joins the samples by straight lines.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined

# Cylinders, by their radius and half their height in km.
WELL_CLEAR = 0.4572, 0.13716  # 1,500 ft and 450 ft
NEAR_COLLISION = 0.1524, 0.03048  # 500 ft and 100 ft
FAR_APART = 100.0
"""The separation of an aircraft that has the sky to itself."""
REMEMBERED_S = 150
"""How much of another aircraft's past a planner looks at."""

_Vector = tuple[float, float, float]


class Track(NamedTuple):
    start: int
    """The second of the first sample, on the episode's clock."""
    path: NDArray[np.float32]
    """(T, 3): x, y and height in km, a sample a second. NaN where the aircraft is not in the air."""

    @property
    def end(self) -> int:
        return self.start + len(self.path)

    def during(self, start: int, end: int) -> NDArray[np.float32]:
        """The path (end - start, 3) between two times, with NaN outside the track."""
        path = np.full((end - start, 3), np.nan, np.float32)
        first, last = max(start, self.start), min(end, self.end)
        if first < last:
            path[first - start : last - start] = self.path[first - self.start : last - self.start]
        return path


@dataclass(frozen=True, eq=False)
class Recording:
    """The other aircraft of a recorded scene, on the clock of the pilot whose seat the planner takes."""

    tracks: list[Track] = field(repr=False)
    pilot_separation: float
    """The least separation that the real pilot kept from them."""

    def __str__(self) -> str:
        """A digest, so that a table of scenarios as text says which traffic it holds."""
        return sha256(b"".join(b"%d" % start + path.tobytes() for start, path in self.tracks)).hexdigest()

    def until(self, end: int) -> list[Track]:
        """The aircraft that are in the air at any time from 0 to `end`."""
        paths = (track.during(0, end) for track in self.tracks)
        return [Track(0, path) for path in paths if not np.isnan(path).all()]


class Closeness(NamedTuple):
    """How close one flight came to all the others."""

    separation: NDArray[np.float64]
    """(T,): from the nearest other aircraft at each sample, where 1 is just well clear."""
    closest_km: float | None
    """The least straight-line distance. None if it never shared the air."""
    losses: int
    """How many times it came within well clear of another."""
    near_collisions: int


class Approach(NamedTuple):
    """The moment at which two aircraft were least separated."""

    t: float
    """On the episode's clock."""
    separation: float
    horizontal_km: float
    vertical_km: float
    """How far the other aircraft was above, or below if it is negative."""


def closeness(track: Track, others: Sequence[Track]) -> Closeness:
    separation, closest, losses, near = np.full(len(track.path), FAR_APART), np.inf, 0, 0
    for other in others:
        first, offsets = _offsets(track, other)
        if len(offsets):
            least, lost, nearly = _measure_pair(offsets, separation[first - track.start :])
            closest, losses, near = min(closest, least), losses + lost, near + nearly
    return Closeness(separation, closest if closest < np.inf else None, losses, near)


def closest_approach(
    track: Track, other: Track, cylinder: tuple[float, float] = WELL_CLEAR
) -> Approach | None:
    """When two tracks were least separated, by `cylinder`. None if they were never in the air together."""
    first, offsets = _offsets(track, other)
    separation, seconds, (x, y, z) = _least_separation(offsets, cylinder)
    return Approach(first + seconds, separation, float(np.hypot(x, y)), z) if separation < np.inf else None


@inlined
def separation_at(x: float, y: float, above: float) -> float:
    """The signal `separation` for one other aircraft at this offset in km. NaN if the offset is."""
    return _size((x, y, above), WELL_CLEAR)


def apart(offsets: NDArray, cylinder: tuple[float, float] = WELL_CLEAR) -> NDArray:
    """The size of `offsets` (..., 3), where 1 is the cylinder's edge. FAR_APART for NaN."""
    (radius, height), (x, y, z) = cylinder, np.moveaxis(offsets, -1, 0)
    return np.fmin(np.maximum(np.hypot(x, y) / radius, np.abs(z) / height), FAR_APART)


def _offsets(track: Track, other: Track) -> tuple[int, NDArray[np.float64]]:
    """The first second that both tracks span, and where `other` is from `track` in each of those (T, 3)."""
    first = max(track.start, other.start)
    end = max(min(track.end, other.end), first)
    own, theirs = (each.path[first - each.start : end - each.start] for each in (track, other))
    return first, np.subtract(theirs, own, dtype=np.float64, order="C")


@compiled
def _measure_pair(offsets: NDArray, separation: NDArray) -> tuple[float, int, int]:
    """Lower `separation` (T,) to that of `offsets` (T, 3), wherever that is less.

    Returns the least distance in km, and how many times WELL_CLEAR and NEAR_COLLISION were entered.
    """
    least, losses, near, was_lost, was_near = np.inf, 0, 0, False, False
    for at in range(len(offsets)):
        if np.isnan(offsets[at, 0]):
            was_lost = was_near = False
            continue
        end, step = _second_before(offsets, at)
        x, y, z = _back(end, step, _moment(_dot(end, step), _dot(step, step)))
        distance = np.sqrt(x * x + y * y + z * z)
        if distance < WELL_CLEAR[0] + WELL_CLEAR[1]:  # or it cannot have entered either
            # A cylinder is convex, so a straight step enters it at most once, and only from outside.
            losses += not was_lost and _least_size(end, step, WELL_CLEAR)[0] < 1
            near += not was_near and _least_size(end, step, NEAR_COLLISION)[0] < 1
        size = _size(end, WELL_CLEAR)
        was_lost, was_near = size < 1, _size(end, NEAR_COLLISION) < 1
        least, separation[at] = min(least, distance), min(separation[at], size)
    return least, losses, near


@compiled
def _least_separation(offsets: NDArray, cylinder: tuple[float, float]) -> tuple[float, float, _Vector]:
    """The least separation, the seconds from the first sample to it, and the offset there."""
    least, seconds, offset = np.inf, 0.0, (0.0, 0.0, 0.0)
    for at in range(len(offsets)):
        if not np.isnan(offsets[at, 0]):
            end, step = _second_before(offsets, at)
            size, earlier = _least_size(end, step, cylinder)
            if size < least:
                least, seconds, offset = size, at - earlier, _back(end, step, earlier)
    return least, seconds, offset


@inlined
def _second_before(offsets: NDArray, at: int) -> tuple[_Vector, _Vector]:
    """The offset at a sample, and the step that led to it, which is 0 if the sample before is missing."""
    now, then = offsets[at], offsets[at - 1 if at and not np.isnan(offsets[at - 1, 0]) else at]
    return (now[0], now[1], now[2]), (now[0] - then[0], now[1] - then[1], now[2] - then[2])


@inlined
def _least_size(end: _Vector, step: _Vector, cylinder: tuple[float, float]) -> tuple[float, float]:
    """The least `_size` along a step, and how many seconds before its end that is.

    The size is the larger of a horizontal and a vertical part. So it is least where either part is least,
    or where the two are equal, which is at a root of a quadratic.
    """
    radius, height = cylinder
    flat_end, flat_step = (end[0] / radius, end[1] / radius, 0.0), (step[0] / radius, step[1] / radius, 0.0)
    above, rise = end[2] / height, step[2] / height
    speed, closing = _dot(flat_step, flat_step), _dot(flat_end, flat_step)
    a, b, c = speed - rise * rise, closing - above * rise, _dot(flat_end, flat_end) - above * above
    q = b + np.sqrt(max(b * b - a * c, 0.0)) * (1.0 if b >= 0 else -1.0)
    least, when = _size(end, cylinder), 0.0
    for earlier in (_moment(closing, speed), _moment(above, rise), _moment(q, a), _moment(c, q)):
        size = _size(_back(end, step, earlier), cylinder)
        if size < least:
            least, when = size, earlier
    return least, when


@inlined
def _moment(dividend: float, divisor: float) -> float:
    """The moment `dividend / divisor`, or the nearest to it within one second."""
    return min(max(dividend / divisor, 0.0), 1.0) if divisor else 0.0


@inlined
def _back(end: _Vector, step: _Vector, seconds: float) -> _Vector:
    return end[0] - seconds * step[0], end[1] - seconds * step[1], end[2] - seconds * step[2]


@inlined
def _size(offset: _Vector, cylinder: tuple[float, float]) -> float:
    """As `apart`, for one offset."""
    x, y, z = offset
    return max(np.sqrt(x * x + y * y) / cylinder[0], abs(z) / cylinder[1])


@inlined
def _dot(one: _Vector, other: _Vector) -> float:
    return one[0] * other[0] + one[1] * other[1] + one[2] * other[2]
