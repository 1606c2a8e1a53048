"""Cut scenes into windows: some seconds of each aircraft's past, and where it then went."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from planner.data.dataset import Scene
from planner.data.motion import stretches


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
