"""What the search needs to know about a problem."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from numpy.typing import NDArray


class Step(NamedTuple):
    """The result of one action in each of a batch of states.

    The return from a state is `reward + discount * (the return from the next state)`.
    """

    states: NDArray
    """(batch, S)"""
    rewards: NDArray
    """(batch,)"""
    discounts: NDArray
    """(batch,), from 0 to 1. Zero ends the episode."""


class World(Protocol):
    """Deterministic rules of motion. A state is a row of S numbers, and rows never affect each other."""

    def step(self, states: NDArray, actions: NDArray) -> Step:
        """Take legal `actions` (batch,) in `states` (batch, S), which stay unchanged."""

    def legal(self, states: NDArray) -> NDArray | None:
        """Which actions may be taken, as booleans (batch, A), or None if all may."""


Evaluate = Callable[[NDArray], tuple[NDArray, ...]]
"""It takes states (batch, S), and gives the prior's logits (batch, A) and the expected return (batch,).

It may add a third array (batch, A), if it does so at every call: a bonus on each action's selection score.
"""
