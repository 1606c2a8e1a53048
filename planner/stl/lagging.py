"""Follow `G` or `F` over windows that no small automaton can, by keeping the last samples.

If the operand looks at most `h` samples ahead, its value `h` samples ago is settled, and joins a running
extreme. The samples since then are scored whenever the monitor is read. Memory and time grow with the
sum of the windows.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise

from planner.stl.circuit import Circuit, Wire
from planner.stl.terms import Kind, Term, Terms

Row = list[Wire]
"""A term's values at the kept samples, oldest first."""

Join = Callable[..., Wire]


@dataclass(frozen=True)
class Bounds:
    """A rule's robustness if the trace ends here, and the least and the most that it may yet be."""

    robustness: Wire
    lowest: Wire
    highest: Wire


def can_lag(term: Term) -> bool:
    """Whether it is a `G` or an `F` whose operand looks only so far ahead."""
    if term.kind is not Kind.UNTIL:
        return False
    holds, goal = term.operands
    is_g_or_f = holds.kind is Kind.ALL and holds.dual == term.dual and not holds.operands
    return is_g_or_f and horizon(goal) < math.inf


def horizon(term: Term) -> float:
    """How many samples ahead the term can look."""
    if not term.looks_ahead:
        return 0
    if term.kind is Kind.SINCE:
        return math.inf
    return max(map(horizon, term.operands)) + (term.last if term.kind is Kind.UNTIL else 0)


class Lagging:
    """Follows one `term`. `value` gives the wire of any term that does not look ahead."""

    def __init__(self, circuit: Circuit, terms: Terms, value: Callable[[Term], Wire], term: Term) -> None:
        self._circuit, self._terms, self._value, self._term = circuit, terms, value, term
        self._samples = int(horizon(term.operands[1])) + 1
        self._kept: dict[Term, Row] = {}

    def bounds(self) -> Bounds:
        circuit, terms, term = self._circuit, self._terms, self._term
        meet, join = self._joins(term)
        # Between samples, the clock is 1 past the latest.
        ages = range(self._samples, 0, -1)
        inside = [self._value(terms.clock(term.first + age, term.last + age, term.dual)) for age in ages]
        more_to_come = self._value(terms.clock(0, term.last, term.dual))

        def scored(beyond: float | None) -> Row:
            return list(map(meet, inside, self._row(term.operands[1], beyond)))

        settled = circuit.delay(math.inf if term.dual else -math.inf)
        circuit.feed(settled, join(settled, scored(None)[0]))
        lowest, highest = (
            join(settled, *scored(beyond), meet(more_to_come, beyond)) for beyond in (-math.inf, math.inf)
        )
        return Bounds(join(settled, *scored(None)), lowest, highest)

    def _row(self, term: Term, beyond: float | None) -> Row:
        """Every term has the value `beyond` after the last sample. With None, the trace ends there."""
        if not term.looks_ahead:
            return self._recent(term)
        meet, join = self._joins(term)
        rows = [self._row(operand, beyond) for operand in term.operands]
        if term.kind is Kind.ALL:
            return list(map(meet, *rows))

        first, last, cut = term.first, int(term.last), math.inf if term.dual else -math.inf
        after_the_end = [self._circuit.wire(cut if beyond is None else beyond)] * last
        holds, goal = (row + after_the_end for row in rows)
        row = _sliding(join, goal[first:], last - first + 1)[: self._samples]
        if term.operands[0] is self._terms.truth(not term.dual):
            return row
        # As on a whole trace: it holds up to the window, and from there up to some goal.
        unbounded = [goal[-1]]
        for held, met in zip(holds[-2::-1], goal[-2::-1], strict=True):
            unbounded.append(join(met, meet(held, unbounded[-1])))
        row = list(map(meet, row, unbounded[::-1][first:]))
        return list(map(meet, row, _sliding(meet, holds, first))) if first else row

    def _recent(self, term: Term) -> Row:
        """The kept values of a term that does not look ahead: a chain of delays."""
        if term.kind is Kind.ALL and not term.operands:
            return [self._value(term)] * self._samples
        if term not in self._kept:
            self._kept[term] = [self._circuit.delay(0) for _ in range(self._samples)]
            for older, newer in pairwise([*self._kept[term], self._value(term)]):
                self._circuit.feed(older, newer)
        return self._kept[term]

    def _joins(self, term: Term) -> tuple[Join, Join]:
        """The term's `and` and `or`, which change places in a dual."""
        least, most = self._circuit.least, self._circuit.most
        return (most, least) if term.dual else (least, most)


def _sliding(join: Join, row: Row, width: int) -> Row:
    """`join` of each full window of `row`, with three gates a sample, as in `machine.eventually`."""
    blocks = [row[start : start + width] for start in range(0, len(row), width)]
    heads = [wire for block in blocks for wire in accumulate(block, join)]
    tails = [wire for block in blocks for wire in reversed(list(accumulate(reversed(block), join)))]
    return list(map(join, tails, heads[width - 1 :]))
