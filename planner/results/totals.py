"""An agent's figures over all its seeds, with their intervals, and the headline that states them."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from planner.errors import InputError
from planner.results.intervals import Sample, clopper_pearson, rate_interval
from planner.results.measures import measure_flights
from planner.results.runs import Run
from planner.results.summary import percent, span, total

_RATES = {"pass": "passed", "success": "success"}
"""The measure behind each rate that has an interval."""


def pooled(runs: Sequence[Run]) -> dict[str, Any]:
    """The `total` of the runs' last summaries, with the flights that were `due`, `not_flown` and `passed`.

    `pass_rate` is of those that were due. It and `success_rate` have intervals, such as `pass_low` to
    `pass_high`.
    """
    return _totals(*_gather(runs, every_iteration=False))


def pooled_by(runs: Sequence[Run], column: str) -> pd.DataFrame:
    """A row as `pooled` gives for each `key` or each `iteration`, whichever the `column` names."""
    summaries, flights = _gather(runs, every_iteration=column == "iteration")
    rows = {
        name: _totals(group, None if flights is None else flights[flights[column] == name])
        for name, group in summaries.groupby(column)
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(column)


def headline(totals: Mapping[str, Any], noun: str = "flights") -> list[str]:
    """Sentences on how many passed and how many never flew, from what `pooled` gives."""
    due, unflown = totals["due"], totals["not_flown"]
    rate = f"{percent(totals['pass_rate'])} (95% interval {span(totals['pass_low'], totals['pass_high'])})"
    lines = [f"{totals['passed']:,} of {due:,} {noun} passed: {rate}."]
    if unflown:
        lines.append(f"Not flown: {unflown:,} of them ({percent(unflown / due)}), as the field was too busy.")
    return lines


def flies_a_list(run: Run) -> bool:
    """Whether its episodes have the same starts whatever the seed."""
    inputs = run.record["inputs"]
    listed = inputs.get("scenarios_sha256") or inputs.get("scenarios") == "paper"
    return bool(listed) and run.settings.get("aircraft", 1) == 1


def _gather(runs: Sequence[Run], every_iteration: bool) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The runs' rows of `summary`, and their flights unless each had an episode to itself."""
    if search := next((run for run in runs if run.is_search), None):
        raise InputError(f"{search.path}: it holds only chosen failures; `read_failures` gives its rates")
    wanted = [(run, number) for run in runs for number in (run.iterations if every_iteration else [run.last])]
    summaries = pd.concat(
        (run.summary(number).assign(iteration=number, starts=_starts(run)) for run, number in wanted),
        ignore_index=True,
    )
    # Seeds that go through one list of starts add no distinct flights.
    alike = summaries.groupby(["starts", "key", *["iteration"] * every_iteration])["distinct"]
    summaries["distinct"] = summaries["distinct"].where(summaries.index.isin(alike.idxmax()), 0)
    if "in_traffic" not in total(summaries):
        return summaries, None
    tables = [
        measure_flights(run, list(_RATES.values()), number).assign(iteration=number, table=place)
        for place, (run, number) in enumerate(wanted)
    ]
    flights = pd.concat(tables, ignore_index=True)
    return summaries, flights.assign(episode=flights.groupby(["table", "episode"]).ngroup())


def _starts(run: Run) -> str:
    """A name that runs share if they fly the same starts in the same air."""
    same_for_every_seed = flies_a_list(run) and not run.settings.get("gust")
    return (
        f"{run.record['inputs'].get('scenarios_sha256')} {'' if same_for_every_seed else run.record['seed']}"
    )


def _totals(summaries: pd.DataFrame, flights: pd.DataFrame | None) -> dict[str, Any]:
    totals = total(summaries)
    flown, distinct = totals["episodes"], totals["distinct"]
    due = flown if flights is None else len(flights)
    counts = {"due": due, "not_flown": due - flown, "passed": round(totals["pass_rate"] * flown)}
    for name, measure in _RATES.items():
        if flights is None:
            rate = clopper_pearson(totals[f"{name}_rate"], distinct)
        else:
            rate = rate_interval(Sample.of(flights[measure], flights["episode"], distinct / flown))
        totals |= {f"{name}_rate": rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
    return counts | totals
