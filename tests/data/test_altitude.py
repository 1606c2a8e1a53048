import numpy as np
import pytest

from planner.data.dataset import load_dataset
from planner.flight.airport import KBTP
from tests.data import synthetic
from tests.data.synthetic import ALTITUDE_STEP_KM as STEP
from tests.data.synthetic import fly, samples, write_dataset, write_scene

LEVEL = 8 * STEP
ARRIVAL = synthetic.arrival(np.random.default_rng(0))
DEPARTURE = synthetic.departure(np.random.default_rng(0))
OVERFLIGHT = fly([(-4, 0, 0.3, 45), (5, 0, 0.3, 45)])
MISSED_APPROACH = fly([(-4, 0, 0.25, 45), (-1, 0, 0.06, 45), (5, 0, 0.5, 45)])


@pytest.fixture
def scene_of(tmp_path):
    return lambda *tracks: load_dataset(write_scene(tmp_path / "1.txt", *tracks)).scenes[0]


def test_each_scene_finds_its_own_level(tmp_path):
    truths = {truth.name: truth.field_level for truth in write_dataset(tmp_path)}
    found = {scene.name: scene.field_level for scene in load_dataset(tmp_path).scenes}
    assert found == pytest.approx(truths, abs=1e-4)


def test_aircraft_that_read_the_runway_differently_each_get_true_heights(scene_of):
    scene = scene_of(
        samples(ARRIVAL, 1, LEVEL), samples(DEPARTURE, 2, LEVEL + 2 * STEP), samples(OVERFLIGHT, 3, LEVEL)
    )
    true = np.concatenate([ARRIVAL, DEPARTURE, OVERFLIGHT])[:, 2]
    np.testing.assert_allclose(scene.height, true, atol=STEP / 2 + 1e-4)


def test_an_altitude_that_slides_to_zero_after_landing_is_ignored(scene_of):
    rows = samples(ARRIVAL, level=LEVEL)
    slowed = np.flatnonzero(np.hypot(*np.diff(ARRIVAL[:, :2], axis=0).T) < 0.02)[0]
    rows[slowed:, 4] = np.linspace(LEVEL, 0, len(rows) - slowed)
    scene = scene_of(rows)
    assert scene.field_level == pytest.approx(LEVEL)
    assert scene.height.min() == 0


def test_a_wild_sample_and_a_parked_aircraft_are_ignored(scene_of):
    rows = samples(DEPARTURE[DEPARTURE[:, 0].argmin() + 25 :], 1, LEVEL)
    rows[5, 4] = 0.1
    parked = samples(np.tile([0.7, 0.02, -0.12], (900, 1)), 2, LEVEL)
    assert scene_of(rows, parked).field_level == pytest.approx(LEVEL)


def test_taxiing_alone_shows_the_level(scene_of):
    scene = scene_of(samples(fly([(0.8, 0.08, 0, 5), (0.1, 0.08, 0, 5)]), level=LEVEL))
    assert (scene.field_level, scene.field_level_guessed) == (pytest.approx(LEVEL), False)


@pytest.mark.parametrize("path", [OVERFLIGHT, MISSED_APPROACH], ids=["overflight", "missed approach"])
def test_flying_along_the_runway_is_not_taken_for_the_ground(scene_of, path):
    scene = scene_of(samples(path, level=LEVEL))
    assert (scene.field_level, scene.field_level_guessed) == (KBTP.elevation_km, True)


def test_a_guess_uses_its_own_split_alone(tmp_path):
    for split, level in [("train", LEVEL), ("test", LEVEL + 4 * STEP)]:
        write_scene(tmp_path / split / "1.txt", samples(ARRIVAL, level=level))
        write_scene(tmp_path / split / "2.txt", samples(OVERFLIGHT))
    guesses = {s.split: s.field_level for s in load_dataset(tmp_path).scenes if s.field_level_guessed}
    assert guesses == pytest.approx({"train": LEVEL, "test": LEVEL + 4 * STEP})
