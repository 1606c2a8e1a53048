"""The syntax tree that the parser makes, and that whole-trace evaluation and monitors both read."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto


class Op(Enum):
    """The core language. The parser rewrites implies, iff, xor, unless, rise and fall into it."""

    NUMBER = auto()  # `true` is +inf and `false` is -inf
    SIGNAL = auto()

    NEGATE = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    ABS = auto()
    SQRT = auto()
    EXP = auto()
    POW = auto()
    MIN = auto()
    MAX = auto()

    GREATER = auto()  # a - b; `a < b` is GREATER(b, a)
    EQUAL = auto()  # -|a - b|; `a != b` is NOT(EQUAL(a, b))

    NOT = auto()
    AND = auto()  # two or more operands
    OR = auto()

    ALWAYS = auto()
    EVENTUALLY = auto()
    UNTIL = auto()
    NEXT = auto()
    STRONG_NEXT = auto()

    HISTORICALLY = auto()
    ONCE = auto()
    SINCE = auto()
    PREVIOUS = auto()
    STRONG_PREVIOUS = auto()


@dataclass(frozen=True)
class Formula:
    """A node of the tree. Arithmetic and comparisons have only arithmetic below them."""

    op: Op
    operands: tuple[Formula, ...] = ()
    number: float = 0.0
    signal: str = ""
    interval: tuple[float, float] | None = None
    """Seconds, closed at both ends. None is unbounded."""
    text: str = field(default="", compare=False)
    """The source of this node, for messages."""
