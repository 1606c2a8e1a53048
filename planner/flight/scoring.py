"""The result tables. Success and robustness come from the flown positions, never from the search."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.flight import returns
from planner.flight import state as s
from planner.flight.airport import goal_key
from planner.flight.encounters import go_arounds
from planner.flight.entries import entry_names
from planner.flight.envelope import is_flyable
from planner.flight.piloted.landing import WIND_FAULTS
from planner.flight.record import FlightRecord, traces_of
from planner.flight.rulebook import WELL_CLEAR, Rulebook
from planner.flight.scenarios import COLUMNS, runways_of
from planner.flight.separation import Track
from planner.flight.signals import ABOUT_TRAFFIC
from planner.flight.state import Outcome
from planner.flight.world import FlightWorld
from planner.stl.findings import Finding
from planner.task.planning.concessions import Concession, Why, concession_columns
from planner.task.verdicts import explain_each, really_conceded, rules_table

SCORED_AT_ONCE = 512
"""How many flights are scored in one batch. The signals of each take about 50 kB."""
NOT_FLOWN = "the field was too busy: it waited too long to begin"
WIND_LIMITS = "wind_limits"
"""What `gave_up` names where the wind is beyond the limits of the type, so that no landing can pass."""
# These columns of `episodes` are null for a flight that has its episode to itself.
_TRAFFIC = pa.schema(
    {
        "separation": pa.float64(),
        "closest_km": pa.float64(),
        "separation_losses": pa.int64(),
        "near_collisions": pa.int64(),
        "delay_s": pa.int64(),
        "pilot_separation": pa.float64(),
        "due_t": pa.int64(),
        "waited_s": pa.int64(),
        "go_arounds": pa.int64(),
        "runway_gap_s": pa.int64(),
        "runway_conflicts": pa.int64(),
    }
)
_OVERRIDES = pa.schema(
    dict.fromkeys(("episode", "aircraft", "t"), pa.int64())
    | dict.fromkeys(("favourite", "action", "rule"), pa.string())
    | {"other": pa.int64()}
)
_OUTCOMES = {outcome.value: outcome.name.lower() for outcome in Outcome}
_FlightKey = tuple[int, int, int]
"""A flight's episode, its aircraft, and the second at which it began."""


def result_tables(
    world: FlightWorld, scenarios: pd.DataFrame, flights: Sequence[FlightRecord], model: str
) -> dict[str, pa.Table]:
    """The tables `episodes`, `trajectories`, `rules` and `overrides`, for the `flights` of `scenarios`.

    Flights that never began go into a table `skipped` instead.
    """
    flown, unflown = np.array([len(flight.path) > 0 for flight in flights]), {}
    if not flown.all():
        rows = scenarios.loc[~flown, list(COLUMNS)].assign(reason=NOT_FLOWN)
        unflown["skipped"] = pa.Table.from_pandas(rows, preserve_index=False)
        scenarios, flights = scenarios[flown], list(compress(flights, flown))
    if not flights:
        return unflown
    chunks = [slice(first, first + SCORED_AT_ONCE) for first in range(0, len(flights), SCORED_AT_ONCE)]
    scored = [_score(world, scenarios.iloc[rows], flights[rows], model) for rows in chunks]
    return {name: pa.concat_tables(each[name] for each in scored) for name in scored[0]} | unflown


def _score(
    world: FlightWorld, scenarios: pd.DataFrame, flights: Sequence[FlightRecord], model: str
) -> dict[str, pa.Table]:
    """The tables of one batch: judge the paths and the landings, and then lay out the columns."""
    starts, ends = (np.array([flight.played.states[at] for flight in flights]) for at in (0, -1))
    named = {name: scenarios[name].tolist() for name in ("episode", "aircraft", "start", "goal")}
    began, winds = [flight.began for flight in flights], [flight.winds() for flight in flights]
    due = [flight.began - flight.waited for flight in flights]
    keys = list(zip(named["episode"], named["aircraft"], began, strict=True))
    lengths = np.array([len(flight.path) for flight in flights])
    at_goal, verdicts, least_agl, speed_mean, speed_variance = _judge(world.rulebook, starts, flights)

    concessions = [flight.played.concessions for flight in flights]
    if world.dynamics.touches_down:  # an arrival must then land well, and not only pass through the gate
        for row in np.flatnonzero(starts[:, s.ARRIVING]).tolist():
            landing = starts[row], flights[row].path, winds[row]
            at_goal[row] = world.dynamics.has_landed(*landing)
            if not at_goal[row] and ends[row, s.OUTCOME] in (Outcome.REACHED, Outcome.GROUND):
                ends[row, s.OUTCOME] = Outcome.GROUND
                landing_margins = world.dynamics.landing_margins(*landing)
                if any(landing_margins.get(fault, 0) < 0 for fault in WIND_FAULTS):
                    concessions[row] += (Concession(WIND_LIMITS, Why.BROKEN_AT_START),)

    success = at_goal & (least_agl >= 0) & np.array([is_flyable(flight.path) for flight in flights])
    margins = [[verdict.robustness for verdict in each.values()] for each in verdicts]
    broken = [{name for name, verdict in each.items() if not verdict.satisfied} for each in verdicts]
    watched = world.rulebook.watched.keys()  # these rules stay out of the return, which learning maximises
    conceded = list(map(really_conceded, concessions, verdicts, success))
    steps = np.array([len(flight.played.actions) for flight in flights])
    factors = {
        "return_goal": success.astype(float),
        "return_rules": returns.BROKEN_RULE ** np.array([len(each - watched) for each in broken]),
        "return_likeness": ends[:, s.LIKENESS].astype(float),
        "return_time": returns.time_factor(lengths - 1.0),
    }
    episodes = {
        **named,
        "key": list(map(goal_key, named["start"], named["goal"])),
        "runway": runways_of(scenarios).tolist(),
        "type": pa.array(world.dynamics.type_names(starts), pa.string()),
        "group": pa.array(
            [name or None for name in scenarios.get("group", [""] * len(flights))], pa.string()
        ),
        "entry": pa.array(entry_names(scenarios, world.airport), pa.string()),
        "touch_and_go": np.broadcast_to(scenarios.get("touch_and_go", False), len(flights)),
        "success": success,
        "outcome": [_OUTCOMES[outcome] for outcome in ends[:, s.OUTCOME].astype(int).tolist()],
        "stl_robustness": [min(each, default=np.inf) for each in margins],
        "stl_satisfied": [not each for each in broken],
        **concession_columns(conceded),
        "steps": steps,
        "seconds": lengths - 1,
        "return": np.prod(list(factors.values()), axis=0),
        **factors,
        "speed_mean": speed_mean,
        "speed_variance": speed_variance,
        "abrupt_changes": ends[:, s.ABRUPT_CHANGES].astype(np.int64),
        "simulations": [flight.played.simulations for flight in flights],
        "decisions": [flight.decisions for flight in flights],
        "decisions_changed": [len(flight.overrides) for flight in flights],
        "model": pa.repeat(model, len(flights)),
        **_traffic_columns(flights, due, ends),
    }
    return {
        "episodes": pa.table(episodes),
        "trajectories": _trajectories(keys, flights, winds),
        "overrides": _overrides(world, keys, flights),
        "rules": rules_table(keys, verdicts, conceded),
    }


def failure_tables(scenarios: pd.DataFrame, model: str) -> dict[str, pa.Table]:
    """The tables of an episode that raised an error: each aircraft fails where it starts.

    Columns that these tables lack are stored as null.
    """
    outcome = {
        "key": list(map(goal_key, scenarios["start"], scenarios["goal"])),
        "success": False,
        "outcome": "error",
        "stl_robustness": np.nan,
        "stl_satisfied": False,
        **dict.fromkeys(("steps", "seconds", "simulations", "decisions", "decisions_changed"), 0),
        "return": 0.0,
        "model": model,
    }
    frames = {
        "episodes": scenarios[["episode", "aircraft", "start", "goal"]].assign(**outcome),
        "trajectories": scenarios[["episode", "aircraft", "t", "x", "y", "height", "wind_x", "wind_y"]],
    }
    return {name: pa.Table.from_pandas(frame, preserve_index=False) for name, frame in frames.items()}


def _overrides(world: FlightWorld, keys: Sequence[_FlightKey], flights: Sequence[FlightRecord]) -> pa.Table:
    """A row for each override. It names another aircraft only where traffic or risk was the cause."""
    names, rows = [*world.dynamics.action_names, "wait"], []
    own = (name for name, rule in world.rulebook.own.items() if rule.signals & ABOUT_TRAFFIC)
    of_traffic = {None, WELL_CLEAR, *own}  # an override with no rule only lessened a risk
    for (episode, aircraft, _), flight in zip(keys, flights, strict=True):
        for t, favourite, action, rule, other in flight.overrides:
            other = other if rule in of_traffic else None
            rule = WELL_CLEAR if rule is None and other is not None else rule
            rows.append((episode, aircraft, t, names[favourite], names[action], rule, other))
    return pa.Table.from_pylist([dict(zip(_OVERRIDES.names, row, strict=True)) for row in rows], _OVERRIDES)


class _Judged(NamedTuple):
    """What the signals of some flights show. Each member has an entry for each flight."""

    at_goal: NDArray[np.bool_]
    verdicts: list[dict[str, Finding]]
    least_agl: NDArray
    speed_mean: NDArray
    speed_variance: NDArray


def _judge(rulebook: Rulebook, starts: NDArray, flights: Sequence[FlightRecord]) -> _Judged:
    """Score the flown paths. Flights that have the same rules are scored together."""
    alike = defaultdict(list)
    for row, start in enumerate(starts):
        alike[rulebook.procedure(start), bool(flights[row].encounter), start[s.RULE_FILES]].append(row)
    at_goal, verdicts = np.empty(len(starts), bool), dict[int, dict[str, Finding]]()
    least_agl, mean, variance = np.empty((3, len(starts)))
    for (procedure, in_traffic, _), rows in alike.items():
        signals = traces_of([flights[row] for row in rows], rulebook)
        lengths = np.array([len(flights[row].path) for row in rows])
        firsts, ends = lengths.cumsum() - lengths, lengths.cumsum()
        # The goal is judged on each last sample, as a trace of its own. `holds` would compile one more loop.
        last = {name: signals[name][ends - 1] for name in procedure.goal.signals}
        spans = np.arange(len(rows))[:, np.newaxis] + [0, 1]
        at_goal[rows] = [end.satisfied for end in procedure.goal.explain_each(last, spans)]
        rules = rulebook.in_force(starts[rows[0]], in_traffic)
        verdicts.update(zip(rows, explain_each(rules, signals, np.column_stack([firsts, ends])), strict=True))

        least_agl[rows] = np.minimum.reduceat(signals["agl"], firsts)
        mean[rows] = np.add.reduceat(signals["speed"], firsts) / lengths
        variance[rows] = (
            np.add.reduceat((signals["speed"] - mean[rows].repeat(lengths)) ** 2, firsts) / lengths
        )
    return _Judged(at_goal, [verdicts[row] for row in range(len(starts))], least_agl, mean, variance)


def _traffic_columns(flights: Sequence[FlightRecord], due: list[int], ends: NDArray) -> dict[str, pa.Array]:
    if not any(flight.encounter for flight in flights):
        return {field.name: pa.nulls(len(flights), field.type) for field in _TRAFFIC}
    paths = [flight.path for flight in flights]
    gone_around = go_arounds(np.concatenate(paths), np.array(list(map(len, paths))), ends).tolist()
    columns = zip(*map(_traffic_row, flights, due, gone_around), strict=True)
    return {field.name: pa.array(column, field.type) for field, column in zip(_TRAFFIC, columns, strict=True)}


def _traffic_row(flight: FlightRecord, due: int, gone_around: int) -> tuple[Any, ...]:
    """One flight's values, in the order of `_TRAFFIC`."""
    if not (met := flight.encounter):
        return (None,) * len(_TRAFFIC)
    near, delay = met.closeness, flight.delay and flight.delay()
    row = near.separation.min(), near.closest_km, near.losses, near.near_collisions
    return (
        *row,
        delay,
        met.pilot_separation,
        due,
        flight.waited,
        gone_around,
        met.runway_gap,
        met.runway_conflicts,
    )


def _trajectories(
    keys: Sequence[_FlightKey], flights: Sequence[FlightRecord], own_winds: Sequence[NDArray]
) -> pa.Table:
    """A row for each second of each flight, and of the recorded aircraft that it flew among."""
    samples = []
    for (episode, number, began), flight, wind in zip(keys, flights, own_winds, strict=True):
        samples.append((episode, number, Track(began, flight.path), wind))
        for other, track in enumerate(flight.encounter.replayed if flight.encounter else (), start=1):
            samples.append((episode, other, track, flight.steady_wind(len(track.path))))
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
