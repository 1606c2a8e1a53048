"""The command as a process of its own."""

import subprocess
import sys

import pytest

from planner.cli.main import COMMANDS, main

HEAVY = {"lark", "matplotlib", "numba", "numpy", "pandas", "plotext", "pyarrow", "ray", "torch"}


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_imports_nothing_heavy(command):
    result = python("-X", "importtime", "-m", "planner", *command.split(), "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(f"usage: planner {command}")
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "argparse" in imported and not imported & HEAVY


def test_ctrl_c_before_the_command_begins_is_one_line(monkeypatch, capsys):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr("planner.cli.main.build_parser", interrupt)
    assert (main(["run"]), capsys.readouterr().err) == (130, "planner: interrupted\n")


def test_bad_input_is_one_line_and_status_2_even_beside_a_users_own_models_py(tmp_path):
    (tmp_path / "models.py").write_text("raise SystemExit('the wrong models')")
    result = python("-m", "planner", "run", "--data", "nowhere", "--out", "out", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr == "planner: nowhere: no such file or folder\n"
