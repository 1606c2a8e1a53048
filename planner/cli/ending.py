"""What `run` and `learn` show when they end."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

LIMITS = {
    "workers": "The workers, which plan, set the pace",
    "model": "The model actor, which runs the network, set the pace",
    "driver": "The driver, which gathers the results, set the pace",
    "none": "Nothing was busy enough to set the pace, as is usual in a short run",
}


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows of a table as values that JSON can hold, in which an infinity is null."""
    return json.loads(table.to_json(orient="records"))


def plot_run(run: Any) -> Any:
    """Save a picture of the flights in the run's folder, and return its path."""
    from planner.results.plot import PLOT_FILE, plot_flights

    plot_flights(run, run / PLOT_FILE)
    return run / PLOT_FILE


def show_ending(run: Any, plot: bool, as_json: bool) -> None:
    """Print the results of the last iteration in the folder `run`."""
    import pandas as pd

    from planner.flight.airport import KBTP
    from planner.results.measures import day_sentences, headline, pooled, why_wide
    from planner.results.reader import read_table
    from planner.results.runs import Run
    from planner.results.summary import format_summary
    from planner.results.verdicts import concessions, format_rule_rows, rule_rows

    iteration = (stored := Run(run)).last
    summary, totals, whole = stored.summary(), read_table(run, "iterations").iloc[0], pooled([stored])
    rules = rule_rows(stored)
    plotted = f", and the plot is {plot_run(run)}" if plot else ""
    if as_json:
        report = {"out": str(run), "iteration": iteration, **json.loads(totals.to_json())}
        report |= {"summary": records(summary), "rules": records(rules.drop(columns="run"))}
        print(json.dumps(report | {"all": json.loads(pd.Series(whole, dtype=object).to_json())}))
        return
    table, passes = format_summary(summary, stored.noun), headline(whole, stored.noun) + why_wide(whole)
    lines = [*passes, "Of those that flew:", table] if whole["not_flown"] else [table, *passes]
    print(*lines, *day_sentences([stored]), *format_rule_rows(rules), *concessions([stored]), sep="\n")
    if stored.flies and stored.airport != KBTP and not stored.airport.terrain:
        print(f"The ground around {stored.airport.name} is taken as flat; --terrain gives it its hills.")
    if totals.simulations and totals.get("decisions"):  # earlier releases did not count them
        changed = f"{totals.decisions_changed:,} of {_count(totals.decisions, 'decision')}"
        print(f"The search changed {changed}, with {_count(totals.simulations, 'simulation')}.")
    speed = f", {summary['episodes'].sum() / totals.seconds:,.1f} {stored.noun} a second"
    played = f"{_count(totals.episodes, 'episode')} from {_count(totals.distinct_starts, 'distinct start')}"
    print(f"Iteration {iteration}: {played} in {totals.seconds:.1f} s{speed}.")
    if "limit" in totals:  # the first release did not record it
        print(_load(totals))
    if totals.skipped and not whole["not_flown"]:
        print(f"Not flown: {totals.skipped:,}; the table `skipped` says why.")
    if totals.get("errors"):
        print(f"Ended in an error: {totals['errors']:,}; the table `errors` says why.")
    print(f"Results are in {run}{plotted}")


def _load(totals: pd.Series) -> str:
    """Two lines about the crew: its size, and which part of it set the pace."""
    crew = f"{_count(totals.workers, 'worker')} on {_count(totals.nodes, 'node')}"
    if totals.inference == "worker":
        busy = f"workers {totals.workers_busy:.0%}, with {totals.model_busy:.0%} in the network"
    else:
        busy = f"workers {totals.workers_busy:.0%}, model actor {totals.model_busy:.0%}"
        crew += f"; requests waited {totals.queue_wait_ms:.1f} ms"
    lost = f" Actors lost and replaced: {totals.actors_lost}." if totals.actors_lost else ""
    if totals.batch_rows:  # a task may have no network
        crew += f"; the network judged {_count(round(totals.batch_rows), 'state')} at a time"
    return f"{crew}.{lost}\n{LIMITS[totals.limit]}. Busy: {busy}, driver {totals.driver_busy:.0%}."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"
