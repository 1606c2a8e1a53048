"""A tiny `planner learn` on a real Ray, with one crew for the whole file."""

import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from models import checkpoint
from models.serving import ModelServer
from planner.learn import arena, practice
from planner.learn.checkpoint import Checkpoint, first_model
from planner.policies.model import load_model, save_model
from planner.results.training_log import TrainingLog
from planner.settings import LearnSettings
from tests.cli.harness import contents, one_crew, planner, refusal, succeed
from tests.data.synthetic import write_dataset
from tests.models.fake_gpu import fake_gpu

ROOT = Path(__file__).parents[2]
ITERATIONS, PLAYED, TESTED, BUFFER = 3, 8, 6, 400
TEST_FLIGHTS = ["--episodes", TESTED, "--sims", 0]
ANY_MODEL = [
    *("learn", "--iterations", ITERATIONS, *TEST_FLIGHTS, "--play-episodes", PLAYED, "--play-sims", 2),
    *("--buffer", BUFFER, "--train-steps", 5, "--learning-rate", 0.001),
    *("--arena-games", 0, "--arena-sims", 0, "--practice", 2),
]
TINY = [*ANY_MODEL, "--model", "instant"]


@pytest.fixture(scope="module", autouse=True)
def crew():
    with one_crew():
        yield


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken")
    succeed(*TINY, "--out", out)
    return out


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    out = tmp_path_factory.mktemp("begun")
    succeed(*TINY, "--iterations", 1, "--out", out)
    return out


@pytest.fixture
def run(begun, tmp_path):
    """A run of this test's own, after one iteration."""
    return shutil.copytree(begun, tmp_path / "run")


def progress_of(run):
    return Checkpoint.load(run / "checkpoint.pt")


def assert_same_optimiser(ours, theirs):
    assert ours.optimiser["param_groups"] == theirs.optimiser["param_groups"]
    torch.testing.assert_close(ours.optimiser["state"], theirs.optimiser["state"], rtol=0, atol=0)


def assert_same_result(run, other):
    """Every byte is the same, but for timings and the checkpoint's encoding."""
    apart = ["iterations", "training.csv", "checkpoint.pt", "run.json"]
    timed = ["seconds", "queue_wait_ms", "workers_busy", "model_busy", "driver_busy", "limit"]
    assert contents(run, without=apart) == contents(other, without=apart)
    for read in (
        lambda run: pd.read_parquet(run / "iterations").drop(columns=timed),
        lambda run: pd.read_csv(run / "training.csv", dtype=str),
    ):
        ours, theirs = (read(each).drop(columns="simulations_per_second") for each in (run, other))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    ours, theirs = progress_of(run), progress_of(other)
    assert (ours.history, ours.rng.bit_generator.state) == (theirs.history, theirs.rng.bit_generator.state)
    np.testing.assert_equal(ours.buffer, theirs.buffer)
    assert_same_optimiser(ours, theirs)


def assert_flown_by_its_model(run, iteration, scratch):
    """`planner run` with the run's model.pt repeats the iteration's test flights exactly."""
    succeed(
        "run", *TEST_FLIGHTS, "--model", run / "model.pt", "--iterations", iteration + 1, "--out", scratch
    )
    for table in "episodes", "trajectories":
        part = Path(table, f"iteration={iteration}")
        assert contents(run / part) == contents(scratch / part) != {}


def test_results_record_which_weights_flew(unbroken, tmp_path):
    iterations = pd.read_parquet(unbroken / "iterations")
    assert iterations["arena"].tolist() == ["ungated"] * ITERATIONS
    assert len({load_model("instant").digest, *iterations["model"]}) == ITERATIONS + 1
    assert pd.read_parquet(unbroken / "episodes")["model"].tolist() == list(
        iterations["model"].repeat(TESTED)
    )
    assert_flown_by_its_model(unbroken, ITERATIONS - 1, tmp_path)


def test_the_log_has_a_row_for_each_episode(unbroken):
    log = pd.read_csv(unbroken / "training.csv")
    assert log[["iteration", "phase", "episode"]].to_numpy().tolist() == [
        [iteration, phase, episode]
        for iteration in range(ITERATIONS)
        for phase, count in [("play", PLAYED), ("test", TESTED)]
        for episode in range(count)
    ]
    assert log.notna().all(axis=None)


@pytest.mark.slow
def test_a_network_learns_a_rule_that_only_the_search_kept_before(tmp_path):
    rule = [
        "--rules",
        ROOT / "planner/flight/cookbook/stabilised_approach.stl",
        "--episodes",
        256,
        "--sims",
        0,
    ]
    sizes = ["--play-episodes", 96, "--practice", 64, "--buffer", BUFFER, "--arena-games", 0]
    before = json.loads(succeed("run", *rule, "--json", "--out", tmp_path / "before"))
    succeed("learn", *rule, *sizes, "--iterations", 3, "--out", tmp_path / "run")
    progress = progress_of(tmp_path / "run")
    assert before["all"]["pass_rate"] < 0.8 and progress.history[-1]["passed"] > 0.88
    assert [len(column) for column in progress.buffer] == [BUFFER] * 3


def test_a_wider_network_begins_by_answering_as_the_old_one_did():
    old = load_model("instant")
    wider = practice.ready_to_learn(old, width=200, seed=0)
    features = np.random.default_rng(0).normal(size=(5, wider.features)).astype("f4")
    theirs, ours = (
        ModelServer(each.weights, gpu=False).predict(features[:, : each.features]) for each in (old, wider)
    )
    assert wider.weights["layers.1.bias"].shape == (200,) and wider.features > old.features
    np.testing.assert_allclose(np.delete(ours, -2, axis=1), theirs, atol=1e-4)


def test_a_network_against_itself_ties_every_game_and_is_not_promoted(tmp_path):
    model = replace(load_model(), self_played=True)  # as a candidate flies
    save_model(model, tmp_path / "model.pt")
    flags = ["--model", tmp_path / "model.pt", "--learning-rate", 0, "--arena-games", 32, "--iterations", 1]
    report = json.loads(succeed(*TINY, *flags, "--json", "--out", tmp_path / "run"))
    assert (report["arena"], report["arena_games"], report["arena_score"]) == ("rejected", 32, 0.5)
    assert (tmp_path / "run" / "model.pt").read_bytes() == (tmp_path / "model.pt").read_bytes()


def test_with_no_games_the_candidate_goes_on_but_no_win_is_claimed(tmp_path):
    report = json.loads(succeed(*TINY, "--arena-games", 0, "--iterations", 1, "--json", "--out", tmp_path))
    assert (report["arena"], report["arena_games"], report["arena_score"]) == ("ungated", 0, None)
    assert report["model"] == load_model(tmp_path / "model.pt").digest != load_model("instant").digest


@pytest.mark.slow
def test_a_rejection_leaves_the_model_as_it_was_and_the_candidate_goes_on(begun, run, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "planner.learn.loop._Learner._arena", lambda *_: arena.Match(losses=1, accepted=False)
    )
    succeed(*TINY, "--iterations", 2, "--resume", "--out", run)
    assert pd.read_parquet(run / "iterations")["arena"].tolist() == ["ungated", "rejected"]
    assert (run / "model.pt").read_bytes() == (begun / "model.pt").read_bytes()
    assert progress_of(run).student.digest != progress_of(run).model.digest
    assert_flown_by_its_model(run, 1, tmp_path / "again")


def test_a_nan_loss_is_one_clear_error_and_the_last_checkpoint_stays(begun, run, monkeypatch):
    monkeypatch.setattr(
        practice, "sample", lambda moves, *_: moves._replace(prices=np.full_like(moves.prices, np.nan))
    )
    status, out, err = planner(*TINY, "--resume", "--out", run)
    assert (status, out) == (1, "")
    assert err.splitlines()[-1] == "planner: the training loss is not finite; try a lower learning rate"
    assert contents(run, without=["run.json"]) == contents(begun, without=["run.json"])


@pytest.mark.slow
def test_with_data_and_no_model_it_clones_first(tmp_path, monkeypatch):
    write_dataset(tmp_path / "week", scenes=3)
    monkeypatch.setattr("planner.train.trange", lambda *_, **__: range(5))  # of its thousands of steps
    flags = ["--data", tmp_path / "week", "--iterations", 1, "--arena-games", 0]
    succeed(*ANY_MODEL, *flags, "--out", tmp_path / "run")
    card = load_model(tmp_path / "run" / "model.pt").card
    assert (card["data"], card["rounds_learned"]) == ("week", 1)


def test_the_first_model_is_cloned_at_the_airport_that_is_flown(monkeypatch):
    monkeypatch.setattr("planner.learn.checkpoint.clone", lambda training: training.airport)
    settings = LearnSettings(out="unused", data="week", airport="field.toml")
    assert first_model(settings, SimpleNamespace(network=None), None) == "field.toml"


@pytest.mark.parametrize(
    ("spoil", "cause"), [(os.remove, "no such file"), (lambda file: os.truncate(file, 999), "damaged")]
)
def test_resuming_from_a_bad_checkpoint_is_refused_and_loses_nothing(run, spoil, cause):
    spoil(run / "checkpoint.pt")
    before = contents(run, without=["run.json"])
    assert f"checkpoint.pt: {cause}" in refusal(*TINY, "--resume", "--out", run)
    assert contents(run, without=["run.json"]) == before


def test_lost_test_flights_are_flown_again_by_the_model_that_flew_them(unbroken, tmp_path):
    run = shutil.copytree(unbroken, tmp_path / "mended")
    for table in "trajectories", "iterations":
        (run / table / "iteration=0/part-00000.parquet").unlink()
    succeed(*TINY, "--resume", "--out", run)
    assert contents(run, ["run.json", "iterations"]) == contents(unbroken, ["run.json", "iterations"])
    ours, whole = (pd.read_parquet(each / "iterations") for each in (run, unbroken))
    assert ours[["model", "arena", "value_loss"]].equals(whole[["model", "arena", "value_loss"]])


class Killed(BaseException):
    pass


def tear_the_log(run):
    os.truncate(run / "training.csv", (run / "training.csv").stat().st_size - 200)


def tear_the_header(run):
    os.truncate(run / "training.csv", 20)


# The write step, which call of it the kill follows, and what the kill leaves unwritten.
FIRST_ITERATION = {
    "the first checkpoint not in place": (checkpoint, "save", 1, None),
    "the first tables half published": (Path, "rename", 2, None),
    "the log's header half written": (TrainingLog, "append", 1, tear_the_header),
}
LATER_ITERATION = {
    "tables half published": (Path, "rename", 2, None),
    "tables published but nothing logged": (Path, "rename", 5, None),
    "the log half written": (TrainingLog, "append", 1, tear_the_log),
    "the model not in place": (checkpoint, "save", 3, None),
    "the checkpoint not in place": (checkpoint, "save", 4, None),
}


@pytest.mark.slow
@pytest.mark.parametrize("moment", FIRST_ITERATION | LATER_ITERATION)
def test_resuming_after_a_kill_ends_as_an_unbroken_run(moment, unbroken, run, tmp_path):
    owner, name, fatal_call, tear = (FIRST_ITERATION | LATER_ITERATION)[moment]
    if moment in FIRST_ITERATION:
        shutil.rmtree(run)
    write, calls, remains = getattr(owner, name), [], tmp_path / "remains"

    def write_or_die(*arguments):
        calls.append(write(*arguments))
        if len(calls) == fatal_call:
            shutil.copytree(run, remains)  # now, because a real kill would run no clean-up
            raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, name, write_or_die)
        planner(*TINY, "--resume", "--out", run)
    if tear:
        tear(remains)
    succeed(*TINY, "--resume", "--out", remains)
    assert_same_result(remains, unbroken)


@pytest.mark.slow
def test_resuming_after_a_real_kill_ends_as_an_unbroken_run(unbroken, tmp_path):
    command = [
        sys.executable,
        "-m",
        "tests.learn.killed",
        *TINY,
        "--workers",
        1,
        "--gpus",
        0,
        "--out",
        tmp_path,
    ]
    killed = subprocess.run(list(map(str, command)), cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert (tmp_path / "episodes" / "iteration=1").exists() and len(progress_of(tmp_path).history) == 1
    succeed(*TINY, "--resume", "--out", tmp_path)
    assert_same_result(tmp_path, unbroken)


def test_gpus_0_keeps_training_off_a_gpu_that_is_there(tmp_path):
    with fake_gpu() as gpu:
        succeed(*TINY, "--iterations", 1, "--gpus", 0, "--out", tmp_path)
    assert not gpu.threads
