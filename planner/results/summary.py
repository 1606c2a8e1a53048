"""Rates by goal key, with intervals, and the table that a run prints."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from planner.results.intervals import wilson_interval

__all__ = ["format_summary"]

_LINE = "{:<8}{:>9}{:>9}{:>15}{:>8}{:>8}{:>9}{:>7}{:>7}"


def tally(episodes: pd.DataFrame) -> pd.DataFrame:
    """Sums by key over some rows of the `episodes` table, which `summarise` adds up."""
    terms = episodes[["success", "stl_satisfied", "stl_robustness", "return", "steps", "simulations"]].assign(
        episodes=1,
        passed=episodes["success"] & episodes["stl_satisfied"],
        with_robustness=episodes["stl_robustness"].notna(),
        with_return=episodes["return"].notna(),
    )
    return terms.astype(np.float64).groupby(episodes["key"]).sum()


def summarise(tallies: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The `summary` table. A mean leaves out NaN, and is infinite if one of its terms is."""
    keys = pd.Index(sorted({key for part in tallies for key in part.index}), name="key")
    sums = reduce(pd.DataFrame.add, (part.reindex(keys, fill_value=0.0) for part in tallies))
    flights = sums["episodes"]
    low, high = wilson_interval(sums["success"] / flights, flights)
    columns = {
        "episodes": flights.astype(np.int64),
        "success_rate": sums["success"] / flights,
        "success_low": low,
        "success_high": high,
        "stl_mean": sums["stl_robustness"] / sums["with_robustness"],
        "stl_satisfied_rate": sums["stl_satisfied"] / flights,
        "pass_rate": sums["passed"] / flights,
        "return_mean": sums["return"] / sums["with_return"],
        "steps_mean": sums["steps"] / flights,
    }
    return pd.DataFrame(columns).reset_index()


def format_summary(summary: pd.DataFrame) -> str:
    """One iteration's `summary` table in 80 columns: arrivals, then departures, then their total."""
    rows = sorted(summary.to_dict("records"), key=lambda row: (row["key"].startswith("R-"), row["key"]))
    flights = sum(row["episodes"] for row in rows)
    total = {"key": "all", "episodes": flights}
    for name in ("success_rate", "stl_satisfied_rate", "pass_rate", "stl_mean", "return_mean", "steps_mean"):
        total[name] = sum(row[name] * row["episodes"] for row in rows) / flights
    header = _LINE.format(
        "key", "flights", "success", "95% interval", "rules", "pass", "STL mean", "return", "steps"
    )
    rule = "-" * len(header)
    return "\n".join([header, rule, *map(_format_row, rows), rule, _format_row(total)])


def _format_row(row: dict) -> str:
    low, high = wilson_interval(row["success_rate"], row["episodes"])
    return _LINE.format(
        row["key"],
        f"{row['episodes']:,}",
        percent(row["success_rate"]),
        f"{percent(float(low))[:-1]}-{percent(float(high))}",
        percent(row["stl_satisfied_rate"]),
        percent(row["pass_rate"]),
        format(row["stl_mean"], ".1e" if abs(row["stl_mean"]) >= 999 else ".3f"),
        f"{row['return_mean']:.3f}",
        f"{row['steps_mean']:.1f}",
    )


def percent(rate: float) -> str:
    """To a tenth, but never rounded up to a 100% that would hide a failure."""
    return f"{0.999 if 0.999 < rate < 1 - 1e-12 else rate:.1%}"
