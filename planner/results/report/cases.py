"""Choose the flights that a page holds, and read them: all of a small run, or the worst and a sample."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from planner.results import flown
from planner.results.flown import StoredEpisode, StoredFlight, sample, sample_rows
from planner.results.rules import own_rules, parsed, rules_of, task_rules
from planner.results.runs import Run
from planner.results.units import ShownUnits
from planner.results.verdicts import (
    RANKED_BY,
    comparison_of_margin,
    deciding_moment,
    ranked,
    rows_by_flight,
    why,
)
from planner.settings.run import MOST_AIRCRAFT
from planner.stl import Formula

MOST_VALUES = 8_000_000
"""The samples of all the lines that the viewer can draw. They take up to 12 MB of the page."""
MOST_IN_PART = 2_400_000
"""The limit where only some flights fit. It is lower, as the worst lie scattered and are slow to read."""
_WORST_SHARE, _MOST_WORST = 1 / 4, 1000
_VALUES_A_ROW = 1000
"""What a flight's words and its row of the table add to the page, in as many values."""

Named = Collection[tuple[Run, int, int | None]]
"""Flights by their run, episode and aircraft. An aircraft of None stands for all."""


@dataclass(frozen=True, eq=False)
class Case:
    """A flight that the page holds, or an episode of a user's own task."""

    run: Run
    stored: StoredFlight | StoredEpisode
    chosen_as: str
    """`worst`, `sample`, both or `named`. It is empty where the page holds every flight."""
    rules: Mapping[str, Formula]
    verdicts: list[Any]
    """Its rows of the table `rules`. The next two are its rows of the tables with their names."""
    overrides: list[Any]
    errors: list[Any]

    @property
    def row(self) -> dict[str, Any]:
        return self.stored.row

    def what_happened(self, units: ShownUnits) -> str:
        row = SimpleNamespace(**self.row)
        words = why(row, self.verdicts, self.errors, self.run.has_goal, partial(self._breach, units=units))
        return words + (f" It gave up {row.gave_up}." if pd.notna(self.row.get("gave_up")) else "")

    def margin_in_words(self, verdict: Any, units: ShownUnits) -> str:
        """Give the size of a margin, as in ` by 120 ft`. Runs from before release 0.3 stored none."""
        margin, rule = getattr(verdict, "margin", math.nan), self.rules.get(verdict.rule)
        if pd.isna(margin):
            return f", with a robustness of {verdict.robustness:.3g}" * math.isfinite(verdict.robustness)
        unit = units.of_margin(verdict.unit, rule.text if rule else "")
        return f" by {unit.words(abs(margin))}" * math.isfinite(margin)

    def _breach(self, verdict: Any, units: ShownUnits) -> str:
        """Give the size of a miss. What decided the robustness is named only if it decided the margin."""
        margin, rule = getattr(verdict, "margin", math.nan), self.rules.get(verdict.rule)
        is_named = comparison_of_margin(verdict, rule) or not math.isfinite(margin)
        return self.margin_in_words(verdict, units) + (deciding_moment(verdict) if is_named else "")


@dataclass(frozen=True)
class Selection:
    """The flights that a page holds, out of those of its `runs`."""

    runs: list[Run]
    cases: list[Case]
    """The worst come first."""
    total: int
    """How many flights the runs hold."""
    unflown: list[tuple[Run, Any]]
    """The rows of `skipped` that were due beside these flights, in days of traffic."""

    @property
    def is_whole(self) -> bool:
        return len(self.cases) == self.total

    def partial_note(self) -> str:
        """Say which flights the page holds, if it does not hold all."""
        worst, fair = (sum(kind in case.chosen_as for case in self.cases) for kind in ("worst", "sample"))
        return (
            f"This page holds {len(self.cases):,} of the {self.total:,} {self.runs[0].noun}: "
            f"{worst:,} from the worst episodes, a fair sample of {fair:,}, and those that a table links to. "
            "Add others with --episode."
        )

    def sample(self, run: Run, most: int = 500) -> list[Any]:
        """A fair sample of a run's flights for a figure. It is read afresh only if the page holds too few."""
        fair = [c.stored for c in self.cases if c.run is run and (self.is_whole or "sample" in c.chosen_as)]
        if not self.is_whole and len(fair) < most / 2:
            return flown.sample_flights(run, most)
        return [fair[row] for row in sample(len(fair), most)]

    def link(self, run: Run, episode: int, aircraft: int, **moment: float | None) -> str:
        """The address of a flight in the page. The `moment` is a time `t`, and an `other` aircraft."""
        known = "".join(f"&{name}={value:.10g}" for name, value in moment.items() if pd.notna(value))
        return f"#run={self.runs.index(run)}&episode={episode}&aircraft={aircraft}{known}"

    def link_to(self, case: Case, verdict: Any = None) -> str:
        """A link to the moment that decided `verdict`, or else to the first that decided a broken rule."""
        moments = [verdict.t] if verdict else [each.t for each in case.verdicts if not each.satisfied]
        t = min(filter(pd.notna, moments), default=None)
        return self.link(case.run, case.row["episode"], case.row["aircraft"], t=t)


def select(runs: list[Run], named: Named) -> Selection:
    """Choose the flights of a page: all if they fit, and else the worst, a sample, and the `named` ones."""
    flights = pd.concat([_outcomes(run).assign(run=n) for n, run in enumerate(runs)], ignore_index=True)
    # Aircraft that flew together are chosen together. A day is cut into groups, as it may not fit whole.
    begins = flights[["run", "episode"]].assign(group=flights["aircraft"] // MOST_AIRCRAFT).diff().any(axis=1)
    group, order = begins.cumsum().to_numpy() - begins.iloc[0], ranked(flights).index.to_numpy()
    sizes = np.bincount(group, flights["values"])

    def fitting(groups: np.ndarray, room: float) -> np.ndarray:
        """Take the first of these groups, as many as fit into `room` values, and at least one."""
        groups = pd.unique(groups)
        return groups[: max(sizes[groups].cumsum().searchsorted(room), 1)]

    reasons = defaultdict[int, list[str]](list)
    if sizes.sum() > MOST_VALUES:
        # The closest passes take turns with the failures, so that these cannot crowd them out.
        closest = flights["separation"].dropna().nsmallest(_MOST_WORST).index
        in_turn = np.column_stack([order[: len(closest)], closest]).ravel()
        worst = fitting(group[np.append(in_turn, order[:_MOST_WORST])], _WORST_SHARE * MOST_IN_PART)
        count = max(int((1 - _WORST_SHARE) * MOST_IN_PART / sizes.mean()), 1)
        for reason, groups in ("worst", worst), ("sample", sample_rows(len(sizes), count)):
            for each in groups.tolist():
                reasons[each].append(reason)
        for each in fitting(group[_rows_named(flights, runs, named)], MOST_VALUES - MOST_IN_PART).tolist():
            reasons.setdefault(each, ["named"])
        order = order[np.isin(group[order], list(reasons))]
    chosen = flights.loc[order].assign(chosen_as=[", ".join(reasons[each]) for each in group[order]])
    cases, unflown = dict[int, Case](), list[tuple[Run, Any]]()
    for number, rows in chosen.groupby("run"):
        cases |= _read(runs[number], rows)
        unflown += [(runs[number], row) for row in _unflown(runs[number], rows, len(chosen) == len(flights))]
    return Selection(runs, [cases[row] for row in chosen.index], len(flights), unflown)


def _outcomes(run: Run) -> pd.DataFrame:
    """Each flight's outcome, and about how many `values` its signals, margins and traffic add to the page."""
    if run.flies:
        rules = sum(len(parsed(run, source).rules) for source in own_rules(run))
        length, lines = "seconds", 8 + rules + 6 * (run.is_days or run.settings.get("traffic") == "replay")
    else:
        length, lines = "steps", 2 + len(run.record["task"]["signals"]) + len(task_rules(run))
    flights = run.results(["episode", "aircraft", length, *RANKED_BY])
    return flights.assign(values=lines * flights.pop(length) + _VALUES_A_ROW)


def _rows_named(flights: pd.DataFrame, runs: Sequence[Run], named: Named) -> np.ndarray:
    near = flights[flights["episode"].isin([episode for _, episode, _ in named])]
    rows = []
    for run, episode, aircraft in named:
        found = near[(near["run"] == runs.index(run)) & (near["episode"] == episode)]
        rows += (found if aircraft is None else found[found["aircraft"] == aircraft]).index.tolist()
    return np.array(rows, int)


def _read(run: Run, chosen: pd.DataFrame) -> Iterator[tuple[int, Case]]:
    episodes = chosen["episode"].unique().tolist()
    read: Any = flown.read_flights if run.flies else flown.read_episodes
    stored = {(each.row["episode"], each.row["aircraft"]): each for each in read(run, None, episodes)}
    verdicts, overrides, errors = (rows_by_flight(run, t, episodes) for t in ("rules", "overrides", "errors"))
    rules = dict[object, Mapping[str, Formula]]()  # parsed once for each kind of flight
    for row in chosen.itertuples():
        flight = stored[name := (row.episode, row.aircraft)]
        kind = run.flies and (flight.runway, flight.kind, str(flight.row.get("entry")), len(verdicts[name]))
        if kind not in rules:
            rules[kind] = rules_of(run, flight) if run.flies else task_rules(run)
        rows = verdicts[name], overrides[name], errors[row.episode, None]
        yield row.Index, Case(run, flight, row.chosen_as, rules[kind], *rows)


def _unflown(run: Run, chosen: pd.DataFrame, is_whole: bool) -> list[Any]:
    """Read the flights of a day that never began, and that were due beside the `chosen` ones."""
    if not run.is_days:
        return []
    groups = set(zip(chosen["episode"], chosen["aircraft"] // MOST_AIRCRAFT, strict=True))
    skipped = rows_by_flight(run, "skipped", chosen["episode"].unique().tolist())
    rows = (row for (row,) in skipped.values())
    return [row for row in rows if is_whole or (row.episode, row.aircraft // MOST_AIRCRAFT) in groups]
