"""Trade a rule's inner future windows for checks on the past, which changes no robustness.

An automaton needs a state for each sample of a window, and for each combination where several are
open. But `G(p -> F[0,300] q)` is `G(p -> (not overdue) U q)`, where `overdue` only looks back: some `p`
has gone 300 samples without a `q`. That automaton has two states, whatever the window.

Everything here is written for a rule that needs *some* moment to be right. `G` is its negation.
"""

import math

from planner.stl.terms import Kind, Term, Terms


def looking_back(terms: Terms, term: Term) -> Term:
    """A term that equals `term` at the first sample, with as few inner future windows as may be."""
    if term.kind is not Kind.UNTIL or term.operands[0].looks_ahead:
        return term
    if term.dual:
        return terms.negation(looking_back(terms, terms.negation(term)))
    holds, goal = term.operands
    held_before = terms.true
    if holds is not terms.true:
        always = terms.temporal(Kind.SINCE, True, terms.false, holds, 0, math.inf)
        held_before = terms.temporal(Kind.SINCE, True, terms.false, always, 1, 1)
    asked = terms.junction(False, terms.clock(term.first, term.last), held_before)
    goal = _Trade(terms).untimed(goal, asked)
    return terms.temporal(Kind.UNTIL, False, holds, goal, term.first, term.last)


class _Trade:
    """Rewrites terms so that their future operators have no windows.

    Each method takes `asked`, which is true at the samples where the term in hand would settle the rule.
    Any one of those samples will do. So the new term need only check that one lies far enough in the past.
    """

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._at_end = terms.temporal(Kind.UNTIL, True, terms.false, terms.false, 1, 1)

    def untimed(self, term: Term, asked: Term) -> Term:
        if not term.looks_ahead or term.kind is Kind.SINCE:
            return term
        if term.kind is Kind.UNTIL:
            return self._release(term, asked) if term.dual else self._until(term, asked)
        if term.dual:
            return self._any(*(self.untimed(operand, asked) for operand in term.operands))
        ahead, *more = (operand for operand in term.operands if operand.looks_ahead)
        if more:  # their windows must be timed from one and the same sample
            return term
        present = [operand for operand in term.operands if operand is not ahead]
        return self._all(*present, self.untimed(ahead, self._all(asked, *present)))

    def _until(self, term: Term, asked: Term) -> Term:
        (holds, goal), first, last = term.operands, term.first, term.last
        if holds.looks_ahead:
            return term
        set_out = self._all(asked, holds)
        if holds is self._terms.true:
            in_window = self._once(asked, first, last)
        else:
            held = self._since(holds, set_out, max(first - 1, 0), last - 1)
            in_window = self._any(self._terms.false if first else asked, self._once(held, 1, 1))
        goal = self.untimed(goal, in_window)
        if not term.is_timed:
            return self._terms.temporal(Kind.UNTIL, False, holds, goal, first, last)
        still_open = holds if last == math.inf else self._since(holds, set_out, 0, last - 1)
        return self._ahead(False, still_open, self._all(in_window, goal) if first else goal)

    def _release(self, term: Term, asked: Term) -> Term:
        terms, (releases, holds), first, last = self._terms, term.operands, term.first, term.last
        if not term.is_timed:
            return term
        if first:  # released, or cut off, before the window opens; or else kept from there
            spared = self._eventually(self._any(releases, self._at_end), 0, first - 1)
            opened = terms.temporal(Kind.UNTIL, True, releases, holds, 0, last - first)
            return self.untimed(self._any(spared, self._eventually(opened, first, first)), asked)
        if not holds.looks_ahead:
            long_enough = self._since(holds, self._all(asked, holds), int(last), math.inf)
            return self._ahead(True, self._any(releases, long_enough), holds)
        if releases is terms.false and self._is_deadline(holds):
            return self._recurring(holds.operands[1], int(last), int(holds.last), asked)
        return term

    def _recurring(self, event: Term, span: int, gap: int, asked: Term) -> Term:
        """`G[0,span] F[0,gap] event`: no longer gap, up to an event after the span or at the very end."""
        recent = self._once(event, 0, gap)
        first_gap_passed = self._all(recent, self._once(asked, gap, gap))

        def gapless_for(samples: int) -> Term:
            since_then = self._since(recent, first_gap_passed, max(samples - gap, 0), math.inf)
            return self._any(self._once(asked, samples, gap - 1), since_then)

        done = self._any(gapless_for(span), self._all(gapless_for(0), self._at_end))
        return self._ahead(False, gapless_for(0), self._all(event, done))

    def _is_deadline(self, term: Term) -> bool:
        if term.kind is not Kind.UNTIL or term.dual or term.first or term.last == math.inf:
            return False
        return term.operands[0] is self._terms.true and not term.operands[1].looks_ahead

    def _all(self, *operands: Term) -> Term:
        return self._terms.junction(False, *operands)

    def _any(self, *operands: Term) -> Term:
        return self._terms.junction(True, *operands)

    def _ahead(self, dual: bool, holds: Term, goal: Term) -> Term:
        return self._terms.temporal(Kind.UNTIL, dual, holds, goal, 0, math.inf)

    def _eventually(self, goal: Term, first: int, last: float) -> Term:
        return self._terms.temporal(Kind.UNTIL, False, self._terms.true, goal, first, last)

    def _since(self, holds: Term, goal: Term, first: int, last: float) -> Term:
        return self._terms.temporal(Kind.SINCE, False, holds, goal, first, last)

    def _once(self, goal: Term, first: int, last: float) -> Term:
        if goal.kind is Kind.CLOCK and not goal.dual and first <= last:
            return self._terms.clock(goal.first + first, goal.last + last)
        return self._since(self._terms.true, goal, first, last)
