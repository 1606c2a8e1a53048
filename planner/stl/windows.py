"""The temporal operators on one trace, in place, in time that does not depend on the window.

Each looks forward over the samples `first` to `last` from now, cut at the end of the trace.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiled import inlined

Row = NDArray[np.float64]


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
    """A past operator is its future twin on the reversed trace."""
    for i in range(len(row) // 2):
        row[i], row[-1 - i] = row[-1 - i], row[i]
