"""The tables whose rows lead to the viewer: rules, flights, encounters, and the causes of failure."""

import re
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from planner.flight.airport import goal_key
from planner.flight.separation import NEAR_COLLISION, WELL_CLEAR
from planner.results.failures import Failures, odds_between
from planner.results.flown import StoredFlight, approaches_among
from planner.results.report.cases import Case, Selection
from planner.results.report.tables import ReportTable, cell
from planner.results.rules import rules_by_name
from planner.results.runs import Run
from planner.results.units import ShownUnit, ShownUnits

_MOST_UNPAGED = 30
_LISTED_WITHIN = 2.0
"""The separation below which a pair is an encounter."""
_FLIGHT_COLUMNS = {  # each heading's column and format
    "episode": ("episode", ".0f"),
    "aircraft": ("aircraft", ".0f"),
    "run": ("run", ""),
    "key": ("key", ""),
    "runway": ("runway", ""),
    "type": ("type", ""),
    "group": ("group", ""),
    "entry": ("entry", ""),
    "result": ("result", ""),
    "broke": ("broke", ""),
    "separation": ("separation", ".2f"),
    "due (s)": ("due_t", ",.0f"),
    "wait (s)": ("waited_s", ",.0f"),
    "delay (s)": ("delay_s", ",.0f"),
    "time (s)": ("seconds", ",.10g"),
    "overrides": ("decisions_changed", ",.0f"),
    "cost": ("cost", ".4g"),
    "return": ("return", ".3f"),
    "chosen as": ("chosen_as", ""),
}


def rules_table(rows: pd.DataFrame, selection: Selection, units: ShownUnits) -> ReportTable:
    """Show the rows of `rule_rows`, with those of one rule together."""
    rows = rows.iloc[pd.factorize(rows["rule"])[0].argsort(kind="stable")]
    held = {
        (case.run.name, verdict.episode, verdict.aircraft, verdict.rule): selection.link_to(case, verdict)
        for case in selection.cases
        for verdict in case.verdicts
    }

    def margin(row: dict[str, Any]) -> str:
        if not np.isfinite(row["margin"]):
            return "never applied" if str(row["applied"]) == "0" else ""
        unit = units.of_margin(row["unit"], row["text"])
        if unit.name != row["unit"] and re.search(rf"\d\s*{re.escape(row['unit'])}", row["text"]):
            return f"{unit.words(row['margin'])} ({ShownUnit(row['unit']).words(row['margin'])})"
        return unit.words(row["margin"])

    cells = {
        "rule": cell("rule"),
        "run": cell("run"),
        "in force": cell("flights", ","),
        "applied": cell("applied", ","),
        "kept": cell("kept", ","),
        "least margin": margin,
        "measured in": cell("comparison"),
        "text": cell("text"),
    }
    note = (
        f"The counts are of {selection.runs[0].noun}. A rule applied where its condition held at some time, "
        "and only those count as having kept it. The margin is by how much its demand was met there, and is "
        "negative for a miss. A run with no row did not have the rule. A link leads to the least margin."
    )
    if rows["applied"].isna().any():
        note += " Where “applied” is empty, an older release made the run, and the margin is the robustness."
    links = [held.get((row.run, row.episode, row.aircraft, row.rule), "") for row in rows.itertuples()]
    return ReportTable("rules", "Rules", note, rows, cells, links, is_paged=len(rows) > _MOST_UNPAGED)


def flights_table(selection: Selection, units: ShownUnits) -> ReportTable:
    rows: list[dict[str, Any]] = []
    for case in selection.cases:
        added = {
            "runway": case.stored.runway if isinstance(case.stored, StoredFlight) else None,
            "run": case.run.name,
            "why": case.what_happened(units),
            "chosen_as": case.chosen_as or None,
            "result": _result(case),
            "broke": ", ".join(each.rule for each in case.verdicts if not each.satisfied) or None,
        }
        rows.append(case.row | added)
    links = list(map(selection.link_to, selection.cases))
    for run, row in selection.unflown:
        flight = {"episode": row.episode, "aircraft": row.aircraft, "key": goal_key(row.start, row.goal)}
        rows.append(flight | {"due_t": row.t, "run": run.name, "result": "not flown", "why": row.reason})
        links.append("")
    exact = pd.DataFrame(rows).reindex(columns=[*(column for column, _ in _FLIGHT_COLUMNS.values()), "why"])
    hidden = [name for name in ("aircraft", "run", "type", "group") if exact[name].nunique() == 1]
    if not exact["aircraft"].any():  # each flight is alone
        hidden.append("due_t")
    exact = exact.dropna(axis="columns", how="all")
    cells = {name: cell(*how) for name, how in _FLIGHT_COLUMNS.items() if how[0] in {*exact} - {*hidden}}

    noun = selection.runs[0].noun
    note = f"All {len(rows):,} {noun} are here." if selection.is_whole else selection.partial_note()
    note += " The worst come first. Choose one to see it. A return is 1 at best, and 0 without the goal."
    if "separation" in exact:
        note += (
            " Separation is the least at any whole second, and 1 is just well clear. A flight may wait "
            "before it begins. Its delay counts that, and is against the same flight alone."
        )
    return ReportTable(noun, noun.capitalize(), note, exact, cells, links, is_paged=True)


def _result(case: Case) -> str:
    if case.stored.passed or case.row["outcome"] == "error":
        return "passed" if case.stored.passed else "error"
    has_missed = case.run.has_goal and not case.row["success"]
    return f"failed: goal missed ({case.row['outcome']})" if has_missed else "failed"


def encounters_of(selection: Selection) -> pd.DataFrame:
    """The rows of `closest_approaches` for the page's flights, each with its `run` and its `link`."""
    tables = []
    for run in selection.runs:
        flights = [c.stored for c in selection.cases if c.run is run and isinstance(c.stored, StoredFlight)]
        pairs = approaches_among(flights, _LISTED_WITHIN)
        links = [
            selection.link(run, p.episode, p.aircraft, t=round(p.t, 2), other=p.other)
            for p in pairs.itertuples()
        ]
        tables += [pairs.assign(run=run.name, link=links)] if links else []
    return pd.concat(tables).sort_values("separation", kind="stable") if tables else pd.DataFrame()


def encounters_table(encounters: pd.DataFrame, selection: Selection, units: ShownUnits) -> ReportTable | None:
    if encounters.empty:
        return None
    unit = units.height
    cells = {
        "episode": cell("episode"),
        "aircraft": cell("aircraft"),
        "other": cell("other"),
        **({"run": cell("run")} if len(selection.runs) > 1 else {}),
        "time (s)": cell("t", ",.1f"),
        f"across ({unit.name})": lambda row: f"{row['horizontal_km'] * unit.per:,.0f}",
        f"above ({unit.name})": lambda row: f"{round(row['vertical_km'] * unit.per):,}",
        "separation": cell("separation", ".2f"),
        "what it was": _severity,
    }
    clear, near = (" across and ".join(map(unit.words, sizes)) for sizes in (WELL_CLEAR, NEAR_COLLISION))
    among = "" if selection.is_whole else " among this page's flights"
    note = (
        f"Each pair{among} whose separation fell below {_LISTED_WITHIN:g}, at the moment when it was least. "
        f"Separation is lost, and is below 1, within {clear} in height. In a near collision they came within "
        f"{near}, at that moment or another. Where “above” is negative, the other aircraft was below. "
        "Choose one to see that moment."
    )
    rows, links = encounters.drop(columns="link"), encounters["link"].tolist()
    return ReportTable("encounters", "Encounters", note, rows, cells, links, is_paged=True)


def _severity(row: dict[str, Any]) -> str:
    kind = "near collision" if row["near_collision"] else "loss" if row["separation"] < 1 else "well clear"
    return kind + ", replayed" * row["replayed"]


def causes_table(run: Run, failures: Failures, selection: Selection) -> ReportTable | None:
    if not failures.causes:
        return None
    saved = run.table("failures").merge(run.table("episodes", ["episode", "aircraft", "key"]))
    keys = saved.groupby(["rank", "key"])["weight"].sum().groupby("rank").idxmax().str[1]
    causes = pd.DataFrame(map(asdict, failures.causes)).assign(key=keys).reset_index(names="rank")
    cells = {
        "rule": cell("rule"),
        "decided by": cell("cause"),
        "rate": lambda row: failures.causes[row["rank"]].rate_or_bound(),
        "95% interval": lambda row: odds_between(row["low"], row["high"]),
        "if all give warning": lambda row: odds_between(row["steered_low"], row["steered_high"]),
        "found": cell("found", ","),
        "saved": cell("saved", ","),
        "likeliest key": cell("key"),
        "first episode": cell("episode"),
    }
    note = (
        "The likeliest first. A rate is a share of a plain run's flights; one flight may have several causes."
    )
    links = [selection.link(run, each.episode, each.aircraft) for each in failures.causes]
    return ReportTable("causes", "Causes of failure", note, causes, cells, links)


def close_calls_table(failures: Failures, selection: Selection, units: ShownUnits) -> ReportTable:
    (run,) = selection.runs
    comparisons = {each.text: each for rule in rules_by_name(run).values() for each in rule.predicates()}

    def margin(row: dict[str, Any]) -> str:
        written, size = comparisons[row["cause"]].unit if row["cause"] in comparisons else ("", 1.0)
        return units.of_margin(written, row["cause"]).words(row["margin"] / size)

    cells = {"rule": cell("rule"), "decided by": cell("cause"), "margin": margin, "episode": cell("episode")}
    note = (
        "For each way to fail that no flight took, the least margin that the search met. The goal's margins "
        "have no unit here: each is on its own scale, and fails below 0."
    )
    calls = pd.DataFrame(map(asdict, failures.close_calls))
    links = [selection.link(run, each.episode, each.aircraft) for each in failures.close_calls]
    return ReportTable("close-calls", "Closest calls", note, calls, cells, links)
