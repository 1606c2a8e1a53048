"""What a batch of ownships is told of the other aircraft, through their sensor."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.dynamics import TRACK_SPAN_S
from planner.flight.primitives import bank_of
from planner.flight.separation import REMEMBERED_S
from planner.flight.traffic.lookout import Lookout, TrafficPicture
from planner.flight.traffic.sky import Sighting
from planner.ownship.sensor import LONGEST_DELAY_S, Sensor

REPORT = ("aircraft", "t", "x", "y", "height", "heading", "speed", "bank", "climb", "wind_x", "wind_y")
"""What a logic is told of an aircraft."""
COASTING_S = 10
"""The planner takes an aircraft whose reports are lost to fly straight on, for this long."""
_EARLY_S = LONGEST_DELAY_S + COASTING_S
_SPAN_S = 2048
"""Of a pair's errors: more than an ownship can wait and fly."""


class Pairs(NamedTuple):
    """Ownships, and an aircraft that each may detect. Each member is (pairs, ...)."""

    flights: NDArray
    """The ownship's row among the scenarios."""
    states: NDArray
    """The ownship's, at the start of its move."""
    tracks: NDArray
    """The other aircraft's, in the `Sky`."""

    @property
    def now(self) -> NDArray:
        return (self.states[:, s.START_T] + self.states[:, s.ELAPSED]).astype(int)


class Surveillance:
    """An encounter's errors follow from its ownship's seed, whatever else is in the batch."""

    def __init__(self, sensor: Sensor, scenarios: pd.DataFrame) -> None:
        self.sensor, self.delay = sensor, int(sensor.delay_s)
        self.viewers = ((scenarios["aircraft"] == 0) & scenarios["equipped"]).to_numpy()
        """By flight: whether it carries the sensor."""
        self._seeds, self._due = scenarios["seed"].tolist(), scenarios["t"].to_numpy()
        replayed = (range(1, len(each.tracks) + 1) for each in scenarios.get("recording", ()))
        self._numbers = np.concatenate([scenarios["aircraft"], *replayed]).astype(int)
        """By track: the aircraft's number in its encounter."""
        self._errors: dict[int, dict[int, NDArray]] = {}
        self._hidden_until: dict[int, dict[int, int]] = {}

    def reports(self, pairs: Pairs, paths: NDArray) -> NDArray:
        """(pairs, seconds, REPORT): what is reported in each second from now on, with NaN where nothing is.

        The others' true `paths` (pairs, seconds + 2, 3) begin the delay and two more seconds before now.
        """
        times = pairs.now[:, np.newaxis] - self.delay + np.arange(paths.shape[1] - 2)
        errors, steps = self._errors_at(pairs, times), np.diff(paths.astype(float), axis=1)
        # On the ground, an aircraft points where it goes.
        winds = np.broadcast_to(pairs.states[:, np.newaxis, s.WIND_X : s.WIND_Y + 1], steps[..., :2].shape)
        air = (1000 * steps[..., :2] - winds * (paths[:, 1:, 2:] > 0)) @ [1, 1j]
        turns = np.nan_to_num(np.angle(air[:, 1:] * air[:, :-1].conj(), deg=True))
        air, climbs = (
            air[:, 1:] + 1000 * errors[..., 3:5] @ [1, 1j],
            1000 * (steps[:, 1:, 2] + errors[..., 5]),
        )
        motion = np.angle(air, deg=True) % 360, np.abs(air), bank_of(np.abs(air), turns), climbs
        numbers = np.broadcast_to(self._numbers[pairs.tracks, np.newaxis], times.shape)
        return np.dstack([numbers, times, paths[:, 2:] + errors[..., :3], *motion, winds[:, 1:]])

    def pasts(self, pairs: Pairs, truths: NDArray) -> NDArray:
        """As a tracker would give them, for true pasts (pairs, REMEMBERED_S + 1, 3). All NaN if it has none.

        A track passes through its latest report, with that report's velocity, and goes on straight until now.
        """
        rows, ages = np.arange(len(truths)), self.delay + np.arange(COASTING_S + 1)
        errors = self._errors_at(pairs, pairs.now[:, np.newaxis] - ages)
        latest = np.isnan(errors[..., 0]).argmin(axis=1)
        error, at = errors[rows, latest, np.newaxis], REMEMBERED_S - ages[latest]
        there = truths[rows, at, np.newaxis]
        step = np.nan_to_num(there - truths[rows, at - 1, np.newaxis])
        since = (np.arange(REMEMBERED_S + 1) - at[:, np.newaxis])[..., np.newaxis].astype(np.float32)
        pasts = np.where(since > 0, there + step * since, truths) + error[..., :3] + error[..., 3:] * since

        offsets = there[:, 0] - pairs.states[:, s.X : s.HEIGHT + 1]
        covered = self.sensor.covers(offsets, pairs.states[:, s.HEADING])
        known = np.zeros(len(rows))
        for row, (flight, track, now) in enumerate(zip(pairs.flights, pairs.tracks, pairs.now, strict=True)):
            hidden = self._hidden_until.setdefault(flight, {})
            if not covered[row]:
                hidden[track] = now + TRACK_SPAN_S
            known[row] = now - hidden.get(track, -np.inf)
        pasts[np.arange(REMEMBERED_S, -1, -1) > known[:, np.newaxis]] = np.nan
        return pasts

    def forget(self, flight: int) -> None:
        self._errors.pop(flight, None)
        self._hidden_until.pop(flight, None)

    def _errors_at(self, pairs: Pairs, times: NDArray) -> NDArray:
        """(pairs, T, 6), as `Sensor.errors`, at `times` (pairs, T) on the episode's clock."""
        samples = times - self._due[pairs.flights, np.newaxis] + _EARLY_S
        errors = np.empty((*times.shape, 6), np.float32)
        for row, (flight, track) in enumerate(
            zip(pairs.flights.tolist(), pairs.tracks.tolist(), strict=True)
        ):
            drawn = self._errors.setdefault(flight, {})
            if track not in drawn:
                drawn[track] = self.sensor.errors(self._seeds[flight], self._numbers[track], _SPAN_S)
            errors[row] = drawn[track][samples[row]]
        return errors


@dataclass(frozen=True, kw_only=True)
class SensingLookout(Lookout):
    """Gives each ownship a sky of its own, which holds itself and what its sensor tells of the others."""

    surveillance: Surveillance

    def see(
        self, seen: Sighting, flights: NDArray, states: NDArray, *more: Any, **named: Any
    ) -> TrafficPicture:
        is_ownship = self.surveillance.viewers[flights]
        own = np.flatnonzero(is_ownship)
        rows = np.flatnonzero(np.isin(seen.episodes, seen.own_episodes[own]))
        viewers = own[seen.own_episodes[own].searchsorted(seen.episodes[rows])]
        pasts, others = seen.pasts[rows], seen.tracks[rows] != flights[viewers]
        pairs = Pairs(flights[viewers[others]], states[viewers[others]], seen.tracks[rows[others]])
        pasts[others] = self.surveillance.pasts(pairs, pasts[others])
        known = ~np.isnan(pasts[:, -1, 0])

        rows, shared = rows[known], np.flatnonzero(np.isin(seen.episodes, seen.own_episodes[~is_ownship]))
        skies = np.concatenate([2 * seen.episodes[rows], 2 * seen.episodes[shared] + 1])
        order = skies.argsort(kind="stable")
        sensed = seen._replace(
            tracks=seen.tracks[np.concatenate([rows, shared])[order]],
            episodes=skies[order],
            pasts=np.concatenate([pasts[known], seen.pasts[shared]])[order],
            own_episodes=2 * seen.own_episodes + ~is_ownship,
        )
        return super().see(sensed, flights, states, *more, **named)
