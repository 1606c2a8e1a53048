"""How each rule fared in a run: how often it applied and was kept, its least margin, and any concession."""

import math
from collections.abc import Iterable

import pandas as pd

from planner.results.rules import rules_by_name
from planner.results.runs import Run, Sources, open_runs

COLUMNS = ["run", "rule", "text", "flights", "applied", "kept", "margin", "unit", "episode", "aircraft"]
_STORED = ["rule", "satisfied", "robustness", "applied", "margin", "unit", "episode", "aircraft"]
LONGEST_TEXT = 70
"""Characters of a rule that are printed in the terminal."""

_REASONS = {
    "broken_at_start": "it is already broken at the start",
    "out_of_reach": "it is proved to be out of reach",
    "not_found": "no way to keep it was found, though one may exist",
}
_REASON_COLUMNS = ["rule", "why", "conflicts"]


def rule_rows(sources: Sources) -> pd.DataFrame:
    """A row for each `run` and `rule`, from the last iteration, with the rule's `text`.

    The rule was in force on so many `flights`. Its condition held on `applied` of them, and `kept` of those
    kept it. `margin` is the least of their margins, in `unit`, and NaN if the rule never applied.
    `episode` and `aircraft` name the flight that had it.

    A run from before release 0.3 did not record these. Its `applied` is null, `kept` counts among all
    `flights`, and `margin` is the least robustness.
    """
    rows = [row for run in open_runs(sources) for row in _rows_of(run)]
    return pd.DataFrame(rows, columns=COLUMNS).astype(
        dict.fromkeys(("applied", "episode", "aircraft"), "Int64")
    )


def format_rule_rows(rows: pd.DataFrame) -> list[str]:
    """The lines of a table for the terminal, from the `rule_rows` of one run."""
    table = [("rule", "applied", "kept", "least margin", "text")]
    for row in rows.to_dict("records"):
        applied = "?" if pd.isna(row["applied"]) else f"{row['applied']:,}"
        text = row["text"] if len(row["text"]) <= LONGEST_TEXT else f"{row['text'][: LONGEST_TEXT - 3]}..."
        kept, margin = f"{row['kept']:,}", format_margin(row["margin"], row["unit"])
        table.append((row["rule"], f"{applied} of {row['flights']:,}", kept, margin, text))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    untested = rows.loc[rows["applied"].eq(0).fillna(False), "rule"]
    notes = [
        f"{name} never applied, so this run says nothing of whether it can be kept." for name in untested
    ]
    return lines + notes if len(rows) else []


def format_margin(margin: float, unit: str) -> str:
    """A margin in words, such as `3.2 kt`. One that no number decided, as in an empty window, is a dash."""
    if not math.isfinite(margin):
        return "-"
    number = f"{margin:,.0f}" if abs(margin) >= 100 else f"{margin:.3g}"
    return f"{number} {unit}".rstrip()


def _rows_of(run: Run) -> list[tuple]:
    if not run.has_table("rules"):
        return []
    counts = pd.concat(map(_counted, run.batches("rules", _STORED)))
    formulas, rows = rules_by_name(run), []
    for name in dict.fromkeys([*formulas, *counts["rule"]]):
        if len(every := counts[counts["rule"] == name]):
            tested, text = every[every["applied"]], formulas[name].text if name in formulas else ""
            applied = tested["flights"].sum() if every["is_recorded"].all() else None
            flights, kept = every["flights"].sum(), tested["kept"].sum()
            rows.append((run.name, name, text, flights, applied, kept, *_least_margin(tested)))
    return rows


def _counted(verdicts: pd.DataFrame) -> pd.DataFrame:
    """A few rows that stand for a part of the `rules` table, so that a long run needs little memory."""
    verdicts = verdicts.assign(
        is_recorded=verdicts["applied"].notna(),
        applied=verdicts["applied"].ne(False),
        margin=verdicts["margin"].fillna(verdicts["robustness"]),
    )
    groups = verdicts.sort_values("margin").groupby(
        ["rule", "is_recorded", "applied", "unit"], observed=True, dropna=False
    )
    counts = groups.agg(
        flights=("satisfied", "size"),
        kept=("satisfied", "sum"),
        robustness=("robustness", "min"),
        **{name: (name, "first") for name in ("margin", "episode", "aircraft")},
    )
    return counts.reset_index().astype({"rule": object, "unit": object}).fillna({"unit": ""})


def _least_margin(counts: pd.DataFrame) -> tuple:
    """The least margin, with its unit, its episode and its aircraft.

    Margins in different units cannot be compared, so the flight of least robustness sets the unit.
    """
    if counts.empty:
        return math.nan, "", None, None
    unit = counts.sort_values(["robustness", "margin"])["unit"].iloc[0]
    least = counts[counts["unit"] == unit].sort_values("margin").iloc[0]
    return least["margin"], unit, least["episode"], least["aircraft"]


def concessions(runs: Iterable[Run]) -> list[str]:
    """A sentence for each rule and reason in the runs' last iterations, the commonest first."""
    rows = pd.concat(map(_given_up, runs)).fillna({"conflicts": ""})
    counts = rows.groupby(_REASON_COLUMNS).size().sort_values(ascending=False, kind="stable")
    return [_concession(key, count) for key, count in counts.items()]


def _given_up(run: Run) -> pd.DataFrame:
    episodes = run.results(["episode", "gave_up"]).dropna()["episode"]
    # A task without rules can give up only its goal, and has no table of them.
    if len(episodes) and run.has_table("rules"):
        return run.table("rules", _REASON_COLUMNS, episodes=episodes).dropna(subset="why")
    return pd.DataFrame(columns=_REASON_COLUMNS)


def _concession(key: tuple, count: int) -> str:
    rule, why, conflicts = key
    reason = _REASONS[why]
    if conflicts:
        reason = f"it conflicts with {conflicts.replace(',', ' and ')}, and no way to keep them all was found"
    return f"Gave up {rule} {count:,} time{'s' * (count > 1)}: {reason}."
