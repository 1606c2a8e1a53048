import pandas as pd
import pytest

from planner.errors import InputError
from planner.results.training_log import TrainingLog

EPISODES = pd.DataFrame({"episode": [7, 123456789], "key": "N-R", "return": [0.5, 0.25], "model": "abc"})


def write(path, iterations):
    log = TrainingLog(path, keep_iterations=iterations.start)
    for iteration in iterations:
        log.append(iteration, EPISODES, "play", {"value_loss": 0.125, "entropy": None})
    return path


def test_each_episode_has_a_row_that_is_blank_where_unknown(tmp_path):
    log = pd.read_csv(write(tmp_path / "log.csv", range(2)), dtype=str, keep_default_na=False)
    assert len(log) == 4 and "model" not in log
    columns = ["iteration", "phase", "episode", "return", "value_loss", "entropy", "policy_loss"]
    assert log[columns].iloc[3].tolist() == ["1", "play", "123456789", "0.25", "0.125", "", ""]


def test_resuming_after_a_kill_neither_repeats_nor_loses_a_row(tmp_path):
    path = tmp_path / "log.csv"
    whole = write(path, range(3)).read_bytes()
    for size in range(0, len(whole) + 1, 7):
        path.write_bytes(whole[:size])
        checkpoint = max(whole[:size].count(b"\n") - 2, 0) // 2
        assert write(path, range(checkpoint, 3)).read_bytes() == whole


def test_no_file_is_made_before_there_is_a_row(tmp_path):
    assert not write(tmp_path / "log.csv", range(0)).exists()


def test_another_file_is_not_cut(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match="line 1"):
        TrainingLog(path, keep_iterations=0)
    assert path.read_text() == "a,b\n1,2\n"
