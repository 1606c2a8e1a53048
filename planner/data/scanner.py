"""A compiled reader for scene files exactly as TrajAir writes them.

It knows one layout, and so needs neither the tokenising pass nor the buffers of a CSV library.
"""

from __future__ import annotations

import sys
from fractions import Fraction
from typing import Any

import numpy as np
from numba import float64, int64, uint64
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from models.compiled import compiled, inlined

_SPACE, _RETURN, _NEWLINE, _MINUS, _PLUS, _POINT, _E = b" \r\n-+.e"
_WIDTH, _WIND = 7, 5
_FEW_AIRCRAFT = 32
_WORD = 8
_TENS = 10 ** np.arange(_WORD + 1, dtype=np.uint64)
_ROOM = 10**19 // _TENS  # numbers below these can take so many more digits in 64 bits
_REACH = 64
# Each power of ten as the sum of two floats. TrajAir's 17 digits are more than one float can scale exactly.
_POWERS = np.array(
    [
        (float(power), float(power - Fraction(float(power))))
        for power in (Fraction(10) ** exponent for exponent in range(-_REACH, _REACH + 1))
    ]
)


def scan(data: bytes) -> NDArray[np.float64] | None:
    """(N, 7): lines of numbers with one space between them. None if there is anything else."""
    rows = np.empty((len(data) // (2 * _WIDTH) + 1, _WIDTH))  # only the pages that get written cost memory
    # The last line is copied, to give it the spare bytes that the lines after them give the others.
    last = data.rfind(b"\n", 0, -_WORD) + 1
    count = _scan(np.frombuffer(data, np.uint8), last, rows, 0)
    if count >= 0:
        count = _scan(np.frombuffer(data[last:] + b"\n" * _WORD, np.uint8), len(data) - last, rows, count)
    return rows[:count] if count >= 0 else None


@intrinsic
def _fused_multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    return float64(float64, float64, float64), lambda context, builder, signature, abc: builder.fma(*abc)


@intrinsic
def _word_at(_: Any, address: Any) -> Any:
    """Eight bytes, the first of them lowest."""

    def load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(uint64).as_pointer())
        word = builder.load(pointer, align=1)
        return word if sys.byteorder == "little" else builder.bswap(word)

    return uint64(address), load


@compiled(nogil=True)
def _scan(text: NDArray, stop: int, rows: NDArray, filled: int) -> int:
    """Add the lines before `stop` to the `filled` `rows`, and return the new number of them, or -1.

    No bound is checked: a newline stops every loop, and a word can be read from the last line's on.
    """
    one, at, count = uint64(1), uint64(0), filled  # unsigned, so that indexing needs no test for a negative
    address = text.ctypes.data
    wind_start = wind_length = uint64(0)
    while at < uint64(stop):
        if _ends_line(text[at]):
            at += one
            continue
        for column in range(_WIDTH):
            if column == _WIND:  # a third of the text, and nearly always the same as in the row above
                if count > filled and _repeats(address, wind_start, at, wind_length):
                    rows[count, _WIND], rows[count, _WIND + 1] = (
                        rows[count - 1, _WIND],
                        rows[count - 1, _WIND + 1],
                    )
                    wind_start, at = at, at + wind_length
                    break
                wind_start = at
            negative = text[at] == _MINUS
            start = at + uint64(negative)
            at, digits = _digits(address, start, uint64(0))
            if at == start:
                return -1
            exponent = 0
            if text[at] == _POINT:
                start = at + one
                at, digits = _digits(address, start, digits)
                exponent = -int64(at - start)
            if text[at] == _E:
                sign = text[at + one]
                start = at + one + uint64((sign == _MINUS) | (sign == _PLUS))
                at, power = _digits(address, start, uint64(0))
                if at == start or power > uint64(_REACH):
                    return -1
                exponent += -int64(power) if sign == _MINUS else int64(power)
            last = column == _WIDTH - 1
            if exponent < -_REACH or not (_ends_line(text[at]) if last else text[at] == _SPACE):
                return -1
            at += one
            rows[count, column] = _scaled(digits, exponent) * (1 - 2 * negative)
        wind_length = at - wind_start
        count += 1
    return count


@inlined
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@inlined
def _repeats(address: int, earlier: int, at: int, length: int) -> bool:
    """Whether the `length` bytes at `at` are those at `earlier`, of which only the last ends a line."""
    while True:
        difference = _word_at(address + earlier) ^ _word_at(address + at)
        if length <= uint64(_WORD):
            return not difference << uint64(64) - uint64(8) * length
        if difference:
            return False
        earlier, at, length = earlier + uint64(_WORD), at + uint64(_WORD), length - uint64(_WORD)


@inlined
def _digits(address: int, at: int, number: int) -> tuple[int, int]:
    """Append the digits from `at` on to `number`, while they fit. Returns where they end, and the number."""
    while True:
        word = _word_at(address + at) ^ uint64(0x3030303030303030)  # a digit's byte is now its value
        over_nine = (word + uint64(0x7676767676767676) | word) & uint64(0x8080808080808080)
        if not over_nine and number < _ROOM[_WORD]:
            at, number = at + uint64(_WORD), number * _TENS[_WORD] + _value(word)
            continue
        count = uint64(trailing_zeros(over_nine)) // uint64(8)
        if not count or number >= _ROOM[count]:
            return at, number
        return at + count, number * _TENS[count] + _value(word << uint64(64) - uint64(8) * count)


@inlined
def _value(word: int) -> int:
    """The number that eight digits spell: neighbours join into pairs, then fours, then one."""
    word = (word * uint64(10) + (word >> uint64(8))) & uint64(0x00FF00FF00FF00FF)
    word = (word * uint64(100) + (word >> uint64(16))) & uint64(0x0000FFFF0000FFFF)
    return (word * uint64(10_000) + (word >> uint64(32))) & uint64(0xFFFFFFFF)


@inlined
def _scaled(digits: int, exponent: int) -> float:
    """The float nearest to digits * 10**exponent, worked out to twice a float's precision."""
    high = float64(digits)
    low = float64(int64(digits - uint64(high)))
    power, rest = _POWERS[exponent + _REACH, 0], _POWERS[exponent + _REACH, 1]
    product = high * power
    return product + (_fused_multiply_add(high, power, -product) + (high * rest + low * power))


@compiled
def order_by_aircraft(rows: NDArray, order: NDArray) -> bool:
    """A stable sort into `order` (N + 1,), by a pass for each aircraft. False if there are too many."""
    placed, aircraft = 0, -np.inf
    for _ in range(_FEW_AIRCRAFT):
        following = np.inf
        for row in range(len(rows)):
            order[placed] = row
            placed += rows[row, 1] == aircraft
            following = min(following, rows[row, 1] if rows[row, 1] > aircraft else np.inf)
        if placed == len(rows):
            return True
        aircraft = following
    return False


@compiled
def gather(rows: NDArray, order: NDArray, largest: NDArray, columns: NDArray) -> bool:
    """Put `rows` (N, 7) into `columns` (7, N) in this `order`, and say whether they are sound.

    Sound rows rise by aircraft and frame, which are whole, and have no value beyond its `largest`.
    """
    sound = True
    for index in range(len(rows)):
        row = order[index]
        for column in range(_WIDTH):
            columns[column, index] = rows[row, column]
            sound &= abs(rows[row, column]) <= largest[column]
        frame, aircraft = rows[row, 0], rows[row, 1]
        sound &= frame == np.floor(frame) and aircraft == np.floor(aircraft)
        if index and aircraft == columns[1, index - 1]:
            sound &= frame > columns[0, index - 1]
    return sound
