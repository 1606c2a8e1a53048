"""A copy of the trees after a decision, for those who want to see why it was taken."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.typing import NDArray


@dataclass(frozen=True)
class Snapshot:
    """A tree in each row, with room for N = simulations + 1 nodes.

    Node 0 is the root, and a parent comes before its children. A simulation that meets a known end
    makes no node, so some are unused: they have no visits.
    """

    episodes: NDArray
    """(batch,): which of `play`'s starts each tree belongs to, or which of `decide`'s states."""
    moves: NDArray
    """(batch,): the moves made before this decision."""
    chosen: NDArray
    """(batch,): the action that the search decided on."""
    parents: NDArray
    """(batch, N): -1 for a root or an unused node."""
    actions: NDArray
    """(batch, N): the action that leads from the parent, or -1."""
    visits: NDArray
    """(batch, N)"""
    priors: NDArray
    """(batch, N): that action's probability at the parent."""
    values: NDArray
    """(batch, N): the mean return from the node."""
    q: NDArray
    """(batch, N): the mean return from the parent by way of the node. A root has its value here."""
    states: NDArray
    """(batch, N, S)"""


Watch = Callable[[Snapshot], object]
