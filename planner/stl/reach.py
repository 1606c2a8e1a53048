"""The most robustness that a formula can have, where each signal is known only to lie between bounds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from planner.stl.core import Op
from planner.stl.formula import Formula

Range = tuple[NDArray, NDArray]
"""The least and the most at each sample, each (T,)."""

# The operators whose result never falls as an operand rises.
_RISING = {Op.ADD: np.add, Op.MIN: np.minimum, Op.MAX: np.maximum, Op.AND: np.minimum, Op.OR: np.maximum}
_FREE = np.array(-np.inf), np.array(np.inf)
_NEVER_NAN = {Op.NUMBER, Op.NEGATE, Op.NOT, Op.MIN, Op.MAX, Op.AND, Op.OR}


def ceiling(
    formula: Formula, ranges: Mapping[str, Range], lengths: NDArray, ends: Mapping[str, Range] | None = None
) -> float:
    """The most robustness of any trace within `ranges` that has one of these `lengths`.

    A signal without a range can be anything. `ends` are narrower ranges for the last sample.
    """
    if not len(lengths):
        return -np.inf
    # Each trace's last sample goes after all the others, so that one pass bounds both kinds.
    ends, samples = ends or {}, _sample_count(ranges)
    with_ends = {}
    for name in {*ranges, *ends}:
        usual = ranges.get(name, np.outer(_FREE, np.ones(samples)))
        low, high = np.hstack([usual, np.take(ends.get(name, usual), lengths - 1, axis=1)])
        with_ends[name] = low, high
    best: dict[str, NDArray] = {}
    hopeful = _at_best(formula, False, with_ends, best)
    # Lay out the best trace of each length, one after another, and score them all in one call.
    order = np.concatenate([np.append(np.arange(each - 1), samples + at) for at, each in enumerate(lengths)])
    trace = {name: values[order] for name, values in best.items()}
    spans = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
    return max(verdict.robustness for verdict in hopeful.explain_each(trace, spans))


def may_hold(condition: Formula, ranges: Mapping[str, Range]) -> NDArray[np.bool_]:
    """(T,): the samples at which a formula that does not look ahead could hold."""
    best: dict[str, NDArray] = {}
    return _at_best(condition, False, ranges, best).robustness(best) >= 0


def _sample_count(ranges: Mapping[str, Range]) -> int:
    low, _ = next(iter(ranges.values()))
    return len(low)


def _at_best(
    formula: Formula, negated: bool, ranges: Mapping[str, Range], best: dict[str, NDArray]
) -> Formula:
    """The formula with a new signal in place of each part that has no temporal operator.

    `best` gets those signals: the most that each part can be, or the least if it is `negated`.
    """
    if not formula.is_timeless:
        negated ^= formula.op is Op.NOT
        return replace(formula, operands=tuple(_at_best(f, negated, ranges, best) for f in formula.operands))
    name, samples = str(len(best)), _sample_count(ranges)
    wanted = Formula(Op.NEGATE, (formula,)) if negated else formula
    known: dict[int, Range] = {}
    with np.errstate(all="ignore"):
        most = np.broadcast_to(_range(wanted, ranges, known)[1], samples)
        for signal, marks in _marks(formula).items():
            # A signal cannot be high and low at once, so trying it a slice at a time gives a tighter bound.
            if len(marks) > 1:
                sliced = {**ranges, signal: _slices(ranges.get(signal, _FREE), np.array(sorted(marks)))}
                most = np.minimum(most, _range(wanted, sliced, dict(known), signal)[1].max(axis=0))
    best[name] = -most if negated else most
    return Formula(Op.SIGNAL, signal=name)


def _slices(whole: Range, marks: NDArray) -> Range:
    """The `whole` range of a signal, cut at the `marks` and half-way between them: (slices, T) twice."""
    edges = np.sort([-np.inf, *marks, *(marks[1:] + marks[:-1]) / 2, np.inf])[:, np.newaxis].clip(*whole)
    return edges[:-1], edges[1:]


def _marks(formula: Formula) -> dict[str, set[float]]:
    """The numbers that each signal is compared with."""
    marks = defaultdict(set)
    for predicate in formula.predicates():
        for signal, number in permutations(predicate.operands if predicate.op is Op.GREATER else (), 2):
            if signal.op is Op.SIGNAL and number.op is Op.NUMBER:
                marks[signal.signal].add(number.number)
    return marks


def _range(
    formula: Formula, ranges: Mapping[str, Range], known: dict[int, Range], changed: str = ""
) -> Range:
    """The range of a formula without temporal operators.

    `known` caches the ranges of its parts by their `id`. Parts that read the `changed` signal are redone.
    """
    if id(formula) not in known or changed in formula.signals:
        operands = [_range(operand, ranges, known, changed) for operand in formula.operands]
        low, high = _raw_range(formula, operands, ranges)
        if formula.op not in _NEVER_NAN:
            low, high = np.fmax(low, -np.inf), np.fmin(high, np.inf)  # NaN becomes no bound
        known[id(formula)] = low, high
    return known[id(formula)]


def _raw_range(formula: Formula, operands: list[Range], ranges: Mapping[str, Range]) -> Range:
    """Interval arithmetic. NaN stands for no bound."""
    op = formula.op
    if op is Op.NUMBER:
        return np.array(formula.number), np.array(formula.number)
    if op is Op.SIGNAL:
        return ranges.get(formula.signal, _FREE)
    if op in _RISING:
        lows, highs = zip(*operands, strict=True)
        return reduce(_RISING[op], lows), reduce(_RISING[op], highs)
    (low, high), (other_low, other_high) = operands[0], operands[-1]
    match op:
        case Op.NEGATE | Op.NOT:
            return -high, -low
        case Op.SUBTRACT | Op.GREATER:
            return low - other_high, high - other_low
        case Op.EQUAL:
            nearest, furthest = _absolute(low - other_high, high - other_low)
            return -furthest, -nearest
        case Op.ABS:
            return _absolute(low, high)
        case Op.SQRT:
            return np.sqrt(np.maximum(low, 0)), np.sqrt(high)
        case Op.EXP:
            return np.exp(low), np.exp(high)
        case Op.MULTIPLY if formula.operands[0] == formula.operands[1]:
            return _corners(np.multiply, _absolute(low, high), _absolute(low, high))
        case Op.MULTIPLY:
            return _corners(np.multiply, *operands)
        case Op.DIVIDE:
            defined = np.where(other_low * other_high > 0, 1, np.nan)  # no bound if the divisor may be 0
            return _corners(np.divide, (low * defined, high * defined), operands[1])
        case Op.POW:  # a base that may be negative gives a bound only under an even power
            even = (other_low == other_high) & (other_low % 2 == 0)
            base = np.where(even, _absolute(low, high)[0], np.where(low >= 0, low, np.nan))
            return _corners(np.power, (base, np.where(even, _absolute(low, high)[1], high)), operands[1])
    return _FREE


def _absolute(low: NDArray, high: NDArray) -> Range:
    """The range of the absolute value."""
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _corners(function: np.ufunc, first: Range, second: Range) -> Range:
    """The range of a `function` that has its extremes at the ends of its operands' ranges."""
    corners = [function(a, b) for a in first for b in second]
    return reduce(np.minimum, corners), reduce(np.maximum, corners)
