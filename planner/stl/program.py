"""A formula compiled for the stack machine, and the checks on the signals that it is given."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.errors import InputError, did_you_mean
from planner.stl import machine
from planner.stl.core import LOGICAL, PAST, TEMPORAL, TIE, UNIVERSAL, Node, Op, Verdict

_UNBOUNDED = 2**61
_CHUNK = 16_384  # samples of a batch that are gathered at once, so that they stay in the cache


class NotANumberError(InputError):
    """A signal is NaN, or arithmetic such as 0 / 0 gave NaN."""

    sample: int


class Program:
    """Scores traces of one sample every `dt` seconds by one formula.

    With `break_ties` no robustness is 0, so that its sign is the formula's truth. `core.TIE` explains that.
    """

    def __init__(self, formula: Node, dt: float, break_ties: bool):
        self._names, self._dt, self._break_ties = sorted(formula.signals), dt, break_ties
        self._columns = {name: column for column, name in enumerate(self._names)}
        self._nodes: list[Node] = []
        """The node that each instruction comes from."""
        self._code = np.array(list(self._instructions(formula, row=0)), machine.INSTRUCTION)
        self._stack_rows = int(self._code["row"].max()) + 1 + machine.SPARE_ROWS

    def robustness(self, signals: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
        """The robustness at each sample, shaped like the signals."""
        arrays, shape = self._arrays(signals)
        out = np.empty(shape)
        if out.size == 0:
            return out
        traces, arrays = np.atleast_2d(out), [np.atleast_2d(array) for array in arrays]
        (batch, samples), rows = traces.shape, self._stack_rows
        chunk = min(batch, max(1, _CHUNK // samples))
        # One block, which malloc keeps for the next call. Two go back to the system, and fault in again.
        memory = np.empty((rows + chunk * len(arrays), samples))
        stack, gathered = memory[:rows], memory[rows:].reshape(chunk, len(arrays), samples)
        for start in range(0, batch, chunk):
            part = traces[start : start + chunk]
            for column, array in enumerate(arrays):
                gathered[: len(part), column] = array[start : start + chunk]
            bad, _ = machine.evaluate(self._code, gathered, stack, part)
            if bad >= 0:
                raise self._nan_error(gathered[bad], f" of trace {start + bad}" if out.ndim == 2 else "")
        return out

    def explain(self, signals: Mapping[str, ArrayLike], spans: ArrayLike | None) -> list[Verdict]:
        """The verdict on each of the `spans` (n, 2) of one long trace, or else on the whole of it."""
        arrays, shape = self._arrays(signals)
        if len(shape) != 1 or shape[0] == 0:
            raise InputError(f"explain takes one trace of at least one sample, not shape {shape}")
        spans = np.array([(0, *shape)] if spans is None else spans, np.int64, order="C").reshape(-1, 2)
        sizes = spans[:, 1] - spans[:, 0]
        if (sizes < 1).any() or (spans < 0).any() or (spans > shape[0]).any():
            raise InputError(f"each span must hold at least one of the {shape[0]} samples, and no others")
        gathered = np.array(arrays, np.float64)
        memory = np.empty((len(arrays) + self._stack_rows) * sizes.max(initial=0))
        values, causes = np.empty(len(spans)), np.empty_like(spans)
        bad = machine.explain(self._code, gathered, spans, memory, values, causes)
        if bad >= 0:
            raise self._nan_error(gathered[:, slice(*spans[bad])])
        return [
            Verdict(
                robustness=0.0 if abs(value) == TIE else value,
                sample=sample if sample >= 0 else None,
                predicate=self._nodes[index].text,
                false_at_zero=value == -TIE,
            )
            for value, (index, sample) in zip(values.tolist(), causes.tolist(), strict=True)
        ]

    def _instructions(self, node: Node, row: int, under_logic: bool = True) -> Iterator[tuple]:
        """The code that leaves the value of `node` in this `row` of the stack. Its operands come first."""
        start, op, operands = len(self._nodes), node.op, node.operands
        column, scale, number = 0, 1.0, node.number
        if load := _as_load(node):
            op, operands, (signal, scale, number) = Op.SIGNAL, (), load
            column = self._columns[signal]
        elif op in TEMPORAL:  # the machine knows three, and runs the past ones backwards
            op = Op.UNTIL if len(operands) == 2 else Op.ALWAYS if op in UNIVERSAL else Op.EVENTUALLY
        elif op in (Op.AND, Op.OR):
            operands = operands[::-1]  # the machine blames the last first, and a tie should name the first
        first, last = node.window(self._dt)
        window = first, _UNBOUNDED if last is None else last, node.op in PAST
        is_predicate = node.op not in LOGICAL
        has_tie = self._break_ties and is_predicate and under_logic
        tie = (TIE if node.holds_at_zero else -TIE) if has_tie else 0.0

        if operands:
            yield from self._instructions(operands[0], row, not is_predicate)
        # Each further operand is worked out in the next row, and then joined to the first.
        for operand in operands[1:] or [None]:
            if operand:
                yield from self._instructions(operand, row + 1, not is_predicate)
            self._nodes.append(node)
            yield op.value, start, row, column, scale, number, *window, is_predicate, tie

    def _nan_error(self, signals: machine.Rows, where: str = "") -> InputError:
        """Run one trace again, to find the node and the sample at which it first gives NaN."""
        stack, out = np.empty((self._stack_rows, signals.shape[1])), np.empty((1, signals.shape[1]))
        _, index = machine.evaluate(self._code, signals[np.newaxis].copy(), stack, out)
        node, sample = self._nodes[index], int(np.isnan(stack[self._code[index]["row"]]).argmax())
        fault = f"signal {load[0]!r} is NaN" if (load := _as_load(node)) else f"'{node.text}' is not a number"
        error = NotANumberError(f"{fault} at sample {sample}{where}")
        error.sample = sample
        return error

    def _arrays(self, signals: Mapping[str, ArrayLike]) -> tuple[list[np.ndarray], tuple[int, ...]]:
        """The signals that the formula reads, and their one shape."""
        # A formula that reads none, such as `true`, still takes its shape from one.
        names = self._names or list(signals)[:1]
        if not names:
            raise InputError("at least one signal is needed, to give the length of the trace")
        arrays = [_array(signals, name) for name in names]
        shape = arrays[0].shape
        for name, array in zip(names, arrays, strict=True):
            if array.shape != shape:
                raise InputError(f"signal {name!r} has shape {array.shape}, but {names[0]!r} has {shape}")
        return arrays, shape


def _as_load(node: Node) -> tuple[str, float, float] | None:
    """(signal, scale, number) if the node is scale * signal + number. Most predicates are."""
    if node.op is Op.SIGNAL:
        return node.signal, 1.0, -0.0  # adding -0.0 changes nothing, not even the sign of a zero
    if node.op in (Op.GREATER, Op.SUBTRACT):
        a, b = node.operands
        if a.op is Op.SIGNAL and b.op is Op.NUMBER and np.isfinite(b.number):
            return a.signal, 1.0, -b.number
        if a.op is Op.NUMBER and b.op is Op.SIGNAL and np.isfinite(a.number):
            return b.signal, -1.0, a.number
    return None


def _array(signals: Mapping[str, ArrayLike], name: str) -> np.ndarray:
    if name not in signals:
        known = [str(key) for key in signals]
        raise InputError(f"there is no signal {name!r}" + (f"; {did_you_mean(name, known)}" if known else ""))
    try:
        array = np.asarray(signals[name])
    except ValueError:
        raise InputError(f"the traces of signal {name!r} differ in length") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"signal {name!r} must hold real numbers, not {array.dtype}")
    if array.ndim not in (1, 2):
        raise InputError(f"signal {name!r} must have shape (T,) or (batch, T), not {array.shape}")
    return array
