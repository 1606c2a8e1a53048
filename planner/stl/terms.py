"""Formulas in the normal form that monitors are built from.

Negation is pushed down to the predicates, windows are counted in samples, and every temporal
operator is an UNTIL, a SINCE or the dual of one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

from planner.stl.core import PAST, TEMPORAL, UNIVERSAL, Op
from planner.stl.formula import Formula


class Kind(Enum):
    PREDICATE = auto()
    CLOCK = auto()  # true where the sample's number lies in the window
    ALL = auto()  # its dual is "any"; with no operands they are true and false
    UNTIL = auto()  # its dual is "release", which holds if the trace ends first
    SINCE = auto()


@dataclass(frozen=True, eq=False)
class Term:
    """A formula in normal form. Only `Terms` makes them, so that equal terms are one object.

    A `dual` term with the operands (p, q) means the negation of the plain term with (not p, not q).
    """

    number: int
    kind: Kind
    dual: bool
    operands: tuple[Term, ...]
    first: int
    last: float
    """With `first`, the window in samples. It is infinite where the window has no end."""
    predicate: Formula | None
    looks_ahead: bool

    @property
    def is_timed(self) -> bool:
        """Whether its window reaches, or only opens, past the neighbouring sample."""
        return self.first > 1 or 1 < self.last < math.inf

    def __hash__(self) -> int:
        return self.number  # so that sets of terms have one order in every process


class Terms:
    """Makes terms, for traces of one sample every `dt` seconds."""

    def __init__(self, dt: float) -> None:
        self.dt = dt
        self._made: dict[tuple, Term] = {}
        self._negations: dict[Term, Term] = {}
        self.true, self.false = self._make(Kind.ALL, False), self._make(Kind.ALL, True)

    def of(self, formula: Formula) -> Term:
        """The normal form of `formula`."""
        op = formula.op
        if op is Op.NOT:
            return self.negation(self.of(formula.operands[0]))
        if op in (Op.AND, Op.OR):
            return self.junction(op is Op.OR, *map(self.of, formula.operands))
        if op in TEMPORAL:
            kind, dual = Kind.SINCE if op in PAST else Kind.UNTIL, op in UNIVERSAL
            *left, goal = map(self.of, formula.operands)
            first, last = formula.window(self.dt)
            holds = left[0] if left else self.truth(not dual)  # `F q` is `true U q`
            return self.temporal(kind, dual, holds, goal, first, math.inf if last is None else last)
        if op is Op.NUMBER and math.isinf(formula.number):
            return self.truth(formula.number > 0)
        return self._make(Kind.PREDICATE, False, predicate=formula)

    def truth(self, value: bool) -> Term:
        return self.true if value else self.false

    def clock(self, first: int, last: float, dual: bool = False) -> Term:
        if first == 0 and last == math.inf:
            return self.truth(not dual)
        return self._make(Kind.CLOCK, dual, (), first, last)

    def junction(self, dual: bool, *operands: Term) -> Term:
        """All of the operands, or with `dual` any of them."""
        if self.truth(dual) in operands:
            return self.truth(dual)
        kept = tuple(term for term in dict.fromkeys(operands) if term is not self.truth(not dual))
        return kept[0] if len(kept) == 1 else self._make(Kind.ALL, dual, kept)

    def temporal(self, kind: Kind, dual: bool, holds: Term, goal: Term, first: int, last: float) -> Term:
        if last < first:
            return self.truth(dual)
        if kind is Kind.SINCE and holds is goal is self.truth(not dual):
            return self.clock(first, math.inf, dual)  # it only asks whether the trace is that old
        return self._make(kind, dual, (holds, goal), first, last)

    def shifted(self, term: Term) -> Term | None:
        """What an UNTIL asks of the next sample, or a SINCE of the last. None if its window closes."""
        if term.last == 0:
            return None
        return self._make(term.kind, term.dual, term.operands, max(term.first - 1, 0), term.last - 1)

    def negation(self, term: Term) -> Term:
        if term not in self._negations:
            operands = tuple(map(self.negation, term.operands))
            self._negations[term] = self._make(
                term.kind, not term.dual, operands, term.first, term.last, term.predicate
            )
        return self._negations[term]

    def _make(
        self,
        kind: Kind,
        dual: bool,
        operands: tuple[Term, ...] = (),
        first: int = 0,
        last: float = math.inf,
        predicate: Formula | None = None,
    ) -> Term:
        key = kind, dual, operands, first, last, predicate
        if key not in self._made:
            looks_ahead = kind is Kind.UNTIL or any(term.looks_ahead for term in operands)
            self._made[key] = Term(len(self._made), *key, looks_ahead)
        return self._made[key]
