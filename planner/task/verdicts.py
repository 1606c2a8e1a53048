"""What the rules say of whole episodes, and the `rules` table, which is the same for every task."""

from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa
from numpy.typing import NDArray

from planner.errors import InputError
from planner.stl import Formula
from planner.stl.findings import Finding, examine
from planner.task.planning.concessions import Concession, reason_for
from planner.task.planning.course import GOAL

Verdicts = Mapping[str, Finding]
"""The findings on one flight, by the rule's name."""

_SCHEMA = pa.schema(
    {
        "episode": pa.int64(),
        "aircraft": pa.int64(),
        "rule": pa.string(),
        "robustness": pa.float64(),
        "satisfied": pa.bool_(),
        "t": pa.int32(),
        "predicate": pa.string(),
        "why": pa.string(),
        "conflicts": pa.string(),
        "applied": pa.bool_(),
        "margin": pa.float64(),
        "unit": pa.string(),
    }
)


def explain_each(
    rules: Mapping[str, Formula], signals: Mapping[str, NDArray], spans: NDArray, dt: float = 1.0
) -> list[dict[str, Finding]]:
    """The findings on each of n episodes whose signals lie end to end. `spans` (n, 2) are their bounds."""
    episodes: list[dict[str, Finding]] = [{} for _ in spans]
    for name, rule in rules.items():
        try:
            for verdicts, verdict in zip(episodes, examine(rule, signals, spans, dt), strict=True):
                verdicts[name] = verdict
        except InputError as error:
            raise InputError(f"rule {name!r} has no value on an episode: {error}") from None
    return episodes


def really_conceded(concessions: Sequence[Concession], verdicts: Verdicts, reached: bool) -> list[Concession]:
    """The concessions, less those for a rule or the goal that was given up and kept all the same."""
    kept = {GOAL.name: reached} | {name: verdict.satisfied for name, verdict in verdicts.items()}
    return [each for each in concessions if not kept.get(each.rule)]


def rules_table(
    flights: Iterable[tuple[int, int, int]],
    verdicts: Sequence[Verdicts],
    conceded: Sequence[Sequence[Concession]],
) -> pa.Table:
    """A row for each flight and rule. Each of `flights` is its episode, its aircraft and its first second."""
    rows = []
    for (episode, aircraft, start), findings, given_up in zip(flights, verdicts, conceded, strict=True):
        for name, found in findings.items():
            t = None if found.sample is None else start + found.sample
            verdict = found.robustness, found.satisfied, t, found.predicate
            demand = found.applied, found.margin, found.unit
            rows.append((episode, aircraft, name, *verdict, *reason_for(name, given_up), *demand))
    return pa.table(list(zip(*rows, strict=True)), schema=_SCHEMA) if rows else _SCHEMA.empty_table()
