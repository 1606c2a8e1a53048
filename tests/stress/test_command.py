import json
import shutil

import pandas as pd
import pytest
from scipy.special import ndtr

from planner import results
from planner.errors import InputError
from planner.results.layout import FAILURES_FILE
from planner.stress.journal import Journal
from tests.cli.harness import one_crew, planner, refusal, succeed

WALK = """\
import numpy as np


class Walk:
    actions, max_moves, noises = 1, 4, 1

    def starts(self, count, rng):
        return rng.normal(0, 0.6, (count, 1)), ["origin"] * count

    def step(self, states, actions, noise):
        return states + 0.4 * noise

    def signals(self, states):
        return {"x": states[:, 0], "level": 0 * states[:, 0]}
"""


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    """The flags of a task that ends at a standard normal place."""
    folder = tmp_path_factory.mktemp("walk")
    (folder / "walk.py").write_text(WALK)
    (folder / "ends.stl").write_text("high = G[4,4](x < 3.3)\nlow = G[4,4](x > -3.8)\nfar = G(x < 50)")
    with one_crew():
        yield ["--task", f"{folder}/walk.py:Walk", "--watch", folder / "ends.stl", "--sims", 0]


@pytest.fixture(scope="module")
def searched(walk, tmp_path_factory):
    out = tmp_path_factory.mktemp("searched")
    return out, json.loads(succeed("stress", *walk, "--budget", 2000, "--out", out, "--json"))


def test_each_cause_has_its_own_rate_and_the_likeliest_comes_first(searched):
    out, found = searched
    assert found["flights"] == 2000
    assert found["failure_rate"] == pytest.approx(ndtr(-3.3) + ndtr(-3.8), rel=0.2)
    low, high = found["steered_low"], found["steered_high"]
    assert found["low"] <= low < found["failure_rate"] < high < 1.5 * low < found["high"]
    for cause, name, z in zip(found["causes"], ["x < 3.3", "x > -3.8"], [3.3, 3.8], strict=True):
        assert (cause["cause"], cause["saved"]) == (name, cause["found"])
        assert cause["rate"] == pytest.approx(ndtr(-z), rel=0.3)
    assert [call["rule"] for call in found["close_calls"]] == ["far"]
    failures, rules = (pd.read_parquet(out / name) for name in ("failures", "rules"))
    assert failures["rank"].is_monotonic_increasing
    assert set(failures["episode"]) == set(rules.loc[~rules["satisfied"], "episode"])


def test_a_margin_in_small_units_does_not_hide_another_in_the_same_rule(walk, tmp_path):
    (tmp_path / "both.stl").write_text("both = G[4,4](x < 4.5 and level < 0.001)")
    flags = *walk[:2], "--sims", 0, "--watch", tmp_path / "both.stl", "--budget", 3000
    found = json.loads(succeed("stress", *flags, "--out", tmp_path / "run", "--json"))
    assert found["steered_low"] < ndtr(-4.5) < found["steered_high"] < 2 * found["steered_low"]
    assert [cause["cause"] for cause in found["causes"]] == ["x < 4.5"]


def test_windows_are_in_seconds_whatever_a_move_takes(walk, tmp_path):
    quick = WALK.replace("noises = 1, 4, 1", "noises, dt = Box(-1, 1, (2,)), 4, 1, 0.1")
    (tmp_path / "walk.py").write_text("from gymnasium.spaces import Box\n" + quick)
    (tmp_path / "both.stl").write_text("both = G[0.4,0.4](x < 3.5 and level < 0.001)")
    flags = "--task", f"{tmp_path}/walk.py:Walk", "--sims", 0, "--watch", tmp_path / "both.stl"
    found = json.loads(succeed("stress", *flags, "--budget", 1500, "--out", tmp_path / "run", "--json"))
    assert found["failure_rate"] == pytest.approx(ndtr(-3.5), rel=0.4)


def test_a_rule_that_is_broken_by_nothing_fails_and_is_compared(walk, searched, tmp_path):
    (tmp_path / "edge.stl").write_text("edge = G[4,4](x < 0 or level > 0)")
    flags = *walk[:2], "--sims", 0, "--watch", tmp_path / "edge.stl", "--budget", 200
    found = json.loads(succeed("stress", *flags, "--out", tmp_path / "run", "--json"))
    assert 0.35 < found["low"] < 0.5 < found["high"] < 0.65

    measures = results.compare([searched[0], tmp_path / "run"]).set_index("measure").to_dict("index")
    assert list(measures) == ["failure_rate", "steered_failure_rate"]
    for each in measures.values():
        assert (each["a"], each["b"]) == (searched[1]["failure_rate"], found["failure_rate"])
        assert 0.3 < each["low"] < 0.5 - ndtr(-3.3) < each["high"]
    succeed("run", *flags[:-2], "--episodes", 2, "--out", tmp_path / "plain")
    with pytest.raises(InputError, match="is a search for failures of your own task"):
        results.compare([searched[0], tmp_path / "plain"])
    with pytest.raises(InputError, match="only chosen failures"):
        results.overview(searched[0])


def test_a_task_with_a_goal_and_no_rules_is_searched(walk, tmp_path):
    (tmp_path / "aim.py").write_text(WALK.replace("    def starts", '    goal = "x > 0"\n\n    def starts'))
    flags = "--task", f"{tmp_path}/aim.py:Walk", "--sims", 0, "--budget", 200
    found = json.loads(succeed("stress", *flags, "--out", tmp_path / "run", "--json"))
    assert found["flights"] == 200
    assert 0.1 < found["failure_rate"] < 0.5
    assert {cause["rule"] for cause in found["causes"]} == {"goal"}


def test_a_saved_failure_is_flown_again_exactly(walk, searched, tmp_path):
    out, found = searched
    again = json.loads(
        succeed("replay", out, "--episode", found["causes"][1]["episode"], *walk[:2], "--json")
    )
    assert again["same"]
    assert "Broke low" in again["flights"][0]["why"]
    assert "--task to be named again" in refusal("replay", out)
    assert "no episode 9999" in refusal("replay", out, "--episode", 9999, *walk[:2])
    (tmp_path / "walk.py").write_text(WALK.replace("0.4", "0.1"))
    status, words, _ = planner("replay", out, "--task", f"{tmp_path}/walk.py:Walk")
    assert (status, "Passed" in words, "your code is not" in words) == (1, True, True)


@pytest.mark.slow
def test_a_search_that_is_stopped_goes_on_to_the_same_result(walk, searched, tmp_path, monkeypatch):
    flown, add = [], Journal.add

    def add_or_stop(journal, points, tables):
        flown.append(len(points))
        if len(flown) == 9:
            raise KeyboardInterrupt
        add(journal, points, tables)

    monkeypatch.setattr(Journal, "add", add_or_stop)
    command = "stress", *walk, "--budget", 2000, "--out", tmp_path, "--json"
    assert planner(*command).status == 130
    assert "add --resume" in refusal(*command)
    (tmp_path / ".rounds/00002.zip").write_bytes(b"torn")
    for _ in range(2):
        assert json.loads(succeed(*command, "--resume")) == searched[1] | {"out": str(tmp_path)}
    assert sum(flown) == 2000 + flown[2] + flown[8]


@pytest.mark.parametrize(
    "text, cause", [('{"format": 3}', "newer than"), ('{"format": 1, "causes": [3]}', "damaged")]
)
def test_a_result_that_cannot_be_read_is_refused(searched, tmp_path, text, cause):
    shutil.copytree(searched[0], tmp_path / "run")
    (tmp_path / "run" / FAILURES_FILE).write_text(text)
    assert cause in refusal("report", tmp_path / "run", "--out", tmp_path / "report.html")


def test_bad_settings_are_refused_before_a_folder_is_made(walk, tmp_path):
    command = "stress", "--out", tmp_path / "run"
    assert "--budget must be given" in refusal(*command)
    assert "no --iterations" in refusal(*command, "--budget", 9, "--iterations", 2)
    assert "the 4 flights of one episode" in refusal(*command, "--budget", 3, "--aircraft", 4)
    (tmp_path / "walk.py").write_text(WALK.replace("actions, noise)", "actions)"))
    assert "must take noise too" in refusal(*command, "--budget", 9, "--task", f"{tmp_path}/walk.py:Walk")
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_flights_in_gusts_and_traffic_are_searched_flown_again_and_drawn(walk, tmp_path):
    (tmp_path / "slow.stl").write_text("slow = G(speed < 55)")
    flags = "--gust", 2, "--aircraft", 2, "--sims", 0, "--watch", tmp_path / "slow.stl"
    found = json.loads(succeed("stress", *flags, "--budget", 41, "--out", tmp_path / "run", "--json"))
    assert found["flights"] == 40
    assert "slow" in [cause["rule"] for cause in found["causes"]]
    assert "exactly as it is stored" in succeed("replay", tmp_path / "run")
    assert "The rate of failure is" in succeed("report", tmp_path / "run", "--out", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "speed &lt; 55" in page
    assert 'href="#run=0&amp;episode=0' in page


@pytest.mark.slow
def test_a_day_is_searched_though_some_of_its_flights_never_begin(walk, tmp_path):
    (never := tmp_path / "never.stl").write_text("never = G(t < 5)")
    flags = "--scenarios", "day", "--hours", 0.25, "--rate", 300, "--sims", 2, "--watch", never
    found = json.loads(succeed("stress", *flags, "--budget", 100, "--out", tmp_path / "run", "--json"))
    assert 0 < found["flights"] == found["found"] < 75
    assert found["failure_rate"] == pytest.approx(1)
