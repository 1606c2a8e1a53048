"""The few sentences that open a report. They claim a difference only where its interval excludes zero."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from planner.results.measures import WITH, day_sentences, headline, is_risk_study, why_wide
from planner.results.risk import read_study
from planner.results.runs import Run
from planner.results.summary import format_copies, format_traffic
from planner.results.units import ShownUnits
from planner.results.verdicts import concessions

_MOST_NAMED = 5


def opening(
    runs: Sequence[Run], agents: pd.DataFrame, against_best: pd.DataFrame, rules: pd.DataFrame
) -> list[str]:
    """Sentences about the best agent, which is the first row of the `overview` in `agents`.

    `against_best` is `compare` with that one as baseline, and `rules` is `rule_rows`.
    """
    best = agents.to_dict("records")[0]
    own = [run for run in runs if run.agent == best["agent"]]
    equipped = (run.path.parent for run in runs if run.path.name == WITH and "ownship" in run.settings)
    lines = [read_study(folder).headline() for folder in equipped if is_risk_study(folder)]
    lines.append(f"{best['agent']}: {' '.join(headline(best, runs[0].noun))}")
    lines += why_wide(best) + format_copies(best, runs[0].noun)
    if len(agents) > 1:
        lines += _ranking(against_best, runs[0].noun)
    if best["passed"] < best["episodes"]:
        lines += [_failures(own, best, rules), *concessions(own)]
    if best.get("in_traffic", 0) > 0:
        # The closest distance is left out here, because the page goes on to name that pair.
        lines.append(format_traffic(best | {"closest_km": np.nan}).replace("\n", " "))
    return lines + day_sentences(own)


def _ranking(differences: pd.DataFrame, noun: str) -> list[str]:
    """Say which agents the best one beats, and which it cannot be told from."""
    passes, returns = (differences[differences["measure"] == name] for name in ("passed", "return"))
    behind, level = passes[passes["high"] < 0], passes[~(passes["high"] < 0)]
    lines = []
    if len(behind):
        nearest = behind.loc[behind["difference"].idxmax()]
        gap, most, least = -100 * nearest[["difference", "low", "high"]]
        lines.append(
            f"It passes more often than {nearest['agent']}, by {gap:.1f} points ({least:.1f} to {most:.1f})."
        )
        if others := [agent for agent in behind["agent"] if agent != nearest["agent"]]:
            lines.append(f"It is further ahead of {_listed(others)}.")
    if len(level):
        lines.append(f"These {noun} cannot tell its pass rate from that of {_listed(level['agent'])}.")
        tied = returns[returns["agent"].isin(level["agent"])]
        for side, rows in (("higher", tied[tied["high"] < 0]), ("lower", tied[tied["low"] > 0])):
            if len(rows):
                lines.append(f"Its return is {side} than that of {_listed(rows['agent'])}.")
    if not passes["paired"].all():
        unpaired = _listed(passes.loc[~passes["paired"], "agent"])
        lines.append(f"The comparison with {unpaired} is not paired, because other scenarios were flown.")
    return lines


def _failures(runs: list[Run], totals: dict[str, Any], rules: pd.DataFrame) -> str:
    """Say how many of an agent's flights missed their goal, broke each rule, or crashed."""
    missed = round((1 - totals["success_rate"]) * totals["episodes"])
    causes = [f"{missed:,} missed the goal"] * (missed > 0 and runs[0].has_goal)
    rules = rules[rules["run"].isin([run.name for run in runs])]
    broken = (rules["applied"].fillna(rules["flights"]) - rules["kept"]).groupby(rules["rule"]).sum()
    causes += [
        f"{count:,} broke {rule}" for rule, count in broken.sort_values(ascending=False).items() if count
    ]
    if errors := sum(run.table("iterations").iloc[0].get("errors", 0) for run in runs):
        causes.append(f"{errors:,} ended in an error")
    elif not causes:
        causes.append(f"{missed:,} were left with no legal action")
    return f"Of its {runs[0].noun}, {_listed(causes)}."


def _listed(names: Sequence[str] | pd.Series) -> str:
    *first, last = [*names][:_MOST_NAMED] + [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    return f"{', '.join(first)} and {last}" if first else last


def closest_pass(encounters: pd.DataFrame, units: ShownUnits) -> list[str]:
    """A sentence on the first of the `encounters`, if there is any."""
    return [
        f"The least separation of all was between aircraft {row['aircraft']} and {row['other']} in episode "
        f"{row['episode']} of “{row['run']}”, at {row['t']:,.1f} s: "
        f"{units.height.words(row['horizontal_km'])} across, and "
        f"{units.height.words(abs(row['vertical_km']))} in height."
        for row in encounters[:1].to_dict("records")
    ]
