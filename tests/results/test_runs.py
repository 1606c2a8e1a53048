import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from planner import results
from planner.errors import InputError
from planner.results.runs import SweepAgent, write_agents
from planner.results.summary import format_summary
from planner.results.verdicts import ranked
from tests.results.flown import fly
from tests.results.runs import write_run


def test_only_the_columns_iterations_and_episodes_asked_for_are_read(tmp_path):
    run = results.Run(write_run(tmp_path / "run", iterations=3))
    shutil.rmtree(tmp_path / "run/trajectories/iteration=1")
    rows = run.table("trajectories", ["episode"], iterations=[0, 2], episodes=[1, 403]).drop_duplicates()
    assert rows.to_dict("list") == {"episode": [1, 403], "iteration": [0, 2]}


def test_a_run_that_is_being_written_stays_as_it_was_opened(tmp_path):
    run = results.Run(write_run(tmp_path / "run"))
    write_run(tmp_path / "run", iterations=2, resume=True)
    assert (run.finished, set(run.table("episodes")["iteration"])) == (False, {0})
    assert results.Run(tmp_path / "run").finished


def test_runs_of_one_name_are_told_apart(tmp_path):
    paths = [write_run(tmp_path / name) for name in ("a/run", "b/run", "other")]
    assert [run.agent for run in results.open_runs(paths)] == [str(paths[0]), str(paths[1]), "other"]


def test_empty_unstarted_and_foreign_folders_get_a_message(tmp_path):
    (tmp_path / "empty").mkdir()
    write_run(tmp_path / "unstarted", iterations=0)
    for name, text in {
        "foreign": "[]",
        "torn": "{\n,",
        "newer": '{"kind": "planner sweep", "format": 2}',
    }.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "sweep.json").write_text(text)
    write_agents(tmp_path / "escaping", {"../x": SweepAgent("run", {}, [0])})
    for folder, message in {
        "empty": "not a run's folder",
        "unstarted": "no run has finished an iteration",
        "foreign": "not written by planner",
        "torn": "sweep.json, line 2",
        "newer": "format 2 is newer",
        "escaping": "damaged",
    }.items():
        with pytest.raises(InputError, match=message):
            results.overview(tmp_path / folder)


def test_tables_and_figures_need_neither_torch_nor_ray():
    code = "import sys; from planner.results import *; from planner.results import plot, writer; "
    code += "print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "ray", "matplotlib.pyplot"}.intersection(modules)


def test_the_overview_agrees_with_the_episodes(plain, ruled):
    overview = results.overview([ruled, plain]).set_index("agent")
    flights = results.read([ruled, plain], "episodes").eval("passed = success & stl_satisfied")
    assert list(overview.index) == ["plain", "ruled"] and "in_traffic" not in overview
    assert overview["pass_rate"].to_dict() == pytest.approx(
        flights.groupby("agent")["passed"].mean().to_dict()
    )


def test_the_same_starts_are_paired_and_others_are_not(plain, ruled, tmp_path):
    other = fly(tmp_path / "other", seed=5)
    rows = results.compare([plain, ruled, other]).set_index(["agent", "measure"])
    arrivals = results.read(plain, "episodes")["key"].str.endswith("-R")
    assert rows.loc[("ruled", "passed"), "difference"] == -arrivals.mean() < 0
    assert rows.loc["ruled", "paired"].all() and not rows.loc["other", "paired"].any()
    with pytest.raises(InputError, match="did you mean 'plain'"):
        results.compare([plain, ruled], baseline="plane")


def listed(folder, name, **settings):
    (file := folder / "starts.csv").write_text("x,y,height,heading,goal\n0,8,0.3,-90,R1\n8,0,0.3,180,R2\n")
    return fly(folder / name, scenarios=file, typical_pilot=True, **settings)


def test_seeds_that_fly_one_list_of_scenarios_add_no_confidence(tmp_path):
    seeds = [results.Run(listed(tmp_path, str(n), episodes=2, seed=n), agent="a") for n in (0, 1)]
    one, both = results.overview(seeds[0]).iloc[0], results.overview(seeds).iloc[0]
    assert (both["episodes"], both["pass_low"]) == (4, one["pass_low"])


def test_a_list_that_is_flown_twice_adds_no_confidence(tmp_path):
    once, twice = (results.overview(listed(tmp_path, f"{n}", episodes=n)).iloc[0] for n in (2, 4))
    assert (twice["episodes"], twice["distinct"], twice["pass_low"]) == (4, 2, once["pass_low"])


def test_aircraft_that_fail_together_count_for_less_than_their_number(tmp_path):
    run = fly(tmp_path / "blind", aircraft=4, episodes=30, ignore_traffic=True)
    flights, totals = results.read(run, "episodes"), results.overview(run).iloc[0]
    passed = (flights["success"] & flights["stl_satisfied"]).groupby(flights["episode"]).mean()
    by_student = 2 * 2.045 * passed.sem()  # an exact interval is a little wider
    assert by_student < totals["pass_high"] - totals["pass_low"] < 1.15 * by_student

    pairs = results.closest_approaches(run, within=1)
    who = pd.concat([pairs.set_index(["episode", side]) for side in ("aircraft", "other")]).index
    assert set(who) == set(flights.query("separation_losses > 0").set_index(["episode", "aircraft"]).index)
    assert (
        pairs["closest_km"].min() == flights["closest_km"].min()
        and pairs["separation"].is_monotonic_increasing
    )


def test_learning_curves_roll_over_the_window(plain):
    curves = results.learning_curves(plain, window=2).set_index(["measure", "iteration"])
    returns = results.read(plain, "episodes", every_iteration=True).groupby("iteration")["return"].mean()
    assert curves.loc["policy_loss", "mean"].tolist() == [3, 2.5, 1.5]
    np.testing.assert_allclose(curves.loc["return", "std"], returns.rolling(2).std())
    np.testing.assert_allclose(curves.loc["best_score", "mean"], returns.cummax().rolling(2, 1).mean())


def test_the_worst_flights_say_why(plain, ruled):
    worst = results.worst_flights([plain, ruled], count=2)
    assert worst["run"].tolist() == ["ruled"] * 2 and worst["stl_robustness"].is_monotonic_increasing
    assert worst["why"].str.fullmatch(r"Broke high by [\d.]+ at \d+ s, decided by `height > 0.1`\.").all()


def test_a_close_pass_is_worse_than_a_narrow_margin_and_a_loss_worse_than_a_broken_rule():
    columns = ["success", "stl_satisfied", "stl_robustness", "separation", "return"]
    flights = {
        "just past the ring": (True, True, 0.0001, 9.0, 0.9),
        "close": (True, True, 0.03, 1.05, 0.9),
        "far too fast": (True, False, -20, np.nan, 1e-6),
        "too near": (True, False, -0.2, 0.8, 1e-6),
        "lost": (False, True, 0.5, 9.0, 0),
    }
    order = ranked(pd.DataFrame.from_dict(flights, "index", columns=columns)).index
    assert list(order) == list(flights)[::-1]


def test_a_folder_of_runs_stands_for_those_runs(plain, ruled, tmp_path):
    for name, run in ("with", ruled), ("without", plain):
        (tmp_path / name).symlink_to(run)
    assert results.overview(tmp_path)["agent"].tolist() == ["without", "with"]
    with pytest.raises(InputError, match=r"it holds runs, such as .*with"):
        results.Run(tmp_path)


def test_traffic_is_summed_up_only_where_there_is_any(plain, crowded):
    flights, totals = results.read(crowded, "episodes"), results.overview(crowded).iloc[0]
    assert (totals["in_traffic"], totals["closest_km"]) == (3, flights["closest_km"].min())
    assert totals["well_clear_rate"] == pytest.approx((flights["separation_losses"] == 0).mean())
    assert totals["separation_losses"] == flights["separation_losses"].sum()
    assert "of 3 flights in traffic" in format_summary(results.read(crowded, "summary"))
    assert "traffic" not in format_summary(results.read(plain, "summary"))
