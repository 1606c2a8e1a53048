import numpy as np
import pandas as pd
import pytest
from PIL import Image

from planner import results
from planner.errors import InputError
from planner.flight.primitives import LIBRARIES
from planner.refly import fly_again
from planner.results.figures.airfield import with_gaps
from planner.results.flown import StoredTrack, read_flight, read_flights
from planner.results.pilots import manoeuvres
from planner.results.plot import plot_flights
from planner.results.rules import legs
from tests.results.flown import fly


def key(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]


@pytest.mark.parametrize("name", ["ruled", "crowded"])
def test_each_rules_margin_ends_at_the_stored_robustness(name, request):
    run = results.Run(request.getfixturevalue(name))
    for flight, stored in list(run.table("rules").groupby(["episode", "aircraft"]))[:2]:
        last = results.margins(run, *flight).groupby("rule", sort=False)["so_far"].last()
        assert last.to_dict() == pytest.approx(dict(zip(stored["rule"], stored["robustness"], strict=True)))


def test_the_legs_are_where_the_runs_rules_put_them(plain):
    run = results.Run(plain)
    run.record["airport"] |= {"runway_km": 2.0, "r2_pattern_height_km": 2 * 0.3048}
    box = {"u": (-0.5, 2.55), "v": (0.6, 2.6), "height": (0.4, 0.84)}
    assert legs(run, "R2")["downwind"] == {name: pytest.approx(ends, abs=2e-3) for name, ends in box.items()}


def test_manoeuvres_measured_from_a_track_in_gusts_are_the_primitives_flown(tmp_path):
    gusty = fly(tmp_path / "run", model="instant", episodes=1, gust=1, wind="3,-1")
    track, library = read_flight(results.Run(gusty), 0).track, LIBRARIES["standard"]
    known = np.column_stack([library.rates[:, 0], np.array(library.manoeuvres)[:, 1], library.rates[:, 2]])
    measured = manoeuvres(track.path, track.wind)
    assert np.abs(measured[:, np.newaxis] - known).max(axis=2).min(axis=1).max() < 0.05
    assert np.abs(measured[:, 1]).max() > 2


def test_by_key_puts_each_agents_rates_on_their_rows(plain, ruled):
    figure = results.plot_by_key([plain, ruled])
    keys = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    rates, rows = figure.axes[1].lines[1].get_data()
    drawn = {keys[round(row)]: rate for row, rate in zip(rows, rates, strict=True)}
    assert drawn == (100 * results.read(ruled, "summary").set_index("key")["pass_rate"]).to_dict()


def test_a_density_shows_no_breach_of_a_rule_that_was_kept(plain, week):
    figure = results.plot_scores(plain, week)
    curves = [axes.lines[0].get_data() for axes in figure.axes if "robustness" in axes.get_xlabel()]
    assert any(x[0] < 0 for x, _ in curves)
    for x, density in curves:
        assert not density[x < 0].any() and 0.8 < density.sum() * (x[1] - x[0]) < 1.001  # less an outlier
    assert key(figure) == ["plain", "recorded pilots"]


def test_no_arrow_points_to_the_broken_side_of_a_rule_that_was_kept(plain, monkeypatch):
    run, margins = results.Run(plain), np.r_[np.linspace(5, 5.1, 86), np.full(14, 0.01)]
    table = pd.DataFrame({"rule": "floor", "robustness": margins})
    monkeypatch.setattr("planner.results.figures.agents._where_applied", lambda _: table)
    assert results.plot_scores(run).axes[1].get_title("left") == ""
    table.loc[86:, "robustness"] = -3
    assert results.plot_scores(run).axes[1].get_title("left") == "← 14.0% of plain\n"


@pytest.mark.slow
def test_an_animation_shows_every_aircraft(crowded, tmp_path):
    assert "other planned aircraft" in key(results.plot_flight(crowded, 0, aircraft=1))
    animation = results.animate(crowded, 0, step=400)
    animation.save(tmp_path / "episode.gif", writer="pillow", dpi=30)
    assert Image.open(tmp_path / "episode.gif").n_frames >= 2
    figure, samples = animation._fig, results.read(crowded, "trajectories")
    assert [len(line.get_xdata()) for line in figure.axes[1].lines] == samples.groupby(
        "aircraft"
    ).size().tolist()


def test_an_animation_shows_aircraft_that_never_meet_the_first(tmp_path):
    starts = tmp_path / "starts.csv"
    starts.write_text("episode,t,x,y,height,heading,goal\n0,0,0,8,0.3,-90,R1\n0,900,8,0,0.3,180,R1\n")
    animation = results.animate(fly(tmp_path / "run", scenarios=starts, episodes=1), 0, step=2000)
    animation.to_jshtml()
    assert {"aircraft 0", "aircraft 1"} <= set(key(animation._fig))


def test_a_margin_that_starts_far_off_keeps_its_detail_near_zero(tmp_path):
    (rules := tmp_path / "own.stl").write_text("late = G(t < 60)")
    figure = results.plot_flight(fly(tmp_path / "run", episodes=1, rules=[rules], time_limit=60), 0)
    figure.draw_without_rendering()
    assert [axes.get_yscale() for axes in figure.axes if "late" in axes.get_title("left")] == ["symlog"]


@pytest.mark.slow
def test_a_crashed_episode_is_reported_and_not_flown_again(tmp_path):
    run = fly(tmp_path / "run", episodes=3, crashing=1)
    assert "1 missed the goal" in results.write_report(run, tmp_path / "report.html")[1]
    assert results.worst_flights(run)["why"][0] == "Ended in an error. KeyError: 'lost'"
    assert "missed the goal or broke a rule" in key(plot_flights(run, tmp_path / "flights.png"))
    assert "(error)" in results.plot_flight(run, 2).axes[0].get_title()
    with pytest.raises(InputError, match="episode 2 crashed"):
        fly_again(run, 2)


def test_a_flight_that_is_not_there_gets_a_message(plain):
    with pytest.raises(InputError, match="no episode 8; they run from 0 to 7"):
        results.plot_flight(plain, 8)
    with pytest.raises(InputError, match="no planned aircraft 2"):
        results.plot_flight(plain, 0, aircraft=2)


@pytest.mark.slow
def test_the_legs_of_a_right_hand_pattern_lie_under_its_flights(elsewhere, tmp_path):
    flights = read_flights(results.Run(elsewhere), None, range(8))
    (flight, *_) = (flight for flight in flights if flight.row["goal"] == "R2")
    legs = results.plot_flight(elsewhere, flight.row["episode"]).axes[0].patches
    assert flight.passed and len(legs) == 4 and legs[0].get_bbox().ymin > 0
    assert all(leg.get_bbox().count_contains(flight.track.path[:, :2]) for leg in legs)
    assert "legs of the pattern" in key(plot_flights(elsewhere, tmp_path / "flights.png"))


@pytest.mark.slow
def test_replayed_aircraft_are_in_every_picture(replayed, tmp_path):
    figures = [
        plot_flights(replayed, tmp_path / "flights.png"),
        results.plot_pattern(replayed),
        results.plot_flight(replayed, 0),
    ]
    assert all("replayed aircraft" in key(figure) for figure in figures)


def test_a_line_is_broken_where_an_aircraft_was_not_recorded():
    track = StoredTrack(1, np.array([0, 1, 5, 6]), np.ones((4, 3)), np.zeros((4, 2)), planned=False)
    assert np.isnan(with_gaps(track, track.path[:, :2])[:, 0]).tolist() == [0, 0, 1, 0, 0]
    assert len(with_gaps(track, track.path[:2, :2])) == 2


def test_names_are_not_read_as_mathematics(plain):
    figure = results.plot_by_iteration(results.Run(plain, r"_$\nothing$"))
    figure.draw_without_rendering()
    assert key(figure) == [r"_\$\nothing\$"]


def test_a_run_from_before_traffic_has_margins(plain):
    run = results.Run(plain)
    del run.record["rules"]["traffic"]
    assert "floor" in set(results.margins(run, 0)["rule"])
