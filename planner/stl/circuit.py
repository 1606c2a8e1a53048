"""Build a circuit of arithmetic gates and one-sample delays, and turn it into a `Netlist` that runs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count

import numpy as np
from numpy.typing import NDArray

from planner.stl import netlist as gates
from planner.stl.netlist import Netlist

MOST_DELAYS = 4096
MOST_GATES = 200_000


class TooLarge(Exception):
    """A monitor would be past a limit of size. The message says which."""


@dataclass(slots=True, eq=False)
class Wire:
    """Carries one number at each sample. Arithmetic on wires adds gates to their circuit."""

    circuit: Circuit
    index: int

    def __add__(self, other: Wire | float) -> Wire:
        return self.circuit.gate(gates.ADD, self, other)

    def __sub__(self, other: Wire | float) -> Wire:
        return self.circuit.gate(gates.SUBTRACT, self, other)

    def __rsub__(self, other: float) -> Wire:
        return self.circuit.gate(gates.SUBTRACT, other, self)

    def __mul__(self, other: Wire | float) -> Wire:
        return self.circuit.gate(gates.MULTIPLY, self, other)

    def __truediv__(self, other: Wire | float) -> Wire:
        return self.circuit.gate(gates.DIVIDE, self, other)

    def __neg__(self) -> Wire:
        return self.circuit.gate(gates.NEGATE, self)

    def sqrt(self) -> Wire:
        return self.circuit.gate(gates.SQRT, self)

    def sign(self, size: float = math.inf) -> Wire:
        """`size` where this is at least 0, and else `-size`. With infinity, `least` and `most` are logic."""
        return self.circuit.gate(gates.IF_HOLDS, self, size)


class Circuit:
    """A circuit being built. Equal gates are shared. A state holds the delays from `first_column` on."""

    def __init__(self, inputs: Sequence[str], first_column: int = 0) -> None:
        self._first_column, self._wires = first_column, 0
        self.inputs = {name: self._new_wire() for name in inputs}
        self._constants: dict[float, Wire] = {}
        self._gates: dict[tuple[int, int, int], Wire] = {}
        """By the operation, and the indices of its two operands."""
        self._initial: dict[Wire, float] = {}
        self._feeds: dict[Wire, Wire] = {}

    def wire(self, value: Wire | float) -> Wire:
        """A wire as it is, or a constant one for a number."""
        if isinstance(value, Wire):
            return value
        if value not in self._constants:
            self._constants[value] = self._new_wire()
        return self._constants[value]

    def gate(self, op: int, a: Wire | float, b: Wire | float | None = None) -> Wire:
        key = op, self.wire(a).index, self.wire(a if b is None else b).index
        if key not in self._gates:
            if len(self._gates) == MOST_GATES:
                raise TooLarge(f"it needs more than {MOST_GATES:,} operations a sample")
            self._gates[key] = self._new_wire()
        return self._gates[key]

    def least(self, *values: Wire | float) -> Wire:
        return self._fold(gates.MIN, values, math.inf)

    def most(self, *values: Wire | float) -> Wire:
        return self._fold(gates.MAX, values, -math.inf)

    def total(self, *values: Wire | float) -> Wire:
        return self._fold(gates.ADD, values, 0.0)

    def delay(self, initial: float) -> Wire:
        """A wire that holds `initial`, and then what it was fed at the sample before."""
        if len(self._initial) == MOST_DELAYS:
            raise TooLarge(f"it must remember more than {MOST_DELAYS:,} numbers")
        self._initial[wire := self._new_wire()] = initial
        return wire

    def feed(self, delay: Wire, source: Wire) -> None:
        # Delays are all set at once, so none may read another directly.
        self._feeds[delay] = self.gate(gates.COPY, source) if source in self._initial else source

    def initial_state(self) -> NDArray[np.float64]:
        return np.array(list(self._initial.values()))

    def advancing(self) -> Netlist:
        """The gates that take the state past a sample."""
        return self._netlist([], [self._feeds[delay].index for delay in self._initial])

    def reading(self, outputs: Sequence[Wire]) -> Netlist:
        """The gates that compute `outputs` and leave the state alone."""
        return self._netlist([wire.index for wire in outputs], [])

    def _netlist(self, outputs: list[int], feeds: list[int]) -> Netlist:
        """Only the gates that these wires need, with a register in place of each wire's index."""
        inputs, delays = ([wire.index for wire in wires] for wires in (self.inputs.values(), self._initial))
        kept = {*outputs, *feeds, *(delays if feeds else ())}
        needed, steps = set(kept), []
        for (op, a, b), wire in reversed(self._gates.items()):
            if wire.index in needed:
                needed |= {a, b}
                steps.append((op, wire.index, a, b))
        steps.reverse()
        register = _allocate(steps, kept)
        values = np.zeros(max(register.values(), default=-1) + 1)
        for number, wire in self._constants.items():
            if wire.index in needed:
                values[register[wire.index]] = number

        def loads(wires: list[int], first: int) -> NDArray:
            used = [(at, register[wire]) for at, wire in enumerate(wires, first) if wire in needed]
            return np.array(used, np.int64).reshape(-1, 2)

        rows = [(op, register[result], register[a], register[b]) for op, result, a, b in steps]
        return Netlist(
            np.array(rows, np.int64).reshape(-1, 4),
            values,
            loads(inputs, 0),
            loads(delays, self._first_column),
            np.array([register[wire] for wire in feeds], np.int64),
            np.array([register[wire] for wire in outputs], np.int64),
        )

    def _fold(self, op: int, values: Sequence[Wire | float], neutral: float) -> Wire:
        kept = [wire for wire in map(self.wire, values) if wire is not self._constants.get(neutral)]
        return reduce(lambda a, b: self.gate(op, a, b), kept) if kept else self.wire(neutral)

    def _new_wire(self) -> Wire:
        self._wires += 1
        return Wire(self, self._wires - 1)


def _allocate(steps: list[tuple[int, int, int, int]], kept: set[int]) -> dict[int, int]:
    """A register for each wire. Those of gates are used again once read, so that all stay in the cache."""
    results = {wire for _, wire, _, _ in steps}
    last_read = {wire: index for index, (_, _, *operands) in enumerate(steps) for wire in operands}
    register = {wire: index for index, wire in enumerate(sorted((kept | last_read.keys()) - results))}
    fresh, released = count(len(register)), list[int]()
    for index, (_, wire, a, b) in enumerate(steps):
        # Before its operands are released: a loop that writes over what it reads is not vectorised.
        register[wire] = released.pop() if released else next(fresh)
        done = [read for read in {a, b} if last_read[read] == index and read in results and read not in kept]
        released += [register[read] for read in done]
    return register
