"""What went wrong in a run: how each rule fared, which were given up, and the worst flights with why."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from planner.results.rules import rules_by_name
from planner.results.runs import Run, Sources, open_runs
from planner.results.units import ShownUnit
from planner.stl import Formula

_OF_THE_LEAST = ["margin", "unit", "episode", "aircraft"]
COLUMNS = ["run", "rule", "text", "flights", "applied", "kept", *_OF_THE_LEAST, "comparison"]
_STORED = ["rule", "satisfied", "robustness", "predicate", "applied", *_OF_THE_LEAST]
LONGEST_TEXT = 70  # characters of a rule that are printed in the terminal

_REASONS = {
    "broken_at_start": "it is already broken at the start",
    "out_of_reach": "it is proved to be out of reach",
    "not_found": "no way to keep it was found, though one may exist",
    "conflict": "it conflicts with {}, and no way to keep them all was found",
}
_REASON_COLUMNS = ["rule", "why", "conflicts"]

RANKED_BY = ["success", "stl_satisfied", "stl_robustness", "return", "separation"]
_MISSES = {
    "ground": "Hit the ground.",
    "left": "Left the airport's ring without reaching its goal.",
    "timeout": "Ran out of time.",
    "error": "Ended in an error.",
}


def rule_rows(sources: Sources) -> pd.DataFrame:
    """A row for each `run` and `rule`, from the last iteration, with the rule's `text`.

    The rule was in force on so many `flights`. Its condition held on `applied` of them, and `kept` of those
    kept it. `margin` is the least of their margins, in `unit`, and NaN if the rule never applied.
    `episode` and `aircraft` name the flight that had it, and `comparison` is its `comparison_of_margin`.

    A run from before release 0.3 did not record these. Its `applied` is null, `kept` counts among all
    `flights`, and `margin` is the least robustness.
    """
    rows = [row for run in open_runs(sources) for row in _rule_rows_of(run)]
    nullable = dict.fromkeys(("applied", "episode", "aircraft"), "Int64")
    return pd.DataFrame(rows, columns=COLUMNS).astype(nullable)


def format_rule_rows(rows: pd.DataFrame) -> list[str]:
    """The lines of a table for the terminal, from the `rule_rows` of one run."""
    table = [("rule", "applied", "kept", "least margin", "measured in", "text")]
    for row in rows.to_dict("records"):
        applied = "?" if pd.isna(row["applied"]) else f"{row['applied']:,}"
        text = row["text"] if len(row["text"]) <= LONGEST_TEXT else f"{row['text'][: LONGEST_TEXT - 3]}..."
        margin = ShownUnit(row["unit"]).words(row["margin"]) if math.isfinite(row["margin"]) else "-"
        counts = f"{applied} of {row['flights']:,}", f"{row['kept']:,}"
        table.append((row["rule"], *counts, margin, row["comparison"][:LONGEST_TEXT] or "-", text))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    for name in rows.loc[rows["applied"].eq(0).fillna(False), "rule"]:
        lines.append(f"{name} never applied, so this run says nothing of whether it can be kept.")
    return lines if len(rows) else []


def _rule_rows_of(run: Run) -> list[tuple]:
    if not run.has_table("rules"):
        return []
    counts = pd.concat(map(_counted, run.batches("rules", _STORED)))
    formulas, rows = rules_by_name(run), []
    for name in dict.fromkeys([*formulas, *counts["rule"]]):
        if len(every := counts[counts["rule"] == name]):
            tested, text = every[every["applied"]], formulas[name].text if name in formulas else ""
            applied = tested["flights"].sum() if every["is_recorded"].all() else None
            flights, kept = every["flights"].sum(), tested["kept"].sum()
            least = _least_margin(tested, formulas.get(name))
            rows.append((run.name, name, text, flights, applied, kept, *least))
    return rows


def _counted(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Reduce some of the `rules` table to a few rows of counts, so that a long run needs little memory."""
    verdicts = verdicts.assign(
        is_recorded=verdicts["applied"].notna(),
        applied=verdicts["applied"].ne(False),
        margin=verdicts["margin"].fillna(verdicts["robustness"]),
        predicate=verdicts["predicate"].astype(object).fillna(""),  # as "first" below would pass over a null
    )
    groups = verdicts.sort_values("margin").groupby(
        ["rule", "is_recorded", "applied", "unit"], observed=True, dropna=False
    )
    counts = groups.agg(
        flights=("satisfied", "size"),
        kept=("satisfied", "sum"),
        least_robustness=("robustness", "min"),
        **{name: (name, "first") for name in ("margin", "robustness", "predicate", "episode", "aircraft")},
    )
    return counts.reset_index().astype({"rule": object, "unit": object}).fillna({"unit": ""})


def _least_margin(counts: pd.DataFrame, rule: Formula | None) -> tuple:
    """The least margin, with its unit, its episode, its aircraft and its comparison.

    Margins in different units cannot be compared, so the flight of least robustness sets the unit.
    """
    if counts.empty:
        return math.nan, "", None, None, ""
    unit = counts.sort_values(["least_robustness", "margin"])["unit"].iloc[0]
    least = counts[counts["unit"] == unit].sort_values("margin").iloc[0]
    return *least[_OF_THE_LEAST], comparison_of_margin(least, rule)


def comparison_of_margin(verdict: Any, rule: Formula | None) -> str:
    """The comparison that the margin in a row of `rules` was measured in, or "" if that is not known.

    The table names the one that decided the robustness. That is the margin's only where the two agree.
    """
    sizes = {each.text: each.unit[1] for each in rule.predicates()} if rule else {}
    margin = getattr(verdict, "margin", math.nan) * sizes.get(verdict.predicate, 1)
    is_same = math.isfinite(margin) and math.isclose(margin, verdict.robustness, rel_tol=1e-4)
    return " ".join(verdict.predicate.split()) if is_same and pd.notna(verdict.predicate) else ""


def concessions(runs: Iterable[Run]) -> list[str]:
    """Say how often each rule was given up for each reason in the runs' last iterations, commonest first."""
    rows, lines = pd.concat(map(_given_up, runs)).fillna({"conflicts": ""}), []
    counts = rows.groupby(_REASON_COLUMNS).size().sort_values(ascending=False, kind="stable")
    for rule, cause, conflicts, count in counts.reset_index().to_numpy():
        reason = _REASONS["conflict" if conflicts else cause].format(conflicts.replace(",", " and "))
        lines.append(f"Gave up {rule} {count:,} time{'s' * (count > 1)}: {reason}.")
    return lines


def _given_up(run: Run) -> pd.DataFrame:
    episodes = run.results(["episode", "gave_up"]).dropna()["episode"]
    # A task without rules can give up only its goal, and has no table of them.
    if len(episodes) and run.has_table("rules"):
        return run.table("rules", _REASON_COLUMNS, episodes=episodes).dropna(subset="why")
    return pd.DataFrame(columns=_REASON_COLUMNS)


def worst_flights(sources: Sources, count: int = 10) -> pd.DataFrame:
    """The last iteration's flights in the order of `ranked`, with `why`.

    Flights with the very same result are listed once, with the number of `times`.
    """
    parts = [_worst_of(run, count) for run in open_runs(sources)]
    return ranked(pd.concat(parts, ignore_index=True)).head(count).reset_index(drop=True)


def ranked(flights: pd.DataFrame) -> pd.DataFrame:
    """Put first missed goals, losses of separation, broken rules, close passes, low returns.

    The margin of a rule that was kept is not used. A flight ends at the first sample at which its goal
    holds, so that margin is mostly how far its last sample happened to fall past the line.
    """
    separation = flights["separation"].fillna(np.inf)
    keys = [flights["success"], separation.clip(upper=1), flights["stl_satisfied"]]
    keys += [flights["stl_robustness"].fillna(-np.inf).clip(upper=0), separation, flights["return"]]
    return flights.iloc[np.lexsort(keys[::-1])]


def rows_by_flight(
    run: Run, table: str, episodes: list[int]
) -> defaultdict[tuple[int, int | None], list[Any]]:
    """Group a table's rows by episode and aircraft. The aircraft is None if the table has no such column."""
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
    """Say how a `flight` went, from its row of `episodes` and from rows of `rules` and `errors`.

    `breach` gives the words that follow the name of a broken rule.
    """
    own = (rule for rule in rules if (rule.episode, rule.aircraft) == (flight.episode, flight.aircraft))
    # A task without a goal fails when it breaks a rule, and then the rule says enough.
    missed = not flight.success and (has_goal or flight.outcome == "error" or flight.stl_satisfied)
    reasons = [_MISSES.get(flight.outcome, "Missed its goal.")] if missed else []
    reasons += [str(error.reason) for error in errors if error.episode == flight.episode]
    for rule in sorted((rule for rule in own if not rule.satisfied), key=lambda rule: rule.robustness):
        reasons.append(f"Broke {rule.rule}{breach(rule)}.")
    return " ".join(reasons) or "Passed."


def _worst_of(run: Run, count: int) -> pd.DataFrame:
    flights = ranked(run.results(["episode", "aircraft", "key", "outcome", *RANKED_BY]))
    # A start that is flown again fails again in the same way, and would fill the list.
    alike = flights.groupby(["key", *RANKED_BY], dropna=False, sort=False)["episode"]
    flights = flights.assign(times=alike.transform("size"))[alike.cumcount() == 0].head(count)
    rules, errors = (rows_by_flight(run, table, flights["episode"].tolist()) for table in ("rules", "errors"))
    rows: Any = flights.itertuples()
    reasons = [
        why(row, rules[row.episode, row.aircraft], errors[row.episode, None], run.has_goal) for row in rows
    ]
    passed = flights["success"] & flights["stl_satisfied"]
    return flights.assign(agent=run.agent, run=run.name, passed=passed, why=reasons, iteration=run.last)
