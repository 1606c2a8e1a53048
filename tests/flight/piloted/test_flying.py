"""Aircraft with inertia take off, fly the pattern and land, each in its own style."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from planner.flight import state as s
from planner.flight.airport import KBTP
from planner.flight.dynamics import advance
from planner.flight.piloted import columns as c
from planner.flight.piloted.landing import has_landed
from planner.flight.piloted.pilot import MANOEUVRES, Pitch, Power, Steer
from planner.flight.piloted.styles import Restyle
from planner.flight.scenarios import circuit_scenarios, random_scenarios
from planner.units import KNOT
from tests.flight.flying import arrival, departure
from tests.flight.piloted.flying import action, fly, paths, piloted_world

ELSEWHERE = replace(KBTP, runway_km=2.6, right_hand=("R1",), pattern_height_km=0.24, r2_pattern_height_km=0.4)


def mixture(airport, wind=(0.0, 0.0)):
    rng = np.random.default_rng(1)
    both = pd.concat([random_scenarios(50, rng, airport), circuit_scenarios(10, rng, airport)])
    return both.assign(episode=range(60), wind_x=wind[0], wind_y=wind[1]).reset_index(drop=True)


@pytest.mark.parametrize(("kind", "most_kt"), [("c172", 70), ("cub", 55), ("twin", 95)])
@pytest.mark.parametrize(("airport", "wind"), [(KBTP, (0, 0)), (KBTP, (2, -4)), (ELSEWHERE, (0, 0))])
def test_pilots_left_alone_keep_the_rules_and_touch_down(kind, most_kt, airport, wind):
    flown = fly(piloted_world(kind, airport), mixture(airport, wind))
    episodes = flown["episodes"]
    assert (episodes["success"] & episodes["stl_satisfied"]).mean() >= 0.95 and set(episodes["type"]) == {
        kind
    }
    for (path, air), flight in zip(paths(flown), episodes.itertuples(), strict=True):
        if flight.key.startswith("R-"):
            assert path[5, 2] == 0 and 1000 * abs(path[1, 0] - path[0, 0]) < 4
        if flight.key.endswith("-R") and flight.success:
            u, v = airport.end(flight.goal).frame(*path[-1, :2])
            assert (
                0 < u < 0.45 and abs(v) < 0.015 and path[-1, 2] == 0 and np.hypot(*air[-1]) < most_kt * KNOT
            )


@pytest.mark.parametrize(
    "extremes",
    [
        {"base": -3, "final_turn": -3, "skew": 3, "offset": 2},
        {"base": -3, "offset": -3, "base_height": 3, "final_height": 3, "abeam_height": 3},
    ],
    ids=["a close base that cuts the corner", "a steep approach"],
)
def test_even_in_the_rarest_styles_most_pilots_hold_the_final_and_touch_down(extremes):
    world, rng = piloted_world(), np.random.default_rng(0)
    draws = rng.standard_normal((200, world.dynamics.draws))
    draws[:, list(map(c.TRAITS.index, extremes))] = list(extremes.values())
    episodes = fly(world, circuit_scenarios(200, rng, KBTP).assign(draws=list(draws)))["episodes"]
    assert (episodes["success"] & episodes["stl_satisfied"]).mean() >= 0.95


@pytest.mark.parametrize("kind", ["cub", "twin"])
def test_no_sequence_of_manoeuvres_makes_a_jump(kind):
    rng = np.random.default_rng(0)
    flown = fly(
        piloted_world(kind),
        mixture(KBTP, (3, 4)),
        lambda turn: rng.integers(len(MANOEUVRES), size=len(turn.rows)),
    )
    for path, air in paths(flown):
        aloft = np.flatnonzero(path[:-1, 2] > 0)[:-1]
        turns = np.diff(np.degrees(np.unwrap(np.arctan2(air[aloft, 1], air[aloft, 0]))))
        assert np.abs(np.diff(np.hypot(*air[aloft].T))).max(initial=0) < 1.01
        assert np.abs(np.diff(turns)).max(initial=0) < 3.1 and np.abs(turns).max(initial=0) < 8.1
        assert np.abs(np.diff(1000 * path[aloft, 2], 2)).max(initial=0) < 1.21


def test_a_final_is_flown_without_weaving():
    flown = fly(
        piloted_world(), arrival(4.0, 3.0, 0.3, 200.0, wind_y=4.0).loc[[0] * 30].assign(episode=range(30))
    )
    for path, _ in paths(flown):
        assert np.abs(path[-12:, 1]).max() < 0.008 and (np.diff(path[-30:, 2]) < 0).all()


def test_a_flight_that_goes_around_passes_over_the_threshold_and_lands_the_next_time():
    def once(turn):
        short = (turn.states[:, s.HEIGHT] < 0.06) & (turn.states[:, s.ELAPSED] < 250)
        return np.where(short, action(Steer.GO_AROUND), 0)

    flown = fly(piloted_world(typical=True), arrival(3.0, 2.0, 0.3, 200.0), once)
    ((path, _),) = paths(flown)
    crossings = (path[:-1, 0] < 0) & (path[1:, 0] >= 0) & (np.abs(path[1:, 1]) < 0.05)
    assert crossings.sum() == 2 and flown["episodes"]["success"].item()


@pytest.mark.parametrize("manoeuvre", [action(power=Power.FAST), action(pitch=Pitch.DESCEND)])
def test_meeting_the_ground_too_fast_or_too_hard_is_no_landing(manoeuvre):
    def late(turn):
        return np.where(turn.states[:, s.HEIGHT] < 0.08, manoeuvre, 0)

    row = fly(piloted_world(typical=True), arrival(3.0, 2.0, 0.3, 200.0), late)["episodes"].iloc[0]
    assert (row["success"], row["outcome"]) == (False, "ground")


def test_a_hard_landing_is_one_at_whichever_second_of_a_move_it_comes():
    world = piloted_world(typical=True)
    states = world.starts(arrival(-0.1, 0.0, 0.03, 0.0, speed=30.0).assign(seed=0)).repeat(14, axis=0)
    states[:, s.HEIGHT], states[:, s.CLIMB], states[:, c.LEG] = (
        np.linspace(0.03, 0.039, 14),
        -3.5,
        c.Leg.APPROACH,
    )
    states[:, s.X], diving = -0.15, np.full(14, action(pitch=Pitch.DESCEND, power=Power.SLOW))
    after = world.step(states, diving).states
    late = after[:, s.OUTCOME] == s.Outcome.FLYING
    assert late.any() and not late.all()
    after[late] = world.step(after[late], diving[late]).states
    assert (after[:, s.OUTCOME] == s.Outcome.GROUND).all()


@pytest.mark.parametrize(
    ("change", "lands"),
    [
        ({}, True),
        ({"aside": 0.02}, False),
        ({"drift": 0.15}, False),
        ({"sink": 2.2}, False),
        ({"speed": 37.0}, False),
        ({"speed": 37.0, "wind": 2.0}, True),
        ({"reach": 0.46}, False),
        ({"reach": 0.05}, False),  # under 3 m over the threshold
        ({"reach": 0.44, "sink": 1.95}, False),  # over 25 m
    ],
)
def test_a_landing_is_judged_from_the_path(change, lands):
    given = {"aside": 0.0, "drift": 0.0, "sink": 1.5, "speed": 33.0, "reach": 0.25, "wind": 0.0} | change
    before = np.arange(20, -1, -1) / 1000
    short = before * given["speed"]
    path = np.column_stack(
        [given["reach"] - short, given["aside"] + short * given["drift"], before * given["sink"]]
    )
    start = s.start_states(arrival(-3.0, 0.0, 0.2, 0.0), KBTP, s.MONITORS)[0]
    assert has_landed(start, path, np.tile([given["wind"], 0], (21, 1)), 70 * KNOT) == lands


def test_a_seed_gives_a_style_and_the_typical_pilot_has_none():
    starts = departure("N").loc[[0] * 4].assign(episode=range(4), seed=[1, 2, 3, 1])
    own, typical = (
        [path.tobytes() for path, _ in paths(fly(piloted_world(typical=t), starts))] for t in (False, True)
    )
    assert len(set(own)) == 3 and own[0] == own[3] and len(set(typical)) == 1


def test_a_circuit_keeps_the_climb_out_and_the_pattern():
    world, start = piloted_world(rules="c = circuit"), circuit_scenarios(1, np.random.default_rng(0), KBTP)
    verdicts = fly(world, start)["rules"].set_index("rule")["satisfied"]
    assert verdicts.to_dict() == dict.fromkeys(["climb_out", "floor", "pattern", "c"], True)
    early = fly(world, start, lambda turn: np.where(turn.moves == 5, action(Steer.NEXT_LEG), 0))
    assert not early["rules"].set_index("rule")["satisfied"]["climb_out"]


@pytest.mark.parametrize(
    ("more", "less", "measure"),
    [
        (Restyle.WIDER, Restyle.CLOSER, lambda path: path[np.abs(path[:, 0]).argsort()[:9], 1].max()),
        (Restyle.LONGER, Restyle.SHORTER, lambda path: -path[:, 0].min()),
        (Restyle.HIGHER, Restyle.LOWER, lambda path: path[:, 2].mean()),
        (Restyle.SLOWER, Restyle.FASTER, len),
    ],
)
def test_a_change_of_style_lasts_to_the_landing(more, less, measure):
    def changed(change):
        start, once = arrival(5.0, 3.0, 0.3, 200.0), action(restyle=change)
        flown = fly(piloted_world(typical=True), start, lambda turn: np.where(turn.moves == 0, once, 0))
        assert flown["episodes"]["success"].item()
        ((path, _),) = paths(flown)
        return measure(path)

    assert changed(more) > 1.05 * changed(Restyle.OWN) > 1.1 * changed(less)


def test_many_moves_in_one_stretch_are_those_that_are_flown_one_by_one():
    world, rng = piloted_world(), np.random.default_rng(0)
    starts = world.starts(mixture(KBTP, (2, -4)).assign(seed=range(60)))
    shape = len(starts), world.max_moves
    scripts = rng.integers(len(MANOEUVRES), size=shape) * (rng.random(shape) < 0.1)
    (positions, _, counts), outcomes, _ = world.dynamics.fly(starts, scripts)
    rows, states = np.arange(len(starts)), starts
    for actions in scripts.T:
        stretch, ends, states = world.dynamics.fly(states, actions[rows])
        advance(states, *stretch)
        seconds = states[:, s.ELAPSED].astype(int)
        assert (positions[rows, seconds] == states[:, s.X : s.HEIGHT + 1]).all()
        assert (np.where(seconds + 1 == counts[rows], outcomes[rows], 0) == ends).all()
        rows, states = rows[ends == 0], states[ends == 0]
    assert not len(rows) and {s.Outcome.REACHED, s.Outcome.LEFT} <= set(outcomes)
