"""How far whole traces fall short of some rules, as a sum that a local search can lower.

Robustness is the single worst miss, so it is blind to progress on all the others. Here `and` and `G` add
their misses up, while `or`, `F` and `U` take the choice that misses least. The sum is 0 just where every
rule is kept. Formulas are first put in a normal form, so equivalent spellings mostly get the same sum.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.stl.circuit import Wire
from planner.stl.core import Op
from planner.stl.formula import Formula
from planner.stl.terms import Kind, Term
from planner.stl.wiring import Wiring

HOPELESS = 1e12
"""The shortfall of a rule that no values could keep, as when the trace ends before a window opens."""
FREE = -1
"""In a schedule, a visit that may be made at any sample."""


class _Node(NamedTuple):
    term: Term
    operands: tuple[int, ...]
    """Their places among the nodes."""
    everywhere: bool
    """Whether its value is needed at every sample, and not only at the first."""
    condition: int
    """Its place among the conditions, or -1 if it is not one."""


class Shortfall:
    """The shortfall of traces from some rules.

    The rules have C *conditions*. Each is one of their comparisons, turned so that its rule wants it to hold.
    They have V *visits*. Each is an `F` or a `U` that lies in no other temporal operator, and so is due once.
    A *schedule* (V,) gives the sample at which each visit is to be made, or FREE for the best one.
    """

    def __init__(self, rules: Sequence[Formula], signals: Sequence[str], dt: float) -> None:
        wiring = Wiring(signals, dt)
        self._nodes: list[_Node] = []
        self._roots, wires, owners = list[int](), list[Wire](), list[int]()

        def add(term: Term, everywhere: bool, known: dict[tuple[Term, bool], int]) -> int:
            if (term, everywhere) not in known:
                below = everywhere or term.kind is not Kind.ALL
                operands = tuple(add(operand, below, known) for operand in term.operands)
                self._nodes.append(_Node(term, operands, everywhere, len(wires) if term.predicate else -1))
                known[term, everywhere] = len(self._nodes) - 1
                if term.predicate:
                    wires.append(wiring.value(term))
                    owners.append(len(self._roots))
            return known[term, everywhere]

        for rule in rules:
            self._roots.append(add(wiring.terms.of(_without_kinks(rule)), False, {}))
        self._netlist = wiring.circuit.reading(wires)
        self.rules = np.array(owners, int)
        """(C,): the rule that each condition belongs to."""
        self.visits = [
            index
            for index, (term, _, everywhere, _) in enumerate(self._nodes)
            if term.kind is Kind.UNTIL and not (term.dual or everywhere)
        ]
        """(V,): their places among the nodes."""

    def conditions(self, samples: NDArray) -> NDArray:
        """The robustness (..., C) of each condition, for `samples` (..., signals)."""
        flat = np.ascontiguousarray(samples, float).reshape(-1, 1, samples.shape[-1])
        margins = self._netlist.run(np.empty((len(flat), 0)), flat)
        return margins.reshape(*samples.shape[:-1], len(self.rules))

    def total(self, misses: NDArray, lengths: NDArray, schedules: NDArray | None) -> NDArray:
        """The shortfall (batch,) of traces with `lengths` (batch,) samples and `schedules` (batch, V).

        `misses` (batch, T, C) are what each condition would cost at each sample: 0 where it holds.
        """
        values, _ = self._evaluate(misses, lengths, schedules)
        return sum((np.minimum(values[root][:, 0], HOPELESS) for root in self._roots), np.zeros(len(misses)))

    def counts(self, misses: NDArray, lengths: NDArray, schedules: NDArray | None) -> NDArray:
        """How many times (batch, T, C) each of the `misses` is counted in the `total`."""
        values, choices = self._evaluate(misses, lengths, schedules)
        counts, needs = np.zeros(misses.shape), np.zeros((len(self._nodes), *misses.shape[:2]))
        for root in self._roots:
            needs[root, :, 0] = values[root][:, 0] < HOPELESS
        for index in reversed(range(len(self._nodes))):
            (term, operands, _, condition), need = self._nodes[index], needs[index]
            if condition >= 0:
                counts[..., condition] = need
            elif term.kind is Kind.ALL:
                for place, operand in enumerate(operands):
                    needs[operand] += need * (choices[index] == place) if term.dual else need
            elif term.kind is not Kind.CLOCK:
                holds, goal = (needs[operand] for operand in operands)
                _pass_down(need, choices[index], lengths, *_window(term), holds, goal)
        return counts

    def best_schedule(self, misses: NDArray, length: NDArray) -> tuple[NDArray, NDArray]:
        """For one trace, the schedule (V,) that misses least, and the shortfall (V,) of each visit."""
        values, choices = self._evaluate(misses, length, None)
        times, shortfalls = ([each[visit][0, 0] for visit in self.visits] for each in (choices, values))
        return np.array(times, int), np.minimum(shortfalls, HOPELESS)

    def _evaluate(
        self, misses: NDArray, lengths: NDArray, schedules: NDArray | None
    ) -> tuple[list[NDArray], dict[int, NDArray]]:
        """Each node's shortfall (batch, T), and which operand or sample it chose, if it has a choice."""
        by_condition, shape = np.ascontiguousarray(misses.transpose(2, 0, 1)), misses.shape[:2]
        values: list[NDArray] = []
        choices: dict[int, NDArray] = {}
        due = {} if schedules is None else dict(zip(self.visits, schedules.T.copy(), strict=True))
        free = np.full(len(misses), FREE)
        for index, (term, operands, everywhere, condition) in enumerate(self._nodes):
            parts = [values[operand] for operand in operands]
            if condition >= 0:
                value = by_condition[condition]
            elif term.kind is Kind.CLOCK:  # nothing can mend it where it fails
                samples = np.broadcast_to(np.arange(shape[1]), shape)
                value = np.where(((term.first <= samples) & (samples <= term.last)) != term.dual, 0, np.inf)
            elif term.kind is Kind.ALL and not term.dual:
                value = sum(parts, np.zeros(shape))
            elif term.kind is Kind.ALL:
                value, choices[index] = np.full(shape, np.inf), np.zeros(shape, int)
                for place, part in enumerate(parts):
                    choices[index][part < value] = place
                    value = np.minimum(value, part)
            else:
                value, choices[index] = np.zeros(shape), np.zeros(shape, int)
                times = due.get(index, free)
                _choose(*parts, lengths, times, *_window(term), everywhere, value, choices[index])
            values.append(value)
        return values, choices


def _without_kinks(formula: Formula) -> Formula:
    """The same robustness, with `abs`, `min`, `max` and `==` at the top of a comparison written as logic.

    A local search then sees both walls of a corridor at once.
    """
    if formula.op is Op.EQUAL:
        sides = (Formula(Op.GREATER, formula.operands[::way], or_equal=True) for way in (1, -1))
        return _without_kinks(Formula(Op.AND, tuple(sides)))
    if formula.op is not Op.GREATER:
        return replace(formula, operands=tuple(map(_without_kinks, formula.operands)))
    for side, operand in enumerate(formula.operands):
        if operand.op is Op.ABS:
            operand = Formula(Op.MAX, (*operand.operands, Formula(Op.NEGATE, operand.operands)))
        if operand.op in (Op.MIN, Op.MAX):
            other = formula.operands[1 - side]
            pairs = [(other, each) if side else (each, other) for each in operand.operands]
            parts = (replace(formula, operands=pair) for pair in pairs)
            needs_all = operand.op is (Op.MAX if side else Op.MIN)
            return _without_kinks(Formula(Op.AND if needs_all else Op.OR, tuple(parts)))
    return formula


def _window(term: Term) -> tuple[int, int, int, bool]:
    """The first and last offset of a temporal term, the direction in which it looks, and if it is a dual."""
    return term.first, int(min(term.last, 2**60)), 1 if term.kind is Kind.UNTIL else -1, term.dual


@compiled
def _choose(
    holds: NDArray,
    goal: NDArray,
    lengths: NDArray,
    due: NDArray,
    first: int,
    last: int,
    direction: int,
    dual: bool,
    everywhere: bool,
    values: NDArray,
    choices: NDArray,
) -> None:
    """The least shortfall of an until or a release at each sample, and the offset at which it is settled.

    An until pays for `holds` on the way and for its `goal` at the chosen offset. A release pays for its
    `goal` on the way, and for `holds` at the chosen offset, or is never released and chooses -1.
    Unless it is FREE, an until takes the offset that is nearest to its `due` (batch,) of those it can.
    """
    for row in range(len(lengths)):
        for now in range(lengths[row] if everywhere else 1):
            paid, best, choice = 0.0, np.inf, -1
            for offset in range(min(last, lengths[row] - 1 - now if direction > 0 else now) + 1):
                sample = now + direction * offset
                if dual:
                    paid += goal[row, sample] if offset >= first else 0.0
                    if paid + holds[row, sample] < best:
                        best, choice = paid + holds[row, sample], offset
                else:
                    # Of equal misses the latest is taken, since there is most time to mend it.
                    price = paid + goal[row, sample]
                    if offset >= first and (price <= best or (offset <= due[row] and price < np.inf)):
                        best, choice = price, offset
                    paid += holds[row, sample]
                if offset >= due[row] and (paid >= best or (due[row] != FREE and best < np.inf)):
                    break
            if dual and paid < best:
                best, choice = paid, -1
            values[row, now], choices[row, now] = best, choice


@compiled
def _pass_down(
    needs: NDArray,
    choices: NDArray,
    lengths: NDArray,
    first: int,
    last: int,
    direction: int,
    dual: bool,
    holds: NDArray,
    goal: NDArray,
) -> None:
    """Add how often a temporal term is needed to the samples of the operands that `_choose` paid for."""
    for row in range(len(lengths)):
        for now in range(lengths[row]):
            need, choice = needs[row, now], choices[row, now]
            if need == 0:
                continue
            if dual:
                end = min(last, lengths[row] - 1 - now if direction > 0 else now)
                for offset in range(first, (choice if choice >= 0 else end) + 1):
                    goal[row, now + direction * offset] += need
                if choice >= 0:
                    holds[row, now + direction * choice] += need
            elif choice >= 0:
                goal[row, now + direction * choice] += need
                for offset in range(choice):
                    holds[row, now + direction * offset] += need
