"""Traffic that people fly: groups, their own rules, their eyes, and their touch-and-goes."""

import numpy as np
import pytest

from planner.errors import InputError
from planner.flight.airport import KBTP, RUNWAYS
from planner.flight.entries import ENTRIES, suited
from planner.flight.piloted.types import choose_types
from planner.flight.population import Group, Population, read_population
from planner.flight.scenario_file import read_scenarios
from tests.flight.traffic.flying import fly, inputs, passed, path_of

GROUPS = """
[[group]]
name = "school"
share = 0.3
touch_and_go = 0.8
room = [2, 3]
entry = { downwind = 3, base = 1 }

[[group]]
name = "no radio"
share = 0.1
type = "cub"
entry = "straight_in"
sees = "eyes"
other_runway = 0.5
rules = ["low.stl"]
"""
CONVERGING = """episode,x,y,height,heading,goal,sees,acuity,reaction_s
0,8,1.4,0.3,180,R1,{0}
0,2.3,6.8,0.3,-90,R1,{0}
"""


@pytest.fixture
def groups(tmp_path):
    (tmp_path / "low.stl").write_text("low = G(u > -3 -> height < 200m)")
    (file := tmp_path / "people.toml").write_text(GROUPS)
    return file


def flown_from(tmp_path, text, sims=4, **settings):
    (file := tmp_path / "starts.csv").write_text(text)
    settings |= {"scenarios": file}
    return fly(inputs(**settings).scenarios(0), sims, **settings)


def test_the_default_draws_what_it_always_drew():
    assert not {"group", "entry", "sees", "type"} & {
        *inputs(scenarios="day", population="planned").scenarios(0)
    }


@pytest.mark.parametrize("settings", [{"aircraft": 4, "episodes": 300}, {"scenarios": "day", "hours": 50}])
def test_each_group_has_its_share_its_type_and_its_entries(groups, settings):
    table = inputs(population=groups, **settings).scenarios(0)
    visits = table[~np.roll(table.get("touch_and_go", table["t"] < 0), 1)]
    shares = visits["group"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"planned": 0.6, "school": 0.3, "no radio": 0.1}, abs=0.04)
    arrivals = table[~table["start"].isin(RUNWAYS)]
    by_group = arrivals.groupby("group")[["type", "entry", "sees", "reaction"]].agg(set)
    assert by_group.loc["no radio"].tolist() == [{"cub"}, {"straight_in"}, {"eyes"}, {5}]
    assert by_group.loc["school"].tolist() == [{"c172"}, {"downwind", "base"}, {"all"}, {0}]
    named = arrivals[arrivals["entry"] != ""]
    assert suited(named, KBTP)[np.arange(len(named)), list(map(ENTRIES.index, named["entry"]))].all()


def test_a_day_keeps_its_flights_and_some_use_the_other_runway_unless_it_blows(groups):
    for wind, runways in ("calm", 2), ("-5,0", 1):
        day = inputs(population=groups, scenarios="day", hours=10, rate=12, wind=wind).scenarios(0)
        assert len(day) == 120 and day["t"].is_monotonic_increasing and day["touch_and_go"].any()
        assert len({*day["start"], *day["goal"]} & {*RUNWAYS}) == runways


def test_a_groups_rules_bind_that_group_alone(tmp_path, groups):
    rows = "x,y,height,heading,goal,group,entry,type\n" + "".join(
        f"-7,0,0.35,0,R1,{group},straight_in,c172\n" for group in ("no radio", "school")
    )
    flown = flown_from(tmp_path, rows, population=groups, typical_pilot=True)
    assert passed(flown) == [True, True] and flown["episodes"]["group"].tolist() == ["no radio", "school"]
    assert flown["rules"].query("rule == 'low'")["episode"].tolist() == [0]
    highest = flown["trajectories"].query("x > -3").groupby("episode")["height"].max()
    assert highest[0] < 0.2 < highest[1]


def test_a_touch_and_go_rolls_on_from_its_landing(tmp_path):
    rows = "episode,x,y,height,heading,goal,start,touch_and_go,type\n0,-6,0,0.3,0,R1,,yes,cub\n"
    flown = flown_from(tmp_path, rows + "0,0,0,0,0,R1,R1,yes,\n0,0,0,0,0,N,R1,,\n", sims=0)
    episodes = flown["episodes"]
    assert all(passed(flown)) and set(episodes["type"]) == {"cub"} and not episodes["runway_conflicts"].any()
    assert episodes["waited_s"].eq(0).all() and episodes["touch_and_go"].tolist() == [True, True, False]
    for aircraft in 1, 2:
        landed, rolling = path_of(flown, aircraft - 1), path_of(flown, aircraft)
        seconds = rolling.index[0] - landed.index[-1]
        assert 1 <= seconds <= 10 and 10 < 1000 * (rolling["x"].iloc[0] - landed["x"].iloc[-1]) / seconds < 30


@pytest.mark.parametrize(
    ("pilots", "well_clear"),
    [("all,,", True), ("eyes,,", True), ("nothing,,", False), ("eyes,0,", False), ("eyes,100000,120", False)],
)
def test_pilots_avoid_only_what_they_have_seen_in_time(tmp_path, pilots, well_clear):
    flown = flown_from(tmp_path, CONVERGING.format(pilots), typical_pilot=True)
    assert flown["episodes"]["separation"].ge(1).all() == well_clear


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ('name = "b"', "line 3: group 2 share is missing"),
        ('share = 1\nsees = "eye"', "line 5: sees cannot be 'eye'; did you mean 'eyes'"),
        ("share = 1\nreaction = 5", "line 5: no key 'reaction'; did you mean 'reaction_s'"),
        ("share = 1\n[group.entry]\nbase = -1", "line 6: base is -1"),
        ('share = 1\ntype = "cup"', "line 5: 'cup' is no type or file; did you mean 'cub'"),
        ('share = 1\nrules = ["none.stl"]', "line 5: .*none.stl is no file"),
        ("share = 1\nroom = [1, 2]", "line 5: room is 1, but must be from 1.1 to 5"),
        ('share = 1\nname = "group 1"', "line 5: two groups are called 'group 1'"),
    ],
)
def test_a_fault_in_a_population_is_named_with_its_line(tmp_path, second, cause):
    (file := tmp_path / "people.toml").write_text(f"[[group]]\nshare = 1\n[[group]]\n{second}\n")
    with pytest.raises(InputError, match=cause):
        read_population(file)


def test_a_population_is_stored_with_its_run(groups):
    recorded = inputs(population=groups).description(None)
    assert Population.from_record(recorded["inputs"]["population"]) == read_population(groups)
    assert recorded["rules_for_some"] == [str(groups.with_name("low.stl"))]


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("touch_and_go", "yes", "the next row of its episode must take off from R1"),
        ("sees", "radar", "sees cannot be 'radar'"),
        ("group", "schol", "did you mean 'school'"),
        ("reaction (min)", "3", "reaction is 180, but must be from 0 to 120 s"),
        ("rules", "none.stl", "none.stl, which is no file"),
    ],
)
def test_a_fault_in_a_scenarios_pilot_is_named_with_its_line(tmp_path, column, value, cause):
    (file := tmp_path / "starts.csv").write_text(f"x,y,height,heading,goal,{column}\n-6,0,0.3,0,R1,{value}\n")
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read_scenarios(file, KBTP, groups=["school"])


def test_a_scenario_that_says_no_go_around_goes_before_its_group(tmp_path):
    (file := tmp_path / "starts.csv").write_text("x,y,height,heading,goal,go_around\n-6,0,0.3,0,R1,no\n")
    keen = Population((Group("school", go_around=1.0),))
    scenarios, rng = read_scenarios(file, KBTP, groups=["school"]), np.random.default_rng(0)
    for rows, goes_around in (scenarios, False), (scenarios.drop(columns="go_around"), True):
        seated = keen.seat(rows, choose_types("c172"), rng, KBTP, drawn=False)
        assert seated["go_around"].tolist() == [goes_around]
