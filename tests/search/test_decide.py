from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from planner.search import SearchSettings, decide
from tests.search.worlds import as_states, bandit, both_roots, generators, graph, random_graph, treadmill

STARTS = range(39)  # the states of a random graph that have a legal action
END = (0, 0, 0)


@both_roots
@pytest.mark.parametrize("rewards", [[0.1, 0.2, 0.9, 0.3], [-5, -4, -1, -3], [-1, 0, 1, 0]])
def test_the_best_reward_wins_against_the_prior_whatever_its_sign(root, rewards):
    decision = bandit(rewards, prior=[0.4, 0.3, 0.15, 0.15]).decide(root=root, simulations=200)
    assert decision.actions[0] == decision.policies.argmax() == 2
    assert decision.values[0] == pytest.approx(rewards[2])


@both_roots
def test_a_bait_before_a_certain_loss_is_refused(root):
    world = graph([(1, 1, 1), (0, 0.2, 0)], [(2, 0, 1)] * 2, [(0, -3, 0)] * 2)
    assert world.decide(root=root).actions[0] == 1


@both_roots
@pytest.mark.parametrize(("discount", "best"), [(0.9, 1), (0.4, 0)])
def test_the_discount_decides_between_little_now_and_more_later(root, discount, best):
    world = graph([(0, 0.5, 0), (1, 0, discount)], [(0, 1, 0)] * 2)
    world.values[:] = 1
    decision = world.decide(root=root)
    assert decision.actions[0] == best
    assert decision.values[0] == pytest.approx(max(0.5, discount))


@both_roots
def test_the_one_rewarded_sequence_is_found(root):
    world = graph([END, END, (1, 0, 1)], [END, (2, 0, 1), END], [END, END, (0, 1, 0)])
    assert world.decide(root=root, simulations=100).actions[0] == 2


@both_roots
def test_leaf_values_decide_where_rewards_do_not(root):
    world = graph([(1, 0, 1), (2, 0, 1)], [(1, 0, 1)] * 2, [(2, 0, 1)] * 2)
    world.values[:] = 0.5, 0.4, 0.6
    assert world.decide(root=root).actions[0] == 1


@both_roots
@pytest.mark.parametrize("discount", [0, 1], ids=["by discount", "by having no legal action"])
def test_the_value_of_a_state_past_the_end_counts_for_nothing(root, discount):
    world = graph([(1, 0, discount), (0, 0.1, 0)], [END, END])
    world.allowed, world.values[1] = np.array([[True] * 2, [not discount] * 2]), 100
    assert world.decide(root=root).actions[0] == 1


@pytest.mark.parametrize("value", [0, 0.5, -100])
def test_where_all_values_are_equal_visits_follow_the_prior(value):
    world, prior = treadmill(3), [0.5, 0.3, 0.2]
    world.logits[0], world.values[0] = np.log(prior), value
    assert_allclose(world.decide(simulations=100).policies[0], prior, atol=0.02)


@both_roots
@pytest.mark.parametrize("scale", [2.0**-16, 2.0**20])  # powers of two, which round alike
def test_the_scale_of_values_changes_no_decision(root, scale):
    world = random_graph(0)
    scaled = replace(world, rewards=world.rewards * scale, values=world.values * scale)
    plain, other = world.decide(STARTS, root=root), scaled.decide(STARTS, root=root)
    assert_array_equal(other.actions, plain.actions)
    assert_allclose(other.policies, plain.policies)
    assert_allclose(other.values, plain.values * scale)


@both_roots
@pytest.mark.parametrize("exploring", [False, True])
def test_a_tree_does_not_depend_on_its_neighbours(root, exploring):
    world = random_graph(1)

    def search(starts):
        rngs = generators(starts) if exploring else None
        moves = np.array(starts) % 2  # so that only some of the neighbours still draw their action
        return world.decide(starts, rngs, moves, root=root, simulations=20, noise=0.25, explore_moves=1)

    together = search(STARTS)
    for starts in [[0], [17], [38], [5, 5, 3], STARTS[::-1]]:
        for part, whole in zip(search(starts), together, strict=True):
            assert_array_equal(part, whole[list(starts)])


@both_roots
@pytest.mark.parametrize("actions", [1, 2, 3, 7, 30])
def test_every_simulation_is_done_and_every_node_is_stepped_to_and_evaluated_once(root, actions):
    world = random_graph(2, actions=actions)
    step, evaluate = world.step, world.evaluate
    for simulations in [*range(20), 31, 47, 48, 49, 50, 100]:
        world.step, world.evaluate, seen = Mock(wraps=step), Mock(wraps=evaluate), []
        settings = SearchSettings(root=root, simulations=simulations)
        decide(world, world.evaluate, as_states(range(3)), settings, watch=seen.append)
        (trees,) = seen
        assert (trees.visits * (trees.parents == 0)).sum(axis=1).tolist() == [simulations] * 3
        assert sum(len(call.args[0]) for call in world.step.call_args_list) == (trees.parents >= 0).sum()
        assert sum(len(call.args[0]) for call in world.evaluate.call_args_list) == (trees.visits > 0).sum()
        assert world.step.call_count <= simulations


@both_roots
@pytest.mark.parametrize("simulations", [0, 1, 2, 3])
@pytest.mark.parametrize("actions", [1, 2, 5])
def test_the_smallest_searches_give_a_legal_action_and_a_policy_over_legal_ones(root, simulations, actions):
    world = random_graph(3, actions=actions)
    for rngs in (None, generators(STARTS)):
        decision = world.decide(STARTS, rngs, root=root, simulations=simulations, noise=0.5, explore_moves=1)
        assert world.allowed[STARTS, decision.actions].all()
        assert_allclose(decision.policies.sum(axis=1), 1)
        assert not decision.policies[~world.allowed[STARTS]].any()
        assert np.isfinite(decision.values).all()


@both_roots
def test_with_no_simulations_the_evaluator_decides_alone(root):
    world = bandit([1, 0, 0], prior=[0.2, 0.5, 0.3])
    world.values[0] = 0.25
    decision = world.decide(root=root, simulations=0)
    assert (decision.actions[0], decision.values[0]) == (1, 0.25)
    assert_allclose(decision.policies[0], [0.2, 0.5, 0.3])


@both_roots
def test_two_simulations_tell_two_actions_apart(root):
    assert bandit([-1, 1], prior=[0.6, 0.4]).decide(root=root, simulations=2).actions[0] == 1


@pytest.mark.parametrize("simulations", [2, 4, 16, 50])
def test_the_gumbel_policy_and_action_are_worth_more_than_the_priors(simulations):
    world = random_graph(4, actions=12)
    world.discounts[:] = 0  # so that the rewards are the true action values
    prior = world.decide(STARTS, simulations=0)
    rewards = world.rewards[STARTS]
    world.values[STARTS] = (prior.policies * rewards).sum(axis=1)
    searched = world.decide(STARTS, root="gumbel", simulations=simulations)
    gains = ((searched.policies - prior.policies) * rewards).sum(axis=1)
    assert (gains > 0).mean() > 0.9  # not all, since the value of an untried action is an estimate
    assert gains.mean() > 0.3
    assert (rewards[STARTS, searched.actions] >= rewards[STARTS, prior.actions]).all()


def test_sequential_halving_spends_most_on_the_best_candidates():
    world = bandit(np.arange(30.0), prior=np.linspace(1.1, 1, 30))
    settings, seen = SearchSettings(root="gumbel", simulations=64), []
    assert decide(world, world.evaluate, as_states([0]), settings, watch=seen.append).actions[0] == 15
    children = seen[0].parents == 0
    tried = np.bincount(seen[0].actions[children], seen[0].visits[children])
    assert tried.tolist() == [1] * 8 + [3] * 4 + [7] * 2 + [15] * 2


@pytest.mark.parametrize(("root", "simulations"), [("puct", 0), ("puct", 20), ("gumbel", 20)])
def test_while_exploring_equal_actions_are_drawn_as_the_policy_says(root, simulations):
    world, draws = bandit([0, 0, 0], prior=[0.6, 0.3, 0.1]), 2000
    decision = world.decide(
        [0] * draws, generators(range(draws)), root=root, simulations=simulations, explore_moves=1
    )
    assert_allclose(np.bincount(decision.actions) / draws, decision.policies[0], atol=0.03)


def test_noise_makes_puct_try_what_the_prior_rules_out():
    world, starts = bandit([0, 1], prior=[1, 1e-9]), [0] * 100
    assert not world.decide(starts, generators(range(100))).actions.any()
    assert not world.decide(starts, noise=0.25).actions.any()  # there is no generator to draw it from
    assert world.decide(starts, generators(range(100)), noise=0.25).actions.mean() > 0.5
