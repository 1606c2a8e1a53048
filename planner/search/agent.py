"""The agent that makes each decision by a tree search."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from planner.search.episodes import MOST_SLOTS, Episode, Foreseen, Turn, fitting_slots, run_episodes
from planner.search.root import Decision, Searcher
from planner.search.settings import SearchSettings
from planner.search.snapshot import Snapshot, Watch
from planner.search.world import Evaluate, World

LONGEST_DETOUR = 8  # moves

Foresight = Callable[[Turn], tuple[World, Evaluate]]
"""It takes a turn, and gives the world that its episodes expect and an evaluator of that world's states.

While it returns the same two objects, what an earlier search found is kept.
"""
Seeds = Sequence[int] | NDArray | None


def play(
    world: World,
    evaluate: Evaluate,
    starts: NDArray,
    settings: SearchSettings,
    *,
    max_moves: int,
    seeds: Seeds = None,
    slots: int = MOST_SLOTS,
    watch: Watch | None = None,
) -> Iterator[Episode]:
    """Play from each of `starts` (N, S), `slots` at a time, and yield the episodes in that order.

    An episode ends at a discount of zero, where no action is legal, or after `max_moves`. It depends
    on its start and its seed alone. Without `seeds` nothing is explored. `watch` is shown the trees
    of every decision.
    """
    environment = Foreseen(world, starts, max_moves)
    agent = TreeAgent(lambda _: (world, evaluate), settings, seeds, watch)
    return run_episodes(environment, agent, fitting_slots(environment, settings.simulations, slots))


class TreeAgent:
    """An `Agent` that searches at every move. It explores only if it has `seeds`, one for each start."""

    def __init__(
        self,
        foresight: Foresight,
        settings: SearchSettings,
        seeds: Seeds = None,
        watch: Watch | None = None,
    ) -> None:
        self._foresight, self._settings, self._watch = foresight, settings, watch
        self._seeds = seeds if settings.explore_moves or settings.noise or settings.detours else None
        self._rngs: dict[int, np.random.Generator] = {}
        self._detours = _Detours(settings.detours)
        self._searcher: Searcher | None = None

    def decide(self, turn: Turn) -> Decision:
        world, evaluate = self._foresight(turn)
        if not (self._searcher and self._searcher.searches(world, evaluate)):
            self._searcher = Searcher(world, evaluate, self._settings)
        rngs = self._rngs_of(turn.rows)
        show = partial(_show, self._watch, turn.rows) if self._watch else None
        decision = self._searcher.decide(turn.states, rngs, turn.moves, show)
        if rngs and self._settings.detours:
            legal = world.legal(turn.states)
            allowed = np.ones_like(decision.policies, bool) if legal is None else legal
            self._detours.override(decision.actions, turn.rows, allowed, rngs)
        return decision

    def forget(self, rows: NDArray) -> None:
        for row in rows.tolist():
            self._rngs.pop(row, None)
            self._detours.held.pop(row, None)

    def _rngs_of(self, rows: NDArray) -> list[np.random.Generator]:
        if self._seeds is None:
            return []
        for row in set(rows.tolist()) - self._rngs.keys():
            self._rngs[row] = np.random.default_rng(self._seeds[row])
        return [self._rngs[row] for row in rows.tolist()]


def _show(watch: Watch, episodes: NDArray, snapshot: Snapshot) -> None:
    watch(replace(snapshot, episodes=episodes))


class _Detours:
    """Random actions held for several moves, which reach states that noise on single moves never does."""

    def __init__(self, chance: float) -> None:
        self._chance = chance
        self.held: dict[int, list[int]] = {}
        """Each row's detour: its action, repeated for each move that is left."""

    def override(
        self, actions: NDArray, rows: NDArray, legal: NDArray, rngs: list[np.random.Generator]
    ) -> None:
        for index, (row, rng) in enumerate(zip(rows.tolist(), rngs, strict=True)):
            if not self.held.get(row) and rng.random() < self._chance:
                action, moves = int(rng.integers(legal.shape[1])), int(rng.integers(1, LONGEST_DETOUR + 1))
                self.held[row] = [action] * moves
            if self.held.get(row) and legal[index, action := self.held[row].pop()]:
                actions[index] = action
