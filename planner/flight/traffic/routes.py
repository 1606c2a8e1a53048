"""Where flights' own plans lead. A plan that is being flown as foreseen is not flown in trial again."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.traffic.prospects import Paths, fly_on
from planner.flight.world import FlightWorld
from planner.search import Evaluate


class _Rest(NamedTuple):
    """Of a route, after its next move."""

    key: bytes
    path: NDArray


class Routes:
    def __init__(self, world: FlightWorld, policy: Evaluate) -> None:
        self._world, self._policy = world, policy
        self._rests: dict[int, _Rest] = {}

    def of(self, rows: list[int], states: NDArray, scripts: NDArray) -> Paths:
        """As `fly_on` finds them."""
        keys = _keys(states[:, s.X : s.HEIGHT + 1], scripts[:, :-1])
        rests = zip(map(self._rests.get, rows), keys, strict=True)
        known = {seat: rest.path for seat, (rest, key) in enumerate(rests) if rest and rest.key == key}
        if new := [seat for seat in range(len(rows)) if seat not in known]:
            flown = fly_on(self._world, self._policy, states[new], scripts[new]).paths
            for seat, positions, now, seconds in zip(new, *flown, strict=True):
                known[seat] = positions[now : now + seconds + 1].copy()

        paths, move = [known[seat] for seat in range(len(rows))], self._world.dynamics.seconds
        lengths = np.array([len(path) for path in paths])
        positions = np.zeros((len(rows), max(lengths.max(), move + 1), 3), np.float32)
        for padded, path in zip(positions, paths, strict=True):
            padded[: len(path)] = path
        for row, key, path in zip(rows, _keys(positions[:, move], scripts[:, 1:]), paths, strict=True):
            self._rests[row] = _Rest(key, path[move:])
        return Paths(positions, np.zeros_like(lengths), lengths - 1)

    def forget(self, rows: Iterable[int]) -> None:
        for row in rows:
            self._rests.pop(row, None)


def _keys(places: NDArray, scripts: NDArray) -> list[bytes]:
    return [place.tobytes() + script.tobytes() for place, script in zip(places, scripts, strict=True)]
