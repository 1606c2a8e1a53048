"""The most robustness that a formula can have, where each signal is known only to lie between bounds."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from planner.stl.core import Op
from planner.stl.formula import Formula

Range = tuple[NDArray, NDArray]
"""The least and the most at each sample, each (T,)."""

_RISING = {Op.ADD: np.add, Op.MIN: np.minimum, Op.MAX: np.maximum, Op.AND: np.minimum, Op.OR: np.maximum}
_NEVER_NAN = {Op.NUMBER, Op.NEGATE, Op.NOT, Op.MIN, Op.MAX, Op.AND, Op.OR}


def ceiling(
    formula: Formula, ranges: Mapping[str, Range], lengths: NDArray, ends: Mapping[str, Range] | None = None
) -> float:
    """The most robustness of any trace within `ranges` that has one of these `lengths`.

    A signal without a range can be anything. `ends` are narrower ranges for the last sample.
    """
    if not len(lengths):
        return -np.inf
    best: dict[str, NDArray] = {}
    hopeful = _at_best(formula, False, ranges, best)
    trace = {name: np.concatenate([values[:length] for length in lengths]) for name, values in best.items()}
    spans = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
    if ends:
        _at_best(formula, False, {**ranges, **ends}, best := {})
        for name, values in best.items():
            trace[name][spans[:, 1] - 1] = values[lengths - 1]
    return max(verdict.robustness for verdict in hopeful.explain_each(trace, spans))


def may_hold(condition: Formula, ranges: Mapping[str, Range]) -> NDArray[np.bool_]:
    """(T,): the samples at which a formula that does not look ahead could hold."""
    best: dict[str, NDArray] = {}
    return _at_best(condition, False, ranges, best).robustness(best) >= 0


def _at_best(
    formula: Formula, negated: bool, ranges: Mapping[str, Range], best: dict[str, NDArray]
) -> Formula:
    """Put a new signal in place of each condition on the present, and its best values into `best`."""
    if not formula.is_timeless:
        negated ^= formula.op is Op.NOT
        return replace(formula, operands=tuple(_at_best(f, negated, ranges, best) for f in formula.operands))
    name, samples = str(len(best)), len(next(iter(ranges.values()))[0])
    wanted = Formula(Op.NEGATE, (formula,)) if negated else formula
    with np.errstate(all="ignore"):
        most = np.broadcast_to(_range(wanted, ranges)[1], samples)
        for signal in formula.signals:
            if len(marks := np.array(sorted(_compared(formula, signal)))) > 1:
                most = np.minimum(most, _most_by_slices(wanted, ranges, signal, marks))
    best[name] = -most if negated else most
    return Formula(Op.SIGNAL, signal=name)


def _most_by_slices(formula: Formula, ranges: Mapping[str, Range], signal: str, marks: NDArray) -> NDArray:
    """A tighter bound, from trying `signal` between each two `marks`: it cannot be high and low at once."""
    edges = np.sort([-np.inf, *marks, *(marks[1:] + marks[:-1]) / 2, np.inf])[:, np.newaxis]
    edges = edges.clip(*ranges.get(signal, (-np.inf, np.inf)))
    return _range(formula, {**ranges, signal: (edges[:-1], edges[1:])})[1].max(axis=0)


def _compared(formula: Formula, signal: str) -> set[float]:
    """The numbers that `signal` is compared with."""
    if formula.op is Op.GREATER and any(side.signal == signal for side in formula.operands):
        return {side.number for side in formula.operands if side.op is Op.NUMBER}
    return set().union(*(_compared(operand, signal) for operand in formula.operands))


def _range(formula: Formula, ranges: Mapping[str, Range]) -> Range:
    low, high = _raw_range(formula, [_range(operand, ranges) for operand in formula.operands], ranges)
    if formula.op in _NEVER_NAN:
        return low, high
    return np.fmax(low, -np.inf), np.fmin(high, np.inf)  # NaN becomes no bound


def _raw_range(formula: Formula, operands: list[Range], ranges: Mapping[str, Range]) -> Range:
    """Interval arithmetic. NaN stands for no bound."""
    op, free = formula.op, (np.array(np.nan), np.array(np.nan))
    if op is Op.NUMBER:
        return np.array(formula.number), np.array(formula.number)
    if op is Op.SIGNAL:
        return ranges.get(formula.signal, free)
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
            nearest, furthest = _size(low - other_high, high - other_low)
            return -furthest, -nearest
        case Op.ABS:
            return _size(low, high)
        case Op.SQRT:
            return np.sqrt(np.maximum(low, 0)), np.sqrt(high)
        case Op.EXP:
            return np.exp(low), np.exp(high)
        case Op.MULTIPLY if formula.operands[0] == formula.operands[1]:
            return _corners(np.multiply, _size(low, high), _size(low, high))
        case Op.MULTIPLY:
            return _corners(np.multiply, *operands)
        case Op.DIVIDE:
            sign = np.where(other_low * other_high > 0, 1, np.nan)
            return _corners(np.divide, (low * sign, high * sign), operands[1])
        case Op.POW:
            even = (other_low == other_high) & (other_low % 2 == 0)
            base = np.where(even, _size(low, high)[0], np.where(low >= 0, low, np.nan))
            return _corners(np.power, (base, np.where(even, _size(low, high)[1], high)), operands[1])
    return free


def _size(low: NDArray, high: NDArray) -> Range:
    return np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)


def _corners(function: np.ufunc, first: Range, second: Range) -> Range:
    corners = [function(a, b) for a in first for b in second]
    return reduce(np.minimum, corners), reduce(np.maximum, corners)
