import json
import shutil

import pandas as pd
import pytest

from planner.results import read_study
from tests.cli.harness import contents, one_crew, planner, refusal, succeed

LOGIC = """\
class Climb:
    def act(self, own, traffic, planned):
        near = any(abs(own["x"] - each["x"]) + abs(own["y"] - each["y"]) < 2.5 for each in traffic)
        return planned._replace(climb=4) if near and own["t"] < 200 else planned

class Faulty:
    def act(self, own, traffic, planned):
        return planned if own["t"] < 100 else traffic[5]
"""
SMALL = ("--episodes", 40, "--sims", 0, "--ignore-traffic", "--workers", 1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    (folder / "daa.py").write_text(LOGIC)
    command = ("risk", "--ownship", f"{folder}/daa.py:Climb", "--sensor", "adsb", *SMALL)
    with one_crew():
        yield folder, command, json.loads(succeed(*command, "--out", folder / "out", "--json", "--plot"))


def test_the_result_is_that_of_two_ordinary_runs(study):
    folder, _, result = study
    equipped, bare = (
        pd.read_parquet(folder / "out" / side / "episodes").query("aircraft == 0")
        for side in ("with", "without")
    )
    lost, lost_before, found = (
        equipped["separation_losses"] > 0,
        bare["separation_losses"] > 0,
        result["well_clear"],
    )
    assert result["encounters"] == 40 and (found["with"], found["without"]) == (
        lost.mean(),
        lost_before.mean(),
    )
    assert (found["resolved"], found["caused"]) == ((lost_before & ~lost).sum(), (lost & ~lost_before).sum())
    assert found["low"] < found["ratio"] == pytest.approx(lost.sum() / lost_before.sum())
    assert found["ratio"] < min(found["high"], 1) and result["extra_seconds"]["mean"] > 0
    assert json.loads((folder / "out/risk.json").read_text())["well_clear"] == found
    assert (folder / "out/encounters.png").stat().st_size > 10_000


def test_the_printout_gives_the_spread_that_was_flown_and_what_the_logic_did(study):
    found, result = read_study(study[0] / "out"), study[2]
    found.runs["with"].settings["spread"] = 19
    said = "\n".join(found.verdict())
    assert "within 10 s" in said and f"overruled the pilot in {result['overruled']} of" in said
    assert result["near_collision"]["high"] is None or result["near_collision"]["high"] > 1
    assert "Near collision: the interval includes 1" in said
    assert ("well clear: the interval includes 1" in said) == (result["well_clear"]["high"] > 1)


def test_a_study_is_compared_as_encounters_and_not_as_days(study):
    out = study[0] / "out"
    found = json.loads(succeed("compare", out / "without", out / "with", "--json"))
    assert list(found["settings"]) == ["ownship", "sensor"] and len(found["notes"]) == 2
    assert "ownship_passed" in found["measures"] and "movements_per_hour" not in found["measures"]
    assert f"such as {out}/with" in refusal("export", out, "--out", study[0] / "all.daa")


def test_an_encounter_is_flown_again_and_drawn_on_both_sides(study):
    folder, command, _ = study
    assert "needs its --ownship" in refusal("replay", folder / "out", "--episode", 3)
    said = succeed("replay", folder / "out", "--episode", 3, *command[1:3], "--plot", folder / "three.png")
    assert said.count("exactly as it is stored") == 2 and (folder / "three.png").exists()


@pytest.mark.slow
def test_a_study_resumes_where_it_stopped(study, tmp_path):
    folder, command, result = study
    shutil.copytree(folder / "out/with", tmp_path / "with")
    assert "--resume" in refusal(*command, "--out", tmp_path)
    assert "sensor" in refusal(*command, "--out", tmp_path, "--resume", "--sensor", "perfect")
    again = json.loads(succeed(*command, "--out", tmp_path, "--resume", "--json"))
    assert again == result | {"out": str(tmp_path)}
    assert contents(tmp_path / "with") == contents(folder / "out/with")


@pytest.mark.slow
def test_a_fault_in_the_logic_ends_the_study(study, tmp_path):
    status, out, err = planner("risk", "--ownship", f"{study[0]}/daa.py:Faulty", *SMALL, "--out", tmp_path)
    assert (status, out) == (2, "") and "daa.py, line 8: IndexError" in err.splitlines()[-1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--iterations", 2], "no --iterations"),
        (["--rate", 20], "not days"),
        (["--sensor", "adbs"], "adsb"),
        (["--scenarios", "circuits", "--mission", "arrival"], "have none"),
        (["--scenarios", "late.csv"], "episode 4 must have start times"),
    ],
)
def test_what_a_study_cannot_be_is_refused_before_it_begins(tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "late.csv").write_text(
        "episode,t,x,y,height,heading,goal\n4,0,1,7,0.3,270,R1\n4,15,1,-6,0.3,90,R1\n"
    )
    assert cause in refusal("risk", "--ownship", "planner", "--out", "out", *flags)
    assert not (tmp_path / "out").exists()
