"""Circuits of arithmetic gates and one-sample delays, run on many traces at once.

Each gate works on a block of traces with vector instructions, so interpreting it costs next to
nothing, and a new rule needs no new machine code.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numba import njit, uint64
from numpy.typing import NDArray

Wire = int

MIN, MAX, ADD, SUBTRACT, MULTIPLY, DIVIDE, POW, NEGATE, ABS, SQRT, EXP, IF_HOLDS, COPY = range(13)
"""IF_HOLDS(a, b) is b where a >= 0, and -b elsewhere. MIN and MAX give b where a is NaN."""

LANES = 64
_WIDTH = np.uint64(LANES)  # with unsigned indices, numba need not check for negative ones
MOST_DELAYS = 4096
MOST_GATES = 200_000


class TooLarge(Exception):
    """A monitor would be past a limit of size. The message says which."""


class Circuit:
    """A circuit being wired. Equal gates are shared."""

    def __init__(self, inputs: Sequence[str]) -> None:
        self.inputs = {name: wire for wire, name in enumerate(inputs)}
        self._wires = len(inputs)
        self._constants: dict[float, Wire] = {}
        self._gates: dict[tuple[int, Wire, Wire], Wire] = {}
        self._initial: dict[Wire, float] = {}
        self._feeds: dict[Wire, Wire] = {}

    def constant(self, number: float) -> Wire:
        if number not in self._constants:
            self._constants[number] = self._new_wire()
        return self._constants[number]

    def gate(self, op: int, a: Wire, b: Wire | None = None) -> Wire:
        key = op, a, a if b is None else b
        if key not in self._gates:
            if len(self._gates) == MOST_GATES:
                raise TooLarge(f"it needs more than {MOST_GATES:,} operations a sample")
            self._gates[key] = self._new_wire()
        return self._gates[key]

    def least(self, *wires: Wire) -> Wire:
        return self._fold(MIN, wires, math.inf)

    def most(self, *wires: Wire) -> Wire:
        return self._fold(MAX, wires, -math.inf)

    def total(self, *wires: Wire) -> Wire:
        return self._fold(ADD, wires, 0.0)

    def delay(self, initial: float) -> Wire:
        """A wire that holds `initial`, and then what it was fed at the sample before."""
        if len(self._initial) == MOST_DELAYS:
            raise TooLarge(f"it must remember more than {MOST_DELAYS:,} numbers")
        self._initial[wire := self._new_wire()] = initial
        return wire

    def feed(self, delay: Wire, source: Wire) -> None:
        # Delays are all set at once, so none may read another directly.
        self._feeds[delay] = self.gate(COPY, source) if source in self._initial else source

    def initial_state(self) -> NDArray[np.float64]:
        return np.array(list(self._initial.values()))

    def advancing(self) -> Netlist:
        """The gates that take the state past a sample."""
        return self._netlist([], [self._feeds[delay] for delay in self._initial])

    def reading(self, outputs: Sequence[Wire]) -> Netlist:
        """The gates that compute `outputs` and leave the state alone."""
        return self._netlist(outputs, [])

    def _netlist(self, outputs: Sequence[Wire], feeds: Sequence[Wire]) -> Netlist:
        needed, gates = {*outputs, *feeds, *(self._initial if feeds else ())}, []
        for (op, a, b), wire in reversed(self._gates.items()):
            if wire in needed:
                needed |= {a, b}
                gates.append((op, wire, a, b))
        register = {wire: index for index, wire in enumerate(sorted(needed))}
        values = np.zeros(len(register))
        for number, wire in self._constants.items():
            if wire in needed:
                values[register[wire]] = number

        def sources(wires: Sequence[Wire]) -> NDArray:
            used = [(index, register[wire]) for index, wire in enumerate(wires) if wire in needed]
            return np.array(used, np.int64).reshape(-1, 2)

        rows = [(op, *(register[wire] for wire in wires)) for op, *wires in reversed(gates)]
        return Netlist(
            np.array(rows, np.int64).reshape(-1, 4),
            values,
            sources(list(self.inputs.values())),
            sources(list(self._initial)),
            np.array([register[wire] for wire in feeds], np.int64),
            np.array([register[wire] for wire in outputs], np.int64),
        )

    def _fold(self, op: int, wires: Sequence[Wire], neutral: float) -> Wire:
        kept = [wire for wire in wires if wire != self._constants.get(neutral)]
        return reduce(lambda a, b: self.gate(op, a, b), kept) if kept else self.constant(neutral)

    def _new_wire(self) -> Wire:
        self._wires += 1
        return self._wires - 1


@dataclass(frozen=True)
class Netlist:
    """A circuit that is ready to run, with its wires numbered as registers."""

    gates: NDArray
    """(gates, 4): operation, result, a, b."""
    constants: NDArray
    """(registers,)"""
    inputs: NDArray
    """(n, 2): signal, register."""
    delays: NDArray
    """(n, 2): column of the state, register."""
    feeds: NDArray
    outputs: NDArray

    def run(
        self, states: NDArray, samples: NDArray, counts: NDArray | None = None, rows: NDArray | None = None
    ) -> NDArray:
        """The outputs (rows, T, outputs) for the chosen `rows` of `samples` (batch, T, signals).

        Those rows of `states` (batch, delays) advance in place, each over its first `counts` samples.
        """
        counts = np.full(len(states), samples.shape[1]) if counts is None else counts
        rows = np.arange(len(states)) if rows is None else rows
        wiring = self.gates, self.constants, self.inputs, self.delays, self.feeds, self.outputs
        return _run(*wiring, states, samples, counts, rows)


@njit(cache=True, error_model="numpy")
def _run(
    gates: NDArray,
    constants: NDArray,
    inputs: NDArray,
    delays: NDArray,
    feeds: NDArray,
    outputs: NDArray,
    states: NDArray,
    samples: NDArray,
    counts: NDArray,
    rows: NDArray,
) -> NDArray:
    results = np.full((len(rows), samples.shape[1], len(outputs)), np.nan)
    flat = np.repeat(constants, LANES)
    registers = flat.reshape(-1, LANES)
    for first in range(0, len(rows), LANES):
        block = rows[first : first + LANES]
        lanes, block_counts = len(block), np.zeros(LANES, np.int64)
        block_counts[:lanes] = counts[block]
        for lane, row in enumerate(block):
            for index in range(len(delays)):
                registers[uint64(delays[index, 1]), lane] = states[uint64(row), uint64(delays[index, 0])]
        for t in range(block_counts.max()):
            for index in range(len(inputs)):
                signal, register = uint64(inputs[index, 0]), uint64(inputs[index, 1])
                for lane in range(lanes):
                    registers[register, lane] = samples[uint64(block[lane]), t, signal]
            _apply(gates, flat)
            for index, output in enumerate(outputs):
                for lane in range(lanes):
                    results[first + lane, t, index] = registers[output, lane]
            _delay(delays, feeds, flat, block_counts, t)
        for lane, row in enumerate(block):
            for index in range(len(feeds)):
                states[uint64(row), index] = registers[uint64(delays[index, 1]), lane]
    return results


@njit(cache=True)
def _delay(delays: NDArray, feeds: NDArray, registers: NDArray, counts: NDArray, t: int) -> None:
    for index in range(len(feeds)):
        delay, feed = _start(delays[index, 1]), _start(feeds[index])
        for lane in range(_WIDTH):
            old, new = registers[delay + lane], registers[feed + lane]
            registers[delay + lane] = new if t < counts[lane] else old


@njit(cache=True, error_model="numpy")
def _apply(gates: NDArray, r: NDArray) -> None:
    """Run the gates. Each operation has its own loop of a fixed length, so that it is vectorised."""
    for gate in range(len(gates)):
        op, out, a, b = gates[gate, 0], _start(gates[gate, 1]), _start(gates[gate, 2]), _start(gates[gate, 3])
        if op == MIN:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] if r[a + i] < r[b + i] else r[b + i]
        elif op == MAX:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] if r[a + i] > r[b + i] else r[b + i]
        elif op == SUBTRACT:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] - r[b + i]
        elif op == ADD:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] + r[b + i]
        elif op == MULTIPLY:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] * r[b + i]
        elif op == DIVIDE:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] / r[b + i]
        elif op == NEGATE:
            for i in range(_WIDTH):
                r[out + i] = -r[a + i]
        elif op == ABS:
            for i in range(_WIDTH):
                r[out + i] = abs(r[a + i])
        elif op == IF_HOLDS:
            for i in range(_WIDTH):
                r[out + i] = r[b + i] if r[a + i] >= 0 else -r[b + i]
        elif op == SQRT:
            for i in range(_WIDTH):
                r[out + i] = np.sqrt(r[a + i])
        elif op == EXP:
            for i in range(_WIDTH):
                r[out + i] = np.exp(r[a + i])
        elif op == POW:
            for i in range(_WIDTH):
                r[out + i] = r[a + i] ** r[b + i]
        else:
            for i in range(_WIDTH):
                r[out + i] = r[a + i]


@njit(cache=True, inline="always")
def _start(register: int) -> int:
    return uint64(register) * _WIDTH
