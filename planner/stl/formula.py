"""A parsed formula, with the ways to score a whole trace by it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from planner.stl.core import LOGICAL, Node, Verdict

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike, NDArray

    from planner.stl.program import Program


@dataclass(frozen=True)
class Formula(Node):
    """A syntax tree that can score traces. The parser makes these."""

    operands: tuple[Formula, ...] = ()

    def robustness(self, signals: Mapping[str, ArrayLike], dt: float = 1.0) -> NDArray[np.float64]:
        """The robustness at every sample, shaped like the signals: (T,) or (batch, T)."""
        return self._program(dt, break_ties=False).robustness(signals)

    def holds(self, signals: Mapping[str, ArrayLike], dt: float = 1.0) -> NDArray[np.bool_]:
        """The Boolean truth at every sample, shaped like the signals: (T,) or (batch, T)."""
        return self._program(dt, break_ties=True).robustness(signals) > 0

    def explain(self, signals: Mapping[str, ArrayLike], dt: float = 1.0) -> Verdict:
        """The verdict at the first sample of one trace, (T,), and what decided it."""
        return self._program(dt, break_ties=True).explain(signals, None)[0]

    def explain_each(
        self, signals: Mapping[str, ArrayLike], spans: ArrayLike, dt: float = 1.0
    ) -> list[Verdict]:
        """`explain` for many traces that lie end to end. `spans` (n, 2) are their starts and ends."""
        return self._program(dt, break_ties=True).explain(signals, spans)

    def parts(self) -> Iterator[Formula]:
        """The formula and all the formulas inside it, down to its predicates."""
        yield self
        for operand in self.operands if self.op in LOGICAL else ():
            yield from operand.parts()

    def predicates(self) -> Iterator[Formula]:
        """The comparisons, and the bare numbers, that its logic is made of."""
        return (part for part in self.parts() if part.op not in LOGICAL)

    def _program(self, dt: float, break_ties: bool) -> Program:
        """The formula is compiled once for each way of scoring it."""
        from planner.stl.program import Program  # here, so that parsing does not load numba

        programs = vars(self).setdefault("_programs", {})  # where `cached_property` would put it
        if (dt, break_ties) not in programs:
            programs[dt, break_ties] = Program(self, dt, break_ties)
        return programs[dt, break_ties]

    def __reduce__(self) -> tuple[type[Formula], tuple[object, ...]]:
        """Pickle the fields alone, whatever has been cached."""
        return Formula, tuple(getattr(self, each.name) for each in fields(self))
