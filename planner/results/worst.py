"""The flights that went worst, and why."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from planner.results.runs import Run, Sources, open_runs

_RESULT = ["success", "stl_satisfied", "stl_robustness", "return", "separation"]
_MISSES = {
    "ground": "Hit the ground.",
    "left": "Left the airport's ring without reaching its goal.",
    "timeout": "Ran out of time.",
    "error": "Ended in an error.",
}


def worst_flights(sources: Sources, count: int = 10) -> pd.DataFrame:
    """The last iteration's flights in the order of `ranked`, with `why`.

    Flights with the very same result are listed once, with the number of `times`.
    """
    parts = [_worst_of(run, count) for run in open_runs(sources)]
    return ranked(pd.concat(parts, ignore_index=True)).head(count).reset_index(drop=True)


def ranked(flights: pd.DataFrame) -> pd.DataFrame:
    """Missed goals come first, then losses of separation, broken rules, close passes and low returns.

    The margin of a rule that was kept has no say. A flight ends at the first sample at which its goal
    holds, so that margin is mostly how far its last sample happened to fall past the line.
    """
    separation = flights["separation"].fillna(np.inf)
    keys = [flights["success"], separation.clip(upper=1), flights["stl_satisfied"]]
    keys += [flights["stl_robustness"].fillna(-np.inf).clip(upper=0), separation, flights["return"]]
    return flights.iloc[np.lexsort(keys[::-1])]


def read_outcomes(run: Run, *more: str) -> pd.DataFrame:
    """What `ranked` needs of the table `episodes`, and `more` columns. The first release had no traffic."""
    wanted = ["episode", "aircraft", *more, *_RESULT]
    stored = run.columns("episodes")
    return run.table("episodes", [name for name in wanted if name in stored]).reindex(columns=wanted)


def rows_of(run: Run, table: str, episodes: list[int]) -> defaultdict[tuple[int, int | None], list[Any]]:
    """A table's rows by episode and aircraft, if the run has it. The aircraft is None where it names none."""
    rows = defaultdict[tuple[int, int | None], list[Any]](list)
    if run.has_table(table):
        for row in run.table(table, episodes=episodes).itertuples():
            rows[row.episode, getattr(row, "aircraft", None)].append(row)
    return rows


def deciding_moment(rule: Any) -> str:
    """When the robustness in a row of `rules` was decided, and by which comparison."""
    when = "" if pd.isna(rule.t) else f" at {rule.t:.10g} s"
    return f"{when}, decided by `{' '.join(str(rule.predicate).split())}`"


def _by_robustness(rule: Any) -> str:
    size = f" by {abs(rule.robustness):.3g}" if np.isfinite(rule.robustness) else ""
    return size + deciding_moment(rule)


def why(
    flight: Any,
    rules: Iterable[Any],
    errors: Iterable[Any],
    has_goal: bool,
    breach: Callable[[Any], str] = _by_robustness,
) -> str:
    """How a row of `episodes` went, from rows of `rules` and of `errors`. `breach` says how a rule broke."""
    own = (rule for rule in rules if (rule.episode, rule.aircraft) == (flight.episode, flight.aircraft))
    missed = not flight.success and (has_goal or flight.outcome == "error" or flight.stl_satisfied)
    reasons = [_MISSES.get(flight.outcome, "Missed its goal.")] if missed else []
    reasons += [str(error.reason) for error in errors if error.episode == flight.episode]
    for rule in sorted((rule for rule in own if not rule.satisfied), key=lambda rule: rule.robustness):
        reasons.append(f"Broke {rule.rule}{breach(rule)}.")
    return " ".join(reasons) or "Passed."


def _worst_of(run: Run, count: int) -> pd.DataFrame:
    flights = ranked(read_outcomes(run, "key", "outcome"))
    # A start that is flown again fails again in the same way, and would fill the list.
    alike = flights.groupby(["key", *_RESULT], dropna=False, sort=False)["episode"]
    flights = flights.assign(times=alike.transform("size"))[alike.cumcount() == 0].head(count)
    rules, errors = (rows_of(run, table, flights["episode"].tolist()) for table in ("rules", "errors"))
    rows: Any = flights.itertuples()
    reasons = [
        why(row, rules[row.episode, row.aircraft], errors[row.episode, None], run.has_goal) for row in rows
    ]
    passed = flights["success"] & flights["stl_satisfied"]
    return flights.assign(agent=run.agent, run=run.name, passed=passed, why=reasons, iteration=run.last)
