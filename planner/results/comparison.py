"""Agents side by side: their totals, their differences, and how they learned."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from planner.errors import InputError, did_you_mean
from planner.results.failures import read_failures
from planner.results.intervals import Interval, Sample, difference_interval, difference_of_intervals
from planner.results.measures import EVENTS, RATES, WITH, WITHOUT, is_risk_study, measure_flights, measures_of
from planner.results.runs import Run, Source, Sources, by_agent, place_of, read
from planner.results.summary import total
from planner.results.totals import flies_a_list, pooled

_DIFFERENCES = ["agent", "baseline", "measure", "difference", "low", "high", "paired", "scenarios", "a", "b"]


def overview(sources: Sources) -> pd.DataFrame:
    """A row for each agent's last iteration, over all its seeds, with the best pass rate first."""
    rows = [{"agent": agent, "seeds": len(runs), **pooled(runs)} for agent, runs in by_agent(sources).items()]
    return pd.DataFrame(rows).sort_values(["pass_rate", "return_mean"], ascending=False, ignore_index=True)


def compare(
    sources: Sources, baseline: str | None = None, measures: Sequence[str] | None = None
) -> pd.DataFrame:
    """Each agent's last iteration less that of `baseline`, by default the first, with 95% intervals.

    A row has a measure's mean for the baseline, `a`, and for the agent, `b`. A measure is a numeric column
    of `episodes`, or `passed`, `total_seconds`, `not_flown` or `movements_per_hour`. By default, the
    `measures` are the usual ones that both agents have. A row is `paired` if most flights of either agent
    have a partner, and `scenarios` counts the episodes of the agent that has fewer.

    Folders of `planner stress` are compared by `failure_rate` and `steered_failure_rate`.
    """
    agents = agents_to_compare(sources)
    baseline = next(iter(agents)) if baseline is None else baseline
    if baseline not in agents:
        raise InputError(f"there is no agent {baseline!r}; {did_you_mean(baseline, agents)}")
    if len(agents) == 1:
        return pd.DataFrame(columns=_DIFFERENCES)
    kind = _Search if agents[baseline][0].is_search else _Flights
    theirs: Any = kind(agents.pop(baseline), measures)
    rows = [
        (agent, baseline, *row) for agent, runs in agents.items() for row in kind(runs, measures).less(theirs)
    ]
    return pd.DataFrame(rows, columns=_DIFFERENCES)


def agents_to_compare(sources: Sources) -> dict[str, list[Run]]:
    """The runs of each agent, which must all be of one kind.

    A folder of `planner risk` stands for its run with the logic. Alone, it stands for both of its runs.
    """
    given = [sources] if isinstance(sources, Source) else list(dict.fromkeys(sources))
    sides = (WITHOUT, WITH) if len(given) == 1 else (WITH,)
    agents = by_agent(run for source in given for run in _inside_a_risk_study(source, sides) or [source])
    first, *others = (run for runs in agents.values() for run in runs)
    if odd := next((run for run in others if _kind(run) != _kind(first)), None):
        kinds = f"{first.path} is {_kind(first)}, and {odd.path} is {_kind(odd)}"
        raise InputError(f"{kinds}, so they cannot be compared")
    return agents


def as_agent(source: Source, name: str) -> list[Run]:
    """A folder's runs under a new `name`. They are one run, or the seeds of one agent of a sweep."""
    agents = by_agent(_inside_a_risk_study(source, [WITH]) or source)
    runs, *others = agents.values()
    if others:
        example = runs[0].path if runs[0].name == runs[0].agent else runs[0].path.parent
        raise InputError(f"{source}: it holds {len(agents)} agents; name one of them, such as {example}")
    return [Run(run.path, run.name, name) for run in runs]


def _inside_a_risk_study(source: Source, sides: Sequence[str]) -> list[Source]:
    if isinstance(source, Run) or not is_risk_study(place := place_of(source)):
        return []
    return [Run(place / side, f"{place}/{side}") for side in sides]


def _kind(run: Run) -> str:
    work = "a search for failures" if run.is_search else "a run"
    return f"{work} of {'flights' if run.flies else 'your own task'}"


class _Flights:
    """The flights of all an agent's seeds, each with a label that its episode shares with its partners."""

    def __init__(self, runs: Sequence[Run], measures: Sequence[str] | None) -> None:
        self.measures = measures_of(runs[0]) if measures is None else measures
        self.table = pd.concat(
            measure_flights(run, self.measures).assign(origin=_origin(run)) for run in runs
        )
        self.labels, self.routes = (
            pd.util.hash_pandas_object(self.table[["origin", "episode", *more]], index=False).to_numpy()
            for more in ([], ["aircraft", "start", "goal"])
        )
        totals = total(pd.concat(run.summary() for run in runs))
        self.distinct = totals["distinct"] / totals["episodes"]

    def less(self, baseline: _Flights) -> Iterator[tuple]:
        """The rows of `compare`, from `measure` on."""
        sides = baseline, self
        episodes = min(len(pd.unique(side.labels)) for side in sides)
        routes = [pd.Index(side.routes).unique() for side in sides]
        paired = 2 * len(routes[0].intersection(routes[1])) > min(map(len, routes))
        # A pair is a copy of another only if both of its sides are.
        shares = [max(baseline.distinct, self.distinct) if paired else side.distinct for side in sides]
        for measure in (name for name in baseline.measures if name in self.measures):
            a, b = (
                Sample.of(side.table[measure], side.labels, share)
                for side, share in zip(sides, shares, strict=True)
            )
            value, *ends = difference_interval(a, b, events=measure in EVENTS)
            low, high = np.clip(ends, -1, 1) if measure in RATES else ends
            yield measure, value, low, high, paired, episodes, a.mean, b.mean


def _origin(run: Run) -> str:
    """Where its episodes' chance comes from. Those with one origin and one number are partners.

    Partners need not fly the same: pairing is sound whatever they share, and gains by as much as they do.
    """
    return "a list" if flies_a_list(run) else f"{run.record['seed']} {run.last}"


class _Search:
    """The rates that a search for failures estimated. Its own steering leaves no episodes to pair."""

    def __init__(self, runs: Sequence[Run], measures: Sequence[str] | None) -> None:
        if len(runs) > 1:
            raise InputError(f"{runs[1].path}: searches for failures cannot be pooled as one agent")
        found = read_failures(runs[0].path)
        rates = {
            "failure_rate": Interval(found.failure_rate, found.low, found.high),
            "steered_failure_rate": Interval(found.failure_rate, found.steered_low, found.steered_high),
        }
        if unknown := next((name for name in measures or () if name not in rates), None):
            raise InputError(f"a search has no measure {unknown!r}; {did_you_mean(unknown, rates)}")
        self.rates, self.episodes = {name: rates[name] for name in measures or rates}, found.plain_episodes

    def less(self, baseline: _Search) -> Iterator[tuple]:
        for measure, b in self.rates.items():
            a, episodes = baseline.rates[measure], min(baseline.episodes, self.episodes)
            yield measure, *difference_of_intervals(a, b), False, episodes, a.value, b.value


def learning_curves(sources: Sources, window: int = 5) -> pd.DataFrame:
    """Each `agent`'s `measure`s by `iteration`: `mean` and `std` over its seeds and a rolling `window`.

    The measures are the test flights' `return` and `steps`, the `best_score`, which is the highest mean
    return of any iteration so far, and for runs that learn the `policy_loss` and `value_loss`.
    """
    if window < 1:
        raise InputError(f"the window is at least 1 iteration, not {window}")
    rows = []
    for agent, runs in by_agent(sources).items():
        history = pd.concat(map(_history, runs))
        for iteration in np.unique(history.index):
            recent = history[(history.index > iteration - window) & (history.index <= iteration)]
            rows += [(agent, name, iteration, v.mean(), v.std()) for name, v in recent.items() if v.count()]
    return pd.DataFrame(rows, columns=["agent", "measure", "iteration", "mean", "std"])


def _history(run: Run) -> pd.DataFrame:
    totals = pd.DataFrame(
        total(rows) for _, rows in read(run, "summary", every_iteration=True).groupby("iteration")
    )
    losses = read(run, "iterations", every_iteration=True).reindex(columns=["policy_ce", "value_loss"])
    history = {
        "return": totals["return_mean"],
        "best_score": totals["return_mean"].cummax(),
        "steps": totals["steps_mean"],
        "policy_loss": losses["policy_ce"],
        "value_loss": losses["value_loss"],
    }
    return pd.DataFrame(history).set_axis(run.iterations)
