"""What runs are rated by: a number for each flight that was due, and an agent's totals with intervals."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from planner.errors import InputError
from planner.flight.airport import RUNWAYS, goal_key
from planner.results.intervals import Sample, clopper_pearson, rate_interval
from planner.results.layout import RUN_FILE, SKIPPED
from planner.results.location import Place
from planner.results.runs import Run
from planner.results.summary import percent, span, total, total_seconds
from planner.units import HOUR_S

WITH, WITHOUT = "with", "without"
"""The two runs in a folder of `planner risk`, whose ownship is aircraft 0."""
OWNSHIP = "ownship_"
"""Before the name of a measure, it leaves out the other aircraft."""

_SHARES = ("passed", "success", "stl_satisfied", "not_flown", "failure_rate", "steered_failure_rate")
_COUNTS = ("separation_losses", "near_collisions", "go_arounds", "runway_conflicts")
RATES = (*_SHARES, *(OWNSHIP + name for name in _SHARES))
"""Each flight has 0 or 1, so their means are shares."""
EVENTS = (*RATES, *_COUNTS, *(OWNSHIP + name for name in _COUNTS))
"""Each flight has a share or a count, which is the same for most."""

_ALWAYS = ("passed", "success", "stl_robustness", "return", "steps", "total_seconds")
_OF_DAYS = ("movements_per_hour", "not_flown")
_OF_OWNSHIP = ("passed", "total_seconds", "separation_losses", "near_collisions")
_DERIVED = ("passed", "total_seconds", *_OF_DAYS)
_TITLES = {
    "success": "reached goal",
    "stl_satisfied": "kept rules",
    "stl_robustness": "robustness",
    "total_seconds": "time, flown and waited (s)",
    "movements_per_hour": "movements an hour",
    "separation_losses": "losses of well clear a flight",
    "near_collisions": "near collisions a flight",
    "go_arounds": "go-arounds a flight",
    "runway_conflicts": "runway conflicts a flight",
    "failure_rate": "failed",
    "steered_failure_rate": "failed, if all give warning",
}
_READ = (
    *("episode", "aircraft", "start", "goal", "key", "success", "stl_satisfied", "outcome", "seconds"),
    *("due_t", "waited_s", "delay_s", "go_arounds", "runway_conflicts", "closest_km", "separation"),
)
"""The columns of `episodes` that `measure_flights` always gives."""


def title_of(measure: str) -> str:
    """What a measure is called in tables and figures."""
    name = measure.removeprefix(OWNSHIP)
    return "ownship: " * (name != measure) + _TITLES.get(name, name.replace("_", " "))


def is_risk_study(folder: Place) -> bool:
    return all((folder / side / RUN_FILE).exists() for side in (WITH, WITHOUT))


def measures_of(run: Run) -> list[str]:
    """List the usual measures that mean something for this run."""
    names = [*_ALWAYS, *(_OF_DAYS if run.is_days else ())]
    if "in_traffic" in total(run.summary()):
        stored = run.columns("episodes")
        names += [name for name in _COUNTS if name in stored]
    if run.path.name in (WITH, WITHOUT) and is_risk_study(run.path.parent):
        names += [OWNSHIP + name for name in _OF_OWNSHIP if name in names]
    return names


def measure_flights(run: Run, measures: Sequence[str] = (), iteration: int | None = None) -> pd.DataFrame:
    """Return a row for each flight that was due, with the columns `_READ` and the `measures`.

    A flight that a day was too busy to fly is `not_flown`. It has not `passed`, and has NaN for whatever
    needs a path. Flights in traffic also have the seconds of their `take_off` and their `landing`, and the
    number of `movements` that they made before the day's hours were over.
    """
    columns = {name: name.removeprefix(OWNSHIP) for name in measures}
    flights = run.results(_READ, iteration).assign(not_flown=False)
    if others := [*set(columns.values()) - {*_READ, *_DERIVED}]:
        flights[others] = run.table("episodes", others, iteration)[others]
    if run.is_days and run.has_table(SKIPPED, iteration):
        rows = run.table(SKIPPED, ["episode", "aircraft", "start", "goal", "t"], iteration)
        keys = list(map(goal_key, rows["start"], rows["goal"]))
        unflown = rows.rename(columns={"t": "due_t"}).assign(key=keys, not_flown=True)
        flights = pd.concat([flights, unflown], ignore_index=True)
    began = flights["due_t"] + flights["waited_s"]
    landed = flights["goal"].isin(RUNWAYS) & flights["success"].eq(True)
    flights["take_off"] = began.where(flights["start"].isin(RUNWAYS))
    flights["landing"] = (began + flights["seconds"]).where(landed)
    flights["movements"] = (flights[["take_off", "landing"]] < run.hours * HOUR_S).sum(axis=1)
    # Scaled so that the mean over a day's flights is that day's figure.
    due = flights.groupby("episode")["aircraft"].transform("size") if run.is_days else float("nan")
    flights["movements_per_hour"] = flights["movements"] * due / run.hours
    flights["passed"] = flights["success"].eq(True) & flights["stl_satisfied"].eq(True)
    flights["total_seconds"] = total_seconds(flights)
    is_ownship = flights["aircraft"] == 0
    return flights.assign(
        **{name: flights[of].where(is_ownship) for name, of in columns.items() if name != of}
    )


def pooled(runs: Sequence[Run]) -> dict[str, Any]:
    """Add up the last iterations of one agent's runs, as `total` does their summaries.

    The result also counts the flights that were `due`, `not_flown` and `passed`. `pass_rate` is the share of
    those that were due. It and `success_rate` have intervals, such as `pass_low` to `pass_high`.
    """
    return _totals(*_gather(runs, every_iteration=False))


def pooled_by(runs: Sequence[Run], column: str) -> pd.DataFrame:
    """Return the figures of `pooled` for each `key` or each `iteration`, whichever `column` names."""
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
    """Read the runs' rows of `summary`. In traffic, read their flights too, as intervals then need them."""
    if search := next((run for run in runs if run.is_search), None):
        raise InputError(f"{search.path}: it holds only chosen failures; `read_failures` gives its rates")
    wanted = [(run, number) for run in runs for number in (run.iterations if every_iteration else [run.last])]
    tables = [run.summary(number).assign(iteration=number, starts=_starts(run)) for run, number in wanted]
    summaries = pd.concat(tables, ignore_index=True)
    # Seeds that go through one list of starts add no distinct flights.
    alike = summaries.groupby(["starts", "key", *["iteration"] * every_iteration])["distinct"]
    summaries["distinct"] = summaries["distinct"].where(summaries.index.isin(alike.idxmax()), 0)
    if "in_traffic" not in total(summaries):
        return summaries, None
    tables = [
        measure_flights(run, (), number).assign(iteration=number, table=place)
        for place, (run, number) in enumerate(wanted)
    ]
    flights = pd.concat(tables, ignore_index=True)
    return summaries, flights.assign(episode=flights.groupby(["table", "episode"]).ngroup())


def _starts(run: Run) -> str:
    """A name that runs share if they fly the same starts in the same air."""
    seed = "any" if flies_a_list(run) and not run.settings.get("gust") else run.record["seed"]
    return f"{run.record['inputs'].get('scenarios_sha256')} {seed}"


def _totals(summaries: pd.DataFrame, flights: pd.DataFrame | None) -> dict[str, Any]:
    totals = total(summaries)
    flown, distinct = totals["episodes"], totals["distinct"]
    due = flown if flights is None else len(flights)
    counts = {"due": due, "not_flown": due - flown, "passed": round(totals["pass_rate"] * flown)}
    for name, measure in (("pass", "passed"), ("success", "success")):
        if flights is None:
            rate = clopper_pearson(totals[f"{name}_rate"], distinct)
        else:
            rate = rate_interval(Sample.of(flights[measure], flights["episode"], distinct / flown))
        totals |= {f"{name}_rate": rate.value, f"{name}_low": rate.low, f"{name}_high": rate.high}
    return counts | totals
