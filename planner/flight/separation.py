"""How close aircraft came to each other."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Cylinders, by their radius and half their height in km.
WELL_CLEAR = 0.4572, 0.13716  # 1,500 ft and 450 ft
NEAR_COLLISION = 0.1524, 0.03048  # 500 ft and 100 ft
FAR_APART = 100.0
"""The separation of an aircraft that has the sky to itself."""
REMEMBERED_S = 150
"""How much of another aircraft's past a planner looks at."""


class Track(NamedTuple):
    start: int
    """On the episode's clock."""
    path: NDArray[np.float32]
    """(T, 3): x, y and height in km, a sample a second. NaN where the aircraft is not in the air."""

    @property
    def end(self) -> int:
        return self.start + len(self.path)

    def during(self, start: int, end: int) -> NDArray[np.float32]:
        """(end - start, 3), with NaN outside the track."""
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
    """The least that the real pilot kept from them."""

    def __str__(self) -> str:
        """A digest, so that a table of scenarios as text says which traffic it holds."""
        return sha256(b"".join(b"%d" % start + path.tobytes() for start, path in self.tracks)).hexdigest()

    def until(self, end: int) -> list[Track]:
        """The aircraft that are in the air at any time from 0 to `end`."""
        paths = (track.during(0, end) for track in self.tracks)
        return [Track(0, path) for path in paths if not np.isnan(path).all()]


class Closeness(NamedTuple):
    separation: NDArray[np.float64]
    """(T,): from the nearest other aircraft, where 1 is just well clear."""
    closest_km: float | None
    """In a straight line. None if it never shared the air."""
    losses: int
    """How many times it came within well clear of another."""
    near_collisions: int


def closeness(track: Track, others: Sequence[Track]) -> Closeness:
    theirs = np.array([other.during(track.start, track.end) for other in others], float)
    offsets = theirs.reshape(-1, *track.path.shape) - track.path
    distances, each = np.linalg.norm(offsets, axis=2), apart(offsets)
    return Closeness(
        each.min(axis=0, initial=FAR_APART),
        None if np.isnan(distances).all() else float(np.nanmin(distances)),
        _entries(each < 1),
        _entries(apart(offsets, NEAR_COLLISION) < 1),
    )


def apart(offsets: NDArray, cylinder: tuple[float, float] = WELL_CLEAR) -> NDArray:
    """The size of `offsets` (..., 3), where 1 is the cylinder's edge. FAR_APART for NaN."""
    (radius, height), (x, y, z) = cylinder, np.moveaxis(offsets, -1, 0)
    return np.fmin(np.maximum(np.hypot(x, y) / radius, np.abs(z) / height), FAR_APART)


def _entries(inside: NDArray[np.bool_]) -> int:
    return int((np.diff(inside.astype(int), prepend=0) > 0).sum())
