"""A circuit that is ready to run, on many traces at once.

Each gate works on a block of traces with vector instructions, so interpreting it costs next to
nothing, and a new rule needs no new machine code.
"""

from dataclasses import dataclass

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from models.compiled import LINE_BYTES, compiled, inlined, line_start
from planner.stl.core import TIE

MIN, MAX, ADD, SUBTRACT, MULTIPLY, DIVIDE, POW, NEGATE, ABS, SQRT, EXP, IF_HOLDS, COPY = range(13)
"""IF_HOLDS(a, b) is b where a >= 0, and -b elsewhere. MIN and MAX give b where a is NaN."""
ABOVE, AT_LEAST = 13, 14
"""The margins of a > b and of a >= b. Each is a - b, but never nearer to 0 than `TIE`."""

LANES = 64
"""The traces in a block. A *register* holds one number for each, in its *lane*."""
_WIDTH = np.uint64(LANES)  # with unsigned indices, numba need not check for negative ones


@dataclass(frozen=True)
class Netlist:
    """A circuit that is ready to run, with its wires numbered as registers."""

    gates: NDArray
    """(gates, 4): each gate's operation, and the registers of its result and of its two operands."""
    constants: NDArray
    """(registers,): what each register holds at first."""
    inputs: NDArray
    """(n, 2): a signal, and the register that it is loaded into at each sample."""
    delays: NDArray
    """(n, 2): a column of the state, and its register. After a sample it takes its value from `feeds`."""
    feeds: NDArray
    """(n,): the register that feeds each delay. It is empty if the circuit leaves the state alone."""
    outputs: NDArray
    """(outputs,): the registers that `run` returns."""

    def run(
        self, states: NDArray, samples: NDArray, counts: NDArray | None = None, rows: NDArray | None = None
    ) -> NDArray:
        """The outputs (rows, T, outputs) for the chosen `rows` of `samples` (batch, T, signals).

        Those rows of `states` (batch, S) advance in place, each over its first `counts` samples.
        The outputs for later samples mean nothing.
        """
        counts = np.full(len(states), samples.shape[1]) if counts is None else counts
        rows = np.arange(len(states)) if rows is None else rows
        results = np.empty((len(rows), samples.shape[1], len(self.outputs)))
        room = np.empty(len(self.constants) * LANES + LINE_BYTES)
        wiring = self.gates, self.constants, self.inputs, self.delays, self.feeds, self.outputs
        _run(*wiring, states, samples, counts, rows, room, results)
        return results


@compiled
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
    room: NDArray,
    results: NDArray,
) -> None:
    """Load each block's delays. Then, at each sample, load the inputs, run the gates and feed the delays."""
    r = room[line_start(room) :]  # the registers, which begin at a cache line
    for register in range(len(constants)):
        for lane in range(_WIDTH):
            r[_start(register) + lane] = constants[register]
    for first in range(0, len(rows), LANES):
        lanes, shortest, longest = uint64(min(LANES, len(rows) - first)), samples.shape[1], 0
        block = uint64(first)
        for lane in range(lanes):
            row = uint64(rows[block + lane])
            shortest, longest = min(shortest, counts[row]), max(longest, counts[row])
            for index in range(len(delays)):
                r[_start(delays[index, 1]) + lane] = states[row, uint64(delays[index, 0])]
        for t in range(longest):
            for index in range(len(inputs)):
                signal, register = uint64(inputs[index, 0]), _start(inputs[index, 1])
                for lane in range(lanes):
                    r[register + lane] = samples[uint64(rows[block + lane]), uint64(t), signal]
            _apply(gates, r)
            for index in range(len(outputs)):
                for lane in range(lanes):
                    results[block + lane, t, index] = r[_start(outputs[index]) + lane]
            for index in range(len(feeds)):
                delay, feed = _start(delays[index, 1]), _start(feeds[index])
                for lane in range(_WIDTH):
                    r[delay + lane] = r[feed + lane]
            some_may_end = len(feeds) > 0 and t + 1 >= shortest  # a trace that ends saves its state
            for lane in range(lanes if some_may_end else uint64(0)):
                row = uint64(rows[block + lane])
                if counts[row] == t + 1:  # what this lane does later is never read
                    for index in range(len(feeds)):
                        states[row, uint64(delays[index, 0])] = r[_start(feeds[index]) + lane]


@inlined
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
        elif op == ABOVE:
            for i in range(_WIDTH):
                margin = r[a + i] - r[b + i]
                r[out + i] = (TIE if margin > 0 else -TIE) if abs(margin) < TIE else margin
        elif op == AT_LEAST:
            for i in range(_WIDTH):
                margin = r[a + i] - r[b + i]
                r[out + i] = (TIE if margin >= 0 else -TIE) if abs(margin) < TIE else margin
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
        else:  # COPY
            for i in range(_WIDTH):
                r[out + i] = r[a + i]


@inlined
def _start(register: int) -> int:
    """Where a register's first lane lies."""
    return uint64(register) * _WIDTH
