"""Tracks of other aircraft, put together from sightings that have no names and come in any order."""

import numpy as np
from numpy.typing import NDArray

from planner.flight.cockpit import Reading
from planner.flight.separation import FAR_APART, REMEMBERED_S, Track, apart

MOST_TRACKS = 24
"""The nearest are kept."""
STRAYING_KM = 0.1
"""An aircraft may be this far from its expected place, for each second, and still be taken for the same."""
COASTING_S = 3
"""An aircraft that drops out of sight is taken to fly on for this long."""
STEADY_S = 20
"""A new one is taken to have flown straight for this long."""
TAXIING_KM, TAXIING_SPEED = 0.005, 0.008
"""An aircraft that is both lower and slower, in km a second, is no traffic."""


class Tracker:
    def __init__(self) -> None:
        self.pasts = np.empty((0, REMEMBERED_S + 1, 3), np.float32)
        """Each track's x, y and height in the last seconds, as a `Sighting` has them."""
        self._velocities, self._unseen = np.empty((0, 3)), np.empty(0, int)

    def see(self, others: NDArray, own: Reading, seconds: int) -> None:
        """Match the tracks to `others`, as `others_seen` gives them, `seconds` after the last sighting."""
        if not len(others) and not len(self.pasts):
            return
        others = others[(others[:, 2] > TAXIING_KM) | (np.hypot(*others[:, 3:5].T) > TAXIING_SPEED)]
        others = others[np.linalg.norm(others[:, :3] - own[:3], axis=1).argsort()[:MOST_TRACKS]]
        ends = self.pasts[:, -1] + seconds * self._velocities
        tracks, found = _pair(ends, others[:, :3], STRAYING_KM * seconds)
        ends[tracks], self._velocities[tracks] = others[found, :3], others[found, 3:]
        self._unseen += seconds
        self._unseen[tracks] = 0

        flown = np.linspace(self.pasts[:, -1], ends, seconds + 1, axis=1)[:, 1:]
        pasts = np.concatenate([self.pasts, flown], axis=1)[:, seconds:]
        kept, new = self._unseen <= COASTING_S, np.delete(others, found, axis=0)
        self.pasts = np.concatenate([pasts[kept], _presumed_pasts(new)], dtype=np.float32)
        self._velocities = np.concatenate([self._velocities[kept], new[:, 3:]])
        self._unseen = np.append(self._unseen[kept], np.zeros(len(new), int))

    def tracks(self, ago: int) -> list[Track]:
        """The tracks, on a clock that is 0 at `ago` seconds before the last sighting."""
        return [Track(ago - REMEMBERED_S, past) for past in self.pasts]

    def separation(self, own: Reading, ago: int) -> float:
        """The least separation from the aircraft in sight, `ago` seconds before the last sighting."""
        if not len(self.pasts) or ago > REMEMBERED_S:
            return FAR_APART
        return float(apart(self.pasts[self._unseen == 0, -1 - ago] - own[:3]).min(initial=FAR_APART))


def _pair(expected: NDArray, seen: NDArray, reach: float) -> tuple[NDArray, NDArray]:
    """Rows of each that belong together, the nearest pair first."""
    distances, pairs = np.linalg.norm(expected[:, np.newaxis] - seen, axis=2), []
    while distances.min(initial=np.inf) <= reach:
        pairs.append(pair := np.unravel_index(distances.argmin(), distances.shape))
        distances[pair[0]] = distances[:, pair[1]] = np.inf
    rows, columns = np.array(pairs, int).reshape(-1, 2).T
    return rows, columns


def _presumed_pasts(others: NDArray) -> NDArray:
    times = np.arange(-REMEMBERED_S, 1.0)
    times[times < -STEADY_S] = np.nan
    return others[:, np.newaxis, :3] + times[:, np.newaxis] * others[:, np.newaxis, 3:]
