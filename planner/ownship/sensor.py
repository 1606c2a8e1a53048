"""What an ownship learns of other aircraft: which of them it detects, how late, and with what errors."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.compiled import compiled
from planner.errors import InputError, did_you_mean
from planner.files.toml import read_section
from planner.flight import state as s
from planner.flight.dynamics import TRACK_SPAN_S
from planner.flight.primitives import bank_of
from planner.flight.separation import REMEMBERED_S
from planner.flight.traffic.lookout import Lookout, TrafficPicture
from planner.flight.traffic.sky import Sighting

FORMAT = 1
LONGEST_DELAY_S = 30

REPORT = ("aircraft", "t", "x", "y", "height", "heading", "speed", "bank", "climb", "wind_x", "wind_y")
"""What a logic is told of an aircraft."""
COASTING_S = 10
"""The planner takes an aircraft whose reports are lost to fly straight on, for this long."""
_EARLY_S = LONGEST_DELAY_S + COASTING_S
_SPAN_S = 2048
"""Errors are drawn for this many seconds, which is more than an ownship can wait and fly."""


def _key(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"limits": (low, high)})


@dataclass(frozen=True)
class Sensor:
    """The fields are the keys of a sensor's file, and their defaults are those of a perfect one."""

    range_km: float = _key(100, 0, 100)
    field_of_view_deg: float = _key(360, 0, 360)
    """Its whole width, centred on the nose."""
    vertical_field_deg: float = _key(180, 0, 180)
    """Its whole height, centred on the horizon."""
    position_error_m: float = _key(0, 0, 2000)
    """This and the next three are standard deviations, on each axis."""
    height_error_m: float = _key(0, 0, 500)
    velocity_error_mps: float = _key(0, 0, 30)
    climb_error_mps: float = _key(0, 0, 10)
    correlation_s: float = _key(0, 0, 100_000)
    """The time in which an error's correlation falls to 1/e."""
    delay_s: float = _key(0, 0, LONGEST_DELAY_S)
    dropout: float = _key(0, 0, 1)
    """The chance that any one report is lost."""
    no_transponder: float = _key(0, 0, 1)
    """The share of aircraft that are never reported."""

    def errors(self, seed: int, aircraft: int, seconds: int) -> NDArray[np.float32]:
        """(seconds, 6): the errors of one aircraft's position in km, and then of its velocity in km a second.

        They are NaN at each second whose report is lost. Sensors that differ draw the same numbers.
        """
        rng = np.random.default_rng([seed, aircraft, 5])
        lost = (rng.random() < self.no_transponder) | (rng.random(seconds) < self.dropout)
        errors = rng.standard_normal((seconds, 6), np.float32)
        _correlate(errors, math.exp(-1 / self.correlation_s) if self.correlation_s else 0.0)
        metres = self.position_error_m, self.height_error_m, self.velocity_error_mps, self.climb_error_mps
        errors *= np.repeat(metres, (2, 1, 2, 1)) / 1000
        errors[lost] = np.nan
        return errors

    def covers(self, offsets: NDArray, headings: NDArray) -> NDArray[np.bool_]:
        """(N,): whether aircraft at `offsets` (N, 3) in km are in view of ownships on `headings` (N,)."""
        x, y, above = offsets.T
        beside, bearing = np.hypot(x, y), (np.degrees(np.arctan2(y, x)) - headings + 180) % 360 - 180
        return (
            (np.hypot(beside, above) < self.range_km)
            & (np.abs(bearing) <= self.field_of_view_deg / 2)
            & (np.degrees(np.arctan2(np.abs(above), beside)) <= self.vertical_field_deg / 2)
        )


BUILT_IN = {
    "perfect": Sensor(),
    # The horizontal errors of the SC-228 model in MIT Lincoln Laboratory's DEGAS.
    "adsb": Sensor(position_error_m=75.6, velocity_error_mps=1.22, correlation_s=300),
}


def read_sensor(choice: str | Path) -> Sensor:
    """`choice` is a built-in name or a TOML file."""
    if (name := str(choice).lower().replace("-", "")) in BUILT_IN:
        return BUILT_IN[name]
    if name.isalnum() and not Path(choice).exists():
        raise InputError(f"--sensor {choice} is no file or sensor; {did_you_mean(name, BUILT_IN)}")
    top = read_section(choice, [key.name for key in fields(Sensor)], FORMAT)
    values = (
        top.number(key.name, key.metadata["limits"], cast(float, key.default)) for key in fields(Sensor)
    )
    sensor = Sensor(*values)
    if sensor.delay_s % 1:
        raise InputError(f"{top.where('delay_s')}: delay_s is {sensor.delay_s:g}, but must be whole seconds")
    return sensor


@compiled
def _correlate(noise: NDArray, kept: float) -> None:
    """Turn white `noise` (T, N) into Gauss-Markov processes of the same variance."""
    fresh = math.sqrt(1 - kept * kept)
    for second in range(1, len(noise)):
        for axis in range(noise.shape[1]):
            noise[second, axis] = kept * noise[second - 1, axis] + fresh * noise[second, axis]


class Pairs(NamedTuple):
    """Ownships, and an aircraft that each may detect. Each member is (pairs, ...)."""

    flights: NDArray
    """The ownship's row among the scenarios."""
    states: NDArray
    """The ownship's state at the start of its move."""
    tracks: NDArray
    """The other aircraft's track in the `Sky`."""

    @property
    def now(self) -> NDArray:
        return (self.states[:, s.START_T] + self.states[:, s.ELAPSED]).astype(int)


class Surveillance:
    """The sensors of a batch of ownships. Their errors follow from each one's own seed alone."""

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
        air = air[:, 1:] + 1000 * errors[..., 3:5] @ [1, 1j]
        climbs = 1000 * (steps[:, 1:, 2] + errors[..., 5])
        motion = np.angle(air, deg=True) % 360, np.abs(air), bank_of(np.abs(air), turns), climbs
        numbers = np.broadcast_to(self._numbers[pairs.tracks, np.newaxis], times.shape)
        return np.dstack([numbers, times, paths[:, 2:] + errors[..., :3], *motion, winds[:, 1:]])

    def pasts(self, pairs: Pairs, truths: NDArray) -> NDArray:
        """What a tracker would make of the true pasts (pairs, REMEMBERED_S + 1, 3). Unknown ones are NaN.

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
        for row, (flight, track) in enumerate(np.column_stack([pairs.flights, pairs.tracks]).tolist()):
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

        # Sky 2N is what the ownship of episode N senses, and 2N + 1 the true one, which the others see.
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
