"""How `planner play` translates its flags. `test_commands.py` flies them."""

import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from cluster.resources import local_cores
from planner.cli.main import build_parser
from planner.cli.play import translate
from planner.settings import RunSettings
from tests.cli.harness import refusal
from tests.prediction.tiny import model_file

PAPERS_DEFAULTS = """
    --dataset_folder /dataset/ --models_folder /saved_models/ --checkpoint /episodes/ --base_path .
    --dataset_name 111days --model_weights model_111_days_4.pt --load_episodes False --algo BC --obs 11
    --preds 120 --preds_step 5 --delim ' ' --use_trajair False --numMCTS 50 --cpuct 1 --huct 4000
    --parallel False --num_process 1000 --numEpisodeSteps 30 --maxlenOfQueue 25600 --numEps 100
    --numEpsTest 100 --numIters 1 --epochs 15 --plot False --input_channels 3 --tcn_channel_size 512
    --tcn_layers 2 --tcn_kernels 4 --num_context_input_c 2 --num_context_output_c 9 --cnn_kernels 2
    --gat_heads 4 --graph_hidden 256 --dropout 0.05 --alpha 0.2 --cvae_hidden 128 --cvae_channel_size 128
    --cvae_layers 2 --mlp_layer 91
"""
DEFAULT = RunSettings(
    **{"out": "episodes", "scenarios": "paper", "episodes": 100, "seed": 5765, "workers": 1},
    **{"search": "paper", "sims": 50, "cpuct": 1, "huct": 4000, "time_limit": 600},
)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("saved_models").mkdir()


def translated(flags=""):
    settings, notes = translate(build_parser().parse_args(["play", *shlex.split(flags)]))
    return settings, "\n".join(notes)


def test_the_defaults_are_the_papers_and_the_shipped_model_stands_in():
    settings, notes = translated()
    assert settings == translated(PAPERS_DEFAULTS)[0] == DEFAULT
    assert "no saved_models/model_111_days_4.pt, so the shipped model flies" in notes
    assert "no effect" not in notes


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        ("--numMCTS 7 --cpuct 2 --huct 10", {"sims": 7, "cpuct": 2, "huct": 10}),
        ("--numEps 3 --numIters 2 --numEpisodeSteps 5", {"episodes": 3, "iterations": 2, "time_limit": 100}),
        ("--numEpisodeSteps 99", {"time_limit": 620}),
        ("--base_path /else/where --checkpoint /a/b/", {"out": "/else/where/a/b"}),
        ("--load_episodes True", {"resume": True}),
        ("--parallel False --num_process 2", {}),
        ("--parallel True --num_process 1", {}),
        ("--parallel True", {"workers": local_cores()}),
        ("--parallel", {"workers": local_cores()}),
    ],
)
def test_a_flag_becomes_our_setting(flags, changes):
    assert translated(flags)[0] == replace(DEFAULT, **changes)


def test_every_flag_either_changes_the_run_or_says_that_it_does_not():
    words = shlex.split(PAPERS_DEFAULTS)
    for flag, default in zip(words[::2], words[1::2], strict=True):
        if flag not in ("--plot", "--use_trajair", "--model_weights", "--models_folder", "--parallel"):
            other = {"False": "True", "BC": "GAIL"}.get(default, "9" if default != "9" else "8")
            settings, notes = translated(f"{flag} {other}")
            assert (settings == DEFAULT) == (f"{flag} has no effect" in notes), flag


@pytest.mark.parametrize("folder", ["111days", "111_days"])
@pytest.mark.parametrize("name", ["111days", "111_days"])
def test_both_spellings_find_the_data(folder, name):
    Path("dataset", folder).mkdir(parents=True)
    settings, _ = translated(f"--use_trajair True --dataset_name {name}")
    assert settings == replace(DEFAULT, data=f"dataset/{folder}", scenarios="dataset")


def test_the_algo_must_be_that_of_the_weights():
    shutil.copy(model_file("goalgail"), "saved_models/model_111_days_4.pt")
    assert translated("--algo GAIL") == (replace(DEFAULT, model="saved_models/model_111_days_4.pt"), "")
    assert "--algo BC does not fit a goalgail model" in refusal("play", "--algo", "BC")


def test_the_papers_own_checkpoint_is_refused_with_the_way_to_get_one():
    torch.save({"model_state_dict": {"tcn.weight": torch.zeros(3)}}, "saved_models/model_111_days_4.pt")
    message = refusal("play")
    assert "model_111_days_4.pt: not a planner model" in message and "planner train --algo tcn" in message


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--model_weights other.pt", "saved_models/other.pt: no such file"),
        ("--use_trajair True", "dataset/111days: no such data set"),
        ("--numEps 0", "--numEps must be from 1"),
        ("--numMCTS -1", "--numMCTS must be from 0"),
        ("--huct nan", "--huct must be a number"),
        ("--numEpisodeSteps 0", "--numEpisodeSteps must be at least 1"),
        ("--parallel True --num_process 0", "--num_process must be at least 1"),
        ("--algo PPO", "--algo cannot be 'PPO'"),
    ],
)
def test_bad_input_is_named_in_the_papers_words(flags, cause):
    assert cause in refusal("play", *flags.split())
    assert not Path("episodes").exists()


def test_a_boolean_must_be_one(capsys):
    with pytest.raises(SystemExit, match="2"):
        translated("--plot maybe")
    assert "must be True or False" in capsys.readouterr().err
