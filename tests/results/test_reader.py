import pytest

from planner.errors import InputError
from planner.results.reader import read_table
from tests.results.runs import write_run


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return write_run(tmp_path_factory.mktemp("run"), iterations=11)


def test_the_default_is_the_last_iteration_by_number(run):
    assert read_table(run, "episodes")["episode"][0] == 2001


def test_only_what_is_asked_for_is_read(run):
    table = read_table(run, "trajectories", 1, columns=["t"], episodes={203, 207})
    assert table.to_dict("list") == {"t": [0, 1, 2, 3, 4] * 2}
    assert read_table(run, "trajectories", episodes=[]).empty


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["episode"], "no table 'episode'; did you mean 'episodes'"),
        (["episodes", 11], "no iteration 11; the last is 10"),
        (["episodes", 0, ["sucess"]], "no column 'sucess'; did you mean 'success'"),
        (["summary", 0, None, [1]], "no column 'episode'"),
    ],
)
def test_asking_for_what_is_not_there_gets_a_message(run, arguments, message):
    with pytest.raises(InputError, match=message):
        read_table(run, *arguments)


def test_a_missing_foreign_unfinished_or_damaged_run_gets_a_message(tmp_path):
    write_run(tmp_path / "unfinished", iterations=0)
    next(write_run(tmp_path / "cut").glob("episodes/*/*.parquet")).write_bytes(b"PAR1")
    (write_run(tmp_path / "edited") / "run.json").write_text("{\n,")
    for folder, message in {
        "missing": "no such folder",
        ".": "not a run's folder",
        "unfinished": "not finished an iteration",
        "cut": "damaged",
        "edited": "run.json, line 2",
    }.items():
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / folder, "episodes")
