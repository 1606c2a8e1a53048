"""Each rule's margin along a flight, as charts for the viewer, in the unit that the rule speaks of."""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight.separation import FAR_APART
from planner.results.flown import StoredFlight
from planner.results.report.cases import Case
from planner.results.rules import rules_of, task_rules
from planner.results.units import MIXED, ShownUnit, ShownUnits
from planner.results.verdicts import deciding_moment
from planner.stl import Formula
from planner.stl.core import Op
from planner.stl.findings import is_implication

_MOST_ENDINGS = 40
"""The most moments at which a rule is judged as if the flight ended there. Each reads the trace once."""
_MOST_PARTS = 6
"""An `and` of more parts than this gets one chart, and not one for each."""

Chart = dict[str, Any]


def chart(title: str, note: str, unit: ShownUnit, lines: list[dict[str, Any]], **more: object) -> Chart:
    return {"title": title, "note": note, "unit": unit.name, "lines": lines, **more}


def line(name: str, values: NDArray, start: float, every: float = 1, look: str = "own") -> dict[str, Any]:
    """A line of a chart. Its `values` (T,) come `every` so many seconds from `start`. NaN makes a gap."""
    return {"name": name, "values": values, "start": start, "every": every, "look": look}


class Margins:
    """Words and charts for the rows of the table `rules`. It parses rules once for each kind of flight."""

    def __init__(self, units: ShownUnits) -> None:
        self._units, self._unit_of = units, cache(units.of_rule)
        self._parsed = dict[tuple, Mapping[str, Formula]]()

    def size(self, case: Case, verdict: Any) -> str:
        """A margin in words, such as ` by 120 ft`. Runs from before release 0.3 stored no margins."""
        margin = getattr(verdict, "margin", math.nan)
        if pd.isna(margin):
            return f", with a robustness of {verdict.robustness:.3g}" * math.isfinite(verdict.robustness)
        rule = self._rules(case).get(verdict.rule)
        unit = self._units.of_margin(verdict.unit, rule.text if rule else "")
        return f" by {unit.words(abs(margin))}" * math.isfinite(margin)

    def breach(self, case: Case, verdict: Any) -> str:
        """The size of a miss. What decided the robustness is named only if it also decided the margin."""
        rule, margin = self._rules(case).get(verdict.rule), getattr(verdict, "margin", math.nan)
        sizes = (
            each.unit[1] for each in (rule.predicates() if rule else ()) if each.text == verdict.predicate
        )
        differs = math.isfinite(margin) and not math.isclose(
            margin * next(sizes, 1), verdict.robustness, rel_tol=1e-4
        )
        return self.size(case, verdict) + ("" if differs else deciding_moment(verdict))

    def charts(self, case: Case, signals: Mapping[str, NDArray], start: float, dt: float) -> list[Chart]:
        """A chart for each rule of this flight, the broken ones first. Its `signals` begin at `start`."""
        charts = []
        at_first = np.arange(len(next(iter(signals.values())))) == 0
        for verdict in sorted(case.verdicts, key=lambda verdict: verdict.satisfied):
            rule = self._rules(case).get(verdict.rule)
            curves = list(self._curves(rule, at_first, signals, start, dt)) if rule else []
            if verdict.satisfied and not getattr(verdict, "applied", bool(curves)):
                charts.append(chart(verdict.rule, "did not apply", ShownUnit(""), []))
                continue
            note = ("kept" if verdict.satisfied else "broken") + self.size(case, verdict)
            for number, (unit, lines) in enumerate(curves or [(ShownUnit(""), [])]):
                title, words = ("", "") if number else (verdict.rule, note)
                charts.append(chart(title, words, unit, lines, isMargin=True, broken=not verdict.satisfied))
        return charts

    def _rules(self, case: Case) -> Mapping[str, Formula]:
        run, flight = case.run, case.stored
        key = (
            (run, flight.runway, flight.kind, len(case.verdicts))
            if isinstance(flight, StoredFlight)
            else (run,)
        )
        if key not in self._parsed:
            self._parsed[key] = rules_of(run, flight) if isinstance(flight, StoredFlight) else task_rules(run)
        return self._parsed[key]

    def _curves(
        self,
        claim: Formula,
        due: NDArray,
        signals: Mapping[str, NDArray],
        start: float,
        dt: float,
        awaited: bool = False,
    ) -> Iterator[tuple[ShownUnit, list]]:
        """A unit and a line for each demand of a `claim`, which must hold at the samples `due` (T,).

        The demands of an `awaited` claim need to be met only once.
        """
        if not due.any():
            return
        unit, parts = self._unit_of(claim), claim.operands
        if claim.op is Op.ALWAYS or (claim.op is Op.EVENTUALLY and not parts[0].looks_ahead):
            window = _seen_from(due, *claim.window(dt))
            yield from self._curves(parts[0], window, signals, start, dt, claim.op is Op.EVENTUALLY)
        elif is_implication(claim) and len(parts) == 2 and not awaited:
            yield from self._curves(parts[1], due & ~parts[0].holds(signals, dt), signals, start, dt)
        elif claim.op is Op.AND and len(parts) <= _MOST_PARTS and (claim.looks_ahead or unit is MIXED):
            for part in parts:
                yield from self._curves(part, due, signals, start, dt, awaited)
        elif claim.looks_ahead and not due[1:].any():  # such a claim has only one value, so show it grow
            stride = math.ceil(len(due) / _MOST_ENDINGS)
            ends = np.arange(len(due), 0, -stride)[::-1]
            verdicts = claim.explain_each(signals, np.column_stack([0 * ends, ends]), dt)
            so_far = unit.per * np.array([each.robustness for each in verdicts])
            yield unit, [line("had it ended now", so_far, start + dt * (ends[0] - 1), dt * stride)]
        else:
            if claim.signals == {"separation"}:  # an empty sky would flatten the rest of the chart
                due = due & (signals["separation"] != FAR_APART)
            name = " ".join(["awaited, " * awaited + "margin of", *claim.text.split()])
            margins = np.where(due, unit.per * claim.robustness(signals, dt), np.nan)
            yield unit, [line(name, margins, start, dt)]


def _seen_from(due: NDArray, first: int, last: int | None) -> NDArray:
    """Which samples (T,) lie from `first` to `last` samples after one that is `due`."""
    now, before = np.arange(len(due)), np.append(0, due.cumsum())
    earliest = 0 if last is None else (now - last).clip(0)
    return before[(now - first + 1).clip(0)] > before[earliest]
