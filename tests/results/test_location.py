"""Runs at a URL."""

from pathlib import Path

import pandas as pd
import pytest

from planner.errors import InputError
from planner.results.layout import PART_EPISODES, finished_iterations
from planner.results.location import Remote, locate, open_dataset, remove, with_all_columns
from planner.results.reader import read_table
from planner.results.writer import RunWriter
from tests.results.runs import DESCRIPTION, snapshot, write_run


def download(place, folder):
    folder.mkdir(exist_ok=True)
    for child in place.iterdir():
        if child.is_dir():
            download(child, folder / child.name)
        else:
            (folder / child.name).write_bytes(child.read_bytes())
    return folder


def files(run):
    return {name: data for name, data in snapshot(run).items() if name != ".lock"}


def test_paths_and_urls_are_told_apart():
    assert [locate(text) for text in ("runs/a", "file:///runs/a%20b")] == [Path("runs/a"), Path("/runs/a b")]
    query = "?region=us-east-1&endpoint_override=127.0.0.1:9"
    place = locate(f"s3://bucket/run/{query}") / "episodes"
    assert (str(place), place.path) == (f"s3://bucket/run/episodes{query}", "bucket/run/episodes")


@pytest.mark.slow
def test_a_kill_after_any_copy_shows_only_whole_iterations_and_resumes(url, tmp_path, monkeypatch):
    episodes, copy, sent = PART_EPISODES + 1, Remote.copy_to, []
    expected = files(write_run(tmp_path / "unbroken", 2, episodes))

    def copy_until(limit):
        def send(file, target):
            if len(sent) == limit:
                patch.setattr(RunWriter, "_discard_unfinished", lambda _: None)  # a kill tidies nothing
                raise KeyboardInterrupt
            sent.append(copy(file, target))

        return send

    for limit in 2, 7, 8, 15:  # each iteration has eight files
        sent.clear()
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Remote, "copy_to", copy_until(limit))
            write_run(f"{url}{limit}", 2, episodes)
        assert finished_iterations(locate(f"{url}{limit}")) == ([0] if limit >= 8 else [])
        write_run(f"{url}{limit}", 2, episodes, resume=True)
        assert files(download(locate(f"{url}{limit}"), tmp_path / str(limit))) == expected


def test_a_file_that_is_lost_at_a_url_is_named_and_made_again(url, tmp_path):
    remove(locate(write_run(url, 2)) / "episodes/iteration=1/part-00000.parquet")
    with pytest.raises(InputError, match=r"run/episodes/iteration=1/part-00000\.parquet: missing"):
        read_table(url, "summary")
    write_run(url, 2, resume=True)
    assert files(download(locate(url), tmp_path / "mended")) == files(write_run(tmp_path / "unbroken", 2))


def test_two_runs_cannot_write_one_url(url):
    with RunWriter(url, DESCRIPTION), pytest.raises(InputError, match="another run is writing"):
        write_run(url, resume=True)
    write_run(url)


def test_a_run_that_falls_silent_is_taken_over_and_then_writes_no_more(url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("planner.results.stores.UrlStore._renew", lambda *_: None)
        patch.setattr("planner.results.stores.EXPIRY_SECONDS", 0.05)
        with RunWriter(url, DESCRIPTION) as silent:
            write_run(url, resume=True)
            with pytest.raises(OSError, match="taken over"):
                silent.drop_from(0)
    assert finished_iterations(locate(url)) == [0]


def test_columns_that_only_later_files_have_are_read(tmp_path):
    pd.DataFrame({"episode": [0]}).to_parquet(tmp_path / "part-00000.parquet")
    pd.DataFrame({"episode": [1], "version": ["0.2.0"]}).to_parquet(tmp_path / "part-00001.parquet")
    assert with_all_columns(open_dataset(tmp_path)).to_table()["version"].to_pylist() == [None, "0.2.0"]
