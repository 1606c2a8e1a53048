"""A compiled reader for scene files exactly as TrajAir writes them.

It knows one layout, and so needs neither the tokenising pass nor the buffers of a CSV library.
"""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
from numba import float64, int64, njit, uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

_SPACE, _RETURN, _NEWLINE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _E = b" \r\n-+.09e"
_FULL = 10**18  # one more digit still fits in 64 bits
_REACH = 64
# Each power of ten as the sum of two floats. TrajAir's 17 digits are more than one float can scale exactly.
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** exponent for exponent in range(-_REACH, _REACH + 1))
    ]
)


def scan(data: bytes, width: int) -> NDArray[np.float64] | None:
    """(N, width): lines of numbers with one space between them. None if there is anything else."""
    text = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    rows = np.empty((len(text) // (2 * width) + 1, width))  # only the pages that get written cost memory
    count = _scan(text, rows)
    return rows[:count] if count >= 0 else None


@intrinsic
def _fused_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return float64(float64, float64, float64), lambda context, builder, signature, abc: builder.fma(*abc)


@njit(cache=True, nogil=True)
def _scan(text: NDArray, rows: NDArray) -> int:
    """Fill `rows` and return their number, or -1. The newline that ends `text` stops every inner loop."""
    one, at, count = uint64(1), uint64(0), 0  # unsigned, so that indexing needs no test for a negative
    while at < uint64(len(text)):
        if text[at] in (_NEWLINE, _RETURN):
            at += one
            continue
        for column in range(rows.shape[1]):
            negative = text[at] == _MINUS
            start = at + uint64(negative)
            at, digits = _digits(text, start, uint64(0))
            if at == start:
                return -1
            exponent = 0
            if text[at] == _POINT:
                start = at + one
                at, digits = _digits(text, start, digits)
                exponent = -int64(at - start)
            if text[at] == _E:
                sign = text[at + one]
                start = at + one + uint64(sign in (_MINUS, _PLUS))
                at, power = _digits(text, start, uint64(0))
                if at == start or power > uint64(_REACH):
                    return -1
                exponent += -int64(power) if sign == _MINUS else int64(power)
            last = column == rows.shape[1] - 1
            if exponent < -_REACH or not (text[at] in (_NEWLINE, _RETURN) if last else text[at] == _SPACE):
                return -1
            at += one
            rows[count, column] = _scaled(digits, exponent) * (1 - 2 * negative)
        count += 1
    return count


@njit(cache=True)
def _digits(text: NDArray, at: int, number: int) -> tuple[int, int]:
    """Append the digits from `at` on to `number`, while they fit. Returns where they end, and the number."""
    while _ZERO <= text[at] <= _NINE and number < uint64(_FULL):
        number = number * uint64(10) + uint64(text[at] - _ZERO)
        at += uint64(1)
    return at, number


@njit(cache=True)
def _scaled(digits: int, exponent: int) -> float:
    """The float nearest to digits * 10**exponent, worked out to twice a float's precision."""
    high = float64(digits)
    low = float64(int64(digits - uint64(high)))
    power, rest = _POWERS[exponent + _REACH, 0], _POWERS[exponent + _REACH, 1]
    product = high * power
    return product + (_fused_multiply_add(high, power, -product) + (high * rest + low * power))


@njit(cache=True, nogil=True)
def gather(rows: NDArray, order: NDArray, largest: NDArray, columns: NDArray) -> bool:
    """Put `rows` (N, 7) into `columns` (7, N) in this `order`, and say whether they are sound.

    Sound rows rise by aircraft and frame, which are whole, and have no value beyond its `largest`.
    """
    sound = True
    for index in range(len(order)):
        row = order[index]
        for column in range(len(largest)):
            columns[column, index] = rows[row, column]
            sound &= abs(rows[row, column]) <= largest[column]
        frame, aircraft = rows[row, 0], rows[row, 1]
        sound &= frame == np.floor(frame) and aircraft == np.floor(aircraft)
        if index and aircraft == columns[1, index - 1]:
            sound &= frame > columns[0, index - 1]
    return sound
