import json
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from planner.airports import airport_from_record
from planner.airports.file import airport_text
from planner.cli.main import main
from planner.data.dataset import choose_airport, load_dataset
from planner.data.flights import find_flights
from planner.data.importing import import_tracks, pipeline
from planner.data.importing.samples import geoid_km
from planner.errors import InputError
from planner.flight.airport import KBTP, Airport, Threshold
from tests.cli.harness import one_crew, succeed
from tests.data import synthetic
from tests.data.importing import logs
from tests.data.importing.logs import AIRPORT, ARRIVAL, START, log

OVERFLIGHT = synthetic.fly([(-12, 1, 0.5, 50), (12, 1, 0.5, 50)])
HOUR = pd.Timedelta(hours=1)
LITTLE_LEARNING = "--play-episodes", 4, "--train-steps", 2, "--arena-games", 0


def test_short_gaps_are_bridged_and_long_ones_are_not(imported):
    (scene,), report = imported(log().drop([*range(20, 30), *range(60, 90)]))
    assert scene.frame.tolist() == [*range(60), *range(90, len(ARRIVAL))]
    np.testing.assert_allclose(scene.position[:, :2], ARRIVAL[scene.frame, :2], atol=0.03)
    assert report.dropped["gaps of over 20 s, not bridged"] == 1


def test_wild_samples_are_dropped_and_counted(imported):
    rows = log()
    rows.loc[30, "lat"] += 0.02
    rows.loc[50, "ft"] = 36_000
    rows.loc[70, "lon"] = np.nan
    (scene,), report = imported(rows)
    np.testing.assert_allclose(np.column_stack([scene.position[:, :2], scene.height]), ARRIVAL, atol=0.005)
    assert report.dropped == {"wild positions": 1, "wild altitudes": 1, "rows without a position": 1}
    assert "line 72" in str(report)


def test_a_track_is_cut_at_the_ring(imported):
    (scene,), _ = imported(log(OVERFLIGHT))
    distance = np.hypot(*scene.position[:, :2].T)
    assert distance[0] > 8.9 and distance.max() < 9


def test_a_landing_corrects_the_pressure_altitudes_of_its_hour_alone(imported):
    later = (logs.flightradar(log(OVERFLIGHT, START + hours * HOUR, -400)) for hours in (1, 9))
    (landed, soon, late), report = imported(logs.flightradar(log(error_ft=-400)), *later)
    np.testing.assert_allclose(landed.height, ARRIVAL[:, 2], atol=0.001)
    assert [scene.height[0] for scene in (soon, late)] == pytest.approx([0.5, 0.5 - 0.122], abs=0.001)
    assert [scene.field_level_guessed for scene in (landed, soon, late)] == [False, False, True]
    assert "in 1 of the tracks" in report.guessed[0]


def test_a_metar_gives_the_wind_and_corrects_the_pressure(imported):
    # 0.40 inHg over the standard is 369 ft. From the north, the wind crosses runway 09 to the right.
    (scene,), _ = imported(
        logs.trajair(log(OVERFLIGHT, error_ft=-369), "KXXX 140100Z 36010KT A3032 RMK 18030KT")
    )
    assert scene.height[0] == pytest.approx(0.5, abs=0.002) and not scene.field_level_guessed
    assert scene.wind[0] == pytest.approx([0, -5.14])


@pytest.mark.parametrize("time", ["2024-03-14 00:50", "45365.0347"])
def test_a_file_of_metars_holds_for_an_hour_and_a_half(imported, tmp_path, time):
    (tmp_path / "metar.csv").write_text(f"station,valid,metar\nYXXX,{time},YXXX 09004MPS Q1013\n")
    (first, second), report = imported(log(), log(start=START + 2 * HOUR), metar=tmp_path / "metar.csv")
    assert (first.wind[0].tolist(), second.wind[0].tolist()) == ([-4, 0], [0, 0])
    assert f"calm in {len(ARRIVAL)} of" in str(report)
    (tmp_path / "metar.csv").write_text("valid,metar\n")
    with pytest.raises(InputError, match="no row has a date and time"):
        imported(log(), metar=tmp_path / "metar.csv")


STATIONS = {
    "text": "valid,metar\n{0},METAR KERI 27020KT\n{0},EAST 140100Z 09008KT\n{0},KMDT 18012KT",
    "decoded": "station,valid, drct , sknt \nERI,{0},270,20\nEAST,{0},90.00,8.00\nEAST,{0}:01,M,M",
    "both": "2 results\nraw_text,station_id,observation_time,wind_dir_degrees,wind_speed_kt\n"
    "EAST 09008KT,EAST,{0}Z,,8\n,KERI,{0}:01Z,270,20",
}


@pytest.mark.parametrize("text", STATIONS.values(), ids=STATIONS)
def test_of_several_stations_the_wind_is_the_airports_own_or_the_one_asked_for(imported, tmp_path, text):
    (metar := tmp_path / "metar.csv").write_text(text := text.format("2024-03-14 01:01"))
    (scene,), _ = imported(log(), metar=metar)
    assert np.unique(scene.wind, axis=0).tolist() == [[-4.12, 0]]
    metar.write_text(text.replace("EAST", "WEST"))
    with pytest.raises(InputError, match=r"no report of EAST, so name a station with --station; .*WEST"):
        imported(log(), metar=metar)
    (scene,), _ = imported(log(), metar=metar, station="eri")
    assert np.unique(scene.wind, axis=0).tolist() == [[10.29, 0]]


@pytest.mark.parametrize(("header", "higher_m"), [("HFALG:GEO", 0), ("HFALG:ELL", 6), ("", 6)])
def test_an_igc_altitude_is_above_the_ellipsoid_unless_the_header_says_otherwise(imported, header, higher_m):
    (scene,), _ = imported(logs.igc(log(OVERFLIGHT, error_ft=higher_m / 0.3048), header))
    assert scene.height[0] == pytest.approx(0.5, abs=0.002)


def test_the_geoid_lies_where_egm96_has_it():
    places = {(40.75, -80): -35, (50, 8.5): 48, (5, 78): -105, (0, 179.9): 21}
    assert [1000 * geoid_km(*place) for place in places] == pytest.approx([*places.values()], abs=2)


def test_damaged_files_in_a_folder_are_dropped_and_each_is_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "draw_flights", lambda *_: None)
    (day := tmp_path / "day").mkdir()
    damaged = {"a.csv": bytes(range(256)) * 9, "b.gz": logs.traffic(log())[:-9], "c.gpx": b"<gpx><trk>"}
    with zipfile.ZipFile(day / "e.zip", "w") as archive:
        archive.writestr("1.csv", "a line that a bad disk garbles")
    whole = (day / "e.zip").read_bytes()
    damaged |= {"e.zip": whole.replace(b"garbles", b"#######"), "f.kmz": whole[:-30]}
    for name, content in (damaged | {"d.csv": logs.tartan(log()).encode()}).items():
        (day / name).write_bytes(content)
    report = import_tracks([day], AIRPORT, tmp_path / "set")
    assert (report.dropped["damaged files"], report.kept["arrivals_from_outside"]) == (5, 1)
    assert all(f"dropped {day / name}" in str(report) for name in damaged)


def test_the_last_local_days_are_for_testing_whatever_the_order_of_the_files(imported):
    # Each day's two flights lie either side of midnight in Greenwich.
    files = [log(start=START + (24 * day - early) * HOUR) for day in range(3) for early in (2, 0)]
    scenes, report = imported(*files[::-1], files[0])
    assert [scene.name for scene in scenes] == [
        "test/5",
        "test/6",
        "train/1",
        "train/2",
        "train/3",
        "train/4",
    ]
    assert (report.kept["days"], report.kept["rows"]) == (3, 6 * len(ARRIVAL))


def test_files_without_dates_do_not_fly_together(imported):
    scenes, report = imported(*[log().assign(time=np.arange(len(ARRIVAL)))] * 2)
    assert len(scenes) == 2 and "without dates" in str(report)


def test_circuits_on_the_other_side_are_pointed_out(imported):
    _, report = imported(log(synthetic.circuits(np.random.default_rng(0), 2, AIRPORT) * [1, -1, 1]))
    assert "2 of 2 circuits to R1 turn right" in str(report) and "only circuits" in str(report)


def test_a_data_set_knows_its_airport(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "east.toml").write_text(airport_text(AIRPORT, []))
    (tmp_path / "a.gpx").write_text(logs.gpx(log()))
    command = ["data", "import", "a.gpx", "--airport", "east.toml", "--out", "set", "--json"]
    assert main(command) == 0 and json.loads(capsys.readouterr().out)["rows"] == len(ARRIVAL)
    assert (tmp_path / "set/flights.png").read_bytes().startswith(b"\x89PNG")
    assert (
        main(["data", "info", "set", "--json"]) == 0 and json.loads(capsys.readouterr().out)["arrivals"] == 1
    )
    assert main(command) == 2 and "already holds a data set" in capsys.readouterr().err
    for path in "set", "set/processed_data/train/1.txt", shutil.make_archive("set", "zip", "set"):
        assert choose_airport(None, path) == AIRPORT
        with pytest.raises(InputError, match=r"was imported for EAST 09/27 .* not for KBTP"):
            load_dataset(path, KBTP)
    unsplit = shutil.copy("set/processed_data/train/1.txt", "set/processed_data/2.txt")
    assert choose_airport(None, unsplit) == AIRPORT
    (tmp_path / unsplit).unlink()
    edited = replace(AIRPORT, elevation_km=0.5, right_hand=("R1",))
    assert load_dataset("set", edited).scenes[0].height[0] == pytest.approx(ARRIVAL[0, 2], abs=0.001)


@pytest.mark.slow
def test_train_learn_and_run_read_an_imported_set(tmp_path):
    departure = synthetic.departure(np.random.default_rng(0), AIRPORT)
    days = [
        log(path, START + hours * HOUR)
        for path, first in ((ARRIVAL, 0), (departure, 1))
        for hours in (first, first + 24)
    ]
    pd.concat(map(logs.table, days)).to_csv(tmp_path / "club.csv")
    data, model = tmp_path / "set", tmp_path / "bc.pt"
    import_tracks([tmp_path / "club.csv"], AIRPORT, data)
    card = json.loads(succeed("train", "--data", data, "--steps", 5, "--out", model, "--json"))
    assert (card["airport"], card["flights_cloned"]) == ("EAST", 2)
    brief = "--data", data, "--model", model, "--sims", 2
    with one_crew():
        succeed("run", "--out", tmp_path / "run", *brief)
        succeed("learn", "--out", tmp_path / "learn", *brief, "--iterations", 1, *LITTLE_LEARNING)
    for run in tmp_path / "run", tmp_path / "learn":
        assert airport_from_record(json.loads((run / "run.json").read_text())["airport"]) == AIRPORT
        starts = pd.read_parquet(run / "trajectories").query("t == 0 and height > 0")
        np.testing.assert_allclose(starts[["x", "y", "height"]], ARRIVAL[:1], atol=0.001)


def test_a_real_readsb_trace_holds_two_landings_at_minneapolis(shared, tmp_path):
    ends = Threshold("12R", 44.8878, -93.2341), Threshold("30L", 44.8735, -93.2012)
    airport = Airport("KMSP", 3.048, 0.256, thresholds=ends)
    import_tracks([shared / "data/formats/readsb_trace_full_ac671b.json"], airport, tmp_path)
    flights = find_flights(load_dataset(tmp_path, airport).scenes, airport)
    assert [(flight.kind, flight.runway) for flight in flights] == [("arrival", "R1")] * 2
    # The runway read 175 ft at the first and 475 ft at the second, but they flew the same glide slope.
    first, second = (np.interp(-3, flight.path[:, 0], flight.path[:, 2]) for flight in flights)
    assert first == pytest.approx(second, abs=0.02)


@pytest.mark.slow
def test_the_foreflight_log_holds_sixteen_circuits(shared, tmp_path, capsys):
    formats, field = shared / "data/formats", str(tmp_path / "kgon.toml")
    main(["airport", "KGON", "--runways", str(formats / "ourairports_runways_excerpt.csv"), "--out", field])
    main(["data", "import", str(formats / "foreflight_KGON.kml"), "--airport", field, "--out", str(tmp_path)])
    capsys.readouterr()
    main(["data", "info", str(tmp_path), "--json"])
    assert json.loads(capsys.readouterr().out)["circuits"] == 16
