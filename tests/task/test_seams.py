"""Each seam's promises, checked on each of its users."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from models.serving import ModelServer
from planner.flight import state as s
from planner.flight.course import FlightCourse
from planner.learn.replay import Intake
from planner.run.assembly import assemble
from planner.run.dealer import store
from planner.run.inputs import read_inputs
from planner.run.runner import open_run
from planner.search import SearchSettings
from planner.search.episodes import Foreseen
from planner.settings import RunSettings
from planner.task.planning import Concession, Why
from planner.task.player import Player
from planner.task.verdicts import really_conceded
from tests.prediction.tiny import model_file
from tests.search.conformance import check_world

USERS = {
    "piloted": {},
    "mixed": {"type": "mixed", "scenarios": "circuits"},
    "instant": {"model": "instant"},
    "gusts": {"gust": 1},
    "traffic": {"aircraft": 2},
    "paper": {"search": "paper"},
    "paths": {"model": "social"},
    "own": {"task": "tests.task.problems:Car", "time_limit": None},
}
DYNAMICS, POLICIES = ["piloted", "mixed", "instant"], ["piloted", "instant", "paper", "paths"]


@cache
def assembled(user):
    """Its setup, a network, and scenarios."""
    given = USERS[user] | ({"model": model_file("social")} if user == "paths" else {})
    inputs = read_inputs(RunSettings(out="unused", episodes=4, sims=2, **{"time_limit": 60} | given))
    model = inputs.starting_model()
    return assemble(inputs, model), ModelServer(model.weights, gpu=False).predict, inputs.scenarios(0)


@pytest.mark.parametrize("user", DYNAMICS)
def test_dynamics_make_a_world_whose_path_is_the_one_that_was_stepped(user):
    setup, _, scenarios = assembled(user)
    world, dynamics = setup.task.world, setup.task.world.dynamics
    states = world.starts(scenarios)
    check_world(world, states, world.wait + 1)
    assert dynamics.features(states).shape == (len(states), dynamics.feature_count)
    assert len(set(dynamics.action_names)) == len(dynamics)
    for action in np.random.default_rng(0).integers(len(dynamics), size=(3, len(states))):
        (positions, first, counts), _, _ = dynamics.fly(states, action)
        states = world.step(states, action).states
        assert_array_equal(
            positions[np.arange(len(states)), first + counts - 1], states[:, s.X : s.HEIGHT + 1]
        )


@pytest.mark.parametrize("user", POLICIES)
def test_a_policy_judges_each_state_alone(user):
    setup, predict, scenarios = assembled(user)
    world = setup.task.world
    states = world.starts(scenarios)
    logits, values, *_ = whole = setup.policy.evaluator(world, predict)(states.copy())
    assert logits.shape == (len(states), world.wait + 1) and values.shape == (len(states),)
    assert np.isfinite(logits).all() and ((values >= 0) & (values <= 1)).all()
    for part, alone in zip(whole, setup.policy.evaluator(world, predict)(states[2:3]), strict=True):
        assert_array_equal(part[2:3], alone)


@pytest.mark.parametrize(
    "search", [SearchSettings(simulations=3), SearchSettings(simulations=3, noise=0.5, detours=0.5)]
)
def test_an_agents_episodes_do_not_depend_on_their_company(search):
    setup, predict, scenarios = assembled("piloted")
    world, player = setup.task.world, Player(setup.policy, predict, search)
    calm, evaluate = Foreseen(world, world.starts(scenarios), world.max_moves), player.evaluator(world)
    told = FlightCourse(world), lambda _: (world, evaluate), scenarios["seed"].to_numpy()
    alone, together = (list(player.play(calm, *told, most_slots=slots)) for slots in (1, 3))
    for one, other in zip(alone, together, strict=True):
        assert_array_equal(one.states, other.states)


@pytest.mark.parametrize("user", ["piloted", "instant", "gusts", "traffic", "own"])
def test_a_tasks_rows_depend_on_their_own_episode_alone(user):
    setup, predict, scenarios = assembled(user)
    last = scenarios[scenarios["episode"] == 3]
    (whole,), (alone,) = setup.play(scenarios, predict), setup.play(last, predict)
    for name, table in alone.tables.items():
        among = whole.tables[name].to_pandas().query("episode == 3").reset_index(drop=True)
        pd.testing.assert_frame_equal(among, table.to_pandas(), check_dtype=False)
    failed = setup.task.failed(last, "")["episodes"].to_pandas()
    assert (
        len(failed) == len(last)
        and not failed["success"].any()
        and set(failed) <= set(alone.tables["episodes"].column_names)
    )


def test_what_is_made_of_pieces_does_not_depend_on_their_order(tmp_path):
    setup, predict, scenarios = assembled("piloted")
    setup = replace(setup, keep_played=True)
    pieces = [next(setup.play(scenarios[first : first + 2], predict, first)) for first in (0, 2)]
    made = []
    for name, order in (("forward", pieces), ("backward", pieces[::-1])):
        intake = Intake(setup.task, capacity=1000)
        with (
            open_run(read_inputs(RunSettings(out=tmp_path / name, episodes=4)), "") as writer,
            writer.iteration(0) as tables,
        ):
            for piece in order:
                intake.add(piece)
                store(piece, tables)
            tables.finish({})
        stored = pd.read_parquet(tmp_path / name / "episodes")["return"]
        assert_array_equal(stored, intake.episodes()["return"])
        made.append([stored, np.concatenate([examples.features for examples in intake.examples()])])
    for forward, backward in zip(*made, strict=True):
        assert_array_equal(forward, backward)


def test_a_goal_that_was_given_up_and_reached_all_the_same_is_no_concession():
    given_up = [Concession("goal", Why.NOT_FOUND, ())]
    assert really_conceded(given_up, {}, reached=True) == []
    assert really_conceded(given_up, {}, reached=False) == given_up
