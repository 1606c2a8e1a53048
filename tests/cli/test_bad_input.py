"""Bad input gets one line and status 2, before Ray starts and before anything is written."""

import os
from pathlib import Path

import numpy as np
import pytest
import torch

from models import checkpoint
from planner.policies.model import FORMAT, KIND, load_model
from tests.cli.harness import USERS_OF_CREW, refusal

GOOD_ROW = "0 1 2.0 3.0 0.6 0 0\n"


@pytest.fixture(autouse=True)
def nothing_starts(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in USERS_OF_CREW:
        monkeypatch.setattr(name, lambda *_: pytest.fail("Ray would have started"))
    yield
    assert not Path("out").exists()


@pytest.mark.parametrize("command", ["run", "train", "learn"])
class TestData:
    def test_a_missing_folder(self, command):
        assert "nowhere: no such" in refusal(command, "--data", "nowhere", "--out", "out")

    def test_an_empty_folder(self, command):
        Path("empty").mkdir()
        assert "empty: " in refusal(command, "--data", "empty", "--out", "out")

    def test_a_broken_row(self, command):
        for split in "train", "test":
            Path("week", split).mkdir(parents=True)
            Path("week", split, "1.txt").write_text(GOOD_ROW + "1 1 2.0 north 0.6 0 0\n" + GOOD_ROW)
        message = refusal(command, "--data", "week", "--out", "out")
        assert "1.txt, line 2" in message and "north" in message

    def test_no_flight_at_all(self, command):
        Path("parked.txt").write_text(GOOD_ROW)
        assert "parked.txt: " in refusal(command, "--data", "parked.txt", "--out", "out")


@pytest.mark.parametrize(
    ("row", "cause"), [("-8,0,0.35,0,R3", "R3"), ("-8,0,high,0,R1", "high")], ids=["goal", "number"]
)
def test_a_bad_scenario_is_named_with_its_line(row, cause):
    Path("starts.csv").write_text(f"x,y,height,heading,goal\n-8,0,0.35,0,R1\n{row}\n")
    message = refusal("run", "--scenarios", "starts.csv", "--out", "out")
    assert "starts.csv, line 3" in message and cause in message


def test_a_bad_rule_is_named_with_its_line():
    Path("own.stl").write_text("low = G(height < 2)\nslow = G(sped < 40)\n")
    message = refusal("run", "--rules", "own.stl", "--out", "out")
    assert "own.stl" in message and "2" in message and "'speed'" in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --episodes -1", "--episodes must be from 1"),
        ("run --episodes 0", "--episodes must be from 1"),
        ("run --iterations -1", "--iterations must be at least 1"),
        ("run --sims -1", "--sims must be from 0"),
        ("run --workers -1", "--workers must be at least 1"),
        ("run --gpus -1", "--gpus must be at least 0"),
        ("run --seed -1", "--seed must be from 0"),
        pytest.param("run --seed " + "9" * 400, "--seed must be from 0", id="too large for a float"),
        ("run --guidance nan", "--guidance must be a number"),
        ("run --root gumble", "did you mean 'gumbel'?"),
        ("run --scenarios papers", "did you mean 'paper'?"),
        ("run --scenarios dataset", "needs --data"),
        ("run --scenarios gone.csv", "gone.csv: no such"),
        ("run --rules gone.stl", "gone.stl: no such"),
        ("run --model gone.pt", "gone.pt: no such"),
        ("run --replace-rules", "needs --rules"),
        ("learn --arena-games -1", "--arena-games must be from 0"),
        ("learn --buffer -1", "--buffer must be from 1"),
        ("train --data . --steps -1", "--steps must be at least 1"),
    ],
)
def test_a_bad_flag(arguments, cause):
    assert cause in refusal(*arguments.split(), "--out", "out")


def test_a_model_that_could_not_be_saved_is_not_trained(data, monkeypatch):
    monkeypatch.delattr("planner.train.clone")
    assert "cannot write a file there" in refusal("train", "--data", data, "--out", ".")


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("the pickle ran",)


def truncated(file):
    file.write_bytes(file.read_bytes()[:-1000])


def one_flipped_byte(file):
    content = bytearray(file.read_bytes())
    content[content.index(load_model(file).weights["layers.1.weight"].tobytes()) + 100] ^= 1
    file.write_bytes(content)


def text(file):
    file.write_text("version 1 of a pointer to a large file\n")


def foreign(file):
    torch.save(torch.nn.Linear(2, 2).state_dict(), file)


def code(file):
    torch.save({"kind": KIND, "format": FORMAT, "weights": MakesAFolder()}, file)


def newer(file):
    checkpoint.save(file, KIND, FORMAT + 1, load_model(file).to_content())


def without_weights(file):
    checkpoint.save(file, KIND, FORMAT, {})


def not_finite(file):
    content = load_model(file).to_content()
    content["weights"]["layers.0.bias"][0] = np.nan
    checkpoint.save(file, KIND, FORMAT, content)


def other_features(file):
    content = load_model(file).to_content()
    content["weights"]["layers.0.weight"] = content["weights"]["layers.0.weight"][:, 1:]
    checkpoint.save(file, KIND, FORMAT, content)


@pytest.mark.parametrize("command", ["run", "learn"])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (truncated, "damaged"),
        (one_flipped_byte, "checksum"),
        (text, "not a checkpoint"),
        (foreign, "not a planner model"),
        (code, "more than tensors"),
        (newer, "upgrade planner"),
        (without_weights, "damaged"),
        (not_finite, "not finite"),
        (other_features, "damaged"),
    ],
)
def test_a_bad_model(cloned, command, spoil, cause):
    file = Path("model.pt")
    file.write_bytes(cloned.read_bytes())
    spoil(file)
    message = refusal(command, "--model", file, "--out", "out")
    assert message.startswith("planner: model.pt: ") and cause in message
    assert not Path("the pickle ran").exists()
