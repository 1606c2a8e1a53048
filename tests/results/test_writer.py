import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from planner.errors import InputError
from planner.results.layout import PART_EPISODES
from planner.results.location import locate
from planner.results.reader import read_table
from planner.results.writer import RunWriter
from tests.results.runs import DESCRIPTION, piece, snapshot, write_missing, write_run


def edit_run_file(run, **changes):
    path = run / "run.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def changed(**settings):
    return DESCRIPTION | {"settings": DESCRIPTION["settings"] | settings}


def assert_refused_untouched(out, message, **arguments):
    before = snapshot(out.parent)
    with pytest.raises(InputError, match=message):
        write_run(out, iterations=5, **arguments)
    assert snapshot(out.parent) == before


def test_run_json_says_what_made_the_run(tmp_path):
    record = json.loads((write_run(tmp_path) / "run.json").read_text())
    assert (record["format"], record["model"], record["settings"]["sims"]) == (1, "abc", 50)
    assert record["versions"]["pandas"] == pd.__version__


def test_a_run_is_never_overwritten(tmp_path):
    assert_refused_untouched(write_run(tmp_path / "run"), "already holds a run")


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("out", "is a file"),
        ("out/notes.txt", "holds other files"),
        ("out/run.json", "not written by planner"),
    ],
)
def test_what_is_not_ours_is_left_alone(tmp_path, file, message, resume):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text('{"format": 1}')
    assert_refused_untouched(tmp_path / "out", message, resume=resume)


def test_two_runs_cannot_write_one_folder(tmp_path):
    with RunWriter(tmp_path / "run", DESCRIPTION):
        assert_refused_untouched(tmp_path / "run", "another run is writing", resume=True)


def test_resuming_names_what_changed(tmp_path):
    message = "settings.sims was 50 and is now 9; rules changed$"
    description = changed(sims=9) | {"rules": "other"}
    assert_refused_untouched(write_run(tmp_path / "run"), message, resume=True, description=description)


def test_a_run_may_resume_longer_on_other_machines_and_versions(tmp_path):
    edit_run_file(write_run(tmp_path, resume=True), versions={"planner": "0.0"})
    write_run(tmp_path, 3, resume=True, description=changed(iterations=3, workers=9, gpus=1))
    assert pd.read_parquet(tmp_path / "iterations")["iteration"].tolist() == [0, 1, 2]
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["settings"]["iterations"], record["versions"]) == (3, {"planner": "0.0"})
    assert record["resumed_with_versions"]["pandas"] == pd.__version__


def test_a_newer_format_is_not_resumed(tmp_path):
    edit_run_file(write_run(tmp_path / "run"), format=2)
    assert_refused_untouched(tmp_path / "run", "format 2 is newer", resume=True)


def test_a_false_start_does_not_block_the_next_try(tmp_path):
    with pytest.raises(KeyboardInterrupt), RunWriter(tmp_path / "run", DESCRIPTION) as writer:  # noqa: SIM117
        with writer.iteration(0) as iteration:
            iteration.add(piece(0, 3), 0, 3)
            raise KeyboardInterrupt
    assert snapshot(write_run(tmp_path / "run")) == snapshot(write_run(tmp_path / "unbroken"))


def test_a_stored_checkpoint_is_protected_before_any_iteration(tmp_path):
    (write_run(tmp_path / "run", iterations=0) / "checkpoint.pt").write_text("hours of work")
    assert_refused_untouched(tmp_path / "run", "already holds a run")


def test_dropping_iterations_leaves_the_shorter_run(tmp_path):
    with RunWriter(write_run(tmp_path / "run", 3), DESCRIPTION, resume=True) as writer:
        writer.drop_from(1)
        assert writer.finished == 1
    assert snapshot(tmp_path / "run") == snapshot(write_run(tmp_path / "short"))


@pytest.mark.slow
def test_a_kill_at_any_step_leaves_whole_iterations_and_resumes(tmp_path, monkeypatch):
    run, remains = tmp_path / "run", []

    def keeping_what_a_kill_would_leave(function):
        def step(*arguments, **keywords):
            remains.append(shutil.copytree(run, tmp_path / f"killed-{len(remains)}"))
            return function(*arguments, **keywords)

        return step

    with monkeypatch.context() as patch:
        for name in ("rename", "replace", "rmdir"):
            patch.setattr(os, name, keeping_what_a_kill_would_leave(getattr(os, name)))
        with RunWriter(write_run(run, 2), DESCRIPTION, resume=True) as writer:
            writer.drop_from(0)

    unbroken = snapshot(write_run(tmp_path / "unbroken", 2))
    assert len(remains) > 20
    for killed in remains:
        visible = {name: data for name, data in snapshot(killed).items() if "/iteration=" in name}
        assert visible.items() <= unbroken.items()
        finished = [path.name for path in killed.glob("episodes/*")]
        assert all(name in visible for name in unbroken if any(part in name for part in finished))
        assert snapshot(write_run(killed, 2, resume=bool(finished))) == unbroken


def test_a_setting_that_an_older_run_lacks_counts_as_its_default(tmp_path):
    run = write_run(tmp_path / "run")
    later = changed(gust=0.0) | {"airport": {"runway_km": 1.45, "latitude": 40.8}, "traffic": None}
    with RunWriter(run, later, resume=True, defaults={"gust": 0.0}) as writer:
        assert writer.finished == 1
    with pytest.raises(InputError, match=r"settings\.gust was 0\.0 and is now 2\.0$"):
        RunWriter(run, changed(gust=2.0), resume=True, defaults={"gust": 0.0}).__enter__()


def test_run_json_is_left_as_it_was_until_work_goes_on(tmp_path):
    before = snapshot(write_run(tmp_path))
    with RunWriter(tmp_path, changed(iterations=9, workers=99), resume=True):
        assert snapshot(tmp_path) == before


@pytest.mark.parametrize("at_url", [False, True])
def test_a_stopped_iteration_flies_only_the_parts_that_are_not_whole(tmp_path, at_url, url):
    run, episodes = locate(url if at_url else tmp_path / "run"), 4000
    write_missing(run, episodes, stop=3500)
    assert not (run / "episodes").exists()
    with pytest.raises(InputError, match="already holds a run"):
        write_run(run)
    (run / ".staging/iteration-0/rules/part-00001.parquet").write_bytes(b"cut")
    assert write_missing(run, episodes) == [range(PART_EPISODES, 2048), range(3072, episodes)]
    unbroken = snapshot(write_run(tmp_path / "unbroken", episodes=episodes))
    assert all((run / name).read_bytes() == data for name, data in unbroken.items() if name != ".lock")
    assert not (run / ".staging").exists()


def test_an_iteration_that_an_older_release_left_unfinished_is_flown_again(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("planner.results.iteration.PART_EPISODES", 4096)
        write_missing(tmp_path, 5000, stop=4500)
    for table in (folder := tmp_path / ".staging/iteration-0").iterdir():
        table.rename(folder.parent / table.name)
    folder.rmdir()
    (folder.parent / "bookmark.json").write_text('{"format": 1, "iteration": 0, "spans": 1, "seconds": 9.0}')
    assert write_missing(tmp_path, 5000) == [range(5000)]
    assert read_table(tmp_path, "episodes")["episode"].tolist() == list(range(1, 10_000, 2))


ON_A_SMALL_DISK = """
import shutil, subprocess, sys
from pathlib import Path
from tests.results.runs import write_run

def attempt(out):
    try:
        write_run(out, iterations=999, episodes=1500, resume=True)
    except Exception as error:
        print(isinstance(error, OSError), error)

disk, copy = Path(sys.argv[1]), sys.argv[2]
attempt(disk / "run")
subprocess.check_call(["mount", "-o", "remount,bind,ro", disk])
attempt(disk / "run")
attempt(disk / "new")
shutil.copytree(disk / "run", copy)
"""


def test_a_full_or_read_only_disk_is_named_and_the_run_resumes(tmp_path):
    (disk := tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=1m none "$1" && exec "$0" -c "$3" "$1" "$2"'
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.call([*namespace, "true"]):
        pytest.skip("needs the right to make a mount namespace")
    run = tmp_path / "run"
    command = [*namespace, "sh", "-c", script, sys.executable, disk, run, ON_A_SMALL_DISK]
    full, *read_only = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True).splitlines()
    assert full.startswith(f"True {disk}/run") and full.endswith(
        "cannot write there: No space left on device"
    )
    assert read_only == [
        f"False {disk}/{n}: cannot write there: Read-only file system" for n in ("run", "new")
    ]
    finished = pd.read_parquet(run / "episodes")["iteration"].nunique()
    assert finished > 1 and len(read_table(run, "episodes")) == 1500
    write_run(run, finished + 1, 1500, resume=True)
    assert snapshot(run) == snapshot(write_run(tmp_path / "whole", finished + 1, 1500))
