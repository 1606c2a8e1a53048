"""The network and the search decide together, in one world that holds the traffic and the rules."""

import numpy as np
import pandas as pd
import pytest

from planner.agent import Agent
from tests.flight.flying import arrival, departure
from tests.flight.traffic.flying import among, fly, inputs, passed, path_of, together

CROWDS = inputs(aircraft=4, episodes=4, seed=3).scenarios(0)


@pytest.fixture
def rules(tmp_path):
    def write(text):
        (tmp_path / "rules.stl").write_text(text)
        return tmp_path / "rules.stl"

    return write


def test_a_flight_that_meets_no_trouble_costs_one_simulation_and_changes_nothing():
    tables = fly(inputs(episodes=8).scenarios(0), sims=50)
    episodes = tables["episodes"]
    assert (episodes["simulations"] == 1).all() and (episodes["decisions"] == episodes["steps"]).all()
    assert not episodes["decisions_changed"].any() and tables["overrides"].empty


def test_each_changed_decision_is_listed_with_its_rule(rules):
    start, low = arrival(5, 3, 0.45, -150), rules("low = G(t > 60 -> height < 850ft)")
    alone, ruled = fly(start, sims=0, rules=low), fly(start, sims=50, rules=low)
    assert passed(alone) == [False] and passed(ruled) == [True]
    overrides = ruled["overrides"]
    assert len(overrides) == ruled["episodes"]["decisions_changed"][0] and set(overrides["rule"]) == {"low"}
    first = overrides["t"].min()
    assert path_of(alone).loc[:first].equals(path_of(ruled).loc[:first])
    assert not path_of(alone).loc[: first + 100].equals(path_of(ruled).loc[: first + 100])


def test_a_change_for_a_rule_about_traffic_names_the_other_aircraft(rules):
    overrides = fly(CROWDS, sims=50, rules=rules("apart = G(t > 150 -> horizontal_separation > 1.2)"))[
        "overrides"
    ]
    assert overrides.query("rule == 'apart'")["other"].notna().any()


def test_a_rule_about_traffic_whose_condition_never_holds_changes_no_flight(rules):
    ruled = fly(CROWDS, sims=50, rules=rules("never = G(height > 8000ft -> separation > 4)"))
    pd.testing.assert_frame_equal(ruled["trajectories"], fly(CROWDS, sims=50)["trajectories"])


def test_a_rule_to_slow_down_for_traffic_is_kept_without_a_detour(rules):
    slow = rules("slow = G(downwind and separation < 3 -> F[0,20](airspeed < 75kt))")
    pair = together(arrival(3, 1.4, 0.305, 180), arrival(4.1, 1.4, 0.305, 180))
    assert not all(passed(fly(pair, sims=50, watch_rules=slow)))
    tables = fly(pair, sims=50, rules=slow)
    assert all(passed(tables))
    for aircraft in 0, 1:
        tracks = np.unwrap(np.angle(np.diff(path_of(tables, aircraft)[["x", "y"]] @ [1, 1j])))
        assert np.degrees(np.ptp(tracks)) < 270  # an orbit would add 360 to the pattern's 180


def test_a_rule_that_is_broken_at_the_start_is_obeyed_again(rules):
    start, ceiling = arrival(7, 4, 0.4, -150), rules("ceiling = G(height < 0.35)")
    alone, ruled = (fly(start, sims=sims, rules=ceiling) for sims in (0, 50))
    assert ruled["episodes"]["why"][0] == "broken_at_start"
    assert (path_of(ruled)["height"] >= 0.35).sum() < 25 < (path_of(alone)["height"] >= 0.35).sum()


def test_flights_that_ignore_traffic_still_queue_for_the_runway():
    episodes = fly(together(*map(departure, "NSE")), sims=0, ignore_traffic=True)["episodes"]
    assert np.diff(episodes["waited_s"]).min() >= 30 and not episodes["runway_conflicts"].any()


def test_an_agent_holds_its_take_off_until_the_runway_is_free():
    own = dict.fromkeys(("x", "y", "height", "heading", "speed", "bank", "climb", "wind_x", "wind_y"), 0.0)
    agent, speeds = Agent("N"), []
    for t in range(90):
        x = 0.033 * (t - 30)
        landing = {"x": x, "y": 0, "height": max(-0.055 * x, 0), "heading": 0, "speed": 33}
        speeds.append(agent.act(own | {"t": t}, [landing] * (t < 35)).speed)
    assert 60 <= np.flatnonzero(speeds)[0] <= 80


def test_a_rule_in_a_scenario_is_flown_as_the_same_rule_for_all(rules, tmp_path):
    ceiling = rules("ceiling = G(height < 0.35)")
    starts = arrival(7, 4, 0.4, -150)[["start", "goal", "x", "y", "height", "heading", "speed"]]
    starts.to_csv(for_all := tmp_path / "all.csv", index=False)
    starts.assign(rules=ceiling.name).to_csv(for_one := tmp_path / "one.csv", index=False)
    flown = [
        fly(inputs(**settings).scenarios(0).assign(seed=0), sims=50, **settings)["trajectories"]
        for settings in ({"scenarios": str(for_all), "rules": ceiling}, {"scenarios": str(for_one)})
    ]
    pd.testing.assert_frame_equal(*flown)


def test_well_clear_is_still_planned_for_when_the_patterns_rules_are_replaced(rules):
    settings = {"rules": rules("up = G(height >= 0)"), "replace_rules": True}
    beside = among(arrival(3, 1.4, 0.305, 180), lambda t: (3 - 0.045 * t, 1.5, 0.305))
    assert fly(beside, sims=12, **settings)["episodes"]["gave_up"].tolist() == ["well_clear"]


def test_a_change_that_only_widens_a_margin_names_its_rule(rules):
    start = arrival(5, 3, 0.45, -150)
    widest = path_of(fly(start, sims=0)).query("x < 0")["y"].abs().max()
    texts = (f"close{n} = G(x < -0.{n} -> abs(y) < {widest + 0.001})" for n in range(3))
    overrides = fly(start, sims=50, rules=rules("\n".join(texts)))["overrides"]
    assert len(overrides) and overrides["rule"].str.startswith("close").all()
