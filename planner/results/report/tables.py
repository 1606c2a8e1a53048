"""The report's tables: exact figures for CSV, and the same rounded for people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from planner.data.survey import TrafficSurvey
from planner.results.comparison import figures_of
from planner.results.measures import day_totals, pooled, pooled_by, title_of
from planner.results.pilots import side_by_side
from planner.results.runs import Run, by_agent
from planner.results.summary import key_order, percent, span
from planner.results.units import ShownUnit, ShownUnits

_Cells = Mapping[str, Callable[[dict[str, Any]], str]]


@dataclass(frozen=True, eq=False)
class ReportTable:
    """A table of the page. Its `exact` figures go into CSV, and `cells` round them for people."""

    name: str
    """The name of its exported files."""
    title: str
    note: str
    exact: pd.DataFrame
    cells: _Cells
    """For each heading, a function that gives the text of that column from a row of `exact`."""
    links: Sequence[str] = ()
    """For each row, the address of the flight that it leads to."""
    bars: Sequence[Sequence[float] | None] = ()
    """For each row, a value and the ends of its interval, in percent of a scale with 0 in the middle."""
    is_paged: bool = False
    """Whether it is shown a few rows at a time, with filters."""

    @cached_property
    def shown(self) -> pd.DataFrame:
        rows = self.exact.to_dict("records")
        return pd.DataFrame({heading: list(map(text, rows)) for heading, text in self.cells.items()})


def cell(column: str, spec: str = "") -> Callable[[dict[str, Any]], str]:
    """Make a function that formats one column of a row. The `spec` is Python's, but `%` means `percent`."""

    def shown(row: dict[str, Any]) -> str:
        return "" if pd.isna(value := row[column]) else percent(value) if spec == "%" else format(value, spec)

    return shown


_RATES: _Cells = {
    "passed": cell("pass_rate", "%"),
    "95% interval": lambda row: span(row["pass_low"], row["pass_high"]),
    "reached goal": cell("success_rate", "%"),
    "kept rules": cell("stl_satisfied_rate", "%"),
    "robustness": cell("stl_mean", ".3f"),
    "return": cell("return_mean", ".3f"),
    "steps": cell("steps_mean", ".1f"),
}
_TRAFFIC: _Cells = {
    "flights in traffic": cell("in_traffic", ",.0f"),
    "well clear": cell("well_clear_rate", "%"),
    "pilots well clear": cell("pilot_well_clear_rate", "%"),
    "losses of separation": cell("separation_losses", ",.0f"),
    "near collisions": cell("near_collisions", ",.0f"),
    "mean time (s)": cell("total_mean_s", ".1f"),
    "mean delay (s)": cell("delay_mean_s", ".1f"),
}
_DAYS: _Cells = {
    "agent": cell("agent"),
    "days": cell("days", ","),
    "hours": cell("hours", "g"),
    "flights an hour": cell("demand", ".1f"),
    "movements an hour": cell("movements", ".1f"),
    "not flown": cell("not_flown", ","),
    "mean time (s)": cell("total_mean_s", ".0f"),
    "mean delay (s)": cell("delay_mean_s", ".0f"),
    "of it, waiting (s)": cell("waited_mean_s", ".0f"),
    "95% of delays (s)": cell("delay_p95_s", ".0f"),
    "go-arounds": cell("go_arounds", ","),
    "shared the runway": cell("runway_conflicts", ",.0f"),
}
_TRAITS = {
    "offset": ("distance", "Downwind's distance from the runway"),
    "base": ("distance", "Base's distance from the threshold"),
    "splay": ("slope", "Downwind's drift away from the runway's line"),
    "slant": ("slope", "Final's slant to the runway's line"),
    "skew": ("angle", "Angle by which the base cuts the corner"),
    "base_turn": ("turn", "Fastest turn onto base"),
    "final_turn": ("turn", "Fastest turn onto final"),
    "abeam_height": ("height", "Height abeam the threshold, scaled to the usual pattern"),
    "base_height": ("height", "Height half-way along the base, scaled likewise"),
    "final_height": ("height", "Height half-way down the final"),
    "inbound_speed": ("speed", "Airspeed on the way in"),
    "abeam_speed": ("speed", "Airspeed abeam the threshold"),
    "base_speed": ("speed", "Airspeed half-way along the base"),
    "final_speed": ("speed", "Airspeed half-way down the final"),
    "short_speed": ("speed", "Airspeed on short final"),
    "roll": ("height", "Length of the take-off roll"),
    "first_climb": ("climb", "Rate of the first climb"),
    "later_climb": ("climb", "Rate of the later climb"),
    "first_speed": ("speed", "Airspeed in the first climb"),
    "later_speed": ("speed", "Airspeed in the later climb"),
    "level_height": ("height", "Height of levelling off"),
    "crosswind_at": ("distance", "Distance past the runway's end at the crosswind turn"),
    "turns_at": ("distance", "Distance past the runway's end at the first turn"),
    "outbound_turn": ("turn", "Fastest turn on the way out"),
}
"""What each trait of a pilot's style is measured in, and what it means."""


def agents_table(agents: pd.DataFrame, noun: str) -> ReportTable:
    factors = "a broken rule, time, and each departure from what a pilot would do"
    note = (
        "To pass is to reach the goal and keep every rule. The last three columns are means. Robustness is "
        "the least margin of any rule, and is negative if one is broken; as it mixes the rules' units, go by "
        "its sign. The return is what the search maximises: 0 without the goal, and else 1 at best, lowered "
        f"by {factors if noun == 'flights' else 'a broken rule, time, and a narrow margin or a cost'}. "
        "Rules that are only watched do not lower it. A step is one decision."
    )
    seeds = {"seeds": cell("seeds")} if agents["seeds"].max() > 1 else {}
    unflown = {"not flown": cell("not_flown", ",")} if agents["not_flown"].any() else {}
    cells = {"agent": cell("agent"), **seeds, noun: cell("due", ","), **unflown, **_RATES}
    return ReportTable("results", "Results", note, agents, cells)


def format_overview(agents: pd.DataFrame, noun: str) -> str:
    """The table of agents as text for a terminal."""
    shown = agents_table(agents, noun).shown.drop(columns=["reached goal", "kept rules", "steps"])
    return shown.to_string(index=False)


def days_table(runs: list[Run]) -> ReportTable:
    note = (
        "A movement is a take-off or a landing, so a circuit makes two. A flight that waits a quarter of an "
        "hour to begin is not flown. The last column counts flights that held the runway while another did."
    )
    totals = pd.DataFrame(map(day_totals, by_agent(runs).values()))
    return ReportTable("days", "Days of traffic", note, totals, _DAYS)


def recorded_traffic_table(surveys: Mapping[str, TrafficSurvey], run: Run) -> ReportTable | None:
    if "recorded" not in surveys:
        return None
    note = (
        f"The days of {run.name} and the test split of the recordings, measured alike from positions, as far "
        "out as the recordings reach. Gaps and passes depend on how busy a field is."
    )

    def value(side: str, row: dict[str, Any]) -> str:
        name = row["measure"]
        return cell(side, "%" if name.startswith("share") else ".2f" if "pair-hour" in name else ",.0f")(row)

    cells: _Cells = {
        "measure": lambda row: row["measure"].replace("_", " "),
        **{side: partial(value, side) for side in surveys},
    }
    figures = side_by_side(surveys, run.airport)
    return ReportTable("recorded-traffic", "Beside recorded traffic", note, figures, cells)


def traffic_table(agents: pd.DataFrame) -> ReportTable | None:
    if "in_traffic" not in agents:
        return None
    note = (
        "Counted for each planned flight, so a meeting of two counts twice. Time is flown and waited. Delay "
        "is against the same flight alone under the same rules, so what a rule costs shows only in the time."
    )
    rows = agents[["agent", "total_mean_s", *agents.loc[:, "in_traffic":"delay_mean_s"]]]
    rows = rows.dropna(subset="in_traffic")
    filled = {name: text for name, text in _TRAFFIC.items() if any(map(text, rows.to_dict("records")))}
    return ReportTable("traffic", "Traffic", note, rows, {"agent": cell("agent"), **filled})


def realism_table(realism: pd.DataFrame, name: str, units: ShownUnits) -> ReportTable | None:
    if realism.empty:
        return None
    verdicts = [
        f"{row.auc:.2f} for {row.part} ({row.planned_flights} planned, {row.pilots_flights} recorded)"
        for row in realism.drop_duplicates("part").itertuples()
    ]
    note = (
        f"A classifier tells the flights of {name} from the pilots' with an AUC of {' and '.join(verdicts)}; "
        "0.5 is a coin, and 1 is always right. Only flights that keep the rules count. Each cell is the "
        "median, and the range of four flights in five."
    )
    sizes = units._asdict()
    sizes |= {"slope": ShownUnit("%", 100), "angle": ShownUnit("degrees"), "turn": ShownUnit("degrees/s")}

    def spread(side: str, row: dict[str, Any]) -> str:
        number = ShownUnit("", sizes[_TRAITS[row["trait"]][0]].per).words
        return "{} ({} to {})".format(*(number(round(row[f"{side}_p{n}"], 3)) for n in (50, 10, 90)))

    cells: _Cells = {
        "trait": lambda row: _TRAITS[row["trait"]][1],
        "unit": lambda row: sizes[_TRAITS[row["trait"]][0]].name,
        **{side: partial(spread, side) for side in ("planned", "pilots")},
        "part": cell("part"),
    }
    return ReportTable("realism", "Likeness to pilots", note, realism, cells)


def differences_table(differences: pd.DataFrame) -> ReportTable | None:
    """A row for each measure and agent. The bars of one measure share a scale."""
    if (differences := differences.dropna(subset="difference")).empty:
        return None
    rows = pd.concat(group for _, group in differences.groupby("measure", sort=False))
    ends = rows[["difference", "low", "high"]].replace([np.inf, -np.inf], np.nan)
    reach = ends.abs().max(axis=1).groupby(rows["measure"]).transform("max").replace(0, 1)
    places = (50 + 46 * ends.div(reach, axis=0)).round(1).to_numpy()
    bars = [bar.tolist() if np.isfinite(bar).all() else None for bar in places]
    cells = {
        "measure": lambda row: title_of(row["measure"]),
        "difference (95% interval)": lambda row: "{difference} ({interval})".format(**figures_of(row)),
        "agent": cell("agent"),
        "its mean": lambda row: figures_of(row)["b"],
        "the baseline's": lambda row: figures_of(row)["a"],
        "episodes": lambda row: f"{row['scenarios']:,} {'paired' if row['paired'] else 'not paired'}",
    }
    note = (
        "Each agent less the baseline, with shares in percentage points. An interval that crosses the "
        "upright line does not show a difference. Paired episodes had the same starts. Means leave out "
        "infinite values."
    )
    return ReportTable("differences", f"Against “{rows['baseline'].iloc[0]}”", note, rows, cells, bars=bars)


def keys_table(runs: list[Run]) -> ReportTable:
    agents = {agent: pooled_by(seeds, "key") for agent, seeds in by_agent(runs).items()}
    in_order = {agent: rows.loc[sorted(rows.index, key=key_order)] for agent, rows in agents.items()}
    rows = pd.concat(in_order, names=["agent"]).reset_index()
    cells = {"agent": cell("agent"), "key": cell("key"), runs[0].noun: cell("due", ","), **_RATES}
    del cells["95% interval"]
    note = "A key is start-goal, with either runway written R." * runs[0].flies
    return ReportTable("keys", "By goal key", note, rows, cells)


def runs_table(runs: list[Run]) -> ReportTable:
    stored, rows = ["distinct_starts", "skipped", "model", "decisions", "decisions_changed"], []
    for run in runs:
        last = run.table("iterations").iloc[0]
        done = f"{len(run.iterations)} of {run.settings.get('iterations')}"
        row = {"run": run.name, "iterations": done, "pass_rate": pooled([run])["pass_rate"]}
        row |= {name: last.get(name) for name in stored}
        rows.append(row | {"version": run.record["versions"]["planner"]})
    cells = {
        **{name: cell(name) for name in ("run", "iterations")},
        "passed": cell("pass_rate", "%"),
        **{name.replace("_", " "): cell(name) for name in ("distinct_starts", "skipped", "model", "version")},
        "decisions": cell("decisions", ",.0f"),
        "overrides": cell("decisions_changed", ",.0f"),
    }
    note = "Figures are of each run's last whole iteration."
    return ReportTable("runs", "Runs", note, pd.DataFrame(rows), cells)


def settings_table(runs: list[Run]) -> ReportTable:
    agents = {agent: pd.Series(seeds[0].settings, dtype=object) for agent, seeds in by_agent(runs).items()}
    settings = pd.DataFrame(agents).drop(index="seed", errors="ignore").dropna(how="all").fillna("")
    text = settings.map(lambda value: ", ".join(map(str, value)) if isinstance(value, list) else str(value))
    varied_first = text.loc[text.nunique(axis=1).sort_values(ascending=False, kind="stable").index]
    rows = varied_first.rename(columns={"setting": "setting (the agent)"}).reset_index(names="setting")
    cells = {name: cell(name) for name in rows}
    return ReportTable("settings", "Settings", "Those that differ come first.", rows, cells)
