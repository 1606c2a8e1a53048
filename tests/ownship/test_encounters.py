"""Encounters are flown in this process, and judged from the positions in their tables."""

import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from models.serving import ModelServer
from planner.errors import InputError
from planner.ownship.encounters import read_cylinder
from planner.ownship.task import with_twins
from planner.run.assembly import assemble
from planner.run.inputs import read_inputs
from planner.settings import RiskSettings

# The other aircraft comes head-on at the same height, and both are on their way to the downwind.
HEAD_ON = "episode,aircraft,x,y,height,heading,goal\n0,0,1,7,0.32,270,R1\n0,1,1,-4.5,0.32,90,R1\n"


def fly(ownship="planned", episodes=8, only=None, twins=False, **flags):
    flags = {"sims": 0, "ignore_traffic": True, "aircraft": 2} | flags
    inputs = read_inputs(RiskSettings(out=".", ownship=ownship, episodes=episodes, **flags))
    model, scenarios = inputs.starting_model(), inputs.scenarios(0)
    scenarios = scenarios if only is None else scenarios[scenarios["episode"] == only]
    scenarios = with_twins(scenarios) if twins else scenarios
    pieces = list(assemble(inputs, model).play(scenarios, ModelServer(model.weights, gpu=False).predict))
    return {
        name: pa.concat_tables(each.tables[name] for each in pieces).to_pandas() for name in pieces[0].tables
    }


def listening(answer=lambda own, traffic, planned: planned):
    """A logic, and for each of its instances all that it was told."""
    flights = []

    class Logic:
        def __init__(self):
            self.calls = []
            flights.append(self.calls)

        def act(self, own, traffic, planned):
            self.calls.append((own, traffic, planned))
            return answer(own, traffic, planned)

    return Logic, flights


def path_of(tables, aircraft):
    return tables["trajectories"].query(f"episode == 0 and aircraft == {aircraft}").set_index("t")


@pytest.fixture
def head_on(tmp_path):
    (file := tmp_path / "head_on.csv").write_text(HEAD_ON)
    return {"scenarios": file, "episodes": 1, "typical_pilot": True}


def test_no_flight_is_in_two_encounters():
    scenarios = read_inputs(RiskSettings(out=".", ownship="planned", episodes=60)).scenarios(0)
    assert len(scenarios) == 180 and scenarios["seed"].is_unique


def test_a_logic_that_returns_planned_changes_no_sample():
    logic, flights = listening(lambda own, traffic, planned: tuple(planned))
    flags = {"gust": 1.5, "wind": "3,2", "ignore_traffic": False, "sims": 4}
    equipped, bare = fly(logic, **flags), fly(**flags)
    assert equipped["trajectories"].equals(bare["trajectories"])
    assert not equipped["encounters"]["overruled_s"].any()
    assert sorted(map(len, flights)) == sorted(equipped["episodes"].query("aircraft == 0")["seconds"])


class Swerving:
    def act(self, own, traffic, planned):
        near = any(math.dist((own["x"], own["y"]), (each["x"], each["y"])) < 1.5 for each in traffic)
        return planned._replace(bank=-20) if near and own["height"] > 0.2 else planned


@pytest.mark.parametrize(("ownship", "slots"), [(Swerving, 10), ("planner", 18)])
def test_twins_fly_just_as_each_side_does_alone(monkeypatch, ownship, slots):
    """With ten slots, the first pair has its slots together, and the others do not."""
    flags = {"episodes": 3, "ignore_traffic": False, "sims": 4, "spread": 0}
    alone = fly(ownship, **flags), fly(**flags)
    assert not alone[0]["trajectories"].equals(alone[1]["trajectories"])
    monkeypatch.setattr("planner.ownship.airspace.SLOTS", slots)
    monkeypatch.setattr("planner.task.player.fitting_slots", lambda *_: 1)
    for name, both in fly(ownship, twins=True, **flags).items():
        for side, tables in enumerate(alone):
            rows = both[both["episode"] % 2 == side].assign(episode=lambda rows: rows["episode"] // 2)
            pd.testing.assert_frame_equal(rows.reset_index(drop=True), tables[name], check_dtype=False)


def test_a_blind_ownship_flies_as_if_alone(head_on):
    among = fly(**head_on | {"ignore_traffic": False, "sims": 4})
    head_on["scenarios"].write_text(HEAD_ON.replace("1,-4.5,0.32,90", "1,-8.5,0.9,90"))
    assert path_of(among, 0).equals(path_of(fly(**head_on | {"ignore_traffic": False, "sims": 4}), 0))


@pytest.mark.parametrize("delay", [0, 3])
def test_a_logic_is_told_where_everyone_is_and_goes(head_on, tmp_path, delay):
    (sensor := tmp_path / "late.toml").write_text(f"delay_s = {delay}\nrange_km = 6")
    logic, flights = listening()
    tables = fly(logic, sensor=sensor, wind="4,-3", **head_on)
    owns, others = (
        pd.DataFrame(call[0] for call in flights[0]),
        pd.DataFrame(call[1][0] for call in flights[0] if call[1]),
    )
    assert owns["t"].tolist() == list(range(len(owns)))
    assert {call[0]["t"] - call[1][0]["t"] for call in flights[0] if call[1]} == {delay}
    first = next(call for call in flights[0] if call[1])
    assert math.dist(*((each["x"], each["y"]) for each in (first[0], first[1][0]))) == pytest.approx(
        5.95, abs=0.06
    )
    for told, aircraft in ((owns[1:], 0), (others, 1)):
        path = path_of(tables, aircraft)[["x", "y", "height"]]
        told = told[told["height"] > 0]
        np.testing.assert_allclose(told[["x", "y", "height"]], path.loc[told["t"]], atol=1e-5)
        velocity = told["speed"] * np.exp(1j * np.radians(told["heading"])) + (4 - 3j)
        flown = 1000 * path.diff().loc[told["t"]].to_numpy()
        np.testing.assert_allclose(
            np.column_stack([np.real(velocity), np.imag(velocity), told["climb"]]), flown, atol=0.02
        )
        assert np.corrcoef(told["bank"][1:], np.diff(np.unwrap(told["heading"], period=360)))[0, 1] > 0.95


@pytest.mark.parametrize("goal", ["R1", "R2"])
def test_a_command_is_flown_within_the_aircrafts_limits(head_on, goal):
    head_on["scenarios"].write_text(HEAD_ON.replace("R1", goal))
    logic, flights = listening(lambda own, traffic, planned: (0, 80, 50) if own["t"] < 30 else planned)
    tables = fly(logic, **head_on)
    own = flights[0][30][0]
    assert 25 < own["speed"] < 35 and 20 < own["bank"] <= 30 and 2 < own["climb"] < 6
    assert tables["encounters"]["overruled_s"].item() == 30


@pytest.mark.slow
def test_an_encounter_does_not_depend_on_its_batch(tmp_path):
    (sensor := tmp_path / "poor.toml").write_text(
        "position_error_m = 80\ndropout = 0.3\nno_transponder = 0.2"
    )
    logic, _ = listening(
        lambda own, traffic, planned: planned._replace(climb=traffic[0]["x"] % 1) if traffic else planned
    )
    for ownship in (logic, "planner"):
        flags = {"sensor": sensor, "aircraft": 3, "episodes": 4, "sims": 2}
        together, alone = (fly(ownship, only=only, **flags)["trajectories"] for only in (None, 3))
        assert together.query("episode == 3").reset_index(drop=True).equals(alone)


@pytest.mark.slow
def test_the_planner_avoids_what_its_sensor_reports_and_nothing_else(tmp_path):
    (deaf := tmp_path / "deaf.toml").write_text("no_transponder = 1")
    flags = {"episodes": 24, "sims": 8, "spread": 0}
    bare, seeing, unseeing = (
        (fly(ownship, sensor=sensor, **flags)["encounters"]["well_clear"] < 1).sum()
        for ownship, sensor in (("planned", "perfect"), ("planner", "adsb"), ("planner", deaf))
    )
    assert unseeing >= bare > 2 * seeing  # unlike a blind pilot, it does not even look up the final


def test_encounters_are_dense_and_none_begins_in_a_loss():
    tables = fly(episodes=200, aircraft=3)
    assert (tables["encounters"]["well_clear"] < 1).mean() > 0.2
    assert set(tables["episodes"].query("aircraft == 0")["key"].str.count("R")) == {1, 2}
    samples = tables["trajectories"]
    starts = samples.groupby(["episode", "aircraft"]).head(1).query("height > 0")
    pairs = starts.merge(samples, on=["episode", "t"]).query("aircraft_x != aircraft_y")
    assert (np.hypot(pairs.x_x - pairs.x_y, pairs.y_x - pairs.y_y) > 0.457)[
        abs(pairs.height_x - pairs.height_y) < 0.137
    ].all()
    # The table of encounters agrees with the run's own count, which also looks between samples.
    own = tables["episodes"].query("aircraft == 0")
    assert (own["separation_losses"] > 0).tolist() == (tables["encounters"]["well_clear"] < 1).tolist()
    assert (own["near_collisions"] > 0).tolist() == (tables["encounters"]["near_collision"] < 1).tolist()


@pytest.mark.parametrize(
    ("mission", "key"), [("arrival", "[^R]+-R"), ("departure", "R-[^R]+"), ("circuit", "R-R")]
)
def test_the_ownship_flies_its_mission(mission, key):
    own = fly(mission=mission)["episodes"].query("aircraft == 0")
    assert own["key"].str.fullmatch(key).all() and own["success"].all()


def test_a_crossing_is_straight_and_level_and_passes():
    tables = fly(mission="crossing", episodes=16, sims=4)
    assert tables["episodes"].query("aircraft == 0")[["success"]].all(axis=None)
    assert set(tables["rules"].query("aircraft == 0")["rule"]) == {"floor", "well_clear"}
    for _, path in tables["trajectories"].query("aircraft == 0").groupby("episode"):
        points = path[["x", "y", "height"]].to_numpy()
        np.testing.assert_allclose(points, np.linspace(points[0], points[-1], len(points)), atol=0.01)
        assert np.ptp(points[:, 2]) < 0.001 and np.hypot(*points[:, :2].T).min() < 3


def test_cylinders_take_units():
    assert read_cylinder("2000ft, 250 ft", "--well-clear") == pytest.approx((0.6096, 0.0762))
    assert read_cylinder("0.5,100m", "--well-clear") == pytest.approx((0.5, 0.1))
    for text in ("2000,250", "2000ft", "1kt,1kt", "0,0.1"):
        with pytest.raises(InputError, match="--well-clear"):
            read_cylinder(text, "--well-clear")


def test_a_blind_ownship_does_not_take_off_under_a_landing_aircraft():
    samples = fly(episodes=60, aircraft=3, mission="departure", ignore_traffic=False)["trajectories"]
    rolling = samples.query("aircraft == 0").groupby("episode").head(10)
    pairs = rolling.merge(samples.query("aircraft > 0 and height < 0.06"), on=["episode", "t"])
    assert (np.hypot(pairs.x_x - pairs.x_y, pairs.y_x - pairs.y_y) > 0.457).all()


def test_no_blind_aircraft_appears_on_the_runway_under_a_landing_ownship():
    samples = fly(episodes=100, aircraft=3, mission="circuit")["trajectories"]
    lined_up = samples.query("aircraft > 0").groupby(["episode", "aircraft"]).head(1).query("height == 0")
    pairs = lined_up.merge(samples.query("aircraft == 0 and 0 < height < 0.06"), on=["episode", "t"])
    assert len(lined_up) and (np.hypot(pairs.x_x - pairs.x_y, pairs.y_x - pairs.y_y) > 0.457).all()
