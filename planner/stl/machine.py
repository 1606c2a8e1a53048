"""A compiled stack machine whose values are whole traces, so that any formula is one call.

The code is a formula in postfix order: an instruction follows those of its operands, and the root is last.
Each row of the stack holds a value for every sample of one trace.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.stl.core import Op

INSTRUCTION = np.dtype(
    [
        ("op", np.int64),
        ("start", np.int64),  # where the code of this instruction's operands starts
        ("row", np.int64),  # the stack's row for the first operand and the result; a second is in the next
        ("signal", np.int64),  # SIGNAL loads scale * signal + number
        ("scale", np.float64),
        ("number", np.float64),
        ("first", np.int64),  # the window, in samples
        ("last", np.int64),
        ("is_past", np.bool_),  # the past operators run as their future twins, backwards
        ("is_predicate", np.bool_),  # its operands are arithmetic, and its result goes into logic
        ("tie", np.float64),  # what a predicate's margin of 0 becomes: TIE, -TIE, or 0 to leave it
    ],
    align=True,
)
SPARE_ROWS = 2  # at the end of the stack, as scratch space for the temporal operators

Code = NDArray[np.void]
Row = NDArray[np.float64]
Rows = NDArray[np.float64]


@compiled
def evaluate(code: Code, signals: Rows, stack: Rows, out: Rows) -> tuple[int, int]:
    """Fill `out` (batch, T) from `signals` (batch, signals, T).

    It stops at a NaN, leaves that in `stack`, and returns its trace and instruction. Else it returns -1, -1.
    """
    for trace in range(len(out)):
        failed = _run(code, len(code) - 1, signals[trace], stack)
        if failed >= 0:
            return trace, failed
        copy(stack[0], out[trace])
    return -1, -1


@inlined(forceinline=False)
def _run(code: Code, root: int, signals: Rows, stack: Rows) -> int:
    """Leave the value of instruction `root` in its row. Returns the first instruction to give NaN, or -1."""
    for index in range(code[root]["start"], root + 1):
        step = code[index]
        op, a, b = step["op"], stack[step["row"]], stack[step["row"] + 1]
        if op == Op.SIGNAL.value:
            signal, scale, number = signals[step["signal"]], step["scale"], step["number"]
            has_nan = False
            for i in range(len(a)):
                a[i] = scale * signal[i] + number
                has_nan |= np.isnan(signal[i])
            if has_nan:
                return index
        elif op == Op.NOT.value or op == Op.NEGATE.value:
            negate(a)
        elif op == Op.AND.value or op == Op.MIN.value:
            for i in range(len(a)):
                a[i] = min(a[i], b[i])
        elif op == Op.OR.value or op == Op.MAX.value:
            for i in range(len(a)):
                a[i] = max(a[i], b[i])
        elif op == Op.ALWAYS.value or op == Op.EVENTUALLY.value or op == Op.UNTIL.value:
            _temporal(step, a, b, stack[-1], stack[-2])
        else:
            _arithmetic(op, step["number"], a, b)
            has_nan = False
            for i in range(len(a)):
                has_nan |= np.isnan(a[i])
            if has_nan:
                return index
        if step["tie"]:
            _break_ties(a, step["tie"])
    return -1


@inlined
def _break_ties(margins: Row, tie: float) -> None:
    for i in range(len(margins)):
        margins[i] = margins[i] if margins[i] else tie


@inlined
def _arithmetic(op: int, number: float, a: Row, b: Row) -> None:
    size = len(a)
    if op == Op.NUMBER.value:
        fill(a, number)
    elif op == Op.ADD.value:
        for i in range(size):
            a[i] += b[i]
    elif op == Op.SUBTRACT.value or op == Op.GREATER.value:
        for i in range(size):
            a[i] -= b[i]
    elif op == Op.MULTIPLY.value:
        for i in range(size):
            a[i] *= b[i]
    elif op == Op.DIVIDE.value:
        for i in range(size):
            a[i] /= b[i]
    elif op == Op.EQUAL.value:
        for i in range(size):
            a[i] = -abs(a[i] - b[i])
    elif op == Op.ABS.value:
        for i in range(size):
            a[i] = abs(a[i])
    elif op == Op.SQRT.value:
        for i in range(size):
            a[i] = np.sqrt(a[i])
    elif op == Op.EXP.value:
        for i in range(size):
            a[i] = np.exp(a[i])
    else:  # POW
        for i in range(size):
            a[i] = a[i] * a[i] if b[i] == 2 else a[i] ** b[i]


@inlined
def _temporal(step: np.void, a: Row, b: Row, spare: Row, other_spare: Row) -> None:
    if step["is_past"]:
        reverse(a)
        reverse(b)
    if step["op"] == Op.ALWAYS.value:
        always(a, step["first"], step["last"], spare)
    elif step["op"] == Op.EVENTUALLY.value:
        eventually(a, step["first"], step["last"], spare)
    else:
        until(a, b, step["first"], step["last"], spare, other_spare)
    if step["is_past"]:
        reverse(a)


@compiled
def explain(code: Code, signals: Rows, spans: NDArray, memory: Row, values: Row, causes: NDArray) -> int:
    """Score each of the `spans` (n, 2) of `signals` (signals, T) as a trace of its own.

    `values` (n,) gets the robustness, and `causes` (n, 2) the instruction and the sample that gave it.
    `memory` has room for the longest span's signals and stack. Returns the first span with NaN, or -1.
    """
    height = 0
    for index in range(len(code)):
        height = max(height, code[index]["row"] + 1 + SPARE_ROWS)
    for trace in range(len(spans)):
        start, size = spans[trace, 0], spans[trace, 1] - spans[trace, 0]
        rows = memory[: (len(signals) + height) * size].reshape((len(signals) + height, size))
        own, stack = rows[: len(signals)], rows[len(signals) :]
        for signal in range(len(signals)):
            copy(signals[signal][start : start + size], own[signal])
        values[trace], causes[trace, 0], causes[trace, 1] = _find_cause(code, own, stack)
        if np.isnan(values[trace]):
            return trace
    return -1


@inlined
def _find_cause(code: Code, signals: Rows, stack: Rows) -> tuple[float, int, int]:
    """The value at sample 0, or NaN if any arose; and the predicate and the sample that gave it.

    Above the predicates, a value is only ever chosen or negated, so follow it down. The sample is
    -1 if it came from an empty window. Operands are run again, which needs no more memory than
    the first run did.
    """
    index, sample = len(code) - 1, 0
    if _run(code, index, signals, stack) >= 0:
        return np.nan, index, -1
    value = verdict = stack[0, 0]
    while not code[index]["is_predicate"]:
        step = code[index]
        right = index - 1  # the last operand's instruction; `left` means nothing if that is the only one
        left = code[right]["start"] - 1
        if step["op"] == Op.NOT.value:
            index, value = right, -value
            continue
        if step["op"] == Op.UNTIL.value:
            _run(code, left, signals, stack)
        _run(code, right, signals, stack)
        p, q = stack[step["row"]], stack[code[right]["row"]]
        if step["op"] == Op.AND.value or step["op"] == Op.OR.value:
            index = right if q[sample] == value else left
            continue
        found, in_left = _search_window(step, p, q, sample, value)
        if found < 0:
            return verdict, index, -1
        index, sample = left if in_left else right, found
    return verdict, index, sample


@inlined
def _search_window(step: np.void, p: Row, q: Row, now: int, value: float) -> tuple[int, bool]:
    """The sample nearest to `now` that gives a temporal operator its `value`, or -1.

    The second result is true if the value comes from `p` in `p U q`. Other operators have only `q`.
    """
    direction, reach = (-1, now) if step["is_past"] else (1, len(q) - 1 - now)
    least, least_at = np.inf, -1
    for offset in range(min(step["last"], reach) + 1):
        sample = now + direction * offset
        if offset >= step["first"] and min(least, q[sample]) == value:
            return (sample, False) if q[sample] == value else (least_at, True)
        if step["op"] == Op.UNTIL.value and p[sample] < least:
            least, least_at = p[sample], sample
    return -1, False


# The temporal operators. Each works on one trace, in place, in a time that does not depend on the window.
# It looks forward over the samples `first` to `last` from now, cut at the end of the trace.


@inlined
def eventually(row: Row, first: int, last: int, spare: Row) -> None:
    """A sliding maximum, by the method of van Herk, and of Gil and Werman.

    Cut the row into blocks as wide as the window. A window is then the tail of one block and the
    head of the next, so a running maximum each way through each block answers all windows.
    """
    size = len(row)
    if first > last or first >= size:
        fill(row, -np.inf)
        return
    width = min(last + 1, size) - first
    for start in range(0, size - first, width):
        tails = row[start + first : start + first + width]
        heads = row[start + first + width : start + first + 2 * width]
        out = row[start : start + len(tails)]
        highest = -np.inf
        for i in range(len(tails) - 1, -1, -1):
            highest = max(highest, tails[i])
            spare[i] = highest
        highest = -np.inf
        for i in range(len(out)):
            out[i] = max(spare[i], highest)
            if i < len(heads):
                highest = max(highest, heads[i])
    fill(row[size - first :], -np.inf)


@inlined
def always(row: Row, first: int, last: int, spare: Row) -> None:
    negate(row)
    eventually(row, first, last, spare)
    negate(row)


@inlined
def until(p: Row, q: Row, first: int, last: int, spare: Row, other_spare: Row) -> None:
    """Leaves `p U q` in `p`, and spoils `q`.

    A bounded until is the least of three things: `p` holds before the window, `q` comes inside it,
    and the unbounded until holds at its start (Donze, Ferrere and Maler, CAV 2013).
    """
    size = len(p)
    is_bounded = first > 0 or last < size - 1
    unbounded = other_spare if is_bounded else p
    later = -np.inf
    for i in range(size - 1, -1, -1):
        later = max(q[i], min(p[i], later))
        unbounded[i] = later
    if is_bounded:
        always(p, 0, first - 1, spare)
        eventually(q, first, last, spare)
        for i in range(size):
            p[i] = min(p[i], q[i], unbounded[min(i + first, size - 1)])


@inlined
def copy(row: Row, out: Row) -> None:
    for i in range(len(row)):
        out[i] = row[i]


@inlined
def fill(row: Row, number: float) -> None:
    for i in range(len(row)):
        row[i] = number


@inlined
def negate(row: Row) -> None:
    for i in range(len(row)):
        row[i] = -row[i]


@inlined
def reverse(row: Row) -> None:
    """Reverse a row in place. A past operator is its future twin on the reversed trace."""
    for i in range(len(row) // 2):
        row[i], row[-1 - i] = row[-1 - i], row[i]
