"""What the world and the evaluator have said of each node. It outlives a decision, unlike the nodes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


class Store:
    """Room for `size` entries, each a state like those of `states` (batch, S) with its A priors."""

    def __init__(self, size: int, states: NDArray, actions: int, with_bonuses: bool) -> None:
        # All lies in one block, which malloc keeps for the next store. It would return several to the system.
        tables = 2 if with_bonuses else 1
        tables_start = size * states[:1].nbytes // 4 + 1  # in float32s, after the states
        block = np.empty(tables_start + tables * size * actions, np.float32)
        self.states = np.ndarray((size, *states.shape[1:]), states.dtype, block.data)
        self._tables = block[tables_start:].reshape(tables, size, actions)
        self.priors, self.bonuses = self._tables[0], self._tables[1] if with_bonuses else None
        self.free = np.arange(size, dtype=np.int32)
        """The empty entries. The lowest are used first, so memory that is never needed is never touched."""

    def keep_only(self, entries: NDArray) -> None:
        self.free = self._all_but(entries)

    def with_room(self, room: int) -> Store:
        """This store if it has so many free entries, or else a larger copy in which each keeps its index."""
        if room <= len(self.free):
            return self
        larger = Store(len(self.states) + room, self.states, self.priors.shape[1], self.bonuses is not None)
        full = self._all_but(self.free)
        larger.states[full], larger._tables[:, full] = self.states[full], self._tables[:, full]
        larger.keep_only(full)
        return larger

    def add(self, states: NDArray, priors: NDArray, bonuses: NDArray | None) -> NDArray:
        """Fill the first of the `free` entries, and return which they were."""
        entries, self.free = self.free[: len(states)], self.free[len(states) :]
        self.states[entries], self.priors[entries] = states, priors
        if self.bonuses is not None:
            self.bonuses[entries] = bonuses
        return entries

    def _all_but(self, entries: NDArray) -> NDArray:
        others = np.ones(len(self.states), bool)
        others[entries] = False
        return np.flatnonzero(others).astype(np.int32)
