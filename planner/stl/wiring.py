"""Turn formulas into a circuit whose delays hold all that must be remembered of a growing trace.

A term that looks only at the present and the past has a value at each sample, which is one wire. A term that
looks ahead has none yet, so it is *watched*: by the runs of its automaton, or else by lagging behind it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from planner.errors import InputError
from planner.stl import netlist as gates
from planner.stl.automaton import Automaton, State, may_end, owed_in
from planner.stl.circuit import Circuit, TooLarge, Wire
from planner.stl.core import Op
from planner.stl.deadlines import looking_back
from planner.stl.formula import Formula
from planner.stl.lagging import Bounds, Lagging, can_lag, horizon
from planner.stl.netlist import Netlist
from planner.stl.terms import Kind, Term, Terms


@dataclass(frozen=True)
class Runs:
    """An automaton, and for each of its states the robustness of the best run that is there now."""

    automaton: Automaton
    weights: dict[State, Wire]


@dataclass(frozen=True)
class Junction:
    """All or any of several parts. Watching them apart avoids the product of their automata."""

    any_of: bool
    parts: tuple[Watched, ...]


Watched = Runs | Junction | Bounds


class Wiring:
    """One circuit over `signals`, shared by any number of formulas.

    No formula's wire is ever 0: a margin of 0 is `TIE` where the formula is true, and `-TIE` where it
    is false. So whoever reads a monitor may take `margin < 0` for "broken".

    An exact margin over a window needs a number for each of its samples. A window of more than
    `longest_exact` samples is counted instead, in one number: its value is then -inf or inf. Every
    robustness keeps its exact sign.
    """

    def __init__(
        self, signals: Sequence[str], dt: float, first_column: int = 0, longest_exact: float = math.inf
    ) -> None:
        self.circuit, self.terms = Circuit(signals, first_column), Terms(dt)
        self._longest_exact = longest_exact
        self._values: dict[Term, Wire] = {}
        self._before: dict[Term, Wire] = {}
        """The delays that hold terms' values at the last sample."""
        self._ages: dict[Term, Wire] = {}
        """The delays of the windows that are counted."""

    def watch(self, formula: Formula, name: str) -> Watched:
        """Add the delays that follow `formula` from the first sample."""
        try:
            return self._watch(self.terms.of(formula))
        except TooLarge as reason:
            raise InputError(f"{name} cannot be followed as a trace grows: {reason}") from None

    def robustness(self, watched: Watched) -> Wire:
        """The robustness if the trace ends here."""
        return self._best_run(watched, may_end, "robustness")

    def lowest(self, watched: Watched) -> Wire:
        """The least that the robustness can become. It is that of the best run which owes nothing."""
        return self._best_run(watched, lambda state: not owed_in(state), "lowest")

    def highest(self, watched: Watched) -> Wire:
        """The most that the robustness can become. It is that of the best run so far."""
        return self._best_run(watched, lambda state: True, "highest")

    def predicates(self) -> Netlist:
        """The gates that compute every predicate in use, which is where a NaN would arise."""
        return self.circuit.reading([wire for term, wire in self._values.items() if term.predicate])

    def value(self, term: Term) -> Wire:
        """The robustness, at this sample, of a term that does not look ahead."""
        if term not in self._values:
            self._values[term] = self._value(term)
        return self._values[term]

    def arithmetic(self, formula: Formula, signals: Mapping[str, Wire]) -> Wire:
        """A predicate's robustness, or an expression's value, with `signals` on the given wires."""
        circuit, op = self.circuit, formula.op
        if op is Op.NUMBER:
            return circuit.wire(formula.number)
        if op is Op.SIGNAL:
            return signals[formula.signal]
        operands = [self.arithmetic(operand, signals) for operand in formula.operands]
        if op in (Op.MIN, Op.MAX):
            return circuit.least(*operands) if op is Op.MIN else circuit.most(*operands)
        if op in (Op.GREATER, Op.EQUAL):
            difference = operands[0] - operands[1]
            return difference if op is Op.GREATER else -circuit.gate(gates.ABS, difference)
        if op is Op.POW and formula.operands[1] == Formula(Op.NUMBER, number=2):
            return operands[0] * operands[0]
        return circuit.gate(getattr(gates, op.name), *operands)  # each other operator has a gate of its name

    def samples_missing(self, term: Term) -> Wire:
        """For a dual SINCE, such as `H[0,5] p`: for how many samples after this one `p` must still hold."""
        self.value(term)
        if term.first:
            return self.circuit.wire(0)
        if term in self._ages:
            return self.circuit.most(term.last - self._ages[term], 0)
        return self.circuit.total(*(0.5 - earlier.sign(0.5) for earlier in self._history(term)))

    def _history(self, term: Term) -> list[Wire]:
        """For a dual SINCE, the values at the last sample of its ever shorter windows, longest first."""
        shorter: list[Term] = []
        earlier = self.terms.shifted(term)
        while earlier is not None and earlier not in shorter[-1:]:
            shorter.append(earlier)
            if earlier not in self._before:
                self._before[earlier] = self.circuit.delay(math.inf)
            earlier = self.terms.shifted(earlier)
        # A loop rather than recursion, since a window may be thousands of samples long.
        for earlier in shorter:
            self.circuit.feed(self._before[earlier], self._since(earlier))
        return [self._before[earlier] for earlier in shorter]

    @cached_property
    def clock(self) -> Wire:
        """The number of samples before this one."""
        clock = self.circuit.delay(0)
        self.circuit.feed(clock, clock + 1)
        return clock

    def _value(self, term: Term) -> Wire:
        circuit = self.circuit
        if term.kind is Kind.ALL:
            return (circuit.most if term.dual else circuit.least)(*map(self.value, term.operands))
        if term.kind is Kind.SINCE and term.dual:
            if (term.first if term.last == math.inf else term.last - term.first) > self._longest_exact:
                return self._counted(term)
            self._history(term)
            return self._since(term)
        if term.dual or term.kind is Kind.SINCE:  # so that a term and its negation share their delays
            return -self.value(self.terms.negation(term))
        if term.predicate is not None:
            return self._predicate(term.predicate)
        return circuit.least(self.clock - term.first, term.last - self.clock).sign()

    def _predicate(self, predicate: Formula) -> Wire:
        sides = predicate.operands if predicate.op is Op.GREATER else (predicate, Formula(Op.NUMBER))
        comparison = gates.AT_LEAST if predicate.holds_at_zero else gates.ABOVE
        return self.circuit.gate(comparison, *(self.arithmetic(side, self.circuit.inputs) for side in sides))

    def _since(self, term: Term) -> Wire:
        """One step of a dual SINCE's recursion, from the value of its shifted self a sample ago."""
        releases, holds = map(self.value, term.operands)
        shifted = self.terms.shifted(term)
        if shifted is None:
            return holds
        earlier = self.circuit.most(releases, self._before[shifted])
        return earlier if term.first else self.circuit.least(holds, earlier)

    def _counted(self, term: Term) -> Wire:
        """The sign of a dual SINCE with a long window, from one number in place of one for each sample."""
        terms, (releases, holds) = self.terms, term.operands
        if term.first and term.last < math.inf:
            recent = terms.temporal(Kind.SINCE, True, releases, holds, 0, term.last - term.first)
            return self.value(terms.temporal(Kind.SINCE, True, releases, recent, term.first, term.first))
        # The term is broken by a sample at which `holds` failed, unless `releases` has held since. A delay
        # keeps the age of the latest such sample or, where the window has no end, that of the earliest.
        circuit, has_end = self.circuit, term.last < math.inf
        released, held = self.value(releases).sign(), self.value(holds).sign()
        before = self._ages[term] = circuit.delay(math.inf if has_end else -math.inf)
        if has_end:
            age = circuit.least(circuit.most(held, 0), circuit.most(released, before + 1))
        else:
            age = circuit.most(circuit.least(-held, 0), circuit.least(-released, before + 1))
        circuit.feed(before, age)
        is_in_window = term.last - age if has_end else age - term.first
        return -is_in_window.sign()

    def _watch(self, term: Term) -> Watched:
        if term.kind is Kind.ALL and term.looks_ahead:
            return Junction(term.dual, tuple(map(self._watch, term.operands)))
        untimed = looking_back(self.terms, term)
        if not can_lag(term):
            return self._runs(Automaton(self.terms, untimed))
        try:  # An automaton says more of what is owed, so it is worth a few times the memory.
            automaton = Automaton(self.terms, untimed, 3 * int(horizon(term.operands[1])) + 32)
        except TooLarge:
            return Lagging(self.circuit, self.terms, self.value, term).bounds()
        return self._runs(automaton)

    def _runs(self, automaton: Automaton) -> Runs:
        circuit = self.circuit
        weights = {
            state: circuit.delay(math.inf if state == automaton.start else -math.inf)
            for state in automaton.obligations
        }
        arriving: dict[State, list[Wire]] = {state: [] for state in weights}
        for source, target, guard, _ in automaton.transitions:
            arriving[target].append(circuit.least(weights[source], self.value(guard)))
        for state, weight in weights.items():
            circuit.feed(weight, circuit.most(*arriving[state]))
        return Runs(automaton, weights)

    def _best_run(self, watched: Watched, counts: Callable[[State], bool], bound: str) -> Wire:
        if isinstance(watched, Bounds):
            return getattr(watched, bound)
        if isinstance(watched, Runs):
            return self.circuit.most(*(weight for state, weight in watched.weights.items() if counts(state)))
        combine = self.circuit.most if watched.any_of else self.circuit.least
        return combine(*(self._best_run(part, counts, bound) for part in watched.parts))
