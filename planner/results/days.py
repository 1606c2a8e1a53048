"""How busy the days of a run were, and how the field coped."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from planner.flight.airport import RUNWAYS, goal_key
from planner.results.layout import SKIPPED
from planner.results.runs import Run, Source, Sources, as_run, open_runs
from planner.results.summary import total_seconds
from planner.settings.run import DAY_HOURS
from planner.units import HOUR_S

DAY_COLUMNS = (
    *("episode", "aircraft", "start", "goal", "key", "success", "stl_satisfied", "outcome", "seconds"),
    *("due_t", "waited_s", "delay_s", "go_arounds", "runway_conflicts", "closest_km", "separation"),
)


def is_days(run: Run) -> bool:
    """A safety study draws its flights from days, but flies encounters."""
    return run.record["inputs"].get("scenarios") == "day" and "ownship" not in run.settings


def hours_of(run: Run) -> float:
    return run.settings.get("hours") or DAY_HOURS


def day_flights(run: Run, columns: Sequence[str] = (), iteration: int | None = None) -> pd.DataFrame:
    """All the flights that were due, with the `DAY_COLUMNS` and any other `columns` of `episodes`.

    Each also has whether it was `flown`, the seconds of its `take_off` and its `landing`, and how many
    `movements` it made before the day's hours were over.
    """
    iteration = run.last if iteration is None else iteration
    stored = [name for name in run.columns("episodes", iteration) if name in DAY_COLUMNS]
    flights = run.table("episodes", list(dict.fromkeys([*stored, *columns])), iteration).assign(flown=True)
    flights = flights.assign(**{name: np.nan for name in DAY_COLUMNS if name not in stored})
    if run.table("iterations", iterations=iteration).iloc[0].get(SKIPPED):
        rows = run.table(SKIPPED, ["episode", "aircraft", "start", "goal", "t"], iteration)
        keys = list(map(goal_key, rows["start"], rows["goal"]))
        unflown = rows.rename(columns={"t": "due_t"}).assign(key=keys, flown=False)
        flights = pd.concat([flights, unflown], ignore_index=True)
    began = flights["due_t"] + flights["waited_s"]
    landed = flights["goal"].isin(RUNWAYS) & flights["success"].eq(True)
    flights["take_off"] = began.where(flights["start"].isin(RUNWAYS))
    flights["landing"] = (began + flights["seconds"]).where(landed)
    flights["movements"] = (flights[["take_off", "landing"]] < hours_of(run) * HOUR_S).sum(axis=1)
    return flights


def by_hour(run: Source) -> pd.DataFrame:
    """A row for each hour of each day in a run of `--scenarios day`. Counts are scaled to a whole hour.

    `demand`, `not_flown`, `delay_s` and `go_arounds` are of the flights that were due in that hour.
    `movements` are its take-offs and landings, and `wanted` those that the flights which were due need.
    """
    flights, hours = day_flights(run := as_run(run)).dropna(subset="due_t"), hours_of(run)
    terms = flights[["go_arounds"]].assign(
        demand=1, wanted=1 + (flights["start"] == flights["goal"]), not_flown=~flights["flown"]
    )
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
    hours, flights = float(np.dot(days, list(map(hours_of, runs)))), pd.concat(tables, ignore_index=True)
    conflicts = flights["runway_conflicts"]
    return {
        "agent": runs[0].agent,
        "days": sum(days),
        "hours": hours / sum(days),
        "due": len(flights),
        "demand": len(flights) / hours,
        "movements": flights["movements"].sum() / hours,
        "not_flown": int((~flights["flown"]).sum()),
        "pass_rate": flights[["success", "stl_satisfied"]].eq(True).all(axis=1).mean(),
        "total_mean_s": total_seconds(flights).mean(),
        "delay_mean_s": flights["delay_s"].mean(),
        "delay_p95_s": flights["delay_s"].quantile(0.95),
        "waited_mean_s": flights["waited_s"].mean(),
        "go_arounds": int(flights["go_arounds"].sum()),
        "closest_km": flights["closest_km"].min(),
        "runway_conflicts": int((conflicts > 0).sum()) if conflicts.count() else np.nan,
    }


def day_sentences(runs: Sequence[Run]) -> list[str]:
    """The `day_totals` in words. There are none unless these are runs of days."""
    if not all(map(is_days, runs)):
        return []
    totals = day_totals(runs)
    lines = [
        f"{totals['demand']:.0f} flights an hour made {totals['movements']:.0f} movements an hour. "
        f"Go-arounds: {totals['go_arounds']:,}."
    ]
    if np.isfinite(totals["runway_conflicts"]):
        lines.append(f"Flights that shared the runway with another: {totals['runway_conflicts']:,}.")
    return lines
