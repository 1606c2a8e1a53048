"""What a verdict leaves unsaid: whether the rule applied at all, and its margin in its own unit.

Take `G(final -> airspeed < 72kt)`. Its *condition* is `final`, and its *demand* is the airspeed. A flight
that never comes to the final keeps it without being tested. And robustness mixes the two: a flight that is
10 kt too fast scores only minus its depth inside the final, in km. The margin here is of the demand alone.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from planner.stl.core import LOGICAL, Op, Verdict
from planner.stl.formula import Formula

TRUE = Formula(Op.NUMBER, number=math.inf, text="true")

# An operator that asks something of every sample that it sees, and the one that looks for any such sample.
_SOME_SAMPLE = {
    Op.ALWAYS: Op.EVENTUALLY,
    Op.HISTORICALLY: Op.ONCE,
    Op.NEXT: Op.STRONG_NEXT,
    Op.PREVIOUS: Op.STRONG_PREVIOUS,
}


@dataclass(frozen=True, kw_only=True)
class Finding(Verdict):
    """A verdict, with what a reader needs to weigh it."""

    applied: bool
    """Whether the rule's condition held at some time. If it never did, the rule is kept untested."""
    margin: float
    """By how much the rule's demand was met where its condition held. It is negative for a miss."""
    unit: str
    """The margin's unit: the one that the deciding comparison is written in, or "" if it has none."""


def examine(rule: Formula, signals: Mapping[str, NDArray], spans: NDArray, dt: float = 1.0) -> list[Finding]:
    """One finding for each of the traces that lie end to end. `spans` (n, 2) are their starts and ends."""
    verdicts, condition = rule.explain_each(signals, spans, dt), condition_of(rule)
    if condition is TRUE:
        applied = [True] * len(verdicts)
    else:
        applied = [verdict.satisfied for verdict in condition.explain_each(signals, spans, dt)]
    margins = _Demands(signals, spans, dt).margins(rule, verdicts) if verdicts else []
    return [
        Finding(**vars(verdict), applied=has_applied, margin=margin, unit=unit)
        for verdict, has_applied, (margin, unit) in zip(verdicts, applied, margins, strict=True)
    ]


def condition_of(rule: Formula) -> Formula:
    """A formula that is true where `rule` applies. Wherever it is false, the rule is kept.

    A rule applies where the left side of its `->` holds, and its window has a sample.
    """
    if rule.op in _SOME_SAMPLE:
        inner = condition_of(rule.operands[0])
        sees_now = rule.op in (Op.ALWAYS, Op.HISTORICALLY) and not (rule.interval and rule.interval[0])
        if inner is TRUE and sees_now:
            return TRUE
        return replace(rule, op=_SOME_SAMPLE[rule.op], operands=(inner,))
    if rule.op is Op.NOT and rule.operands[0].op is Op.EVENTUALLY:
        return replace(rule.operands[0], operands=(TRUE,))
    if rule.op is Op.AND:
        parts = tuple(map(condition_of, rule.operands))
        return TRUE if any(part is TRUE for part in parts) else Formula(Op.OR, parts)
    if rule.op is Op.OR:
        first, *others = rule.operands
        premise = first.operands[0] if is_implication(rule) else condition_of(first)
        parts = tuple(part for part in (premise, *map(condition_of, others)) if part is not TRUE)
        return TRUE if not parts else parts[0] if len(parts) == 1 else Formula(Op.AND, parts)
    return TRUE


def is_implication(formula: Formula) -> bool:
    """The parser writes `p -> q` as `not p or q`, and a user may do the same."""
    return formula.op is Op.OR and formula.operands[0].op is Op.NOT


class _Demands:
    """Rewrites a rule so that its robustness is the margin of its demands, and scores that."""

    def __init__(self, signals: Mapping[str, NDArray], spans: NDArray, dt: float) -> None:
        self._signals, self._spans, self._dt = dict(signals), spans, dt

    def margins(self, rule: Formula, verdicts: list[Verdict]) -> list[tuple[float, str]]:
        """The margin of each trace, with its unit. `verdicts` are those of the rule itself.

        A deadline's margin is its seconds to spare. If what was due never came, it is how near it came.
        """
        demands = self._with_conditions_certain(rule)
        if demands != rule:
            verdicts = demands.explain_each(self._signals, self._spans, self._dt)
        if (timed := self._with_deadlines_in_seconds(demands)) != demands:
            pairs = zip(timed.explain_each(self._signals, self._spans, self._dt), verdicts, strict=True)
            verdicts = [in_time if in_time.robustness > -math.inf else plain for in_time, plain in pairs]
        units = {each.text: each.unit for formula in (demands, timed) for each in formula.predicates()}
        found = ((verdict.robustness, *units.get(verdict.predicate, ("", 1.0))) for verdict in verdicts)
        return [(margin / size, unit if math.isfinite(margin) else "") for margin, unit, size in found]

    def _with_conditions_certain(self, node: Formula, in_condition: bool = False) -> Formula:
        """Rewrite a rule so that its conditions have infinite margins, and never decide robustness."""
        if in_condition and node.is_timeless:
            return self._as_signal(np.where(node.holds(self._signals), np.inf, -np.inf))
        if node.op not in LOGICAL:
            return node
        operands = (
            self._with_conditions_certain(operand, in_condition or (not place and is_implication(node)))
            for place, operand in enumerate(node.operands)
        )
        return replace(node, operands=tuple(operands))

    def _with_deadlines_in_seconds(self, node: Formula) -> Formula:
        if not node.looks_ahead or node.op is Op.NOT:
            return node
        first, last = node.interval or (0, math.inf)
        is_deadline = node.op in (Op.EVENTUALLY, Op.UNTIL) and first < last < math.inf
        if is_deadline and not any(operand.looks_ahead for operand in node.operands):
            return replace(self._as_signal(self._seconds_to_spare(node, first, last)), unit=("s", 1.0))
        return replace(node, operands=tuple(map(self._with_deadlines_in_seconds, node.operands)))

    def _seconds_to_spare(self, deadline: Formula, first: float, last: float) -> NDArray:
        """At each sample, how far inside the window the awaited event comes. It is -inf if it never does."""
        is_met = self._holds(deadline.operands[-1])
        now, ends = np.arange(len(is_met)), np.sort(np.append(self._spans[:, 1], len(is_met)))
        latest = ends[np.searchsorted(ends, now, "right")] - 1
        if deadline.op is Op.UNTIL:
            lapses = np.append(np.flatnonzero(~self._holds(deadline.operands[0])), len(now))
            latest = np.minimum(latest, lapses[np.searchsorted(lapses, now)])
        # The best moment is the middle of the window, or now if the window is open already. So only the
        # events on either side of that moment need a look.
        best = np.minimum(now + (first + last) / 2 / self._dt if first else now, latest)
        events = np.concatenate([[-1], np.flatnonzero(is_met), [len(now)]])
        nearest = events[np.searchsorted(events, best) + np.array([[-1], [0]])]
        delay = (nearest - now) * self._dt
        spare = np.minimum(last - delay, delay - first if first else np.inf).round(9)
        return np.where((now <= nearest) & (nearest <= latest), spare, -np.inf).max(axis=0)

    def _holds(self, formula: Formula) -> NDArray[np.bool_]:
        """The formula's truth at each sample. One that looks back must not see the trace before its own."""
        truths = formula.holds(self._signals, self._dt)
        for start, end in () if formula.is_timeless else self._spans.tolist():
            own = {name: values[start:end] for name, values in self._signals.items()}
            truths[start:end] = formula.holds(own, self._dt)
        return truths

    def _as_signal(self, values: NDArray) -> Formula:
        name = f"#{len(self._signals)}"  # no rule can name it
        self._signals[name] = values
        return Formula(Op.SIGNAL, signal=name, text=name)
