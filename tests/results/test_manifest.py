"""Runs that have lost a file, or some of one."""

import shutil

import pandas as pd
import pytest

from planner.errors import InputError
from planner.results.layout import PART_EPISODES
from planner.results.reader import read_table
from planner.results.writer import RunWriter
from tests.results.runs import DESCRIPTION, snapshot, write_missing, write_run

EPISODES = 4096 + 404


def cut(file):
    file.write_bytes(file.read_bytes()[:-9])


def flip(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)


def delete(file):
    file.unlink()


def delete_folder(file):
    shutil.rmtree(file.parent)


def drop_rows(file):
    pd.read_parquet(file)[:-1].to_parquet(file)


def tables(run):
    return {name: data for name, data in snapshot(run).items() if name.endswith(".parquet")}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """`older` is laid out as the releases without manifests did."""
    folder = tmp_path_factory.mktemp("whole")
    write_run(folder / "today", episodes=EPISODES)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("planner.results.iteration.PART_EPISODES", 4096)
        older = write_run(folder / "older", episodes=EPISODES)
    shutil.rmtree(older / "manifests")
    totals = older / "iterations/iteration=0/part-00000.parquet"
    pd.read_parquet(totals).drop(columns="part_episodes").to_parquet(totals)
    return folder


@pytest.mark.parametrize(
    ("age", "table", "part", "harm", "flown_again"),
    [
        ("today", "episodes", 0, delete, [range(PART_EPISODES)]),
        ("today", "episodes", 0, delete_folder, [range(EPISODES)]),
        ("today", "trajectories", 4, cut, [range(4096, EPISODES)]),
        ("today", "trajectories", 1, flip, [range(PART_EPISODES, 2048)]),
        ("today", "rules", 1, drop_rows, [range(PART_EPISODES, 2048)]),
        ("today", "summary", 0, delete, []),
        ("today", "iterations", 0, cut, []),
        ("older", "episodes", 0, delete, [range(4096)]),
        ("older", "episodes", 0, drop_rows, [range(EPISODES)]),
        ("older", "trajectories", 1, cut, [range(4096, EPISODES)]),
        ("older", "rules", 1, delete, [range(4096, EPISODES)]),
        ("older", "summary", 0, cut, []),
    ],
)
def test_damage_is_named_and_only_what_was_lost_is_flown_again(
    runs, tmp_path, age, table, part, harm, flown_again
):
    run = shutil.copytree(runs / age, tmp_path / "run")
    harm(file := run / table / "iteration=0" / f"part-{part:05}.parquet")
    # A changed bit shows only to a reader that decodes it.
    with pytest.raises(InputError, match=f"^{file}: (missing|damaged).*--resume"):
        read_table(run, table if harm is flip else "summary")
    with RunWriter(run, DESCRIPTION, resume=True) as writer:
        assert (writer.finished, writer.damaged()) == (1, [0])
    assert write_missing(run, EPISODES) == flown_again
    assert tables(run) == tables(runs / age)
    assert read_table(run, "iterations")["episodes"].tolist() == [EPISODES]


def test_an_older_run_that_lost_its_counts_is_flown_again_whole(runs, tmp_path):
    run = shutil.copytree(runs / "older", tmp_path / "run")
    shutil.rmtree(run / "iterations")
    with pytest.raises(InputError, match=r"iterations/iteration=0/part-00000\.parquet: missing"):
        read_table(run, "episodes")
    assert write_missing(run, EPISODES) == [range(EPISODES)]
    assert snapshot(run) == snapshot(runs / "today")


def test_an_iteration_that_is_lost_between_others_is_mended_and_keeps_their_work(tmp_path):
    run = write_run(tmp_path / "run", 3)
    for folder in run.glob("*/iteration=1"):
        shutil.rmtree(folder)
    with pytest.raises(InputError, match="iteration=1"):
        read_table(run, "episodes", 1)
    assert snapshot(write_run(run, 3, resume=True)) == snapshot(write_run(tmp_path / "unbroken", 3))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("episodes/iteration=0/copy.parquet", "did not write"), ("manifests/iteration=0/files.json", "damaged")],
)
def test_a_stray_file_or_a_damaged_manifest_is_refused_until_it_is_gone(runs, tmp_path, name, cause):
    run = shutil.copytree(runs / "today", tmp_path / "run")
    (run / "episodes/iteration=0/.DS_Store").touch()
    (run / name).write_text("{}")
    for attempt in lambda: read_table(run, "episodes"), lambda: write_run(run, resume=True):
        with pytest.raises(InputError, match=f"^{run / name}.*{cause}"):
            attempt()
    (run / name).unlink()
    assert len(read_table(run, "episodes")) == EPISODES
