"""The robustness of a trace that is still growing."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.errors import InputError
from planner.stl.core import TIE
from planner.stl.formula import Formula
from planner.stl.wiring import Wiring


class Reading(NamedTuple):
    """What is known of the robustness at the first sample. Each is a number, or an array (batch,)."""

    robustness: NDArray
    """The robustness if the trace ends here."""
    lowest: NDArray
    highest: NDArray
    """However the trace goes on, its robustness stays between these."""


class Truth(NamedTuple):
    """What is known of the Boolean verdict at the first sample. Each is a Boolean, or an array (batch,)."""

    satisfied: NDArray
    """Whether the formula is true if the trace ends here."""
    settled: NDArray
    """True if that is known to stay so, however the trace goes on."""


class Monitor:
    """Follows one formula. All that it knows of a trace is a state: an array of a fixed size.

    `extend` leaves its state unchanged, so any number of branches can grow from one.
    """

    def __init__(self, formula: Formula, dt: float = 1.0) -> None:
        self._signals = sorted(formula.signals)
        wiring = Wiring(self._signals, dt)
        watched = wiring.watch(formula, formula.text or "the formula")
        outputs = [wiring.robustness(watched), wiring.lowest(watched), wiring.highest(watched)]
        self._reading, self._advancing = wiring.circuit.reading(outputs), wiring.circuit.advancing()
        self._initial, self._predicates = wiring.circuit.initial_state(), wiring.predicates()

    def start(self) -> NDArray[np.float64]:
        """The state (size,) of an empty trace."""
        return self._initial.copy()

    def extend(self, state: NDArray, signals: Mapping[str, ArrayLike]) -> NDArray[np.float64]:
        """The state (size,) or states (batch, size) after more samples. Each signal is (T,) or (batch, T)."""
        missing = [name for name in self._signals if name not in signals]
        if missing or not signals:
            raise InputError(f"the trace lacks the signal {missing[0]!r}" if missing else "no signals given")
        # A formula that reads no signal still needs one, to count the samples by.
        columns = [np.atleast_1d(np.asarray(signals[name], float)) for name in self._signals or signals]
        if len({column.shape for column in columns}) > 1 or columns[0].ndim > 2:
            raise InputError("all signals must have one shape, (T,) or (batch, T)")
        *own_batch, length = columns[0].shape
        batch = np.broadcast_shapes(state.shape[:-1], tuple(own_batch))
        rows = int(np.prod(batch))
        samples = np.stack([np.broadcast_to(column, (rows, length)) for column in columns], axis=2)
        states = np.array(np.broadcast_to(state, (rows, len(self._initial))), float, order="C")
        undefined = np.isnan(np.dstack([samples, self._predicates.run(states, samples)])).any(axis=(0, 2))
        if undefined.any():
            raise InputError(f"the formula meets NaN at new sample {undefined.argmax()}")
        self._advancing.run(states, samples)
        return states.reshape(*batch, len(self._initial))

    def read(self, state: NDArray) -> Reading:
        """The robustness so far of a state (size,), or of states (batch, size)."""
        margins = self._margins(state)
        return Reading(*np.where(np.abs(margins) == TIE, 0.0, margins))

    def judge(self, state: NDArray) -> Truth:
        """The verdict so far on a state (size,), or on states (batch, size)."""
        if_ended, at_worst, at_best = self._margins(state) > 0
        return Truth(if_ended, at_worst == at_best)

    def _margins(self, state: NDArray) -> NDArray:
        """The robustness and its two bounds, (3,) or (3, batch). In place of 0 stands `TIE` or `-TIE`."""
        states = np.array(state, float, ndmin=2, order="C")
        outputs = self._reading.run(states, np.zeros((len(states), 1, len(self._signals))))
        return outputs.T.reshape(3, *state.shape[:-1])
