"""Inputs on which tree searches are known to crash, hang or return NaN."""

import sys
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from planner.search import SearchSettings, play
from tests.search.worlds import as_states, bandit, both_roots, generators, graph, treadmill

pytestmark = [both_roots, pytest.mark.filterwarnings("error")]


def chain(length):
    """Both actions lead to the next state, and the last state leads to itself."""
    return graph(*([(min(state + 1, length - 1), 0, 1)] * 2 for state in range(length)))


@pytest.mark.parametrize("logit", [-200, -1e30, -np.inf])
def test_all_prior_mass_on_illegal_actions_leaves_the_legal_ones_searched(root, logit):
    world = graph([(0, 9, 0.5), (0, -1, 0.5), (0, 1, 0.5)])
    world.allowed, world.logits[0, 1:] = np.array([[False, True, True]]), logit
    assert_allclose(world.decide(root=root, simulations=0).policies[0], [0, 0.5, 0.5])
    decision = world.decide(root=root)
    assert decision.actions[0] == decision.policies.argmax() == 2
    assert decision.policies[0, 0] == 0


def test_the_one_legal_action_is_taken_however_bad_and_whatever_the_noise(root):
    world = bandit([1, 1, -1, 1])
    world.allowed = np.array([[False, False, True, False]])
    decision = world.decide([0] * 20, generators(range(20)), root=root, noise=1.0, explore_moves=1)
    assert decision.actions.tolist() == [2] * 20
    assert decision.policies.tolist() == [[0, 0, 1, 0]] * 20
    assert decision.values.tolist() == [-1] * 20


def test_no_legal_action_ends_an_episode_and_is_an_error_to_decide_on(root):
    world = chain(3)
    world.allowed = np.array([[True, True], [True, False], [False, False]])
    episodes = play(world, world.evaluate, as_states([0, 2, 1]), SearchSettings(root=root), max_moves=9)
    assert [episode.states[:, 0].tolist() for episode in episodes] == [[0, 1, 2], [2], [1, 2]]
    with pytest.raises(ValueError, match="no legal action"):
        world.decide([0, 2], root=root)


def test_a_world_that_cycles_for_ever_ends_at_the_limit(root):
    world = treadmill(2)
    (episode,) = play(world, world.evaluate, as_states([0]), SearchSettings(root=root), max_moves=25)
    assert episode.discounts.tolist() == [1] * 25


def test_a_sharp_prior_grows_a_tree_deeper_than_python_can_recurse(root):
    depth = sys.getrecursionlimit() + 100
    world = chain(2 * depth + 1)
    world.logits[:, 1] = 1e4
    world.evaluate = Mock(wraps=world.evaluate)
    decision = world.decide(root=root, simulations=2 * depth)  # the Gumbel root tries both actions
    assert max(call.args[0][0, 0] for call in world.evaluate.call_args_list) >= depth
    assert decision.actions[0] == 1
    assert_allclose(decision.policies[0], [0, 1])


@pytest.mark.parametrize("state", [0, 2], ids=["root", "below"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_an_error(root, state, value):
    world = chain(4)
    world.values[state] = value
    with pytest.raises(FloatingPointError, match="value that is not finite"):
        world.decide(root=root)


@pytest.mark.parametrize(
    ("state", "error"), [(0, ValueError), (2, FloatingPointError)], ids=["root", "below"]
)
@pytest.mark.parametrize("logits", [[0, np.nan], [np.nan, np.nan], [np.inf, 0], [-np.inf, -np.inf]], ids=str)
def test_logits_that_give_no_prior_are_an_error(root, state, error, logits):
    world = chain(4)
    world.logits[state] = logits
    with pytest.raises(error, match="logits"):
        world.decide(root=root)
