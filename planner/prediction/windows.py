"""Cut scenes into windows, and make of each what a path network is shown.

A window is some seconds of each aircraft's past, and where it then went.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.paths.design import OBSERVED, Design, Situations, add_nearest
from models.paths.training import Recorded
from planner.data.dataset import Scene
from planner.data.motion import stretches
from planner.flight.airport import RUNWAYS, Airport

# A week holds only about a thousand flights, which a network would soon know by heart. So each window
# is scaled, rotated and moved by about this much. Another week's weather moves z, and z is moved too.
SCALE, DEGREES, SHIFT_KM, SHIFT_Z_KM, WIND_NOISE = 0.1, 3.0, 0.1, 0.07, 1.5
TURNED_SHARE = 0.4
HIDDEN_SHARE = 0.5  # of the other aircraft, whose places would also give a flight away


@dataclass(frozen=True)
class Windows:
    """Every frame starts a window. It has a *member* for each aircraft that stays long enough."""

    position: NDArray[np.float32]
    """(samples, 3): x, y and z in km, of all scenes in turn."""
    wind: NDArray[np.float32]
    """(samples, 2)"""
    now: NDArray[np.int64]
    """(members,): the last sample that is observed. A window's members lie together."""
    seconds_left: NDArray[np.int64]
    """(members,): how long the track goes on from there without a gap."""
    bounds: NDArray[np.int64]
    """(windows + 1,): each window's first member, and then the number of members."""

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def members(self, windows: NDArray) -> tuple[NDArray, NDArray]:
        """The members (M,) of `windows` (W,), and for each its window's place among those."""
        sizes = self.bounds[windows + 1] - self.bounds[windows]
        first = self.bounds[windows] - (np.cumsum(sizes) - sizes)
        return np.repeat(first, sizes) + np.arange(sizes.sum()), np.repeat(np.arange(len(windows)), sizes)

    def past(self, members: NDArray, samples: int) -> NDArray[np.float32]:
        """(M, samples, 3), ending now."""
        return self.position[self.now[members, np.newaxis] + np.arange(1 - samples, 1)]

    def future(self, members: NDArray, seconds: NDArray) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The positions (M, P, 3) at `seconds` (P,) from now, and which of them (M, P) were recorded."""
        left = self.seconds_left[members, np.newaxis]
        return self.position[self.now[members, np.newaxis] + np.minimum(seconds, left)], seconds <= left


def cut_windows(scenes: Sequence[Scene], observed: int, ahead: int, level: float | None = None) -> Windows:
    """Windows of the aircraft that are recorded for `observed` frames in a row, and for `ahead` more.

    `z` is as recorded, or with a `level`, as if the runway always read that.
    """
    frame, aircraft = (np.concatenate([getattr(s, name) for s in scenes]) for name in ("frame", "aircraft"))
    scene = np.repeat(np.arange(len(scenes)), [len(s) for s in scenes])
    position = np.concatenate([s.position for s in scenes], dtype=np.float32)
    if level is not None:
        position[:, 2] = np.concatenate([s.height for s in scenes]) + level

    pieces = stretches((np.diff(frame) != 1) | (np.diff(aircraft) != 0) | (np.diff(scene) != 0))
    starts, stops = np.array([(piece.start, piece.stop) for piece in pieces]).T
    sample = np.arange(len(frame))
    seen, left = sample + 1 - np.repeat(starts, stops - starts), np.repeat(stops, stops - starts) - 1 - sample
    now = np.flatnonzero((seen >= observed) & (left >= ahead))
    now = now[np.lexsort((frame[now], scene[now]))]
    opens = np.ones(len(now) + 1, bool)
    opens[1:-1] = (np.diff(frame[now]) != 0) | (np.diff(scene[now]) != 0)
    wind = np.concatenate([s.wind for s in scenes], dtype=np.float32)
    return Windows(position, wind, now, left[now], np.flatnonzero(opens))


def situations(windows: Windows, members: NDArray, group: NDArray, design: Design) -> Situations:
    """Each member with the nearest others of its window, as `Windows.members` gives them."""
    seen = design.alone(windows.past(members, OBSERVED), windows.wind[windows.now[members]])
    if design.others:
        first, size = np.searchsorted(group, group)[:, np.newaxis], np.bincount(group)[group, np.newaxis]
        places = np.arange(size.max())
        others = first + np.minimum(places, size - 1)
        present = (places < size) & (first + places != np.arange(len(group))[:, np.newaxis])
        add_nearest(seen, seen.track[others], present)
    return seen


def single_aircraft(
    windows: Windows, members: NDArray, design: Design, goals: NDArray | None = None
) -> Recorded:
    """`members` as they were recorded, without their company. `goals` (M,) are indices, or -1."""
    seen = situations(windows, members, np.arange(len(members)), design)
    if goals is not None:
        seen.goal[:] = goals[:, np.newaxis] == np.arange(design.goals)
    future, recorded = windows.future(members, design.seconds)
    return Recorded(seen.rows(), future, recorded.astype(np.float32))


def augmented(
    windows: Windows, count: int, design: Design, airport: Airport, rng: np.random.Generator
) -> Recorded:
    """`count` random windows, each distorted at random. They weigh the same, however many aircraft fly."""
    members, group = windows.members(rng.integers(len(windows), size=count))
    seen = situations(windows, members, group, design)
    future, recorded = windows.future(members, design.seconds)

    def noise(size: float) -> NDArray:
        """(M, 1): a random vector for each window, as x + iy."""
        return rng.normal(0, size, (count, 2)).astype(np.float32).view(np.complex64)[group]

    # The pattern at one end of a runway is that of the other, turned round or mirrored.
    turned = (rng.random(count) < TURNED_SHARE)[group, np.newaxis]
    mirrored = airport.end(RUNWAYS[0]).side != airport.end(RUNWAYS[1]).side
    signs = np.where(turned, [-1, 1 if mirrored else -1], 1).astype(np.float32)
    warp = np.exp(noise(SCALE).real + 1j * noise(np.radians(DEGREES)).real)
    shift, shift_z = noise(SHIFT_KM) + design.middle_km, noise(SHIFT_Z_KM).real
    for part in (seen.track, seen.others, future):
        points = part.reshape(len(members), -1, 3)
        place = (points[..., 0] - design.middle_km) * signs[:, :1] + 1j * points[..., 1] * signs[:, 1:]
        moved = place * warp + shift
        points[..., 0], points[..., 1] = moved.real, moved.imag
        points[..., 2] += shift_z
    seen.wind[:], seen.turned[:] = seen.wind * signs + noise(WIND_NOISE).view(np.float32), turned
    seen.present[rng.random(seen.present.shape) < HIDDEN_SHARE] = 0
    weights = recorded / np.bincount(group)[group, np.newaxis]
    return Recorded(seen.rows(), future, weights.astype(np.float32))
