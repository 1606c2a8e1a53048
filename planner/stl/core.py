"""The core language: its operators, its syntax tree, and the verdict that scoring a tree gives."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property

from planner.errors import InputError

_ROUNDING = 1e-12  # 0.3 s is 3 periods of 0.1 s, though the quotient falls just short
_LONGEST = 2**60  # samples: past the end of any trace, yet safe to add in 64 bits

TIE = 2.0**-120
"""What a margin of 0 counts as where a verdict is wanted: +TIE if the predicate is true, and else -TIE.

`x > 0` and `x >= 0` have the same robustness, so at 0 robustness cannot tell true from false. Logic only
negates values and chooses among them. So once no predicate is 0, no formula is, and its sign is its
Boolean truth. The number is too small to matter as a margin, and large enough to survive in float32.
"""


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

    GREATER = auto()  # a - b; `a < b` is GREATER(b, a), and `Formula.or_equal` makes it `>=`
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


FUTURE = frozenset({Op.ALWAYS, Op.EVENTUALLY, Op.UNTIL, Op.NEXT, Op.STRONG_NEXT})
PAST = frozenset({Op.HISTORICALLY, Op.ONCE, Op.SINCE, Op.PREVIOUS, Op.STRONG_PREVIOUS})
TEMPORAL = FUTURE | PAST
UNIVERSAL = frozenset({Op.ALWAYS, Op.HISTORICALLY, Op.NEXT, Op.PREVIOUS})
"""The temporal operators that ask something of every sample in their window, and so hold if it is empty."""
_STEPS = frozenset({Op.NEXT, Op.STRONG_NEXT, Op.PREVIOUS, Op.STRONG_PREVIOUS})
LOGICAL = TEMPORAL | {Op.NOT, Op.AND, Op.OR}
"""The operators on formulas. All others make numbers, or compare them."""


@dataclass(frozen=True)
class Node:
    """A node of a formula's syntax tree. Arithmetic and comparisons have only arithmetic below them."""

    op: Op
    operands: tuple[Node, ...] = ()
    number: float = 0.0
    signal: str = ""
    interval: tuple[float, float] | None = None
    """Seconds, closed at both ends. None is unbounded, and so is an end of inf."""
    text: str = field(default="", compare=False)
    """The source of this node, for messages."""
    or_equal: bool = False
    """Whether a GREATER was written as `>=` or `<=`."""
    unit: tuple[str, float] = field(default=("", 1.0), compare=False)
    """The unit in which to tell a predicate's margin, such as `kt`, and its size in the signals' unit."""
    place: str = field(default="", compare=False, repr=False)
    """For a whole statement, where it stands: `slow.stl, line 2, column 8`."""

    @property
    def holds_at_zero(self) -> bool:
        """Whether a predicate is true where its robustness is 0. A bare number `x` means `x > 0`."""
        return self.or_equal or self.op is Op.EQUAL

    @cached_property
    def signals(self) -> frozenset[str]:
        """The names of the signals that the formula reads."""
        if self.op is Op.SIGNAL:
            return frozenset([self.signal])
        return frozenset().union(*(operand.signals for operand in self.operands))

    @cached_property
    def is_timeless(self) -> bool:
        """Whether its value at a sample depends on that sample alone."""
        return self.op not in TEMPORAL and all(operand.is_timeless for operand in self.operands)

    @cached_property
    def looks_ahead(self) -> bool:
        """Whether its value at a sample depends on later samples."""
        return self.op in FUTURE or any(operand.looks_ahead for operand in self.operands)

    def window(self, dt: float) -> tuple[int, int | None]:
        """The first and last sample that the operator sees, counted from now, at `dt` seconds a sample.

        The last is None if the interval has no end, and less than the first if no sample falls inside.
        """
        if not 0 < dt < math.inf:
            raise InputError(f"the sampling period must be a positive number of seconds, not {dt}")
        if self.interval is None:
            return (1, 1) if self.op in _STEPS else (0, None)
        first, last = (min(seconds / dt, _LONGEST) for seconds in self.interval)
        endless = self.interval[1] == math.inf
        return math.ceil(first * (1 - _ROUNDING)), None if endless else math.floor(last * (1 + _ROUNDING))


@dataclass(frozen=True)
class Verdict:
    """A formula's robustness and truth at the first sample of a trace, and what decided them."""

    robustness: float
    sample: int | None
    """Where `predicate` has that robustness, or its negative. None if a window held no sample."""
    predicate: str
    """The source text of the deciding predicate, or of the operator whose window was empty."""
    false_at_zero: bool = field(default=False, repr=False)
    """Whether the robustness is 0 and the formula is false, as `x > 0` is where x is 0."""

    @property
    def satisfied(self) -> bool:
        """Whether the formula is true."""
        return self.robustness >= 0 and not self.false_at_zero
