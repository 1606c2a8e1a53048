"""How busy the days of a run were, and how the field coped."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from planner.results.measures import measure_flights
from planner.results.runs import Run, Source, Sources, as_run, open_runs
from planner.units import HOUR_S


def by_hour(run: Source) -> pd.DataFrame:
    """A row for each hour of each day in a run of `--scenarios day`. Counts are scaled to a whole hour.

    `demand`, `not_flown`, `delay_s` and `go_arounds` are of the flights that were due in that hour.
    `movements` are its take-offs and landings, and `wanted` those that the flights which were due need.
    """
    flights, hours = measure_flights(run := as_run(run)).dropna(subset="due_t"), run.hours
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
    tables = [measure_flights(run) for run in runs]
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
