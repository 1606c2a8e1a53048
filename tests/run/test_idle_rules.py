"""A rule that would pass untested through a slip is refused before anything is flown."""

import numpy as np
import pytest

from planner import stl
from planner.errors import InputError
from planner.run.inputs import read_inputs
from planner.settings import RunSettings
from planner.stl.idle import Traces, cannot_be_broken
from tests.stl.formulas import SIGNALS, random_formula

WALK = """
import numpy as np

class Walk:
    actions, max_moves = 2, 10
    def starts(self, count, rng): return np.zeros((count, 1)), ["start"] * count
    def step(self, states, actions): return states + actions[:, None]
    def signals(self, states): return {"place": states[:, 0]}
"""


@pytest.fixture
def notes(tmp_path, capsys):
    """Reads the inputs of a run under these rules, and gives what it said."""

    def read(rules, **settings):
        (tmp_path / "own.stl").write_text(rules)
        read_inputs(RunSettings(out=tmp_path / "run", rules=[tmp_path / "own.stl"], **settings))
        return capsys.readouterr().err

    return read


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("G[700,800](height > 5)", "begins after 700 s, and all is over within 620 s"),
        ("G(height < 500)", "as in 500ft"),
        ("G(altitude > 1500 -> airspeed < 60kt)", "as in 1500ft"),
        ("G(airspeed < 70)", "as in 70kt"),
        ("G(climb > -500)", "as in -500fpm"),
        ("downwind -> v > 2.5", r"Write G\(...\)"),
    ],
)
def test_a_slip_that_makes_a_rule_idle_is_refused_with_its_cause(notes, rule, cause):
    with pytest.raises(InputError, match=f"own.stl, line 1, column 8: mine can never be broken .*{cause}"):
        notes(f"mine = {rule}")


@pytest.mark.parametrize(
    ("rule", "settings", "words"),
    [
        ("G(airspeed < 200kt)", {}, "can never be broken"),
        ("G(separation > 2)", {}, "Every flight is alone"),
        ("G(final -> not runway_occupied)", {}, "Every flight is alone"),
        ("G(seconds_behind > 30)", {}, "Every flight is alone"),
        ("downwind -> F base", {}, "Write G(...)"),
        ("G(airspeed < 70)", {"gust": 2}, "may not say what you mean"),
        ("G(final -> height > 500)", {}, "as in 500ft"),
    ],
)
def test_a_rule_that_may_be_meant_so_is_named_and_flown(notes, rule, settings, words):
    assert words in notes(rule, **settings)


def test_rules_that_can_bind_pass_without_a_word(notes):
    rules = (
        "G(airspeed < 70kt); circuit -> F(height > 1); G[0,0](height < 1); G(separation > 2); G(speed < 55)"
    )
    assert notes(f"{rules}; G(seconds_behind > 30)", aircraft=2) == ""


def test_the_rules_of_an_own_task_are_examined_too(notes, tmp_path):
    (tmp_path / "walk.py").write_text(WALK)
    task = f"{tmp_path / 'walk.py'}:Walk"
    with pytest.raises(InputError, match=r"(?s)late .* within 10 s.*no_g .* Write G"):
        notes("late = G[11,20](place < 3); no_g = place < 3", task=task)
    assert notes("G[10,20](place < 3)", task=task) == ""


def test_no_trace_breaks_a_rule_that_is_proved_idle():
    rng, proved = np.random.default_rng(3), 0
    traces = Traces({}, samples=4, bounds=dict.fromkeys(SIGNALS, (0, 1)))
    for _ in range(300):
        if cannot_be_broken(rule := stl.parse(random_formula(rng, 2)), traces):
            proved += 1
            for samples in range(1, 5):
                signals = dict(zip(SIGNALS, rng.integers(0, 3, (3, 100, samples)) / 2, strict=True))
                assert rule.holds(signals)[:, 0].all(), rule.text
    assert proved > 30
