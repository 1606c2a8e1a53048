"""Agents side by side: their totals, how they learned, and their differences in numbers and in words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from planner.errors import InputError, did_you_mean
from planner.results.failures import read_failures
from planner.results.intervals import Interval, Sample, difference_interval, difference_of_intervals
from planner.results.measures import (
    EVENTS,
    RATES,
    WITH,
    WITHOUT,
    flies_a_list,
    is_risk_study,
    measure_flights,
    measures_of,
    pooled,
    title_of,
)
from planner.results.runs import Run, Source, Sources, by_agent, place_of
from planner.results.summary import total
from planner.settings import RunSettings
from planner.settings.fields import defaults, flag
from planner.settings.run import WhereToRun

_DIFFERENCES = ["agent", "baseline", "measure", "difference", "low", "high", "paired", "scenarios", "a", "b"]

_CHANGES_NO_RESULT = {"out", *(entry.name for entry in fields(WhereToRun))} - {"half"}
_CONTENTS = {
    "model": ("The models' weights", ["model", "network"]),
    "rules": ("The texts of the rules", ["rules", "replace_rules", "airport", "aircraft", "traffic"]),
    "watched": ("The texts of the watched rules", ["watch"]),
    "zones": ("The zones", ["zones"]),
    "airport": ("The airports", ["airport", "terrain"]),
    "inputs": (
        "The starts, types or other inputs",
        ["scenarios", "data", "type", "simulator", "population", "sensor", "well_clear", "near_collision"],
    ),
    "code": ("The sources of your own classes", ["task", "network", "ownship"]),
}
"""Parts of run.json that hold what a file held: what to call each, and the settings that name the file."""
_VERSION = "version"
_HALF_BAR = 10  # characters on each side of zero, in the drawing of an interval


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
    sides = ((agent, kind(runs, measures)) for agent, runs in agents.items())
    rows = [(agent, baseline, *row) for agent, side in sides for row in side.less(theirs)]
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
    """Open a folder's runs under a new `name`. They must be one run, or the seeds of a sweep's agent."""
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
    """The flights of all an agent's seeds.

    Each has a label, which is the same for its whole episode and for that episode's partner in another agent.
    `routes` tell whether partners also have the same starts and goals.
    """

    def __init__(self, runs: Sequence[Run], measures: Sequence[str] | None) -> None:
        self.measures = measures_of(runs[0]) if measures is None else measures
        tables = [measure_flights(run, self.measures).assign(origin=_origin(run)) for run in runs]
        self.table = table = pd.concat(tables)
        self.labels = _hashes(table[["origin", "episode"]])
        self.routes = pd.Index(_hashes(table[["origin", "episode", "aircraft", "start", "goal"]])).unique()
        totals = total(pd.concat(run.summary() for run in runs))
        self.distinct = totals["distinct"] / totals["episodes"]

    def less(self, baseline: _Flights) -> Iterator[tuple]:
        """Yield the rows of `compare` for this agent less the `baseline`, from the column `measure` on."""
        sides = baseline, self
        episodes = min(len(pd.unique(side.labels)) for side in sides)
        paired = 2 * len(self.routes.intersection(baseline.routes)) > min(len(side.routes) for side in sides)
        # A pair is a copy of another only if both of its sides are.
        shares = [max(baseline.distinct, self.distinct) if paired else side.distinct for side in sides]
        for measure in (name for name in baseline.measures if name in self.measures):
            a = Sample.of(baseline.table[measure], baseline.labels, shares[0])
            b = Sample.of(self.table[measure], self.labels, shares[1])
            value, *ends = difference_interval(a, b, events=measure in EVENTS)
            low, high = np.clip(ends, -1, 1) if measure in RATES else ends
            yield measure, value, low, high, paired, episodes, a.mean, b.mean


def _hashes(rows: pd.DataFrame) -> np.ndarray:
    return pd.util.hash_pandas_object(rows, index=False).to_numpy()


def _origin(run: Run) -> str:
    """Name the source of a run's random numbers. Episodes with one origin and one number are partners.

    Partners need not fly alike. Pairing is sound whatever they share, and helps as far as they do.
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
    totals = pd.DataFrame(total(run.table("summary", iterations=number)) for number in run.iterations)
    losses = run.table("iterations", iterations=run.iterations).reindex(columns=["policy_ce", "value_loss"])
    history = {
        "return": totals["return_mean"],
        "best_score": totals["return_mean"].cummax(),
        "steps": totals["steps_mean"],
        "policy_loss": losses["policy_ce"],
        "value_loss": losses["value_loss"],
    }
    return pd.DataFrame(history).set_axis(run.iterations)


def differing_settings(sources: Sources) -> dict[str, dict[str, Any]]:
    """Each setting that is not the same for all agents, with its value for each.

    Those that change no result are left out, such as `workers`. The `version` of planner counts as one.
    """
    agents = {agent: _settings(runs) for agent, runs in agents_to_compare(sources).items()}
    names = (name for each in agents.values() for name in each if name not in _CHANGES_NO_RESULT)
    values = {name: {agent: each.get(name) for agent, each in agents.items()} for name in names}
    return {name: row for name, row in values.items() if len(set(map(_in_words, row.values()))) > 1}


def setting_sentences(sources: Sources) -> list[str]:
    """The `differing_settings` in words, and which files differ though they go by the same name."""
    agents = agents_to_compare(sources)
    differing, lines = differing_settings(run for runs in agents.values() for run in runs), []
    for name, row in differing.items():
        holders = defaultdict[str, list[str]](list)
        for agent, value in row.items():
            holders[_in_words(value)].append(agent)
        values = "; ".join(f"{value} in {', '.join(names)}" for value, names in holders.items())
        lines.append(f"{'The version of planner' if name == _VERSION else flag(name)}: {values}.")
    for part, (title, named_by) in _CONTENTS.items():
        first, *others = (runs[0].record.get(part) or None for runs in agents.values())
        if any(other != first for other in others) and not differing.keys() & {*named_by, _VERSION}:
            lines.append(f"{title} differ.")
    return ["The settings are the same."] if len(agents) > 1 and not lines else lines


def _settings(runs: Sequence[Run]) -> dict[str, Any]:
    """Return an agent's settings. One that its runs lack came with a later release, and is the default."""
    seeds, version = [run.record["seed"] for run in runs], runs[0].record["versions"]["planner"]
    pooled = {"seed": seeds if len(seeds) > 1 else seeds[0], _VERSION: version}
    return defaults(RunSettings) | runs[0].settings | pooled


def _in_words(setting: object) -> str:
    if isinstance(setting, list | tuple):
        return ", ".join(map(str, setting)) or "none"
    if isinstance(setting, bool):
        return "on" if setting else "off"
    return "the default" if setting is None else str(setting)


def format_comparison(sources: Sources, baseline: str | None = None) -> str:
    """What `planner compare` prints: the settings that differ, and each agent's rows of `compare`."""
    runs = [run for runs in agents_to_compare(sources).values() for run in runs]
    parts = ["\n".join(setting_sentences(runs))]
    for _, rows in compare(runs, baseline).groupby("agent", sort=False):
        records = rows.dropna(subset="difference").to_dict("records")
        parts += [_table(records), "\n".join(_conclusion(records))]
    return "\n\n".join(parts)


def figures_of(row: Mapping[Any, Any]) -> dict[str, str]:
    """The numbers of a row of `compare`, rounded to its interval. Shares are in percent and in points."""
    scale, unit = (100, "%") if row["measure"] in RATES else (1, "")
    width = scale * (row["high"] - row["low"])
    size = width / 4 if 0 < width < np.inf else scale * max(abs(row["a"]), abs(row["b"]), 1) / 100
    shown = {name: f"{scale * row[name]:+,.{_decimals(size)}f}" for name in ("difference", "low", "high")}
    if row["measure"] in EVENTS:  # a rare event must not read as none
        size = min([size, *(scale * row[name] for name in ("a", "b") if row[name])])
    shown |= {name: f"{scale * row[name]:,.{_decimals(size)}f}{unit}" for name in ("a", "b")}
    interval = f"{shown['low']} to {shown['high']}" if np.isfinite(width) else "unbounded"
    return shown | {"interval": interval if width or row["difference"] else "none differs"}


def _decimals(size: float) -> int:
    """Enough for two digits of a number of this size."""
    return int(np.clip(1 - np.floor(np.log10(size)), 1, 9)) if np.isfinite(size) else 1


def excludes_zero(row: Mapping[Any, Any]) -> bool:
    """Whether the interval in a row of `compare` leaves out zero, so that it shows a difference."""
    return row["low"] > 0 or row["high"] < 0


def _table(rows: Sequence[Mapping[Any, Any]]) -> str:
    a, b = rows[0]["baseline"], rows[0]["agent"]
    cells = [["", a, b, "difference", "95% interval", "0".center(2 * _HALF_BAR + 1)]]
    for row in rows:
        figures = map(figures_of(row).get, ("a", "b", "difference", "interval"))
        cells.append([title_of(row["measure"]), *figures, _bar(row)])
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    lines = ("  ".join([title.ljust(first), *map(str.rjust, rest, widths)]) for title, *rest in cells)
    return "\n".join(map(str.rstrip, lines))


def _bar(row: Mapping[Any, Any]) -> str:
    """Draw an interval on a scale of its own, as in `[--o-|-]`. It touches zero only if it holds zero."""
    bar, numbers = [" "] * (2 * _HALF_BAR + 1), np.array([row["low"], row["difference"], row["high"]])
    bar[_HALF_BAR] = "|"
    if np.isfinite(numbers).all() and numbers.any():
        places = np.sign(numbers) * np.ceil(_HALF_BAR * (np.abs(numbers) / np.abs(numbers).max()))
        low, middle, high = _HALF_BAR + places.astype(int)
        bar[low : high + 1] = ["-" if mark == " " else mark for mark in bar[low : high + 1]]
        bar[low], bar[high], bar[middle] = "[", "]", "o"
    return "".join(bar)


def _conclusion(rows: Sequence[Mapping[Any, Any]]) -> list[str]:
    a, b, episodes = rows[0]["baseline"], rows[0]["agent"], rows[0]["scenarios"]
    pairing = "paired" if rows[0]["paired"] else "not paired"
    lines = [f"A difference is {b} less {a}, with shares in points. Episodes: {episodes:,}, {pairing}."]
    if episodes == 1:
        return [*lines, "One episode says nothing of the next. Fly at least four, with --episodes."]
    for side, sign in (("Higher", 1), ("Lower", -1)):
        if titles := [
            title_of(r["measure"]) for r in rows if excludes_zero(r) and sign * r["difference"] > 0
        ]:
            lines.append(f"{side} in {b}: {'; '.join(titles)}.")
    return lines if len(lines) > 1 else [*lines, "No difference is shown, as every interval holds 0."]
