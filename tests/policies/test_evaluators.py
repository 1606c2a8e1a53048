from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from models.paths.design import OBSERVED, Design
from planner.data.dataset import load_dataset
from planner.flight import state as s
from planner.flight.airport import GOALS, KBTP
from planner.flight.rulebook import explain
from planner.flight.scenarios import paper_scenarios
from planner.flight.signals import named_signals
from planner.policies.network import NetworkPolicy, observed_tracks, path_logits
from planner.policies.paper import PaperPolicy, cost_map_values, fit_cost_map, stl_heuristic
from planner.search import SearchSettings, decide, softmax
from planner.train import moving_tracks
from tests.data.synthetic import samples, write_scene
from tests.flight.flying import arrival, make_world

DESIGN = Design(step_s=5, goals=len(GOALS), others=1, level_km=0.3)


def windy_start(world, goal="R1"):
    return world.starts(arrival(-3.0, 4.0, 0.4, -70.0, goal, wind_x=4.0, wind_y=-3.0))


def flown(world, state, action):
    """(seconds, 3): the path of one primitive."""
    stretch = world.dynamics.fly(state, np.array([action])).stretch
    return stretch.positions[0, stretch.first[0] :][: stretch.counts[0]][-world.dynamics.primitives.seconds :]


def predicting(path):
    """A network that always predicts `path`, a sample a second from +1 s."""
    points = path[np.minimum(DESIGN.seconds, len(path)) - 1] + [0, 0, DESIGN.level_km]
    return lambda rows: np.tile([1, *points.ravel()], (len(rows), 1)).astype(np.float32)


@pytest.mark.parametrize("library", ["paper", "standard"])
@pytest.mark.parametrize(("goal", "right_hand"), [("R1", ()), ("R2", ()), ("R2", ("R2",))])
def test_the_prior_is_the_inverse_distance_from_the_predicted_path(library, goal, right_hand):
    world = make_world(airport=replace(KBTP, right_hand=right_hand), library=library)
    state = windy_start(world, goal)
    paths = np.array([flown(world, state, action) for action in range(len(world.dynamics.primitives))])
    for action in (0, 4, 17, 29):
        predicted = paths[action] + [0.003, 0, 0]
        nearness = 1 / (np.linalg.norm(paths - predicted, axis=2)[:, 4::5].sum(axis=1) + 1e-3)
        prior = np.exp(path_logits(world, DESIGN, predicting(predicted), state))[0]
        np.testing.assert_allclose(prior, nearness / nearness.sum(), rtol=0.02)
        assert prior.argmax() == action


@pytest.mark.parametrize(("last", "next_"), [((70, 15, 500), (70, 0, 500)), ((90, -7, -500), (90, 0, 0))])
def test_beyond_the_recordings_the_course_is_held_and_no_network_is_asked(last, next_):
    world = make_world(library="paper")
    state = world.step(
        windy_start(world), np.array([world.dynamics.primitives.manoeuvres.index(last)])
    ).states
    logits = path_logits(world, replace(DESIGN, reach_km=2), None, state)
    assert world.dynamics.primitives.manoeuvres[logits.argmax()] == next_


def test_the_network_observes_the_seconds_that_were_flown():
    world = make_world(library="paper")
    state, actions = windy_start(world), np.arange(len(world.dynamics.primitives))
    tracks = observed_tracks(world.step(state.repeat(len(actions), axis=0), actions).states)
    np.testing.assert_allclose(tracks, [flown(world, state, a)[-OBSERVED:] for a in actions], atol=1e-4)


def test_the_network_is_told_the_goal_and_the_traffic():
    other, asked = np.ones((OBSERVED, 3)), []
    nearby = np.array([np.nan * other, other])
    seen = SimpleNamespace(paths=nearby, recent=lambda states: nearby[np.newaxis].repeat(len(states), axis=0))
    world = replace(make_world(), forecast=seen)
    scenarios = paper_scenarios(64, np.random.default_rng(0), KBTP)
    path_logits(world, DESIGN, lambda r: asked.append(r) or predicting(other)(r), world.starts(scenarios))
    seen = DESIGN.situations(asked[0])
    assert [GOALS[index] for index in seen.goal.argmax(axis=1)] == scenarios["goal"].tolist()
    assert seen.present.all() and np.allclose(seen.others, [1, 1, 1 + DESIGN.level_km])


def test_h_is_a_softmax_of_the_normalised_robustness_of_the_whole_path_and_each_action():
    world = make_world("low = G(height <= 0.35)\nsouth = F(y <= 1)", library="paper", replace=True)
    start = windy_start(world)
    state, so_far = (
        world.step(start, np.array([2])).states,
        [start[0, : s.HEIGHT + 1], *flown(world, start, 2)],
    )
    margins = []
    for action in range(len(world.dynamics.primitives)):
        signals = named_signals(np.array([*so_far, *flown(world, state, action)]), start[0])
        margins.append(
            min(v.robustness for v in explain(world.rulebook.in_force(start[0]), signals).values())
        )
    expected = np.exp(margins / np.linalg.norm(margins))
    assert np.ptp(margins) > 0.1
    np.testing.assert_allclose(stl_heuristic(world, state)[0], expected / expected.sum(), rtol=1e-4)


@pytest.mark.parametrize(("huct", "climb"), [(0, 0), (4000, 500)])
def test_the_stl_term_overrules_a_prior_that_would_break_a_rule(huct, climb):
    world = make_world("F(height >= 1)", library="paper", replace=True)
    state, nowhere = windy_start(world), np.array([[0], [1]], np.int32)
    pilot = PaperPolicy(NetworkPolicy(design=DESIGN), nowhere, huct).evaluator(
        world, predicting(flown(world, state, 0))
    )
    action = decide(world, pilot, state, SearchSettings(simulations=8, raw_q=True)).actions[0]
    assert world.dynamics.primitives.manoeuvres[action][2] == climb


def test_a_rule_with_no_finite_margin_leaves_h_flat():
    world = make_world("true", library="paper", replace=True)
    np.testing.assert_allclose(
        stl_heuristic(world, windy_start(world)), softmax(np.zeros((1, 30))), rtol=1e-5
    )


def test_a_leaf_is_worth_something_only_at_the_pilots_place_height_track_and_wind(tmp_path):
    path = np.arange(100)[:, None] * [0.04, 0, 0] + [-2, 2, 0.305]
    write_scene(tmp_path / "1.txt", samples(path, level=KBTP.elevation_km, wind=(-3, 0)))
    cost_map, track = fit_cost_map(moving_tracks(load_dataset(tmp_path).scenes)), path[40:51]
    aside, above, back = track + np.array([0, 0.3, 0]), track * [1, 1, 2], track[::-1]
    assert cost_map_values(cost_map, np.stack([track, aside, above, back]), np.zeros(4, bool)).tolist() == [
        1,
        0,
        0,
        0,
    ]
    assert cost_map_values(cost_map, track[None], np.ones(1, bool)) == 0
    assert cost_map_values(cost_map, track[None] * 100, np.zeros(1, bool)) == 0
