"""Find the rules that no trace can break. They pass every test, and are mostly slips of the pen."""

import math
from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.stl.core import FUTURE, Op
from planner.stl.formula import Formula
from planner.stl.reach import ceiling

Bounds = Mapping[str, tuple[float, float]]
"""The least and the most that a signal can ever be. A signal that is not named can be anything."""

MOST_SAMPLES = 1_000
"""A proof tries every length of trace, at a cost that grows with the square of the longest."""
_FORGOTTEN_ALWAYS = (
    "it is decided at the first sample, as no G stands around it. "
    "Write G(...) for always, or G[0,0](...) if only the start is meant"
)


class Idle(NamedTuple):
    """What is amiss with a rule."""

    place: str
    """The file and the line of the rule."""
    reason: str
    """The rest of a sentence that begins with the rule's name."""
    is_mistake: bool
    """Whether the rule can never be broken, for a cause that its author can hardly have meant."""


class Traces(NamedTuple):
    """What is known, before they are played, of all the traces that a run will score."""

    starts: Mapping[str, NDArray]
    """The value (N,) of each signal at the first sample of N such traces."""
    samples: int
    """The most that one can have."""
    dt: float = 1.0
    bounds: Bounds = MappingProxyType({})
    constants: frozenset[str] = frozenset()
    """The signals that never change along a trace, so that a rule is right to read them only at its start."""


def find_idle(rule: Formula, traces: Traces, likely_cause: str | None = None) -> Idle | None:
    """What is amiss with `rule`, if anything. `likely_cause` is a slip that the caller saw in it."""
    cause = _late_window(rule, (traces.samples - 1) * traces.dt) or likely_cause
    settled = _settled_by_starts(rule, traces)
    if cannot_be_broken(rule, traces):
        is_mistake = cause is not None
        cause = cause or "its signals never come near its limits"
    elif settled != rule and cannot_be_broken(settled, traces):
        # One that looks ahead, as `x < 0 -> F(...)` does, may well be meant for other starts.
        is_mistake, cause = not rule.looks_ahead, _FORGOTTEN_ALWAYS
    elif cause or (rule.signals - traces.constants and not rule.looks_ahead):
        return Idle(rule.place, f"may not say what you mean: {cause or _FORGOTTEN_ALWAYS}", is_mistake=False)
    else:
        return None
    return Idle(rule.place, f"can never be broken in this run: {cause}", is_mistake)


def cannot_be_broken(rule: Formula, traces: Traces) -> bool:
    """Whether the bounds and the lengths of the `traces` prove that each of them keeps `rule`."""
    if traces.samples > MOST_SAMPLES:
        return False
    ones, lengths = np.ones(traces.samples), np.arange(1, traces.samples + 1)
    bounds = {"#": (0, 0), **traces.bounds}  # the first gives the ranges a length, even without any others
    ranges = {name: (low * ones, high * ones) for name, (low, high) in bounds.items()}
    breach = Formula(Op.NOT, (_in_samples(rule, traces.dt),))
    # The longest trace alone shows that most rules can be broken, and far sooner.
    return all(ceiling(breach, ranges, some) < 0 for some in (lengths[-1:], lengths))


def _late_window(rule: Formula, seconds: float) -> str | None:
    """The cause, if a window of `rule` opens only after the last of these `seconds`."""
    for part in rule.parts():
        if part.op in FUTURE and part.interval and part.interval[0] > seconds:
            return f"'{part.text}' begins after {part.interval[0]:g} s, and all is over within {seconds:g} s"
    return None


def _settled_by_starts(rule: Formula, traces: Traces) -> Formula:
    """`rule`, with true or false for each part that sees only the first sample, if all starts agree on it."""
    if rule.signals - traces.constants and rule.signals <= traces.starts.keys() and not rule.looks_ahead:
        truths = rule.holds({name: traces.starts[name][:, np.newaxis] for name in rule.signals}, traces.dt)
        if truths.all() or not truths.any():
            return Formula(Op.NUMBER, number=math.inf if truths.all() else -math.inf)
    if rule.op in (Op.NOT, Op.AND, Op.OR):
        return replace(rule, operands=tuple(_settled_by_starts(part, traces) for part in rule.operands))
    return rule


def _in_samples(formula: Formula, dt: float) -> Formula:
    """The formula with its intervals counted in samples, and not in seconds."""
    interval = formula.interval and (formula.interval[0] / dt, formula.interval[1] / dt)
    operands = tuple(_in_samples(each, dt) for each in formula.operands)
    return replace(formula, interval=interval, operands=operands)
