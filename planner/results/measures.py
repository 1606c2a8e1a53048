"""What runs are rated by: a number for each flight, an agent's totals, and those of its days."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from planner.errors import InputError
from planner.flight.airport import RUNWAYS, goal_key
from planner.results.intervals import Sample, clopper_pearson, rate_interval
from planner.results.layout import RUN_FILE, SKIPPED
from planner.results.location import Place
from planner.results.runs import Run, Source, Sources, as_run, open_runs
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
    *("episode", "aircraft", "start", "goal", "key"),
    *("success", "stl_satisfied", "outcome", "seconds", "waited_s"),
)
"""The columns of `episodes` that `measure_flights` always gives."""
_READ_OF_DAYS = ("due_t", "delay_s", "go_arounds", "runway_conflicts", "closest_km", "separation")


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
    needs a path.
    """
    columns = {name: name.removeprefix(OWNSHIP) for name in measures}
    of_days = "movements_per_hour" in columns.values()
    usual = [*_READ, *(_READ_OF_DAYS if of_days else ())]  # an older run may lack some of these
    stored = [name for name in run.columns("episodes", iteration) if name in usual]
    asked = sorted(set(columns.values()) - {*usual, *_DERIVED})
    flights = run.table("episodes", stored + asked, iteration).reindex(columns=usual + asked)
    flights["not_flown"] = False
    if run.is_days and run.has_table(SKIPPED, iteration):
        rows = run.table(SKIPPED, ["episode", "aircraft", "start", "goal", "t"], iteration)
        keys = list(map(goal_key, rows["start"], rows["goal"]))
        unflown = rows.rename(columns={"t": "due_t"}).assign(key=keys, not_flown=True)
        flights = pd.concat([flights, unflown], ignore_index=True)
    if of_days:
        began = flights["due_t"] + flights["waited_s"]
        landed = flights["goal"].isin(RUNWAYS) & flights["success"].eq(True)
        flights["take_off"] = began.where(flights["start"].isin(RUNWAYS))
        flights["landing"] = (began + flights["seconds"]).where(landed)
        flights["movements"] = (flights[["take_off", "landing"]] < run.hours * HOUR_S).sum(axis=1)
        # Scaled so that the mean over a day's flights is that day's figure.
        due = flights.groupby("episode")["aircraft"].transform("size") if run.is_days else np.nan
        flights["movements_per_hour"] = flights["movements"] * due / run.hours
    flights["passed"] = flights["success"].eq(True) & flights["stl_satisfied"].eq(True)
    flights["total_seconds"] = total_seconds(flights)
    own = {name: flights[of].where(flights["aircraft"] == 0) for name, of in columns.items() if name != of}
    return flights.assign(**own)


def day_flights(run: Run) -> pd.DataFrame:
    """Measure flights for the figures of days, which also need the columns `_READ_OF_DAYS`.

    Each has the seconds of its `take_off` and its `landing`, and its `movements` within the day's hours.
    """
    return measure_flights(run, _OF_DAYS)


def pooled(runs: Sequence[Run]) -> dict[str, Any]:
    """Add up the last iterations of one agent's runs, as `total` does their summaries.

    The result also counts the flights that were `due`, `not_flown` and `passed`. `pass_rate` is the share of
    those that were due. It and `success_rate` have intervals, such as `pass_low` to `pass_high`.
    `one_episode` says that several flights all shared one episode, which leaves those intervals wide open.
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


def why_wide(totals: Mapping[str, Any]) -> list[str]:
    """Explain the interval of a `headline` if it rests on a single episode."""
    reason = "The interval is wide because all flew in one episode, and so are not independent."
    return [f"{reason} More --episodes narrow it."] if totals["one_episode"] else []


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
    one_episode = flights is not None and flights["episode"].nunique() == 1 < due
    return counts | totals | {"one_episode": one_episode}


def by_hour(run: Source) -> pd.DataFrame:
    """A row for each hour of each day in a run of `--scenarios day`. Counts are scaled to a whole hour.

    `demand`, `not_flown`, `delay_s` and `go_arounds` are of the flights that were due in that hour.
    `movements` are its take-offs and landings, and `wanted` those that the flights which were due need.
    """
    flights, hours = day_flights(run := as_run(run)).dropna(subset="due_t"), run.hours
    wanted = 1 + (flights["start"] == flights["goal"])  # a circuit needs a take-off and a landing
    terms = flights[["go_arounds"]].assign(demand=1, wanted=wanted, not_flown=flights["not_flown"])
    due = [flights["episode"], (flights["due_t"] // HOUR_S).astype(int).rename("hour")]
    uses = flights.melt("episode", ["take_off", "landing"]).query(f"value < {hours * HOUR_S}")
    movements = uses.groupby(["episode", (uses["value"] // HOUR_S).astype(int).rename("hour")]).size()
    index = pd.MultiIndex.from_product([flights["episode"].unique(), range(int(np.ceil(hours)))])
    counts = terms.groupby(due).sum().reindex(index).assign(movements=movements).fillna(0)
    counts = counts.div(np.minimum(hours - index.get_level_values(1), 1), axis=0)
    counts["delay_s"] = flights["delay_s"].groupby(due).mean()
    return counts.rename_axis(["episode", "hour"]).reset_index()


def day_totals(sources: Sources) -> dict[str, Any]:
    """The figures of all the days in some runs, such as the seeds of one agent.

    `demand` and `movements` are for an hour. `runway_conflicts` counts the flights that had any, and is
    NaN for a run of a release that did not measure them.
    """
    runs = open_runs(sources)
    tables = [day_flights(run) for run in runs]
    days = [table["episode"].nunique() for table in tables]
    hours, flights = float(np.dot(days, [run.hours for run in runs])), pd.concat(tables, ignore_index=True)
    conflicts = flights["runway_conflicts"]
    return {
        "agent": runs[0].agent,
        "days": sum(days),
        "hours": hours / sum(days),
        "due": len(flights),
        "demand": len(flights) / hours,
        "movements": flights["movements"].sum() / hours,
        "not_flown": int(flights["not_flown"].sum()),
        "pass_rate": flights["passed"].mean(),
        "total_mean_s": flights["total_seconds"].mean(),
        "delay_mean_s": flights["delay_s"].mean(),
        "delay_p95_s": flights["delay_s"].quantile(0.95),
        "waited_mean_s": flights["waited_s"].mean(),
        "go_arounds": int(flights["go_arounds"].sum()),
        "closest_km": flights["closest_km"].min(),
        "runway_conflicts": int((conflicts > 0).sum()) if conflicts.count() else np.nan,
    }


def day_sentences(runs: Sequence[Run]) -> list[str]:
    """The `day_totals` in words. There are none unless these are runs of days."""
    if not all(run.is_days for run in runs):
        return []
    totals = day_totals(runs)
    lines = [
        f"{totals['demand']:.0f} flights an hour made {totals['movements']:.0f} movements an hour. "
        f"Go-arounds: {totals['go_arounds']:,}."
    ]
    if np.isfinite(totals["runway_conflicts"]):
        lines.append(f"Flights that shared the runway with another: {totals['runway_conflicts']:,}.")
    return lines
