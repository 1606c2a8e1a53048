import shutil

import numpy as np
import pytest

from models.paths.design import OBSERVED, Design
from planner.data.dataset import load_dataset
from planner.flight.airport import KBTP
from planner.policies.model import load_model
from planner.prediction.score import constant_velocity, forecast_of, measure, whole_windows
from planner.prediction.windows import SHIFT_Z_KM, augmented, situations
from planner.settings import TrainSettings
from tests.cli.harness import refusal
from tests.data.synthetic import samples, write_scene
from tests.prediction.tiny import FLAGS, model_file, train, week

SOCIAL = Design(step_s=10, others=2, middle_km=KBTP.runway_km / 2)


def windows_of(data, split=None):
    return whole_windows(load_dataset(data, split=split).scenes, "")


@pytest.mark.parametrize("kind", FLAGS)
def test_a_model_depends_on_the_train_split_and_the_seed_alone(kind, tmp_path):
    copy = shutil.copytree(week(), tmp_path / "week")
    for scene in copy.glob("processed_data/test/*"):
        scene.write_text("not even a scene")
    assert train(kind, copy, tmp_path / "again.pt").read_bytes() == model_file(kind).read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "flags"), [("tcn", []), ("social", ["--members", 1])])
def test_a_little_training_beats_constant_velocity(kind, flags, tmp_path):
    model = load_model(train(kind, week(), tmp_path / "model.pt", "--steps", 100, *flags))
    windows = windows_of(week(), "train")
    error = measure(forecast_of(model.weights, model.design), windows).ade
    assert error < 0.75 * measure(constant_velocity, windows).ade


@pytest.mark.parametrize("algo", ["tcn", "goalgail"])
def test_the_papers_models_have_its_shape_by_default(algo):
    settings = TrainSettings(data=".", out=".", algo=algo)
    assert (settings.channels, settings.levels, settings.kernel, settings.primitives) == (512, 2, 4, "paper")
    assert load_model(model_file(algo)).design.seconds.tolist() == list(range(5, 121, 5))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--algo", "tcn", "--rounds", 3], "--rounds has no effect on --algo tcn"),
        (["--algo", "social", "--channels", 3], "without --encoder tcn"),
        (["--encoder", "tcn"], "--encoder has no effect on --algo bc"),
        (["--algo", "gail"], "did you mean 'goalgail'?"),
    ],
)
def test_a_flag_of_another_method_is_refused(flags, cause, tmp_path):
    assert cause in refusal("train", "--data", week(), "--out", tmp_path / "model.pt", *flags)


@pytest.mark.parametrize(
    ("algo", "seconds", "cause"),
    [
        ("bc", 60, "keeps the rules"),
        ("tcn", 30, "31 seconds"),
        ("social", 130, "131 seconds"),
        ("goalgail", 60, "reaches a runway"),
    ],
)
def test_data_with_nothing_to_learn_is_refused(algo, seconds, cause, tmp_path):
    write_scene(tmp_path / "train/1.txt", samples(np.arange(seconds)[:, None] * [0, 0.001, 0] + 0.5))
    assert cause in refusal("train", "--data", tmp_path, "--algo", algo, "--out", tmp_path / "model.pt")
    assert not (tmp_path / "model.pt").exists()


def test_an_aircraft_is_shown_the_nearest_of_its_own_window(tmp_path):
    path = np.arange(131)[:, None] * [0.04, 0, 0]
    write_scene(tmp_path / "1.txt", *(samples(path + np.array([0, y, 0]), y) for y in (0, 1, 3, 7)))
    write_scene(tmp_path / "2.txt", samples(path))
    windows = windows_of(tmp_path)
    seen = situations(windows, *windows.members(np.arange(2)), SOCIAL)
    assert seen.others[:, :, -1, 1].tolist() == [[1, 3], [0, 3], [1, 0], [3, 1], [0, 0]]
    assert seen.present.sum(axis=1).tolist() == [2, 2, 2, 2, 0]


def test_augmentation_moves_the_past_and_the_future_as_one(tmp_path):
    windows = windows_of(write_scene(tmp_path / "1.txt", samples(np.arange(131)[:, None] * [0.03, 0.02, 0])))
    batch = augmented(windows, 200, SOCIAL, KBTP, np.random.default_rng(0))
    seen = SOCIAL.situations(batch.rows)
    velocity = (seen.track[:, -1:] - seen.track[:, :1]) / (OBSERVED - 1)
    np.testing.assert_allclose(
        batch.future, seen.track[:, -1:] + velocity * SOCIAL.seconds[:, None], atol=1e-4
    )
    np.testing.assert_array_equal(velocity[:, 0, :2] < 0, seen.turned.repeat(2, axis=1))
    assert seen.track[:, 0, 2].std() == pytest.approx(SHIFT_Z_KM, rel=0.2)
