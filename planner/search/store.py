"""What the world and the evaluator have said of each node. It outlives a decision, unlike the nodes."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


class Store:
    """Room for `size` entries, each a state like those of `states` (batch, S) with its A priors."""

    def __init__(self, size: int, states: NDArray, actions: int, with_bonuses: bool) -> None:
        # One block, which malloc keeps for the next store. Several go back to the system, and fault in again.
        split, numbers = size * states[:1].nbytes // 4 + 1, (1 + with_bonuses) * size * actions
        block = np.empty(split + numbers, np.float32)
        self.states = np.ndarray((size, *states.shape[1:]), states.dtype, block.data)
        self._tables = block[split:].reshape(1 + with_bonuses, size, actions)
        self.priors, self.bonuses = self._tables[0], self._tables[1] if with_bonuses else None
        self.free = np.arange(size, dtype=np.int32)
        """The empty entries. The lowest are used first, so memory that is never needed is never touched."""

    def with_only(self, entries: NDArray, room: int) -> Store:
        """This store, or a larger one, with these `entries` in their places and `room` for more."""
        store, size = self, len(self.states)
        if len(entries) + room > size:
            store = Store(size + room, self.states, self.priors.shape[1], self.bonuses is not None)
            store.states[entries], store._tables[:, entries] = self.states[entries], self._tables[:, entries]
        empty = np.ones(len(store.states), bool)
        empty[entries] = False
        store.free = np.flatnonzero(empty).astype(np.int32)
        return store

    def add(self, states: NDArray, priors: NDArray, bonuses: NDArray | None) -> NDArray:
        """Fill the first of the `free` entries, and return which they were."""
        entries, self.free = self.free[: len(states)], self.free[len(states) :]
        self.states[entries], self.priors[entries] = states, priors
        if self.bonuses is not None:
            self.bonuses[entries] = bonuses
        return entries
