"""One decision: how the root spends its simulations, and which action it then takes."""

from collections.abc import Sequence
from math import ceil, log2
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from models.compiled import compiled
from planner.search.priors import softmax
from planner.search.settings import SearchSettings
from planner.search.snapshot import Snapshot, Watch
from planner.search.tree import Trees
from planner.search.world import Evaluate, World

DIRICHLET_ALPHA = 0.3
# Gumbel's constants are those of Danihelka et al., "Policy improvement by planning with Gumbel".
MOST_CANDIDATES = 16
VISIT_OFFSET, VALUE_SCALE = 50, 0.1


class Decision(NamedTuple):
    actions: NDArray
    """(batch,)"""
    policies: NDArray
    """(batch, A): the prior as the search improved it, which is what a network should learn."""
    values: NDArray
    """(batch,): the return that the search expects from its best action."""


class Chance(NamedTuple):
    """The random numbers of one decision. Zeros give the best action, with no noise."""

    gumbel: NDArray
    """(batch, A): added to logits, it turns an argmax into a draw."""
    dirichlet: NDArray
    """(batch, A), already scaled by its share of the prior."""


def decide(
    world: World,
    evaluate: Evaluate,
    states: NDArray,
    settings: SearchSettings,
    rngs: Sequence[Generator] | None = None,
    moves: NDArray | int = 0,
    watch: Watch | None = None,
) -> Decision:
    """Search from each of `states` (batch, S), which must each have a legal action.

    To explore, give each state its own generator, and the number of `moves` made before it.
    `watch` is shown the finished trees.
    """
    return Searcher(world, evaluate, settings).decide(states, rngs, moves, watch)


class Searcher:
    """Decides move after move, as `decide` would, but without stepping or evaluating a state again.

    It remembers what lay beyond the actions that it last chose, so `evaluate` must not change meanwhile.
    """

    def __init__(self, world: World, evaluate: Evaluate, settings: SearchSettings) -> None:
        self._world, self._evaluate, self._settings = world, evaluate, settings
        self._earlier: Trees | None = None

    def searches(self, world: World, evaluate: Evaluate) -> bool:
        return world is self._world and evaluate is self._evaluate

    def decide(
        self,
        states: NDArray,
        rngs: Sequence[Generator] | None = None,
        moves: NDArray | int = 0,
        watch: Watch | None = None,
    ) -> Decision:
        settings, earlier, self._earlier = self._settings, self._earlier, None
        trees = Trees(self._world, self._evaluate, states, settings, earlier)
        chance = _draw_chance(trees.root_logits.shape, settings, rngs or (), moves)
        if settings.simulations == 0:
            actions = (trees.root_logits + chance.gumbel).argmax(axis=1)
            decision = Decision(actions, trees.root_priors, trees.root_values)
        else:
            decision = {"puct": _puct, "gumbel": _gumbel}[settings.root](trees, settings.simulations, chance)
            self._earlier, trees.chosen = trees, decision.actions.copy()
        if watch:
            rows = np.arange(len(states))
            watch(Snapshot(rows, np.full_like(rows, moves), decision.actions.copy(), **trees.by_node()))
        return decision


def _draw_chance(
    shape: tuple[int, ...], settings: SearchSettings, rngs: Sequence[Generator], moves: NDArray | int
) -> Chance:
    chance = Chance(np.zeros(shape), np.zeros(shape))
    exploring = np.broadcast_to(moves < settings.explore_moves, shape[:1])
    for row, rng in enumerate(rngs):
        if exploring[row]:
            chance.gumbel[row] = rng.gumbel(size=shape[1])
        if settings.noise and settings.root == "puct":
            chance.dirichlet[row] = settings.noise * rng.dirichlet(np.full(shape[1], DIRICHLET_ALPHA))
    return chance


def _puct(trees: Trees, simulations: int, chance: Chance) -> Decision:
    """AlphaZero's root: PUCT over a noisy prior, and the action from the visit counts."""
    if chance.dirichlet.any():
        share = chance.dirichlet.sum(axis=1, keepdims=True)
        trees.set_root_priors((1 - share) * trees.root_priors + chance.dirichlet)
    trees.grow(simulations)
    visits, q = trees.root_statistics()
    actions, values = np.zeros(len(q), int), np.zeros(len(q))
    _choose_by_visits(visits, q, chance.gumbel, actions, values)
    return Decision(actions, visits / simulations, values)


@compiled
def _choose_by_visits(
    visits: NDArray, q: NDArray, gumbel: NDArray, actions: NDArray, values: NDArray
) -> None:
    """Fill in `actions`: the most visited, with Q to break ties, or with `gumbel` noise a draw by visits.

    `values` gets the Q of the most visited action, whichever is drawn.
    """
    for row in range(len(q)):
        lowest, highest, best, best_drawn = np.inf, -np.inf, -np.inf, -np.inf
        for value in q[row]:
            lowest, highest = min(lowest, value), max(highest, value)
        for action, count in enumerate(visits[row]):
            if count:
                score = np.log(count + 1e-3 * ((q[row, action] - lowest) / max(highest - lowest, 1e-30)))
                if score > best:
                    best, values[row] = score, q[row, action]
                if score + gumbel[row, action] > best_drawn:
                    best_drawn, actions[row] = score + gumbel[row, action], action


def _gumbel(trees: Trees, simulations: int, chance: Chance) -> Decision:
    """Sequential halving: try the best few actions equally, drop the worse half, and repeat."""
    drawn = trees.root_logits + chance.gumbel
    width = min(MOST_CANDIDATES, drawn.shape[1], max(2, simulations // 3))
    candidates = _best(drawn, np.broadcast_to(np.arange(drawn.shape[1]), drawn.shape), width)
    left = simulations
    for rounds_left in range(max(1, ceil(log2(width))), 0, -1):
        budget = left if rounds_left == 1 else max(1, left // rounds_left // width) * width
        trees.grow(budget, candidates[:, np.arange(budget) % width])
        left -= budget
        width = ceil(width / 2)
        bonus = _completed_q_bonus(trees)
        candidates = _best(drawn + bonus, candidates, width)
    actions = candidates[:, 0]
    visits, q = trees.root_statistics()
    values = np.where(_at(visits, actions) > 0, _at(q, actions), trees.root_values)
    return Decision(actions, softmax(trees.root_logits + bonus), values)


def _best(scores: NDArray, candidates: NDArray, count: int) -> NDArray:
    """The `count` best candidates, best first. The best one stands in for any that is illegal."""
    order = np.argsort(-np.take_along_axis(scores, candidates, axis=1), axis=1, kind="stable")
    best = np.take_along_axis(candidates, order[:, :count], axis=1)
    return np.where(np.isfinite(np.take_along_axis(scores, best, axis=1)), best, best[:, :1])


def _completed_q_bonus(trees: Trees) -> NDArray:
    """What the search adds to each logit. An untried action gets the root's estimated value."""
    visits, q = trees.root_statistics()
    _turn_into_bonus(q, visits, trees.root_priors, trees.root_values)
    return q


@compiled
def _turn_into_bonus(all_q: NDArray, all_visits: NDArray, priors: NDArray, values: NDArray) -> None:
    """Overwrite `all_q` (batch, A) with the bonuses: sigma of the completed Q, in Danihelka's terms."""
    for row in range(len(all_q)):
        q, visits = all_q[row], all_visits[row]
        tried_prior = weighted_q = total = most = 0.0
        for action in range(len(q)):
            if visits[action]:
                prior = priors[row, action] + 1e-30
                tried_prior, weighted_q = tried_prior + prior, weighted_q + prior * q[action]
                total, most = total + visits[action], max(most, visits[action])
        untried_q = (values[row] + total * (weighted_q / tried_prior)) / (1 + total)
        lowest, highest = np.inf, -np.inf
        for action in range(len(q)):
            q[action] = q[action] if visits[action] else untried_q
            lowest, highest = min(lowest, q[action]), max(highest, q[action])
        scale = (VISIT_OFFSET + most) * VALUE_SCALE / max(highest - lowest, 1e-30)
        for action in range(len(q)):
            q[action] = scale * (q[action] - lowest)


def _at(values: NDArray, actions: NDArray) -> NDArray:
    return values[np.arange(len(values)), actions]
