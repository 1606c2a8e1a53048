"""The traffic picture of each flight that is deciding, and what that traffic makes a path cost."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.traffic.danger import danger
from planner.flight.traffic.forecast import others_of
from planner.flight.traffic.manners import (
    CLOSE_CALL,
    FROM_BASE_S,
    LEEWAY,
    PROCEDURE_S,
    QUEUE_JUMPING,
    RUNWAY_S,
    SPARE_S,
)
from planner.flight.traffic.prospects import Paths
from planner.flight.traffic.sky import Sighting
from planner.flight.traffic.watcher import Watcher
from planner.search.episodes import Turn


class Picture:
    """Its *seats* are the flights of the turn. Those of one episode share their forecasts, because each
    would work out the same from the same positions."""

    def __init__(self, watcher: Watcher, turn: Turn) -> None:
        seen: Sighting = turn.seen
        wanted, self._watcher, self._arriving = _in_company(turn), watcher, turn.states[:, s.ARRIVING] > 0
        beside = turn.states[seen.own_episodes.searchsorted(seen.episodes)]
        expected, (ranks, slots) = watcher.see(seen, beside, wanted)
        seen = seen._replace(tracks=seen.tracks[wanted], episodes=seen.episodes[wanted])
        own, self._others = others_of(seen, turn.rows)
        self.in_company = (self._others >= 0).any(axis=1)
        self.runway_idle = np.broadcast_to(seen.runway_idle, len(own))

        # A last row stands for -1: no aircraft, or a flight that has not begun, and so ranks below all.
        ranks, slots, landings = (np.append(each, np.inf) for each in (ranks, slots, expected.landings))
        ahead = (ranks[self._others] < ranks[own, np.newaxis]) & (self._others >= 0)
        self._futures, self._stands_on = expected.futures, ~ahead & (not watcher.recorded)
        follows = ahead & np.isfinite(slots[self._others] + slots[own, np.newaxis])
        self._turns = np.where(follows, slots[self._others], -np.inf).max(axis=1, initial=-np.inf)
        self._landings = np.where(ahead, landings[self._others], np.inf)
        self.next_landing = landings[self._others].min(axis=1, initial=np.inf)
        """(seats,): in how many seconds another aircraft will land."""
        delays = np.subtract(slots, landings, np.zeros(len(slots)), where=np.isfinite(slots))
        self.backed_up = delays[self._others].max(axis=1, initial=0) > watcher.spacing
        """(seats,): some aircraft already has to lose a whole turn."""

    def harm(self, seats: NDArray, paths: Paths) -> NDArray:
        """(batch,): the price of coming near others, and of landing out of turn."""
        wanted, seconds = self._watcher.world.rulebook.wanted_separation, paths.seconds
        near = danger(paths, self._futures, self._others[seats], self._stands_on[seats], wanted)
        latest = seconds + LEEWAY * np.maximum(seconds - FROM_BASE_S, 0)
        early = QUEUE_JUMPING * np.maximum(self._turns[seats] + self._watcher.spacing - latest, 0)
        if self._watcher.day:
            gaps = np.abs(self._landings[seats] - seconds[:, np.newaxis]).min(axis=1, initial=np.inf)
            gaps = np.minimum(gaps - SPARE_S / 2, self.runway_idle[seats] + seconds - 1)
            early += CLOSE_CALL * np.exp(-seconds / PROCEDURE_S) * np.maximum(RUNWAY_S - gaps, 0) * SPARE_S
        return near + early * self._arriving[seats]


def _in_company(turn: Turn) -> NDArray[np.bool_]:
    """(seen,): the aircraft that somebody else is there to see."""
    seen: Sighting = turn.seen
    everyone = np.append(seen.episodes, seen.own_episodes[~np.isin(turn.rows, seen.tracks)])
    return np.bincount(everyone)[seen.episodes] > 1
