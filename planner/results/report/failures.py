"""The tables of a report on a search for failures."""

from __future__ import annotations

from dataclasses import asdict

import pandas as pd

from planner.results.failures import Failures, is_telling, odds
from planner.results.report.tables import Table, cell, table_of
from planner.results.runs import Run


def causes_table(run: Run, failures: Failures) -> Table | None:
    if not failures.causes:
        return None
    saved = run.table("failures").merge(run.table("episodes", ["episode", "aircraft", "key"]))
    keys = saved.groupby(["rank", "key"])["weight"].sum().groupby("rank").idxmax().str[1]
    causes = pd.DataFrame(map(asdict, failures.causes)).assign(key=keys)
    cells = {
        "rule": cell("rule"),
        "decided by": cell("cause"),
        "rate": lambda row: (
            odds(row["rate"]) if is_telling(row["rate"], row["high"]) else "too rare to weigh"
        ),
        "95% interval": lambda row: f"{odds(row['low'])} to {odds(row['high'])}",
        "found": cell("found", ","),
        "saved": cell("saved", ","),
        "likeliest key": cell("key"),
        "first episode": cell("episode"),
    }
    note = (
        "The likeliest first. A rate is a share of a plain run's flights; one flight may have several causes."
    )
    return table_of("causes", "Causes of failure", note, causes, cells)


def close_calls_table(failures: Failures) -> Table | None:
    if not failures.close_calls:
        return None
    cells = {
        "rule": cell("rule"),
        "decided by": cell("cause"),
        "margin": cell("margin", ".3g"),
        "episode": cell("episode"),
    }
    note = "For each way to fail that no flight took, the least margin that the search met, in its own units."
    return table_of(
        "close-calls", "Closest calls", note, pd.DataFrame(map(asdict, failures.close_calls)), cells
    )
