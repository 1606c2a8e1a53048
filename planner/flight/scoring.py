"""The result tables. Success and robustness come from the flown positions, never from the search."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.flight import returns
from planner.flight import state as s
from planner.flight.airport import goal_key
from planner.flight.envelope import is_flyable
from planner.flight.rulebook import explain
from planner.flight.separation import Closeness, Track, closeness
from planner.flight.signals import named_signals
from planner.flight.state import Outcome
from planner.flight.world import FlightWorld
from planner.search import Episode
from planner.stl import Verdict

_RULES = pa.schema(
    {
        "episode": pa.int64(),
        "aircraft": pa.int64(),
        "rule": pa.string(),
        "robustness": pa.float64(),
        "satisfied": pa.bool_(),
        "t": pa.int32(),
        "predicate": pa.string(),
    }
)
# Null for a flight that has its episode to itself.
_TRAFFIC = pa.schema(
    {
        "separation": pa.float64(),
        "closest_km": pa.float64(),
        "separation_losses": pa.int64(),
        "near_collisions": pa.int64(),
        "delay_s": pa.int64(),
        "pilot_separation": pa.float64(),
    }
)


class Flown(NamedTuple):
    played: Episode
    path: NDArray
    """(T, 3): x, y and height in km, a sample a second."""
    gusts: NDArray | None = None
    """(T, 2) in m/s, over the second that ends at each sample."""
    delay: int | None = None
    """Seconds more than it takes alone, if it reaches its goal both ways."""


def result_tables(
    world: FlightWorld, scenarios: pd.DataFrame, flights: Sequence[Flown], simulations: int, model: str
) -> dict[str, pa.Table]:
    """`episodes`, `trajectories` and `rules` for whole episodes of `scenarios`, a row for each flight."""
    episode_rows, traffic_rows, rule_rows, samples = [], [], [], []
    for _, group in groupby(zip(scenarios.itertuples(), flights, strict=True), lambda pair: pair[0].episode):
        together = list(group)
        tracks = [Track(scenario.t, flight.path) for scenario, flight in together]
        recording = getattr(together[0][0], "recording", None)
        replayed = recording.until(tracks[0].end) if recording else []
        for index, (scenario, flight) in enumerate(together):
            start, others = flight.played.states[0], [*tracks[:index], *tracks[index + 1 :], *replayed]
            signals, traffic = named_signals(flight.path, start), {}
            if others or recording:
                near = closeness(tracks[index], others)
                signals["separation"], traffic = near.separation, _traffic_row(near, flight, recording)
            verdicts = explain(world.rulebook.in_force(start, bool(traffic)), signals)
            last = {name: values[-1:] for name, values in signals.items()}
            at_goal = world.rulebook.procedure(start).goal.explain(last).robustness >= 0
            margins = [verdict.robustness for verdict in verdicts.values()]
            row = _episode_row(
                scenario, flight, at_goal and is_flyable(flight.path), margins, signals["speed"]
            )
            episode_rows.append({**row, "simulations": row["steps"] * simulations, "model": model})
            traffic_rows.append(traffic)
            rule_rows += [_rule_row(scenario, *named) for named in verdicts.items()]
            samples.append(_samples(scenario, scenario.aircraft, tracks[index], flight.gusts))
        samples += [_samples(together[0][0], number, track) for number, track in enumerate(replayed, start=1)]
    own, traffic_table = pa.Table.from_pylist(episode_rows), pa.Table.from_pylist(traffic_rows, _TRAFFIC)
    return {
        "episodes": pa.table(own.columns + traffic_table.columns, own.column_names + _TRAFFIC.names),
        "trajectories": _trajectories(samples),
        "rules": pa.Table.from_pylist(rule_rows, _RULES),
    }


def _episode_row(
    scenario: Any, flight: Flown, success: bool, margins: list[float], speed: NDArray
) -> dict[str, Any]:
    states, seconds = flight.played.states, len(flight.path) - 1
    factors = {
        "return_goal": float(success),
        "return_rules": returns.BROKEN_RULE ** sum(margin < 0 for margin in margins),
        "return_likeness": float(states[-1, s.LIKENESS]),
        "return_time": returns.time_factor(float(seconds)),
    }
    return {
        "episode": scenario.episode,
        "aircraft": scenario.aircraft,
        "start": scenario.start,
        "goal": scenario.goal,
        "key": goal_key(scenario.start, scenario.goal),
        "success": bool(success),
        "outcome": Outcome(int(states[-1, s.OUTCOME])).name.lower(),
        "stl_robustness": min(margins, default=np.inf),
        "stl_satisfied": all(margin >= 0 for margin in margins),
        "steps": len(states) - 1,
        "seconds": seconds,
        "return": float(np.prod(list(factors.values()))),
        **factors,
        "speed_mean": float(speed.mean()),
        "speed_variance": float(speed.var()),
        "abrupt_changes": int(states[-1, s.ABRUPT_CHANGES]),
    }


def _rule_row(scenario: Any, name: str, verdict: Verdict) -> dict[str, Any]:
    t = None if verdict.sample is None else scenario.t + verdict.sample
    margin = verdict.robustness
    row = scenario.episode, scenario.aircraft, name, margin, margin >= 0, t, verdict.predicate
    return dict(zip(_RULES.names, row, strict=True))


def _traffic_row(near: Closeness, flight: Flown, recording: Any) -> dict[str, Any]:
    pilot = recording.pilot_separation if recording else None
    row = near.separation.min(), near.closest_km, near.losses, near.near_collisions, flight.delay, pilot
    return dict(zip(_TRAFFIC.names, row, strict=True))


class _Samples(NamedTuple):
    episode: int
    aircraft: int
    track: Track
    wind: NDArray
    """(T, 2)"""


def _samples(scenario: Any, aircraft: int, track: Track, gusts: NDArray | None = None) -> _Samples:
    wind = np.empty((len(track.path), 2), np.float32)
    wind[:] = scenario.wind_x, scenario.wind_y
    return _Samples(scenario.episode, aircraft, track, wind if gusts is None else wind + gusts)


def _trajectories(samples: list[_Samples]) -> pa.Table:
    episodes, aircraft, tracks, winds = zip(*samples, strict=True)
    starts, paths = zip(*tracks, strict=True)
    lengths, positions = np.array([len(path) for path in paths]), np.concatenate(paths)
    t = np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)
    table = pa.table(
        {
            "episode": np.repeat(np.array(episodes, np.int64), lengths),
            "aircraft": np.repeat(np.array(aircraft, np.int64), lengths),
            "t": t.astype(np.int32),
            **dict(zip(("x", "y", "height"), positions.T.copy(), strict=True)),
            **dict(zip(("wind_x", "wind_y"), np.concatenate(winds).T.copy(), strict=True)),
        }
    )
    airborne = ~np.isnan(positions[:, 0])
    return table if airborne.all() else table.filter(airborne)
