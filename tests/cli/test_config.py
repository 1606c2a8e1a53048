from pathlib import Path

import pytest

from planner.cli.command import settings_from
from planner.cli.main import build_parser
from planner.settings import LearnSettings
from tests.cli.harness import refusal


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_file_sets_what_flags_can_and_flags_override_it():
    Path("s.toml").write_text(
        'out = "~/runs/a b"\nplay-episodes = 1e3\nSims = 4\nrules = "x.stl"\n'
        "resume = true\nplot = true\nwind = [3, -1]"
    )
    arguments = build_parser().parse_args(["learn", "--config", "s.toml", "--sims", "9"])
    out = Path.home() / "runs/a b"
    expected = LearnSettings(out=out, play_episodes=1000, sims=9, rules=["x.stl"], resume=True, wind="3,-1")
    assert (settings_from(arguments, LearnSettings), arguments.plot, arguments.json) == (
        expected,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("episods = 3", "did you mean 'episodes'?"),
        ("episodes = 0", "episodes must be from 1"),
        ("episodes = 2.5", "must be a whole number"),
        ("episodes = true", "must be a number"),
        ('resume = "false"', "must be true or false"),
        ("rules = [1]", "must be text"),
        ("model = {a = 1}", "must be text"),
        ('root = "gumble"', "did you mean 'gumbel'?"),
        ("sims = = 3", "is not TOML"),
    ],
)
def test_a_bad_line_is_named(line, cause):
    Path("s.toml").write_text(f'out = "out"\n{line}\n')
    message = refusal("run", "--config", "s.toml")
    assert "s.toml, line 2: " in message and cause in message


@pytest.mark.parametrize("half", ['"0,5"', ".5"])
def test_keywords_may_be_in_capitals_and_numbers_in_quotes(half):
    Path("s.toml").write_text(
        f'out = "Random"\nscenarios = "Random"\nroot = "PUCT"\nsims = "20"\ngust = {half}'
    )
    expected = LearnSettings(out="Random", scenarios="random", root="puct", sims=20, gust=0.5)
    assert (
        settings_from(build_parser().parse_args(["learn", "--config", "s.toml"]), LearnSettings) == expected
    )


def test_what_is_required_must_come_from_one_or_the_other():
    Path("s.toml").write_text("sims = 3")
    assert "--out must be given" in refusal("run", "--config", "s.toml")


def test_a_sweep_reads_its_file_of_settings_too():
    Path("s.toml").write_text("workers = 0")
    assert "s.toml, line 1: workers must be" in refusal("sweep", "g.toml", "--out", "o", "--config", "s.toml")
