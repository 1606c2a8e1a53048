"""`planner play`, `planner table`, and path models behind the model actor, on a real Ray."""

import json
import shutil

import pandas as pd
import pytest

from planner.settings.train import DEFAULTS
from tests.cli.harness import contents, one_crew, planner, refusal, succeed
from tests.prediction.tiny import model_file, week
from tests.results.flown import fly

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def crew():
    with one_crew():
        yield


@pytest.mark.parametrize(
    ("kind", "search"), [("tcn", "paper"), ("goalgail", "paper"), ("social", "standard")]
)
def test_the_model_actor_serves_a_path_model_in_batches(kind, search, tmp_path):
    settings = {"model": model_file(kind), "search": search, "sims": 4, "episodes": 32, "time_limit": 60}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    report = json.loads(succeed("run", *flags, "--inference", "actor", "--out", tmp_path / "ray", "--json"))
    assert report["inference"] == "actor" and report["batch_rows"] > 4
    runs = tmp_path / "ray", fly(tmp_path / "here", **settings)
    pd.testing.assert_frame_equal(*(pd.read_parquet(run / "trajectories") for run in runs))


def test_play_writes_a_normal_run_and_goes_on_with_it_only_if_told(tmp_path):
    shutil.copytree(week(), tmp_path / "dataset/111_days")
    flags = ["play", "--base_path", tmp_path, "--numEps", 3, "--numMCTS", 4, "--use_trajair", "True"]
    status, _, err = planner(*flags, "--epochs", 3, "--plot", "True")
    assert status == 0 and "the shipped model flies" in err and "--epochs has no effect" in err
    run = tmp_path / "episodes"
    assert json.loads((run / "run.json").read_text())["inputs"]["scenarios"] == "dataset"
    assert len(pd.read_parquet(run / "episodes")) == 3 and (run / "flights.png").exists()

    before, (status, _, err) = contents(run), planner(*flags)
    assert (
        status == 2 and "another --checkpoint, or add --load_episodes True" in err and contents(run) == before
    )
    succeed(*flags, "--load_episodes", "True", "--numIters", 2)
    assert len(pd.read_parquet(run / "episodes")) == 6


def test_the_table_trains_what_it_lacks_pairs_its_starts_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setitem(DEFAULTS, "tcn", DEFAULTS["tcn"] | {"steps": 4, "channels": 8})
    flags = ["table", "--data", week(), "--goalgail", model_file("goalgail"), "--out", tmp_path]
    flags += ["--episodes", 6, "--sims", 3]
    report = json.loads(succeed(*flags, "--json"))
    runs = sorted(tmp_path.glob("*/*/run.json"))
    flights = {file.parts[-3]: pd.read_parquet(file.with_name("episodes")) for file in runs}
    assert len(flights) == 9 and len({tuple(rows["start"] + rows["goal"]) for rows in flights.values()}) == 1
    rates = pd.DataFrame(report["figures"]).query("key == 'all' and measure == 'success'")
    found = dict(zip(rates["model"] + "_" + rates["planner"], rates["value"], strict=True))
    assert found == pytest.approx({name: rows["success"].mean() for name, rows in flights.items()})
    assert found["ours_stl"] == 1 > found["tcn_alone"]

    page, kept = (tmp_path / "table.md").read_text(), contents(tmp_path / "tcn_stl")
    shutil.rmtree(tmp_path / "goalgail_stl")
    assert succeed(*flags).startswith(page) and contents(tmp_path / "tcn_stl") == kept
    assert "episodes was 6 and is now 7" in refusal(*flags, "--episodes", 7)


def test_the_table_refuses_bad_input_before_any_work(tmp_path):
    out = ["table", "--out", tmp_path / "table"]
    assert "--data must be given" in refusal(*out)
    assert "only test scenes" in refusal(*out, "--data", week() / "processed_data/test")
    assert "--algo tcn" in refusal(*out, "--data", week(), "--tcn", model_file("social"))
    assert not (tmp_path / "table").exists()
