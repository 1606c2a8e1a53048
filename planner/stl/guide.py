"""Guidance from the rules themselves: what is lost, what is owed next, and how far away that is.

Robustness is a poor guide. It is the minimum over obligations that are not due yet, and it mixes
units. Here each predicate's margin is divided by how fast the signals can change it, so that every
distance is in seconds, and only the next open obligation counts.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.stl.automaton import State, Transition, is_obligation
from planner.stl.circuit import Wire
from planner.stl.formula import Formula
from planner.stl.lagging import Bounds
from planner.stl.netlist import MIN
from planner.stl.terms import Kind, Term
from planner.stl.wiring import Junction, Runs, Watched, Wiring

FAR_SECONDS = 1e4
"""No obligation counts as farther away than this."""
HALF_WAY_SECONDS = 60.0
"""An obligation that is this far away counts as half met."""
LONGEST_EXACT = 32
"""A window of more samples keeps its verdict and not its margin, so that states stay small."""
MOST_RIVALS = 8
"""At most so many states of one automaton help to tell stages apart."""
_NUDGE_SECONDS = 1e-3  # of a finite difference
_OBLIGATION = 2 * math.sqrt(FAR_SECONDS)  # outweighs any distance, so that one wire can carry both
_MARGIN, _ENDED = "the margin", "the end"  # inputs after the signals, by names that no signal can have


class Advice(NamedTuple):
    """How the rules stand. Each member is an array with a number for each trace."""

    lost: NDArray
    """The number of rules that no continuation can keep."""
    unmet: NDArray
    """The number of rules that are broken if the trace ends here."""
    to_do: NDArray
    """The obligations left. The next one counts less than 1, and less the nearer it is."""


class Standing(NamedTuple):
    """How R rules stand on a batch of traces, if each must be kept by some margin."""

    margins: NDArray
    """(batch, R): the robustness where the trace has ended, and elsewhere the most that it can still be."""
    distances: NDArray
    """(batch, R): the root of the seconds to the next obligation, summed over a rule's separate parts."""
    owed: NDArray
    """(batch,): the obligations left, in all rules that can still be kept."""
    stages: NDArray
    """(batch,): a number that is equal where the same obligations are left, and the same is remembered."""


class Guide:
    """Follows several rules on a batch of traces, in states (batch, S) that the caller keeps.

    `rules` are keyed by what a message should call them.
    `rates` names the signals, in the order of the samples, with how much each can change in a second.
    The guide's part of a state starts at `first_column`. A window of more than `longest_exact` samples
    keeps its verdict and not its margin.
    """

    def __init__(
        self,
        rules: Mapping[str, Formula],
        rates: Mapping[str, float],
        dt: float = 1.0,
        first_column: int = 0,
        longest_exact: float = LONGEST_EXACT,
    ) -> None:
        wiring = Wiring([*rates, _MARGIN, _ENDED], dt, first_column, longest_exact)
        watched = [wiring.watch(formula, name) for name, formula in rules.items()]
        circuit, progress = wiring.circuit, _Progress(wiring, rates)
        self._advising = circuit.reading(progress.advice(watched))
        self._robustness = circuit.reading([circuit.least(*map(wiring.robustness, watched))])
        self._advancing = circuit.advancing()
        self._standing = circuit.reading(_Progress(wiring, rates, circuit.inputs[_MARGIN]).standing(watched))
        self.initial = circuit.initial_state()
        """(size,): the guide's part of a state before the first sample."""

    def extend(self, states: NDArray, samples: NDArray, counts: NDArray, rows: NDArray) -> None:
        """Advance `rows` of `states` in place, over their first `counts` of `samples` (batch, T, signals)."""
        self._advancing.run(states, samples, counts, rows)

    def advise(self, states: NDArray, now: NDArray, rows: NDArray) -> Advice:
        """Where the rules stand in `rows` of `states`, with the signals at `now` (batch, signals)."""
        return Advice(*self._advising.run(states, now[:, np.newaxis], rows=rows)[:, 0].T)

    def stand(
        self, states: NDArray, now: NDArray, margins: NDArray, ended: NDArray, rows: NDArray | None = None
    ) -> Standing:
        """How each rule stands if it must be kept by `margins`. Some traces have `ended` (batch,)."""
        inputs = np.column_stack([now, margins, np.where(ended, -np.inf, np.inf)])
        outputs = self._standing.run(states, inputs[:, np.newaxis], rows=rows)[:, 0]
        return Standing(outputs[:, 2::2], outputs[:, 3::2], outputs[:, 0], outputs[:, 1])

    def robustness(self, states: NDArray, now: NDArray, rows: NDArray) -> NDArray:
        """The least robustness of the rules in `rows` of `states`, if the trace ends here."""
        return self._robustness.run(states, now[:, np.newaxis], rows=rows)[:, 0, 0]


class Condition:
    """A formula of the present sample alone, such as a goal, on samples laid out as for a `Guide`."""

    def __init__(self, formula: Formula, signals: Sequence[str]) -> None:
        wiring = Wiring(signals, 1.0)
        self._netlist = wiring.circuit.reading([wiring.value(wiring.terms.of(formula))])

    def first_sample(self, samples: NDArray, counts: NDArray, rows: NDArray) -> NDArray:
        """For `rows` of `samples` (batch, T, signals), where it first holds within `counts`, or -1."""
        margins = self._netlist.run(np.empty((len(samples), 0), np.float32), samples, counts, rows)
        holds = margins[:, :, 0] >= 0
        first = holds.argmax(axis=1)
        return np.where(holds[np.arange(len(rows)), first] & (first < counts[rows]), first, -1)

    def false_samples(self, samples: NDArray, counts: NDArray) -> NDArray:
        """(batch,): at how many of their first `counts` of `samples` (batch, T, signals) it does not hold."""
        margins = self._netlist.run(np.empty((len(samples), 0), np.float32), samples, counts)[:, :, 0]
        return ((margins < 0) & (np.arange(margins.shape[1]) < counts[:, np.newaxis])).sum(axis=1)


class _Progress:
    """Adds the wires that tell how far the rules have come.

    With a `margin`, a condition counts as holding only where its robustness is at least that.
    """

    def __init__(self, wiring: Wiring, rates: Mapping[str, float], margin: Wire | None = None) -> None:
        self._wiring, self._rates, self._margin = wiring, rates, margin
        self._circuit, self._terms = wiring.circuit, wiring.terms
        self._gaps: dict[Term, Wire] = {}

    def advice(self, rules: Sequence[Watched]) -> list[Wire]:
        """The members of an `Advice`."""
        circuit, wiring = self._circuit, self._wiring
        return [
            circuit.total(*(self._is_broken(wiring.highest(rule)) for rule in rules)),
            circuit.total(*(self._is_broken(wiring.robustness(rule)) for rule in rules)),
            circuit.total(*(self._choose(wiring.highest(rule), self._to_do(rule), 0) for rule in rules)),
        ]

    def standing(self, rules: Sequence[Watched]) -> list[Wire]:
        """The members of a `Standing`: what is owed, the stage, and then each rule's margin and distance."""
        circuit, wiring, by_rule, owed = self._circuit, self._wiring, [], []
        for rule in rules:
            final = circuit.most(wiring.robustness(rule), circuit.inputs[_ENDED])
            left, distance = (self._choose(wiring.highest(rule), wire, 0) for wire in self._work(rule))
            by_rule += [circuit.least(wiring.highest(rule), final), distance]
            owed.append(left)
        # The stage is a hash of whole numbers. No two sums of multiples of these logarithms are likely equal.
        counts = [circuit.least(self._work(runs)[0], FAR_SECONDS) for runs in _parts(rules)]
        counts += [self._is_broken(wire) for runs in _parts(rules) for wire in self._memory(runs)]
        stage = circuit.total(*(count * math.log(math.pi + index) for index, count in enumerate(counts)))
        return [circuit.total(*owed), stage, *by_rule]

    def _memory(self, watched: Watched) -> list[Wire]:
        """Robustnesses whose signs tell apart two pasts that leave equally many obligations."""
        if not isinstance(watched, Runs):
            return []
        fewest = watched.automaton.obligations
        alike = Counter(fewest.values())
        rivals = [weight for state, weight in watched.weights.items() if alike[fewest[state]] > 1]
        return [*map(self._wiring.value, _far_past(watched)), *rivals[:MOST_RIVALS]]

    def _work(self, watched: Watched) -> tuple[Wire, Wire]:
        """The fewest obligations left, and the distance to the next. Infinite if every run has failed."""
        circuit = self._circuit
        if isinstance(watched, Bounds):  # it knows no more than whether something is owed
            failed = -self._holds(watched.highest)
            return circuit.most(self._is_broken(watched.robustness), failed), circuit.most(0, failed)
        if isinstance(watched, Junction):
            lefts, distances = zip(*map(self._work, watched.parts), strict=True)
            combine = circuit.least if watched.any_of else circuit.total
            return combine(*lefts), combine(*distances)
        fewest, counts, weighed = watched.automaton.obligations, [], []
        for state, gap in self._next_gaps(watched).items():
            failed = -self._holds(watched.weights[state])
            counts.append(circuit.most(fewest[state], failed))
            weighed.append(circuit.most(circuit.total(fewest[state] * _OBLIGATION, gap.sqrt()), failed))
        left = circuit.least(*counts)
        # Where every run has failed this is inf - inf, and the gate turns that NaN into inf.
        distance = circuit.gate(MIN, circuit.least(*weighed) - left * _OBLIGATION, math.inf)
        # What a rule may ask to have happened is never owed, yet it is as well to make it happen.
        wishes = [self._gap(term) for term in _far_past(watched) if not term.dual]
        wishes += [self._preparation(term) for term in _guards(watched) if _opens_later(term)]
        return left, circuit.total(distance, *(wish.sqrt() for wish in wishes))

    def _to_do(self, watched: Watched) -> Wire:
        """The fewest obligations left, of which the next counts for less the nearer it is."""
        circuit = self._circuit
        if isinstance(watched, Bounds):
            return self._is_broken(watched.robustness) * 0.5
        if isinstance(watched, Junction):
            return (circuit.least if watched.any_of else circuit.total)(*map(self._to_do, watched.parts))
        by_state = []
        for state, gap in self._next_gaps(watched).items():
            count = watched.automaton.obligations[state]
            left = circuit.total(count - 1, gap / (gap + HALF_WAY_SECONDS)) if count else 0
            by_state.append(circuit.most(left, -self._holds(watched.weights[state])))
        return circuit.least(*by_state)

    def _next_gaps(self, runs: Runs) -> dict[State, Wire]:
        """The seconds to the next obligation, for a run in each state."""
        fewest, gaps = runs.automaton.obligations, dict[State, Wire | float]()
        ways_on: dict[State, list[Transition]] = {state: [] for state in runs.weights}
        for way in runs.automaton.transitions:
            if way.meets and fewest[way.target] + way.meets == fewest[way.source]:
                ways_on[way.source].append(way)
        for state, ways in ways_on.items():
            if ways:
                fewest_met = min(way.meets for way in ways)  # meeting several at once is never nearer
                gaps[state] = self._circuit.least(
                    *(self._gap(w.guard) for w in ways if w.meets == fewest_met)
                )
            else:  # nothing is owed, or no window is open yet
                samples = min((term.first for term in state if is_obligation(term)), default=0)
                gaps[state] = min(samples * self._terms.dt, FAR_SECONDS)
        return {state: self._circuit.wire(gap) for state, gap in gaps.items()}

    def _preparation(self, guard: Term) -> Wire:
        """The seconds to the `p` of `G[a,b] p` until its window opens, since `p` must hold by then."""
        [clock] = (operand for operand in guard.operands if operand.kind is Kind.CLOCK and operand.dual)
        asked = self._terms.junction(True, *(operand for operand in guard.operands if operand is not clock))
        is_open = (self._wiring.clock - (clock.first + 1)).sign()
        return self._choose(is_open, 0, self._gap(asked))

    def _gap(self, term: Term) -> Wire:
        """About how many seconds it would take to make `term` hold: 0 to FAR_SECONDS."""
        if term not in self._gaps:
            self._gaps[term] = self._circuit.least(self._circuit.most(self._seconds(term), 0), FAR_SECONDS)
        return self._gaps[term]

    def _seconds(self, term: Term) -> Wire:
        circuit, wiring, dt = self._circuit, self._wiring, self._terms.dt
        if term.kind is Kind.ALL:
            gaps = [self._gap(operand) for operand in term.operands]
            return circuit.least(*gaps) if term.dual else self._length(gaps)
        value = wiring.value(term)
        if term.predicate is not None:
            return -self._spare(value) / self._rate(term.predicate)
        if term.kind is Kind.CLOCK:
            samples = (term.last + 1 if term.dual else term.first) - wiring.clock  # until it holds
            wait = self._choose(samples.sign(), samples * dt, FAR_SECONDS)
        elif term.dual:  # a condition to hold: get there, then stay until the whole window has it
            missing = wiring.samples_missing(term)
            wait = self._gap(term.operands[1]) + missing * dt
        else:
            wait = self._gap(term.operands[1])
        return self._choose(value, 0, wait)

    def _rate(self, predicate: Formula) -> Wire:
        """How fast the predicate's robustness can change from here, by finite differences."""
        signals, arithmetic = self._circuit.inputs, self._wiring.arithmetic
        changes = []
        for name in filter(self._rates.get, sorted(predicate.signals)):  # a fixed one may be infinite
            nudged = signals[name] + self._rates[name] * _NUDGE_SECONDS
            changes.append(arithmetic(predicate, {**signals, name: nudged}) - arithmetic(predicate, signals))
        return self._length(changes) * (1 / _NUDGE_SECONDS)

    def _length(self, sides: list[Wire]) -> Wire:
        return self._circuit.total(*(side * side for side in sides)).sqrt()

    def _spare(self, robustness: Wire) -> Wire:
        """What is left of a robustness beyond the margin."""
        return robustness if self._margin is None else robustness - self._margin

    def _holds(self, robustness: Wire) -> Wire:
        """+inf where it holds, and -inf where not."""
        return self._spare(robustness).sign()

    def _is_broken(self, robustness: Wire) -> Wire:
        """0 where it holds, and 1 where not."""
        return 0.5 - self._spare(robustness).sign(0.5)

    def _choose(self, robustness: Wire, if_holds: Wire | float, otherwise: Wire | float) -> Wire:
        circuit, holds = self._circuit, self._holds(robustness)
        return circuit.most(circuit.least(if_holds, holds), circuit.least(otherwise, -holds))


def _parts(rules: Sequence[Watched]) -> list[Watched]:
    """The parts of the rules that are watched apart."""
    return [part for rule in rules for part in (_parts(rule.parts) if isinstance(rule, Junction) else [rule])]


def _guards(runs: Runs) -> list[Term]:
    """The automaton's guards, and all the terms in them."""
    seen, waiting = dict[Term, None](), [transition.guard for transition in runs.automaton.transitions]
    while waiting:
        if (term := waiting.pop()) not in seen:
            seen[term] = None
            waiting += term.operands
    return list(seen)


def _far_past(runs: Runs) -> list[Term]:
    """The terms in the automaton's guards that look far back."""
    return [term for term in _guards(runs) if term.kind is Kind.SINCE and term.last > LONGEST_EXACT]


def _opens_later(term: Term) -> bool:
    """Whether it says that the clock is outside a window which opens later, or else that something holds."""
    clocks = [operand for operand in term.operands if operand.kind is Kind.CLOCK and operand.dual]
    return term.kind is Kind.ALL and term.dual and len(clocks) == 1 and clocks[0].first > 0
