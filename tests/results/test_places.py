from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from planner import results
from planner.errors import InputError
from planner.refly import fly_again
from planner.results.flown import read_flights
from planner.results.places import outlines
from planner.results.plot import draw_flights
from tests.flight.places import geojson
from tests.results.flown import fly

WATCHED = """
quiet = G(inside(village) -> height > 1500ft)
slow = G(final and height < 0.1 -> airspeed < 72kt)
report = arrival -> F(distance(old_mill) < 0.25NM and height > 1200ft)
near = u > 2 and height < 0.5 and u < 3
slot = G(departure -> not (near and abs(v - 2) < 0.5))
root = G(height > -1 or sqrt(9.1 - x) > 0)
low = G(height < 1ft)
"""


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    (folder / "zones.json").write_text(geojson())
    (folder / "watched.stl").write_text(WATCHED)
    return {"zones": [folder / "zones.json"], "watch": [folder / "watched.stl"]}


@pytest.fixture(scope="module")
def run(files):
    return results.Run(fly(files["zones"][0].parent / "run", **files))


def test_watching_changes_no_flight(run, plain):
    pd.testing.assert_frame_equal(
        run.table("trajectories"), results.Run(plain).table("trajectories", None, 0)
    )
    assert not run.table("episodes")["stl_satisfied"].any()


@pytest.mark.parametrize(
    ("kind", "runway", "rule", "corners"),
    [
        ("arrival", "R1", "report", [-3.463, 3.537, -2.537, 4.463]),
        ("departure", "R1", "slot", [2, 1.5, 3, 2.5]),
        ("departure", "R2", "slot", [-1.55, -2.5, -0.55, -1.5]),
    ],
)
def test_a_rules_place_is_outlined_for_the_flights_that_it_binds(run, kind, runway, rule, corners):
    [(name, [line])] = outlines(run, [SimpleNamespace(kind=kind, runway=runway)])
    assert name == rule and [*line.min(axis=0), *line.max(axis=0)] == pytest.approx(corners, abs=0.01)


def test_a_limit_on_a_leg_is_drawn_only_over_arrivals_and_named_alike_for_both_ends(tmp_path):
    (tmp_path / "wide.stl").write_text("wide = G(downwind -> v > 1.7)")
    arrivals, departures = draw_flights(
        results.Run(fly(tmp_path / "run", watch=[tmp_path / "wide.stl"]))
    ).axes[:2]
    sides = {(round(text.xy[1], 1), text.get_va()) for text in arrivals.texts}
    assert sides == {(1.7, "bottom"), (-1.7, "top")} and not departures.texts


def test_the_picture_names_the_zones_and_marks_where_a_rule_broke(run):
    figure, flights = draw_flights(run), read_flights(run, None, range(8))
    plan, key = figure.axes[0], [text.get_text() for text in figure.legends[0].get_texts()]
    assert {text.get_text() for text in plan.texts} == {"village", "Old Mill", "report"}
    assert {"zones", "a place in a rule", "where low broke"} <= {*key}
    marks = [line.get_xydata() for line in plan.lines if line.get_markerfacecolor() == "yellow"]
    summits = [f.track.path[f.track.path[:, 2].argmax(), :2] for f in flights if f.arrives]
    assert any(np.array_equal(each, summits) for each in marks)


def test_a_run_needs_its_zone_file_only_to_resume_and_then_unchanged(tmp_path):
    (zones := tmp_path / "zones.json").write_text(geojson())
    (rules := tmp_path / "a.stl").write_text("far = G(distance(old_mill) > 3 or abs(bank) < 5deg)")
    settings = {"episodes": 1, "sims": 4, "zones": [zones], "rules": [rules], "gust": 1}
    run = results.Run(fly(tmp_path / "run", **settings))
    zones.write_text(geojson().replace("village", "town"))
    with pytest.raises(InputError, match=r"cannot resume, because zones\.village"):
        fly(run.path, resume=True, **settings)
    zones.unlink()
    assert fly_again(run, 0)
    stored = run.table("rules").set_index("rule")["robustness"]["far"]
    assert results.margins(run, 0).query("rule == 'far'")["so_far"].iloc[-1] == pytest.approx(stored)
