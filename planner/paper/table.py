"""The experiment's flights as figures with intervals, and as a page of Markdown."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from planner.results.intervals import Interval, Sample, difference_interval, mean_interval, rate_interval
from planner.results.summary import key_order

MODELS = {"tcn": "TCN", "goalgail": "GoalGAIL", "ours": "Ours"}
PLANNERS = {"alone": "alone", "search": "search", "stl": "search, STL"}
MEASURES = {
    "success": "Success, %",
    "loose": "Success by the loose gate, %",
    "stl_satisfied": "Rules kept, %",
    "passed": "Success with rules kept, %",
    "stl_robustness": "Mean STL robustness",
}
CLAIMED_GAIN = 0.6
ALL = "all"
_PASSED = "passed = success & stl_satisfied"
_GAINS = ("success", "loose", "passed")


def figures(flights: pd.DataFrame) -> pd.DataFrame:
    """Each measure of each model and planner, over `ALL` flights and by key, with a 95% interval."""
    rows = []
    for (model, planner), own in flights.eval(_PASSED).groupby(["model", "planner"], sort=False):
        by_key = sorted(own.groupby("key"), key=lambda group: key_order(group[0]))
        for (key, part), measure in product([(ALL, own), *by_key], MEASURES):
            counts = len(part), part["path"].nunique()
            rows.append((model, planner, key, measure, *_mean(part, measure), *counts))
    columns = ["model", "planner", "key", "measure", *Interval._fields, "flights", "distinct"]
    return pd.DataFrame(rows, columns=columns)


def gains(flights: pd.DataFrame) -> pd.DataFrame:
    """Find what search with STL adds to each `baseline`, flight for flight.

    The `verdict` says whether the paper's claim holds, that it raises the rate by `CLAIMED_GAIN` of itself.
    """
    rows, runs = [], dict(iter(flights.eval(_PASSED).groupby(["model", "planner"])))
    for model, baseline, measure in product(MODELS, ("alone", "search"), _GAINS):
        ours, theirs = runs[model, "stl"], runs[model, baseline]
        # A pair of flights that repeats another pair adds no evidence.
        pairs = np.unique([ours["path"], theirs["path"]], axis=1, return_inverse=True)[1].ravel()
        after, before = ours[measure].to_numpy(), theirs[measure].to_numpy()
        beyond, difference = (
            difference_interval(_sample(factor * before, pairs), _sample(after, pairs), events=True)
            for factor in (1 + CLAIMED_GAIN, 1)
        )
        verdict = "holds" if beyond.low > 0 else "fails" if beyond.high < 0 else "undecided"
        rows.append((model, baseline, measure, before.mean(), after.mean(), *difference, verdict))
    columns = ["model", "baseline", "measure", "before", "after", *Interval._fields, "verdict"]
    return pd.DataFrame(rows, columns=columns)


def markdown(figures: pd.DataFrame, gains: pd.DataFrame) -> str:
    """The tables of the docs."""
    cells = figures.assign(
        row=[f"{MODELS[row.model]}, {PLANNERS[row.planner]}" for row in figures.itertuples()],
        cell=list(map(_cell, figures.itertuples())),
    )
    overall, by_key = cells[cells["key"] == ALL], cells[cells["key"] != ALL]
    distinct = overall.groupby("row")["distinct"].first().rename("Distinct flights")
    totals = _spread(overall, "measure").rename(columns=MEASURES).join(distinct)
    sections = {
        f"All {overall['flights'].iloc[0]:,} flights": totals,
        f"The gain from STL, and whether it reaches {CLAIMED_GAIN:.0%}": _shown_gains(gains),
    }
    for measure in ("success", "loose", "stl_satisfied", "stl_robustness"):
        part = by_key[by_key["measure"] == measure]
        part = part[part["key"].str.endswith("-R")] if measure == "loose" else part
        if len(part):
            sections[f"{MEASURES[measure]}, by goal key"] = _spread(part, "key")
    return "\n".join(line for title, table in sections.items() for line in _section(title, table))


def _mean(flights: pd.DataFrame, measure: str) -> Interval:
    values = flights[measure].to_numpy()
    return (rate_interval if values.dtype == bool else mean_interval)(_sample(values, flights["path"]))


def _sample(values: np.ndarray, paths: np.ndarray) -> Sample:
    """A flight that repeats another's path counts toward the mean, but does not narrow its interval."""
    return Sample.of(values, np.arange(len(values)), len(set(paths)) / len(values))


def _cell(row: Any) -> str:
    if row.measure == "stl_robustness":
        reach = max(row.high - row.value, row.value - row.low)  # a skewed measure's interval is lopsided
        return f"{row.value:.2f} ± {reach:.2f}" if np.isfinite(reach) else f"{row.value:.2f}"
    return f"{_percent(row.value)} ({_percent(row.low)}-{_percent(row.high)})"


def _percent(rate: float) -> int:
    """Rounding never hides the only failure or the only success."""
    return int(np.clip(round(100 * rate), rate > 1e-9, 100 - (rate < 1 - 1e-9)))


def _spread(cells: pd.DataFrame, column: str) -> pd.DataFrame:
    return cells.pivot_table("cell", "row", column, aggfunc="first", sort=False)


def _shown_gains(gains: pd.DataFrame) -> pd.DataFrame:
    def cell(row: Any) -> str:
        points, low, high = (f"{100 * value:+.0f}" for value in (row.value, row.low, row.high))
        return f"{_percent(row.before)} to {_percent(row.after)}; {points} ({low} to {high}); {row.verdict}"

    rows = [f"{MODELS[row.model]}, against {PLANNERS[row.baseline]}" for row in gains.itertuples()]
    cells = gains.assign(row=rows, cell=list(map(cell, gains.itertuples())))
    return _spread(cells, "measure").rename(columns=MEASURES)


def _section(title: str, table: pd.DataFrame) -> Iterator[str]:
    yield from (f"### {title}", "", f"| | {' | '.join(table.columns)} |", "|---" * (table.shape[1] + 1) + "|")
    yield from (f"| {' | '.join(map(str, row))} |" for row in table.itertuples())
    yield ""
