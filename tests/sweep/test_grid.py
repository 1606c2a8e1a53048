from dataclasses import fields

import pytest

from planner.errors import InputError
from planner.settings import LearnSettings
from planner.sweep.grid import read_grid, trial_settings


@pytest.fixture
def grid(tmp_path):
    def read(text):
        (tmp_path / "grid.toml").write_text(text)
        return read_grid(tmp_path / "grid.toml")

    return read


def test_every_combination_gets_a_readable_name(grid):
    agents = grid('seeds = 2\nepisodes = 9\n[grid]\nsims = [0, 50, 50]\nrules = [[], "my rules/slow.stl"]')
    assert list(agents) == [
        "sims-0_rules-none",
        "sims-0_rules-slow",
        "sims-50_rules-none",
        "sims-50_rules-slow",
    ]
    agent = agents["sims-50_rules-slow"]
    assert (agent.seeds, agent.settings) == (
        [0, 1],
        {"episodes": 9, "sims": 50, "rules": ["my rules/slow.stl"]},
    )


def test_settings_nest(grid):
    agents = grid(
        'command = "learn"\ndata = "week"\n[model]\nalgo = "bc"\n[grid]\nmodel.steps = [5]\nseed = [7]\n'
        "[grid.play]\nsims = [4]\n"
        '[[grid.gate]]\nname = "open"\narena.games = 0\n[[grid.gate]]\narena = {games = 8, sims = 2}'
    )
    assert list(agents) == ["steps-5_play_sims-4_open", "steps-5_play_sims-4_arena_games-8_arena_sims-2"]
    agent = agents["steps-5_play_sims-4_open"]
    assert agent.settings == {
        "data": "week",
        "model": {"algo": "bc", "steps": 5},
        "play_sims": 4,
        "arena_games": 0,
    }
    assert agent.seeds == [7]


def test_any_setting_with_a_default_can_be_an_axis(grid):
    for entry in fields(LearnSettings):
        if type(entry.default) in (int, float, str, bool) and entry.name not in ("seed", "resume"):
            (agent,) = grid(f'command = "learn"\n[grid]\n{entry.name} = {entry.default!r}').values()
            assert entry.name in agent.settings and trial_settings(agent, out="x") == LearnSettings(out="x")


def test_names_are_distinct_short_and_stay_in_the_folder(grid):
    agents = grid(f'[grid]\nmodel = ["a/m.pt", "b/M.pt", "../..", "runs/good/model.pt", "{"x" * 300}"]')
    assert len({name.lower() for name in agents}) == 5 and "model-good" in agents
    assert all(len(name) <= 120 and name.startswith("model-") and "/" not in name for name in agents)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\nsim = [1]", "line 2: there is no setting 'sim'; did you mean 'sims'"),
        ("[grid]\n\nsims = [1, -1]", "line 3: sims must be from 0"),
        ("[grid]\nsims = []", "line 2: sims needs from 1"),
        ("[grid]\nplay.sims = [1]", "line 2: there is no setting 'play_sims'"),
        ("sims = 1\n[grid]\nsims = [2]", "line 3: sims is set twice"),
        ("sims = [1, 2]", r"line 1: .*under \[grid\]"),
        ('command = "lean"', "line 1: .*did you mean 'learn'"),
        ('out = "x"', "line 1: the sweep sets out"),
        ("seeds = [0.5]", "line 1: seeds must be"),
        ("grid = 3", "line 1: the grid is a table"),
        ("a.b.c.d.e.f = 1", "nested too deeply"),
        ("seeds = 10000\n[grid]\nsims = [1, 2]", "20,000 trials"),
    ],
)
def test_a_bad_grid_is_refused_by_line(grid, text, message):
    with pytest.raises(InputError, match=message):
        grid(text)
