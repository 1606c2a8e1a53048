"""Wire formulas into a circuit whose delays are all that a growing trace needs to remember."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from planner.errors import InputError
from planner.stl import netlist as gates
from planner.stl.automaton import Automaton, State, may_end, owed_in
from planner.stl.circuit import Circuit, TooLarge, Wire
from planner.stl.formula import Formula, Op
from planner.stl.netlist import Netlist
from planner.stl.terms import Kind, Term, Terms

_GATES = {
    Op.NEGATE: gates.NEGATE,
    Op.ADD: gates.ADD,
    Op.SUBTRACT: gates.SUBTRACT,
    Op.MULTIPLY: gates.MULTIPLY,
    Op.DIVIDE: gates.DIVIDE,
    Op.ABS: gates.ABS,
    Op.SQRT: gates.SQRT,
    Op.EXP: gates.EXP,
    Op.POW: gates.POW,
    Op.GREATER: gates.SUBTRACT,
}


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


Watched = Runs | Junction


class Wiring:
    """One circuit over `signals`, shared by any number of formulas."""

    def __init__(self, signals: Sequence[str], dt: float, first_column: int = 0) -> None:
        self.circuit, self.terms = Circuit(signals, first_column), Terms(dt)
        self._values: dict[Term, Wire] = {}
        self._before: dict[Term, Wire] = {}

    def watch(self, formula: Formula, name: str) -> Watched:
        """Add the delays that follow `formula` from the first sample."""
        try:
            return self._watch(self.terms.of(formula))
        except TooLarge as reason:
            raise InputError(f"{name} cannot be followed as a trace grows: {reason}") from None

    def robustness(self, watched: Watched) -> Wire:
        """The robustness if the trace ends here."""
        return self._best_run(watched, may_end)

    def lowest(self, watched: Watched) -> Wire:
        """No continuation gives less: the best run that owes nothing."""
        return self._best_run(watched, lambda state: not owed_in(state))

    def highest(self, watched: Watched) -> Wire:
        """No continuation gives more: the best run so far."""
        return self._best_run(watched, lambda state: True)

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
            return circuit.constant(formula.number)
        if op is Op.SIGNAL:
            return signals[formula.signal]
        operands = [self.arithmetic(operand, signals) for operand in formula.operands]
        if op in (Op.MIN, Op.MAX):
            return circuit.least(*operands) if op is Op.MIN else circuit.most(*operands)
        if op is Op.EQUAL:
            return circuit.gate(
                gates.NEGATE, circuit.gate(gates.ABS, circuit.gate(gates.SUBTRACT, *operands))
            )
        if op is Op.POW and formula.operands[1] == Formula(Op.NUMBER, number=2):
            return circuit.gate(gates.MULTIPLY, operands[0], operands[0])
        return circuit.gate(_GATES[op], *operands)

    def history(self, term: Term) -> list[Wire]:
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
        self.circuit.feed(clock, self.circuit.total(clock, self.circuit.constant(1)))
        return clock

    def _value(self, term: Term) -> Wire:
        circuit = self.circuit
        if term.kind is Kind.ALL:
            return (circuit.most if term.dual else circuit.least)(*map(self.value, term.operands))
        if term.kind is Kind.SINCE and term.dual:
            self.history(term)
            return self._since(term)
        if term.dual or term.kind is Kind.SINCE:  # so that a term and its negation share their delays
            return circuit.gate(gates.NEGATE, self.value(self.terms.negation(term)))
        if term.predicate is not None:
            return self.arithmetic(term.predicate, circuit.inputs)
        opened = circuit.gate(gates.SUBTRACT, self.clock, circuit.constant(term.first))
        unclosed = circuit.gate(gates.SUBTRACT, circuit.constant(term.last), self.clock)
        return circuit.gate(gates.IF_HOLDS, circuit.least(opened, unclosed), circuit.constant(math.inf))

    def _since(self, term: Term) -> Wire:
        """One step of a dual SINCE's recursion, from the value of its shifted self a sample ago."""
        releases, holds = map(self.value, term.operands)
        shifted = self.terms.shifted(term)
        if shifted is None:
            return holds
        earlier = self.circuit.most(releases, self._before[shifted])
        return earlier if term.first else self.circuit.least(holds, earlier)

    def _watch(self, term: Term) -> Watched:
        if term.kind is Kind.ALL and term.looks_ahead:
            return Junction(term.dual, tuple(map(self._watch, term.operands)))
        circuit, automaton = self.circuit, Automaton(self.terms, term)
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

    def _best_run(self, watched: Watched, counts: Callable[[State], bool]) -> Wire:
        if isinstance(watched, Runs):
            return self.circuit.most(*(weight for state, weight in watched.weights.items() if counts(state)))
        combine = self.circuit.most if watched.any_of else self.circuit.least
        return combine(*(self._best_run(part, counts) for part in watched.parts))
