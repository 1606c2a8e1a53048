"""The one loop: observe, decide, step and record, in a batch whose finished slots are refilled."""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from planner.search.root import Decision
from planner.search.world import Step, World

MOST_SLOTS = 1024
REFILL_AT = 0.25
"""Episodes begin in waves, when this share of the slots is left in use.

A first decision has nothing to reuse, so it takes many rounds, however few episodes are making theirs.
"""
MOST_STATE_BYTES = 2**28  # in one batch, which bounds its memory whatever the simulations and the states
_LEAST_STATE_BYTES = 256  # a node has statistics and priors too, however small its state


@dataclass(frozen=True)
class Episode:
    """What was really played, over M moves."""

    states: NDArray
    """(M + 1, S): the start, and the state after each move."""
    actions: NDArray
    """(M,); or (M, D), from an agent whose actions are vectors."""
    rewards: NDArray
    """(M,)"""
    discounts: NDArray
    """(M,)"""
    policies: NDArray
    """(M, A): the search's policy before each move."""
    values: NDArray
    """(M,): the return that the search expected before each move."""

    def after(self, moves: int) -> Self:
        """The rest of the episode, without its first `moves`."""
        return replace(self, **{each.name: getattr(self, each.name)[moves:] for each in fields(Episode)})


class Turn(NamedTuple):
    """The episodes that must decide now."""

    rows: NDArray
    """(batch,): their rows in the environment's starts, in order."""
    states: NDArray
    """(batch, S)"""
    moves: NDArray
    """(batch,): how many each has made."""
    seen: Any = None
    """What else they can see, such as each other."""


class Agent(Protocol):
    """Decides for many episodes at once. It may remember each one's past by its row."""

    def decide(self, turn: Turn) -> Decision: ...

    def forget(self, rows: NDArray) -> None:
        """These episodes have ended."""


class Environment(Protocol):
    """What really happens. Unlike a `World`, it may be random, and its episodes may meet."""

    @property
    def starts(self) -> NDArray:
        """(N, S)"""

    @property
    def max_moves(self) -> int: ...

    def legal(self, states: NDArray) -> NDArray | None:
        """As `World.legal`."""

    def observe(self, playing: Turn) -> Turn:
        """Of all the episodes that are `playing`, pick those that must decide now, and add what they see."""

    def step(self, turn: Turn, actions: NDArray) -> Step: ...


@dataclass(frozen=True)
class Foreseen:
    """The environment in which all goes just as `world` says."""

    world: World
    starts: NDArray
    max_moves: int

    def legal(self, states: NDArray) -> NDArray | None:
        return self.world.legal(states)

    def observe(self, playing: Turn) -> Turn:
        return playing

    def step(self, turn: Turn, actions: NDArray) -> Step:
        return self.world.step(turn.states, actions)


def run_episodes(environment: Environment, agent: Agent, slots: int, fewest: int = 1) -> Iterator[Episode]:
    """Play from each of the environment's starts, `slots` at a time, and yield the episodes in that order.

    An episode ends at a discount of zero, where no action is legal, or after `max_moves`. While there are
    starts left, at least `fewest` are under way.
    """
    fewest = max(fewest, int(slots * REFILL_AT))
    starts, max_moves = environment.starts, environment.max_moves
    if max_moves < 1:
        raise ValueError(f"max_moves must be at least 1, not {max_moves}")
    log, slot_of = _Log(slots, max_moves, starts), np.empty(len(starts), int)
    finished: dict[int, Episode] = {}
    free, playing, begun = list(range(slots)), np.empty(0, int), 0  # slots; rows; how many rows have begun

    for wanted in range(len(starts)):
        while wanted not in finished:
            room = len(free) if len(playing) < fewest else 0
            new = np.arange(begun, min(begun + room, len(starts)))
            slot_of[new] = [free.pop() for _ in new]
            log.begin(slot_of[new], starts[new])
            playing, begun = np.append(playing, new), begun + len(new)

            states = log.current(slot_of[playing])
            legal = environment.legal(states)
            ended = playing[:0] if legal is None else playing[~legal.any(axis=1)]
            if not len(ended):  # any episode without a legal action must leave before the others decide
                turn = environment.observe(Turn(playing, states, log.moves[slot_of[playing]]))
                decision = agent.decide(turn)
                step = environment.step(turn, decision.actions)
                log.record(slot_of[turn.rows], turn.states, decision, step)
                ended = turn.rows[(step.discounts == 0) | (turn.moves + 1 == max_moves)]

            agent.forget(ended)
            finished |= {row: log.episode(slot_of[row]) for row in ended.tolist()}
            free += slot_of[ended].tolist()
            playing = np.setdiff1d(playing, ended, assume_unique=True)
        yield finished.pop(wanted)


def fitting_slots(environment: Environment, simulations: int, most: int = MOST_SLOTS) -> int:
    """How many episodes may be under way at once, with a tree each."""
    starts = environment.starts
    slot_bytes = (simulations + environment.max_moves + 2) * max(starts[:1].nbytes, _LEAST_STATE_BYTES)
    return max(1, min(most, len(starts), MOST_STATE_BYTES // slot_bytes))


class _Log:
    """The moves made so far in each slot."""

    def __init__(self, slots: int, max_moves: int, starts: NDArray) -> None:
        self.moves = np.zeros(slots, int)
        # Stored move by move, so that the memory of moves which nobody reaches is never touched.
        self._states = np.empty((max_moves + 1, slots, starts.shape[1]), starts.dtype).swapaxes(0, 1)
        self._actions = np.empty((slots, max_moves), int)
        self._rewards, self._discounts, self._values = np.empty((3, slots, max_moves), np.float32)
        self._policies = np.empty((slots, max_moves, 0), np.float32)

    def begin(self, slots: NDArray, starts: NDArray) -> None:
        self.moves[slots], self._states[slots, 0] = 0, starts

    def current(self, slots: NDArray) -> NDArray:
        return self._states[slots, self.moves[slots]]

    def record(self, slots: NDArray, states: NDArray, decision: Decision, step: Step) -> None:
        if not self._policies.size:  # the first decision shows how many actions there are, and their kind
            self._actions = np.empty(
                (*self._values.shape, *decision.actions.shape[1:]), decision.actions.dtype
            )
            self._policies = np.empty((*self._values.shape, decision.policies.shape[1]), np.float32)
        now = slots, self.moves[slots]
        self._states[now] = states
        self._actions[now], self._policies[now], self._values[now] = decision
        self._rewards[now], self._discounts[now] = step.rewards, step.discounts
        self.moves[slots] += 1
        self._states[slots, self.moves[slots]] = step.states

    def episode(self, slot: int) -> Episode:
        moves = self.moves[slot]
        by_move = (self._actions, self._rewards, self._discounts, self._policies, self._values)
        return Episode(self._states[slot, : moves + 1].copy(), *(log[slot, :moves].copy() for log in by_move))
