import numpy as np
import pandas as pd
import pytest

from planner.errors import InputError
from planner.flight.airport import KBTP, Airport
from planner.flight.scenario_file import read_scenarios
from planner.flight.scenarios import random_scenarios

ARRIVAL = {"x": -6, "y": 1, "height": 0.3, "heading": 0, "goal": "R1"}
DEPARTURE = {"x": 1.45, "y": 0, "height": 0, "heading": 180, "goal": "NW", "start": "R2"}


@pytest.fixture
def read(tmp_path):
    def read(*rows, airport=KBTP):
        pd.DataFrame(rows, dtype=object).to_csv(tmp_path / "starts.csv", index=False)
        return read_scenarios(tmp_path / "starts.csv", airport)

    return read


@pytest.mark.parametrize(
    "style", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-16", "lineterminator": "\r\n"}]
)
def test_a_saved_set_reads_back_in_any_order(tmp_path, style):
    scenarios = random_scenarios(300, np.random.default_rng(0), KBTP)
    scenarios[::-1].to_csv(tmp_path / "starts.csv", **style)
    pd.testing.assert_frame_equal(read_scenarios(tmp_path / "starts.csv", KBTP), scenarios)


def test_what_is_left_out_takes_its_default(read):
    scenarios = read(ARRIVAL | {"goal": "r1"}, DEPARTURE | {"start": ""}, ARRIVAL | {"speed": 40})
    assert scenarios.drop(columns=["x", "y", "height", "heading"]).to_numpy().tolist() == [
        [0, 0, 0, 46.3, 0, 0, "W", "R1"],
        [1, 0, 0, 36.0, 0, 0, "R2", "NW"],
        [2, 0, 0, 40.0, 0, 0, "W", "R1"],
    ]


@pytest.mark.parametrize(
    ("episodes", "expected"),
    [
        ([7000, "3.0", "7 000"], [[3, 0, 1], [7000, 0, 0], [7000, 1, 2]]),
        (["busy", "alone", "busy"], [[0, 0, 0], [0, 1, 2], [1, 0, 1]]),
        ([5, -1, 5], [[0, 0, 0], [0, 1, 2], [1, 0, 1]]),
    ],
)
def test_episode_numbers_survive_and_other_labels_are_numbered(read, episodes, expected):
    scenarios = read(*[ARRIVAL | {"episode": episode, "t": t} for t, episode in enumerate(episodes)])
    assert scenarios[["episode", "aircraft", "t"]].to_numpy().tolist() == expected


def test_a_start_rounded_over_a_sectors_edge_takes_the_sector_it_is_in(read):
    assert read(ARRIVAL | {"x": 5, "y": 2.072, "start": "E"}).start[0] == "NE"


def test_thresholds_are_the_airports_own(read):
    short = Airport("short", runway_km=0.6, elevation_km=0.0)
    assert read(DEPARTURE | {"x": 0.6}, airport=short).start[0] == "R2"
    with pytest.raises(InputError, match=r"for R2 is \(0.6, 0\)"):
        read(DEPARTURE, airport=short)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (ARRIVAL | {"goal": "R3"}, "there is no goal 'R3'; choose from R1, R2"),
        (DEPARTURE | {"goal": "north-west"}, "did you mean 'NW'"),
        (ARRIVAL | {"goal": ""}, "goal is blank"),
        (ARRIVAL | {"x": "NaN"}, "x 'NaN' is not a number"),
        (ARRIVAL | {"height": -0.1}, "height is -0.1"),
        (ARRIVAL | {"height": 1000}, "km above the field"),
        (ARRIVAL | {"height": 0}, "starts in the air"),
        (ARRIVAL | {"x": -9}, "outside the 9 km ring"),
        (ARRIVAL | {"start": "N"}, "is in sector W"),
        (ARRIVAL | {"start": "R1"}, "neither an arrival nor a departure"),
        (DEPARTURE | {"start": "E"}, "neither an arrival nor a departure"),
        (DEPARTURE | {"start": "R1"}, "starts on its threshold"),
        (DEPARTURE | {"height": 0.3}, "starts on its threshold"),
        (DEPARTURE | {"heading": 260}, "not by the compass"),
        (ARRIVAL | {"speed": 90}, "from 15 to 75 m/s"),
        (ARRIVAL | {"wind_x": 15, "wind_y": -15}, "over the limit of 14 m/s"),
        (ARRIVAL | {"t": -1}, "t is -1"),
        (ARRIVAL | {"t": 1.5}, "whole seconds"),
        (ARRIVAL | {"episode": ""}, "episode is blank"),
        (DEPARTURE | {"episode": 0}, "episode 0 already has an aircraft 0"),
        (ARRIVAL | {"episode": 0, "aircraft": 1}, "at this place and time"),
    ],
)
def test_a_bad_row_is_refused_by_its_line(read, row, cause):
    with pytest.raises(InputError, match=f"starts.csv, line 3: .*{cause}"):
        read(ARRIVAL | {"episode": 0, "aircraft": 0}, {"episode": 1, "aircraft": 0} | row)


def test_a_header_alone_is_refused(tmp_path):
    (tmp_path / "starts.csv").write_text("x,y,height,heading,goal\n")
    with pytest.raises(InputError, match="no scenarios"):
        read_scenarios(tmp_path / "starts.csv", KBTP)


def test_a_misspelt_optional_column_gets_a_warning(read, capsys):
    assert read(ARRIVAL | {"WindX": 3, "time": 5, "notes": "hi"}).wind_x[0] == 0
    first, second = capsys.readouterr().err.splitlines()
    assert "'WindX' is ignored; did you mean 'wind_x'?" in first and "did you mean 't'?" in second


def test_a_repeated_row_counts_once_within_an_episode_and_twice_without(read):
    assert (len(read(*[ARRIVAL | {"episode": 0}] * 2)), len(read(ARRIVAL, ARRIVAL))) == (1, 2)
