"""`planner run` on a real Ray. Only the first run starts a crew of its own; the others share one."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from scipy.stats import binomtest

from planner.policies.model import load_model
from planner.results.iteration import IterationWriter
from planner.run.assembly import assemble
from planner.task.setup import PIECE_EPISODES
from tests.cli.crashing import CrashingSetup
from tests.cli.harness import contents, one_crew, planner, refusal, succeed
from tests.cluster.callers_ray import local_ray

EPISODES, SIMS = 24, 8
FLAGS = ["--episodes", EPISODES, "--sims", SIMS, "--seed", 5]
TIMED = ["iterations", "run.json", "flights.png"]
COLUMNS = {
    "episodes": "episode aircraft start goal key success outcome "
    "stl_robustness stl_satisfied steps simulations",
    "trajectories": "episode aircraft t x y height wind_x wind_y",
    "summary": "key episodes success_rate success_low success_high stl_mean stl_satisfied_rate",
}
ARRIVAL_AND_DEPARTURE = "x,y,height,heading,goal,start\n-8,0.5,0.35,0,R2,\n1.45,0,0,180,NW,R2\n"


@pytest.fixture(scope="module")
def callers_ray():
    with local_ray():
        yield


@pytest.fixture(scope="module")
def first_with_output(callers_ray, tmp_path_factory):
    out, workers = tmp_path_factory.mktemp("first"), min(2, psutil.cpu_count())
    return out, succeed(
        "run", *FLAGS, "--iterations", 2, "--workers", workers, "--inference", "actor", "--plot", "--out", out
    )


@pytest.fixture(scope="module", autouse=True)
def first(first_with_output):
    """Two iterations of the shipped model on two workers, which then make way for the shared crew."""
    with one_crew():
        yield first_with_output[0]


def table(run, name):
    return pd.read_parquet(run / name).astype({"iteration": int})


def flights(run):
    """Each row of `episodes`, with its rows of `trajectories`."""
    paths = table(run, "trajectories").groupby(["iteration", "episode"])
    for flight in table(run, "episodes").itertuples():
        yield flight, paths.get_group((flight.iteration, flight.episode))


@pytest.mark.parametrize("name", COLUMNS)
def test_each_table_has_its_columns_and_a_folder_for_each_iteration(first, name):
    assert {file.parent.name for file in first.glob(f"{name}/*/*.parquet")} == {"iteration=0", "iteration=1"}
    assert table(first, name)[COLUMNS[name].split()].notna().all(axis=None)


def test_run_json_says_what_made_the_results(first):
    record = json.loads((first / "run.json").read_text())
    assert (record["format"], record["seed"], record["settings"]["sims"]) == (1, 5, SIMS)
    assert {record["model"]} == set(table(first, "episodes")["model"]) == {load_model().digest}
    assert {"planner", "ray", "torch"} <= record["versions"].keys()
    assert "pattern =" in record["rules"]["arrival"]


def test_the_episodes_columns_mean_what_they_say(first):
    episodes = table(first, "episodes")
    assert episodes["episode"].tolist() == 2 * list(range(EPISODES))
    assert (episodes["aircraft"] == 0).all()
    assert episodes["key"].tolist() == [
        f"{start}-{goal}".replace("R1", "R").replace("R2", "R")
        for start, goal in zip(episodes["start"], episodes["goal"], strict=True)
    ]
    assert (episodes["success"] == (episodes["outcome"] == "reached")).all()
    assert (episodes["stl_satisfied"] == (episodes["stl_robustness"] >= 0)).all()
    assert (episodes["simulations"] >= 1).all() and (episodes["decisions"] == episodes["steps"]).all()
    least = table(first, "rules").groupby(["iteration", "episode"])["robustness"].min()
    assert episodes["stl_robustness"].tolist() == least.tolist()


def test_a_trajectory_has_every_second_up_to_the_goal_and_no_more(first):
    reached = set()
    for flight, path in flights(first):
        assert path["t"].tolist() == list(range(flight.seconds + 1))
        if not flight.success:
            continue
        reached.add(flight.goal)
        x, y, height = path[["x", "y", "height"]].to_numpy(float).T
        if flight.goal in ("R1", "R2"):
            past_threshold = x[-1] if flight.goal == "R1" else 1.45 - x[-1]
            assert -0.051 < past_threshold < 0.351 and abs(y[-1]) < 0.051 and height[-1] < 0.076
        else:
            assert np.hypot(x, y)[:-1].max() < 9.0001 and np.hypot(x, y)[-1] > 8.9999
    assert {"R1", "R2"} < reached


def test_the_summary_is_that_of_the_episodes(first):
    summary = table(first, "summary").set_index(["iteration", "key"]).sort_index()
    groups = table(first, "episodes").groupby(["iteration", "key"])
    assert summary["episodes"].to_dict() == groups.size().to_dict()
    means = groups[["success", "stl_robustness", "stl_satisfied"]].mean()
    assert np.allclose(summary[["success_rate", "stl_mean", "stl_satisfied_rate"]], means)
    starts = table(first, "iterations")["distinct_starts"].tolist()
    # Departures share their starts, but not their pilots.
    assert summary["distinct"].groupby("iteration").sum().tolist() == [EPISODES] * 2 > starts
    for row in summary.itertuples():
        exact = binomtest(round(row.success_rate * row.episodes), row.episodes).proportion_ci()
        assert (row.success_low, row.success_high) == pytest.approx(exact)


def test_it_prints_the_table_and_the_speed_and_saves_the_plot(first_with_output):
    run, printed = first_with_output
    assert all(key in printed for key in table(run, "summary").query("iteration == 1")["key"])
    assert "flights a second" in printed and "The search changed" in printed
    assert str(run / "flights.png") in printed
    assert (run / "flights.png").read_bytes().startswith(b"\x89PNG")


def test_each_iteration_and_each_seed_draws_fresh_starts(first, tmp_path):
    succeed("run", *FLAGS, "--seed", 6, "--sims", 0, "--out", tmp_path)
    starts = pd.concat([table(run, "trajectories") for run in (first, tmp_path)]).query(
        "t == 0 and height > 0"
    )
    assert len(starts) > EPISODES and not starts.duplicated(["x", "y"]).any()


@pytest.mark.skipif(psutil.cpu_count() < 2, reason="needs two cores")
def test_one_worker_with_its_own_network_writes_the_same_bytes_as_two_with_a_model_actor(first, tmp_path):
    succeed("run", *FLAGS, "--iterations", 2, "--workers", 1, "--out", tmp_path)
    crews = [table(run, "iterations").loc[0, ["workers", "inference"]].tolist() for run in (tmp_path, first)]
    assert crews == [[1, "worker"], [2, "actor"]]
    assert contents(tmp_path, without=TIMED) == contents(first, without=TIMED)


def test_a_cloned_model_flies_each_start_of_the_test_split_once(data, cloned, tmp_path):
    succeed("run", "--data", data, "--model", cloned, "--sims", 2, "--out", tmp_path)
    episodes = table(tmp_path, "episodes")
    assert sorted(episodes["key"].str.endswith("-R")) == [False, False, True, True]
    assert set(episodes["model"]) == {load_model(cloned).digest}
    assert (episodes["success"] == (episodes["outcome"] == "reached")).all()


def test_no_simulations_fly_the_policy_alone_from_a_files_starts(tmp_path):
    (tmp_path / "starts.csv").write_text(ARRIVAL_AND_DEPARTURE)
    succeed("run", "--scenarios", tmp_path / "starts.csv", "--sims", 0, "--out", tmp_path / "run")
    episodes = table(tmp_path / "run", "episodes")
    assert episodes[["key", "simulations"]].to_numpy().tolist() == [["W-R", 0], ["R-NW", 0]]
    assert (episodes["steps"] > 1).all()
    starts = table(tmp_path / "run", "trajectories").query("t == 0")
    assert np.allclose(starts[["x", "y", "height"]], [[-8, 0.5, 0.35], [1.45, 0, 0]])


def test_json_is_one_object_that_agrees_with_the_tables(tmp_path):
    report = json.loads(succeed("run", *FLAGS, "--json", "--out", tmp_path), parse_constant=pytest.fail)
    episodes = table(tmp_path, "episodes")
    assert (report["out"], report["iteration"], report["episodes"]) == (str(tmp_path), 0, EPISODES)
    assert report["simulations"] == episodes["simulations"].sum()
    assert {row["key"]: row["episodes"] for row in report["summary"]} == dict(episodes["key"].value_counts())


@pytest.mark.parametrize(
    ("flags", "airports_rules"),
    [([], {"floor", "pattern", "climb_out", "leave_high"}), (["--replace-rules"], set())],
    ids=["added", "replacing"],
)
def test_rules_are_scored_over_the_flown_path(flags, airports_rules, tmp_path):
    texts = {"ceiling": "ceiling = G(height < 2)", "orbit": "orbit = F(height > 100)"}
    for name, text in texts.items():
        (tmp_path / f"{name}.stl").write_text(text)
        flags = [*flags, "--rules", tmp_path / f"{name}.stl"]
    run = tmp_path / "run"
    succeed("run", *FLAGS, *flags, "--out", run)

    margins = table(run, "rules").pivot(index="episode", columns="rule", values="robustness")
    assert set(margins) == airports_rules | texts.keys()
    highest = table(run, "trajectories").groupby("episode")["height"].max()
    assert np.allclose(margins["ceiling"], 2 - highest)
    episodes = table(run, "episodes")
    assert np.allclose(episodes["stl_robustness"], highest - 100)
    assert not episodes["stl_satisfied"].any()
    assert set(texts.values()) <= set(json.loads((run / "run.json").read_text())["rules"].values())


def test_a_rule_changes_the_flight_that_would_break_it(tmp_path):
    (tmp_path / "starts.csv").write_text(ARRIVAL_AND_DEPARTURE)
    flags = ["--scenarios", tmp_path / "starts.csv", "--episodes", 1]
    succeed("run", *flags, "--out", tmp_path / "free")
    x, y = table(tmp_path / "free", "trajectories").loc[70, ["x", "y"]]
    (tmp_path / "town.stl").write_text(f"town = G(sqrt(pow(x - ({x:.3f}), 2) + pow(y - ({y:.3f}), 2)) > 0.4)")
    succeed("run", *flags, "--rules", tmp_path / "town.stl", "--out", tmp_path / "ruled")
    path = table(tmp_path / "ruled", "trajectories")
    assert np.hypot(path["x"] - x, path["y"] - y).min() > 0.399


def test_resuming_keeps_what_was_flown_and_ends_as_an_unbroken_run(first, tmp_path):
    succeed("run", *FLAGS, "--out", tmp_path)
    before = contents(tmp_path, without=["run.json"])
    succeed("run", *FLAGS, "--iterations", 2, "--resume", "--out", tmp_path)
    assert before.items() <= contents(tmp_path).items()  # timings too, so nothing was flown again
    assert contents(tmp_path, without=TIMED) == contents(first, without=TIMED)


@pytest.mark.slow
def test_a_lost_file_is_named_by_every_command_and_flown_again(first, tmp_path):
    run = shutil.copytree(first, tmp_path / "run")
    (lost := run / "episodes/iteration=0/part-00000.parquet").unlink()
    assert f"{lost}: missing" in refusal("export", run, "--iteration", 0, "--out", tmp_path / "a.csv")
    assert f"{lost}: missing" in refusal("report", run, "--out", tmp_path / "a.html")
    succeed("run", *FLAGS, "--iterations", 2, "--resume", "--out", run)
    assert contents(run, without=["run.json"]) == contents(first, without=["run.json"])


@pytest.mark.slow
def test_workers_store_the_same_files_as_the_driver(tmp_path, monkeypatch):
    monkeypatch.setattr("planner.results.iteration.PART_EPISODES", PIECE_EPISODES)
    monkeypatch.setattr("planner.jobs.EVEN_ENOUGH", 1)
    flags, posted, add = ["--episodes", PIECE_EPISODES + 9, "--sims", 0], [], IterationWriter.add_part
    monkeypatch.setattr(
        IterationWriter, "add_part", lambda self, part: add(self, posted.append(part) or part)
    )
    succeed("run", *flags, "--out", tmp_path / "workers")
    monkeypatch.setattr("planner.jobs.EVEN_ENOUGH", 99)
    succeed("run", *flags, "--out", tmp_path / "driver")
    stored_by_driver = [bool(part.unsaved) for part in posted]
    assert stored_by_driver == [False, False, True, True]
    assert contents(tmp_path / "workers", TIMED) == contents(tmp_path / "driver", TIMED)


def crash(monkeypatch, **episodes):
    monkeypatch.setattr(
        "planner.run.dealer.assemble", lambda *given: CrashingSetup(**vars(assemble(*given)), **episodes)
    )


@pytest.mark.slow
@pytest.mark.parametrize(("how", "reason"), [("raising", "ZeroDivisionError: no lift"), ("dying", "crashed")])
def test_an_episode_that_always_crashes_is_reported_and_the_others_are_flown(
    first, how, reason, tmp_path, monkeypatch
):
    crash(monkeypatch, **{how: {3}})
    assert "Ended in an error: 1" in succeed("run", *FLAGS, "--out", tmp_path)
    for name in "episodes", "trajectories", "rules":
        ours, whole = (pq.read_table(run / name / "iteration=0") for run in (tmp_path, first))
        assert ours.filter(pc.field("episode") != 3) == whole.filter(pc.field("episode") != 3)
    crashed = table(tmp_path, "episodes").loc[3]
    assert (crashed["outcome"], crashed["success"], crashed["stl_satisfied"]) == ("error", False, False)
    [error] = table(tmp_path, "errors").itertuples()
    assert error.episode == 3 and reason in error.reason


@pytest.mark.slow
def test_a_fault_that_strikes_many_episodes_ends_the_run(tmp_path, monkeypatch):
    crash(monkeypatch, raising=set(range(5, EPISODES)))
    status, out, err = planner("run", *FLAGS, "--out", tmp_path)
    assert (status, out) == (1, "")
    assert err.endswith("episodes failed, the last with ZeroDivisionError: no lift\n")
    assert not (tmp_path / "episodes").exists()


def test_resuming_a_finished_run_reports_it_without_a_crew(first, tmp_path, monkeypatch):
    monkeypatch.delattr("planner.run.dealer.Crew")
    run = shutil.copytree(first, tmp_path / "run")
    assert "Iteration 1" in succeed("run", *FLAGS, "--iterations", 2, "--resume", "--out", run)
    assert contents(run, without=["run.json"]) == contents(first, without=["run.json"])


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        ("run", [], "already holds a run"),
        ("learn", [], "already holds a run"),
        ("run", ["--resume", "--sims", 9], f"sims was {SIMS} and is now 9"),
        ("learn", ["--resume"], "cannot resume"),
    ],
)
def test_a_folder_that_holds_a_run_is_left_untouched(first, command, flags, cause):
    before = contents(first)
    assert cause in refusal(command, *FLAGS, *flags, "--out", first)
    assert contents(first) == before


@pytest.mark.slow
def test_the_examiner_finds_the_shipped_models_flights_flyable_and_not_overclaimed(shared, tmp_path):
    succeed("run", "--data", shared / "data" / "7days1", "--out", tmp_path)
    examiner = [sys.executable, shared / "tools" / "examiner.py", tmp_path, "--json"]
    grades = json.loads(subprocess.run(examiner, capture_output=True, check=True).stdout)
    assert (grades["flights"], grades["flyable"], grades["overclaimed"]) == (178, 1, 0)
    assert grades["passed"] >= 0.9


def test_the_summary_and_the_report_say_which_rule_was_given_up_and_why(tmp_path):
    (tmp_path / "starts.csv").write_text(ARRIVAL_AND_DEPARTURE)
    rules = "orbit = F[0,20](height > 2); up = F[90,99](height > 0.3); down = G[80,99](height < 0.25)"
    (tmp_path / "own.stl").write_text(rules)
    flags = ["--scenarios", tmp_path / "starts.csv", "--episodes", 1, "--sims", 1]
    summary = succeed("run", *flags, "--rules", tmp_path / "own.stl", "--out", tmp_path / "run")
    succeed("report", tmp_path / "run", "--out", tmp_path / "report.html")
    for text in (summary, (tmp_path / "report.html").read_text()):
        assert "Gave up orbit 1 time: it is proved to be out of reach." in text
        assert "up 1 time: it conflicts with down" in text or "down 1 time: it conflicts with up" in text
