"""The result tables. Success and robustness come from the flown positions, never from the search."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.flight import returns
from planner.flight import state as s
from planner.flight.airport import goal_key
from planner.flight.rulebook import SEPARATION, explain
from planner.flight.signals import named_signals
from planner.flight.state import Outcome
from planner.flight.world import FlightWorld
from planner.search import Episode
from planner.stl import Verdict

WELL_CLEAR_KM, WELL_CLEAR_HEIGHT_KM = 0.4572, 0.13716
FAR_APART = 100.0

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


@dataclass(frozen=True)
class _Flown:
    scenario: Any
    """A row of the scenario set."""
    played: Episode
    path: NDArray
    """(T, 3)"""


def result_tables(
    world: FlightWorld, scenarios: pd.DataFrame, played: Sequence[Episode], simulations: int, model: str
) -> dict[str, pa.Table]:
    """`episodes`, `trajectories` and `rules` for whole episodes of `scenarios`, flown as `played`."""
    flights = [_Flown(row, e, world.path(e)) for row, e in zip(scenarios.itertuples(), played, strict=True)]
    episode_rows, rule_rows = [], []
    for _, group in groupby(flights, lambda flight: flight.scenario.episode):
        together = list(group)
        for flight in together:
            start, others = flight.played.states[0], [other for other in together if other is not flight]
            signals = named_signals(flight.path, start)
            if others:
                signals[SEPARATION] = _separation(flight, others)
            verdicts = explain(world.rulebook.in_force(start, bool(others)), signals)
            last = {name: values[-1:] for name, values in signals.items()}
            success = world.rulebook.procedure(start).goal.explain(last).robustness >= 0
            row = _episode_row(flight, success, [v.robustness for v in verdicts.values()], signals["speed"])
            episode_rows.append({**row, "simulations": row["steps"] * simulations, "model": model})
            rule_rows += [_rule_row(flight.scenario, *named) for named in verdicts.items()]
    return {
        "episodes": pa.Table.from_pylist(episode_rows),
        "trajectories": _trajectories(scenarios, [flight.path for flight in flights]),
        "rules": pa.Table.from_pylist(rule_rows, _RULES),
    }


def _episode_row(flight: _Flown, success: bool, margins: list[float], speed: NDArray) -> dict[str, Any]:
    scenario, states, seconds = flight.scenario, flight.played.states, len(flight.path) - 1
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


def _trajectories(scenarios: pd.DataFrame, paths: list[NDArray]) -> pa.Table:
    lengths = np.array([len(path) for path in paths])

    def each_second(column: str, kind: type) -> NDArray:
        return np.repeat(scenarios[column].to_numpy(kind), lengths)

    elapsed = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return pa.table(
        {
            **{name: each_second(name, np.int64) for name in ("episode", "aircraft")},
            "t": (each_second("t", int) + elapsed).astype(np.int32),
            **dict(zip(("x", "y", "height"), np.concatenate(paths).T.copy(), strict=True)),
            **{name: each_second(name, np.float32) for name in ("wind_x", "wind_y")},
        }
    )


def _separation(flight: _Flown, others: list[_Flown]) -> NDArray:
    """(T,): the distance to the nearest other aircraft, where 1 is just well clear."""
    nearest = np.full(len(flight.path), FAR_APART)
    for other in others:
        theirs = np.arange(len(flight.path)) + flight.scenario.t - other.scenario.t
        both = (theirs >= 0) & (theirs < len(other.path))
        x, y, height = (flight.path[both].astype(float) - other.path[theirs[both]]).T
        apart = np.maximum(np.hypot(x, y) / WELL_CLEAR_KM, np.abs(height) / WELL_CLEAR_HEIGHT_KM)
        nearest[both] = np.minimum(nearest[both], apart)
    return nearest
