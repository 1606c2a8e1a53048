"""Logs as long and as dirty as real ones, and the faults that each kind of recorder is known for."""

import json

import numpy as np
import pandas as pd
import pytest

from planner.airports import read_airport
from planner.data.dataset import load_dataset
from planner.data.flights import find_flights
from planner.data.importing import ImportOptions, import_tracks, pipeline
from planner.errors import InputError
from tests.data import synthetic
from tests.data.importing import logs
from tests.data.importing.logs import AIRPORT, ARRIVAL, START, log

LOW_FT = -600
"""What pressure altitudes read too little on a fine day."""


def sortie():
    """Park, taxi, hold short, leave the ring, come back, land, taxi and park: (T, 3)."""
    taxi_out = synthetic.fly([(0.6, 0.3, 0, 5), (0.6, 0.08, 0, 6), (0.02, 0.08, 0, 5)])
    take_off = [(0.02, 0.08, 0, 4), (0.02, 0, 0, 6), (0.1, 0, 0, 18), (0.3, 0, 0, 30), (2.6, 0, 0.22, 38)]
    away = [(13, 0, 0.6, 55), (13, 4, 0.6, 55)]
    pattern = [(2.6, 1.4, 0.305, 44), (0, 1.4, 0.305, 42), (-2, 1.4, 0.24, 38), (-2, 0, 0.16, 35)]
    landing = [(0.15, 0, 0, 30), (0.5, 0, 0, 16), (0.6, 0, 0, 6), (0.6, 0.3, 0, 5)]
    flight = synthetic.fly([*take_off, *away, *pattern, *landing])
    return np.concatenate([[taxi_out[0]] * 60, taxi_out, [flight[0]] * 120, flight, [flight[-1]] * 60])


SORTIE = sortie()


def dirty(rows, seed=0):
    """A row every second or three, some of them twice, and a few far off."""
    rng = np.random.default_rng(seed)
    rows = rows.assign(ft=rows.ft - rows.ft % 25)
    rows.loc[rng.choice(len(rows), 3), "lat"] += 0.02
    rows.loc[rng.choice(len(rows), 3), "ft"] += 9000
    copies = rng.choice(3, len(rows), p=[0.5, 0.4, 0.1])
    return rows.loc[rows.index.repeat(copies)].reset_index(drop=True)


def manifest(tmp_path):
    (file,) = tmp_path.glob("*/processed_data/imported.json")
    return json.loads(file.read_bytes())


def errors_m(scenes, tmp_path, path, start=START):
    """The greatest error in place and in height."""
    starts = manifest(tmp_path)["scenes"]
    errors = [
        np.column_stack([scene.position[:, :2], scene.height])
        - path[scene.frame + int((pd.Timestamp(starts[scene.name]["start"]) - start).total_seconds())]
        for scene in scenes
    ]
    x, y, height = 1000 * np.concatenate(errors).T
    return np.hypot(x, y).max(), np.abs(height).max()


def flights(scenes):
    return [(flight.kind, flight.runway) for flight in find_flights(scenes, AIRPORT)]


@pytest.mark.parametrize("recorder", logs.RECORDERS, ids=lambda recorder: recorder.__name__)
def test_a_dirty_log_over_midnight_holds_its_departure_and_its_arrival(imported, tmp_path, recorder):
    start = START - pd.Timedelta(minutes=68)
    rows = log(SORTIE, start, LOW_FT * (recorder in logs.BAROMETRIC)).assign(ground=SORTIE[:, 2] == 0)
    content = logs.trajair(dirty(rows), "") if recorder is logs.trajair else recorder(dirty(rows))
    scenes, report = imported(content)
    assert flights(scenes) == [("departure", "R1"), ("arrival", "R1")]
    assert (report.kept["aircraft"], len(scenes)) == (1, 2)
    assert not any("gaps" in what for what in report.dropped)
    place, height = errors_m(scenes, tmp_path, SORTIE, start)
    assert place < 40 and height < 15


@pytest.mark.parametrize("step", [16, 30])
def test_a_tracker_that_thins_its_samples_needs_no_flag(imported, tmp_path, step):
    rows = log(SORTIE, error_ft=LOW_FT)[SORTIE[:, 2] > 0][::step]
    scenes, _ = imported(logs.flightaware_kml(rows))
    assert len(scenes) == 2 and errors_m(scenes, tmp_path, SORTIE)[1] < 30


def test_nor_does_a_logger_that_thins_its_straight_flight(imported):
    (scene,), _ = imported(logs.gpx(log().drop(range(5, 35))))
    assert len(scene) == len(ARRIVAL)


def test_a_turn_that_a_tracker_missed_is_not_bridged(imported):
    turn = np.abs(np.arange(len(ARRIVAL)) - ARRIVAL[:, 0].argmin()) < 28
    _, report = imported(logs.flightradar(log()[~turn]))
    assert report.dropped["gaps of over 20 s, not bridged"] == 1


def test_a_receivers_answers_may_be_a_file_each(imported, tmp_path):
    answers = logs.readsb_aircraft(log(error_ft=LOW_FT)[::10]).split("\n")
    scenes, _ = imported('{"now": 1710377990, "aircraft": []}', *answers)
    assert flights(scenes) == [("arrival", "R1")] and errors_m(scenes, tmp_path, ARRIVAL)[1] < 10


def test_a_long_stop_parts_two_flights(imported):
    circuit = synthetic.circuits(np.random.default_rng(0), 1, AIRPORT)
    circuit = np.concatenate([circuit, np.linspace(circuit[-1], circuit[0], 60)])
    for minutes, parts in (10, 1), (20, 2):
        scenes, _ = imported(log(np.concatenate([circuit, [circuit[0]] * 60 * minutes, circuit])))
        assert len(scenes) == parts and flights(scenes) == [("circuit", "R1")] * 2


@pytest.mark.parametrize("lost_km", [0.02, 0.075])
def test_the_last_altitude_before_a_trackers_zeros_is_not_the_ground(imported, tmp_path, lost_km):
    scenes, _ = imported(logs.flightradar(log(error_ft=LOW_FT).assign(ground=ARRIVAL[:, 2] < lost_km)))
    assert flights(scenes) == [("arrival", "R1")] and len(scenes[0]) == len(ARRIVAL)
    assert errors_m(scenes, tmp_path, ARRIVAL)[1] < 15


def test_nor_is_the_first_altitude_after_them(imported):
    rows = log(SORTIE, error_ft=LOW_FT).assign(ground=SORTIE[:, 2] < 0.05)
    (departure, _), _ = imported(logs.flightradar(rows))
    assert departure.height[-1] == pytest.approx(SORTIE[departure.frame[-1], 2], abs=0.015)
    _, report = imported(logs.flightradar(rows[: len(departure)]))
    assert "If the aircraft was in the air by then" in str(report)


def test_a_wild_position_does_not_move_a_parked_aircraft(imported, tmp_path):
    rows = log(SORTIE)
    rows.loc[30, "lat"] += 0.02
    scenes, report = imported(rows)
    assert errors_m(scenes, tmp_path, SORTIE)[0] < 10 and report.dropped["wild positions"] == 1


def test_a_slide_to_zero_is_not_the_ground(imported, tmp_path):
    rows, last = log(), np.flatnonzero(ARRIVAL[:, 2] > 0.06)[-1]
    rows.loc[last:, "ft"] = np.interp(rows.index[last:], [last, last + 50], [rows.ft[last], 0]).round()
    scenes, report = imported(logs.traffic(rows))
    assert flights(scenes) == [("arrival", "R1")] and errors_m(scenes, tmp_path, ARRIVAL)[1] < 20
    assert report.dropped["altitudes that slide to 0"] >= 49


def test_changes_between_pressure_and_gps_altitude_leave_no_step(imported, tmp_path):
    gps = np.arange(len(ARRIVAL)) % 70 > 45
    scenes, _ = imported(logs.readsb(log(error_ft=LOW_FT * ~gps).assign(flags=8 * gps)))
    assert len(scenes[0]) == len(ARRIVAL) and errors_m(scenes, tmp_path, ARRIVAL)[1] < 3


def test_pressure_altitudes_that_pass_for_true_ones_are_found_out(imported, tmp_path):
    scenes, report = imported(logs.kml(log(error_ft=LOW_FT)))
    assert errors_m(scenes, tmp_path, ARRIVAL)[1] < 3 and "whatever the file says" in str(report)


def test_kml_may_be_above_the_ground_but_not_in_part(imported, tmp_path):
    mode = "<Point><altitudeMode>relativeToGround</altitudeMode>"
    text = logs.kml_of_points(log(error_ft=-1500))
    scenes, report = imported(text.replace("<Point>", mode))
    assert errors_m(scenes, tmp_path, ARRIVAL)[1] < 1 and not report.dropped
    with pytest.raises(InputError, match=r"01:00:00Z is relativeToGround, but that at .*01:00:09Z is not"):
        imported(text.replace("<Point>", mode, 9))


def test_an_igc_file_without_gps_altitudes_gives_its_pressure_altitudes(imported, tmp_path):
    lines = logs.igc(log(error_ft=LOW_FT)).split("\r\n")
    swapped = [line[:25] + line[30:] + line[25:30] for line in lines]
    scenes, report = imported("\n".join(swapped))
    assert errors_m(scenes, tmp_path, ARRIVAL)[1] < 2 and "whatever the file says" not in str(report)


def test_metres_that_were_called_feet_are_pointed_out(imported):
    rows = log().assign(alt=lambda rows: rows.ft * 0.3048).drop(columns="ft")
    assert "import again with --altitude-unit m" in str(imported(rows, altitude_unit="ft")[1])
    assert "import again" not in str(imported(rows, altitude_unit="m")[1])


def test_another_column_stands_in_for_a_stamp_that_a_spreadsheet_rounded(imported):
    rows = log().assign(timestamp="1.71E+09")
    rows.loc[70, "lon"] = np.nan
    (scene,), report = imported(rows)
    assert report.dropped == {"rows without a position": 1}
    assert len(scene) == len(ARRIVAL) and "'timestamp' has lost its seconds" in str(report)


def test_names_in_cyrillic_stay_as_they_are(imported, tmp_path):
    names = ["СОКОЛ", "ЧАЙКА"]
    both = [log(start=START + pd.Timedelta(minutes=n)).assign(tail=name) for n, name in enumerate(names)]
    imported(logs.table(pd.concat(both)).to_csv().encode("cp1251"))
    assert list(manifest(tmp_path)["aircraft"].values()) == names


ONE_ARRIVAL = """
    adsbx_air_and_ground.kml agl_multitrack.kml agl_points.kml avidyne_engine.log dynon_skyview.csv
    flightaware_pressure.kml foreflight_resaved.csv foreflight_tracklog.csv fr24_playback.json
    fr24_pressure.kml fr24_zero_on_final.csv garmin_g3x.csv glider.igc metres_unlabelled.csv
    opensky_tracks.json readsb_flag_flips.json traffic_slide_to_zero.json
"""
CASES = {name: ["arrival"] for name in ONE_ARRIVAL.split()} | {
    "names_cp1251.csv": ["arrival", "arrival"],
    "opensky_states.jsonl": ["arrival", "arrival"],
    "garmin_g1000_holding_short.csv": ["departure"],
}


@pytest.mark.parametrize(("name", "kinds"), CASES.items(), ids=list(CASES))
def test_files_written_by_others_give_their_pattern(shared, tmp_path, monkeypatch, name, kinds):
    monkeypatch.setattr(pipeline, "draw_flights", lambda *_: None)
    cases = shared / "cases/tracks"
    airport = read_airport(cases / "high_field.toml" if "slide" in name else None)
    options = ImportOptions(altitude_unit="m" if "unlabelled" in name else None)
    report = import_tracks([cases / name], airport, tmp_path, options)
    (scene,) = load_dataset(tmp_path, airport).scenes
    assert [(flight.kind, flight.runway) for flight in find_flights([scene], airport)] == [
        (kind, "R1") for kind in kinds
    ]
    assert report.kept["aircraft"] == len(kinds) and len(scene) > 255 * len(kinds)
    assert scene.height.max() == pytest.approx(0.305, abs=0.015)
    assert all((np.diff(scene.frame[track]) == 1).all() for track in scene.tracks())
