import itertools
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from planner.results.layout import PART_EPISODES
from planner.results.writer import RunWriter
from tests.results.runs import DESCRIPTION, piece, snapshot

EPISODES = 2 * PART_EPISODES + 300


@pytest.fixture
def iteration(tmp_path):
    with RunWriter(tmp_path, DESCRIPTION) as writer, writer.iteration(0) as iteration:
        yield iteration


def write_shuffled(out, seed):
    random = np.random.default_rng(seed)
    cuts = np.unique([0, EPISODES, *random.integers(EPISODES, size=30)])
    with RunWriter(out, DESCRIPTION) as writer, writer.iteration(0) as iteration:
        for first, stop in random.permutation(list(itertools.pairwise(cuts))).tolist():
            iteration.add(piece(first, stop - first, seconds=40), first, stop - first)
        return iteration.finish({})


def test_the_files_do_not_depend_on_how_the_pieces_were_cut_or_ordered(tmp_path):
    for seed in range(3):
        write_shuffled(tmp_path / str(seed), seed)
    assert snapshot(tmp_path / "0") == snapshot(tmp_path / "1") == snapshot(tmp_path / "2")


@pytest.mark.parametrize("sees", ["the folder", "another folder", "a file"])
def test_a_worker_makes_the_same_files_whether_or_not_it_can_store_them(tmp_path, sees):
    (tmp_path / "another folder").mkdir()
    (tmp_path / "a file").touch()
    with RunWriter(tmp_path / "run", DESCRIPTION) as writer, writer.iteration(0) as iteration:
        outbox = iteration.outbox
        if sees != "the folder":
            outbox = replace(outbox, folder=str(tmp_path / sees))
        for first in PART_EPISODES, 0:
            part = outbox.post(first, [piece(first + at, 512, seconds=40) for at in (0, 512)])
            assert bool(part.unsaved) == (sees != "the folder")
            iteration.add_part(pickle.loads(pickle.dumps(part)))
        iteration.add(piece(2 * PART_EPISODES, 300, seconds=40), 2 * PART_EPISODES, 300)
        iteration.finish({})
    write_shuffled(tmp_path / "by the driver", seed=0)
    assert snapshot(tmp_path / "run") == snapshot(tmp_path / "by the driver")
    assert not list((tmp_path / "another folder").iterdir())


def test_a_worker_that_was_given_up_for_lost_stores_nothing_later(tmp_path):
    with RunWriter(tmp_path, DESCRIPTION) as writer:
        with writer.iteration(0) as iteration:
            iteration.outbox.post(PART_EPISODES, [piece(PART_EPISODES, PART_EPISODES)])  # never reported
            iteration.add(piece(0, 3), 0, 3)
            iteration.finish({})
        before = snapshot(tmp_path)
        assert iteration.outbox.post(0, [piece(0, PART_EPISODES)]).unsaved
    assert snapshot(tmp_path) == before and len(pd.read_parquet(tmp_path / "episodes")) == 3


def test_a_part_that_a_worker_reports_must_be_there(iteration, tmp_path):
    iteration.add_part(iteration.outbox.post(0, [piece(0, PART_EPISODES)]))
    next(tmp_path.glob(".staging/*/rules/*")).unlink()
    with pytest.raises(OSError, match=r"rules/part-00000\.parquet: missing"):
        iteration.finish({})


def test_a_last_part_of_one_crashed_episode_has_every_column(iteration, tmp_path):
    iteration.add_part(iteration.outbox.post(0, [piece(0, PART_EPISODES)]))
    crashed = piece(PART_EPISODES, 1)
    iteration.add(crashed | {"trajectories": crashed["trajectories"].drop_columns("y")}, PART_EPISODES, 1)
    iteration.finish({})
    assert pd.read_parquet(tmp_path / "trajectories/iteration=0/part-00001.parquet")["y"].isna().all()


def test_every_row_is_stored_once_in_order_and_summarised(tmp_path):
    summary = write_shuffled(tmp_path, seed=0).set_index("key")
    for name, table in piece(0, EPISODES, seconds=40).items():
        expected = table.to_pandas().sort_values("episode", kind="stable")
        stored = pd.read_parquet(tmp_path / name)
        for column in expected:
            np.testing.assert_array_equal(stored[column], expected[column])
    episodes = pd.read_parquet(tmp_path / "episodes").eval("passed = success & stl_satisfied")
    by_key = episodes.groupby("key")
    assert summary["episodes"].to_dict() == by_key.size().to_dict()
    for column, source in {
        "success_rate": "success",
        "stl_mean": "stl_robustness",
        "stl_satisfied_rate": "stl_satisfied",
        "pass_rate": "passed",
        "return_mean": "return",
        "steps_mean": "steps",
    }.items():
        assert summary[column].to_dict() == pytest.approx(by_key[source].mean().to_dict())


def test_waiting_pieces_are_not_kept_in_memory(iteration):
    before = pa.total_allocated_bytes()
    for job in range(10):
        iteration.add(piece(job * PART_EPISODES, 256, seconds=40), job * PART_EPISODES, 256)
    assert pa.total_allocated_bytes() - before < piece(0, 256, seconds=40)["trajectories"].nbytes


def test_timing_and_extras_have_a_table_of_their_own(iteration, tmp_path):
    iteration.add(piece(0, 6), 0, 6)
    iteration.add_skipped(pd.DataFrame({"reason": []}))
    iteration.finish({"accepted": True, "model": "abc"})
    [row] = pd.read_parquet(tmp_path / "iterations").to_dict("records")
    assert (row["episodes"], row["simulations"], row["accepted"], row["model"]) == (6, 600, True, "abc")
    assert row["simulations_per_second"] == 600 / row["seconds"]
    assert not (tmp_path / "skipped").exists()


def test_skipped_scenarios_are_stored_with_their_reasons(iteration, tmp_path):
    iteration.add(piece(0, 1), 0, 1)
    iteration.add_skipped(pd.DataFrame({"episode": [4], "reason": ["too near"]}))
    iteration.finish({})
    assert pd.read_parquet(tmp_path / "skipped")["reason"].tolist() == ["too near"]


def test_a_doubled_lost_or_miscounted_episode_is_an_error(iteration, tmp_path):
    with pytest.raises(ValueError, match="at least one"):
        iteration.finish({})
    iteration.add(piece(2, 4), 2, 4)
    with pytest.raises(ValueError, match="twice"):
        iteration.add(piece(5, 2), 5, 2)
    with pytest.raises(ValueError, match="has 1 episodes, not 2"):
        iteration.add(piece(0, 1), 0, 2)
    with pytest.raises(ValueError, match="2 of 6 episodes never arrived"):
        iteration.finish({})
    assert not (tmp_path / "episodes").exists()
