import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from planner.search import SearchSettings, decide, play, softmax
from tests.search.worlds import as_states, both_roots, random_graph


@both_roots
@pytest.mark.parametrize("simulations", [0, 25])
def test_a_snapshot_shows_trees_that_agree_with_the_world_and_the_evaluator(root, simulations):
    world, seen = random_graph(0), []
    settings = SearchSettings(simulations=simulations, root=root)
    decision = decide(world, world.evaluate, as_states(range(39)), settings, watch=seen.append)
    (trees,) = seen
    assert_array_equal(trees.chosen, decision.actions)
    assert_array_equal(trees.states[:, 0, 0], trees.episodes)
    assert (trees.visits[:, 0] == simulations + 1).all()
    assert_array_equal((trees.parents >= 0)[:, 1:], trees.visits[:, 1:] > 0)

    rows, nodes = np.nonzero(trees.parents >= 0)
    parents = trees.parents[rows, nodes]
    move = trees.states[rows, parents, 0], trees.actions[rows, nodes]
    discounts = world.discounts[move] * world.allowed[world.targets[move]].any(axis=1)
    priors = softmax(np.where(world.allowed, world.logits, -1e9))
    assert (parents < nodes).all()
    assert_array_equal(trees.states[rows, nodes, 0], world.targets[move])
    assert_allclose(trees.priors[rows, nodes], priors[move], rtol=1e-5)
    q = world.rewards[move] + discounts * trees.values[rows, nodes]
    assert_allclose(trees.q[rows, nodes], q, atol=1e-5)


def test_play_shows_each_decision_of_each_episode_once():
    world, seen = random_graph(1), []
    settings, starts = SearchSettings(simulations=8), as_states(range(20))
    played = list(play(world, world.evaluate, starts, settings, max_moves=5, slots=3, watch=seen.append))
    shown = [row for s in seen for row in zip(s.episodes, s.moves, s.states[:, 0, 0], s.chosen, strict=True)]
    assert sorted(shown) == [
        (index, move, episode.states[move, 0], action)
        for index, episode in enumerate(played)
        for move, action in enumerate(episode.actions)
    ]
