"""Whole episodes: decide and move, over and over, in a batch whose finished slots are refilled."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from planner.search.root import Decision, Searcher
from planner.search.settings import SearchSettings
from planner.search.snapshot import Snapshot, Watch
from planner.search.world import Evaluate, Step, World

LONGEST_DETOUR = 8
_LEAST_STATE_BYTES = 256  # a node has statistics and priors too, however small its state
MOST_SLOTS = 1024
MOST_STATE_BYTES = 2**27  # in one batch, which bounds its memory whatever the simulations and the states


@dataclass(frozen=True)
class Episode:
    """What was really played, over M moves."""

    states: NDArray
    """(M + 1, S): the start, and the state after each move."""
    actions: NDArray
    """(M,)"""
    rewards: NDArray
    """(M,)"""
    discounts: NDArray
    """(M,)"""
    policies: NDArray
    """(M, A): the search's policy before each move."""
    values: NDArray
    """(M,): the return that the search expected before each move."""


def play(
    world: World,
    evaluate: Evaluate,
    starts: NDArray,
    settings: SearchSettings,
    *,
    max_moves: int,
    seeds: Sequence[int] | NDArray | None = None,
    slots: int = MOST_SLOTS,
    watch: Watch | None = None,
) -> Iterator[Episode]:
    """Play from each of `starts` (N, S), `slots` at a time, and yield the episodes in that order.

    An episode ends at a discount of zero, where no action is legal, or after `max_moves`. It depends
    on its start and its seed alone. Without `seeds` nothing is explored. `watch` is shown the trees
    of every decision.
    """
    if max_moves < 1:
        raise ValueError(f"max_moves must be at least 1, not {max_moves}")
    slot_bytes = (settings.simulations + max_moves + 2) * max(starts[:1].nbytes, _LEAST_STATE_BYTES)
    slots = max(1, min(slots, len(starts), MOST_STATE_BYTES // slot_bytes))
    searcher, log = Searcher(world, evaluate, settings), _Log(slots, max_moves, starts)
    playing: dict[int, int] = {}  # slot -> index of the start
    finished: dict[int, Episode] = {}
    rngs: dict[int, np.random.Generator] = {}
    free, begun, yielded = list(range(slots)), 0, 0
    ended, detours = np.zeros(slots, bool), _Detours(slots, settings.detours)

    while yielded < len(starts):
        while free and begun < len(starts):
            slot = free.pop()
            playing[slot], ended[slot], detours.moves_left[slot] = begun, False, 0
            log.begin(slot, starts[begun])
            if seeds is not None:
                rngs[slot] = np.random.default_rng(seeds[begun])
            begun += 1

        active = np.fromiter(playing, int)
        legal = world.legal(log.current(active))
        if legal is not None:
            ended[active] |= ~legal.any(axis=1)
        moving = active[~ended[active]]
        if len(moving):
            states = log.current(moving)
            own_rngs = [rngs[slot] for slot in moving] if rngs else None
            show = watch and partial(_show, watch, np.array([playing[slot] for slot in moving]))
            decision = searcher.decide(states, own_rngs, log.moves[moving], show)
            if own_rngs and settings.detours:
                allowed = np.ones_like(decision.policies, bool) if legal is None else legal[~ended[active]]
                detours.override(decision.actions, moving, allowed, own_rngs)
            step = world.step(states, decision.actions)
            log.record(moving, decision, step)
            ended[moving] = (step.discounts == 0) | (log.moves[moving] == max_moves)

        for slot in active[ended[active]].tolist():
            finished[playing.pop(slot)] = log.episode(slot)
            free.append(slot)
        while yielded in finished:
            yield finished.pop(yielded)
            yielded += 1


def _show(watch: Watch, episodes: NDArray, snapshot: Snapshot) -> None:
    watch(replace(snapshot, episodes=episodes))


class _Detours:
    """Random actions held for several moves, which reach states that noise on single moves never does."""

    def __init__(self, slots: int, chance: float) -> None:
        self._chance = chance
        self._actions, self.moves_left = np.zeros((2, slots), int)

    def override(
        self, actions: NDArray, slots: NDArray, legal: NDArray, rngs: list[np.random.Generator]
    ) -> None:
        for row, (slot, rng) in enumerate(zip(slots, rngs, strict=True)):
            if not self.moves_left[slot] and rng.random() < self._chance:
                self._actions[slot] = rng.integers(legal.shape[1])
                self.moves_left[slot] = rng.integers(1, LONGEST_DETOUR + 1)
            if self.moves_left[slot]:
                self.moves_left[slot] -= 1
                if legal[row, self._actions[slot]]:
                    actions[row] = self._actions[slot]


class _Log:
    """The moves made so far in each slot."""

    def __init__(self, slots: int, max_moves: int, starts: NDArray) -> None:
        self.moves = np.zeros(slots, int)
        self._states = np.empty((slots, max_moves + 1, starts.shape[1]), starts.dtype)
        self._actions = np.empty((slots, max_moves), int)
        self._rewards, self._discounts, self._values = np.empty((3, slots, max_moves), np.float32)
        self._policies = np.empty((slots, max_moves, 0), np.float32)

    def begin(self, slot: int, start: NDArray) -> None:
        self.moves[slot], self._states[slot, 0] = 0, start

    def current(self, slots: NDArray) -> NDArray:
        return self._states[slots, self.moves[slots]]

    def record(self, slots: NDArray, decision: Decision, step: Step) -> None:
        if not self._policies.size:  # the first decision shows how many actions there are
            self._policies = np.empty((*self._actions.shape, decision.policies.shape[1]), np.float32)
        now = slots, self.moves[slots]
        self._actions[now], self._policies[now], self._values[now] = decision
        self._rewards[now], self._discounts[now] = step.rewards, step.discounts
        self.moves[slots] += 1
        self._states[slots, self.moves[slots]] = step.states

    def episode(self, slot: int) -> Episode:
        moves = self.moves[slot]
        by_move = (self._actions, self._rewards, self._discounts, self._policies, self._values)
        return Episode(self._states[slot, : moves + 1].copy(), *(log[slot, :moves].copy() for log in by_move))
