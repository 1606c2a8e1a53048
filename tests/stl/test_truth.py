"""A verdict is the formula's Boolean truth, also where its robustness is exactly 0."""

import numpy as np
import pytest

from planner import stl
from planner.errors import InputError
from planner.stl import guide
from tests.stl.formulas import SIGNALS, plain_truth, random_formula

SAMPLES = 7
FLAGS = {"gear_down": [0, 0, 0, 0, 1], "landing": [0, 0, 1, 1, 1]}


def cases(count):
    """Formulas with traces of small integers, on which many margins are 0."""
    rng = np.random.default_rng(26)
    for index in range(count):
        text = random_formula(rng, 3, longest=3, terms=("({a} + {b})", "abs({a})", "min({a}, {b})"))
        text = text.replace("(x > 0)", "(x)").replace("(y > 1)", "(y)") if index % 2 else text
        yield stl.parse(text), dict(zip(SIGNALS, rng.integers(0, 3, (3, SAMPLES)), strict=True))


def truth_of_each_prefix(formula, trace):
    prefixes = ({name: values[: end + 1] for name, values in trace.items()} for end in range(SAMPLES))
    return [plain_truth(formula, prefix)[0] for prefix in prefixes]


def test_whole_traces_agree_with_a_plain_boolean_evaluator():
    at_zero = []
    for formula, trace in cases(1_000):
        truth, verdict = plain_truth(formula, trace), formula.explain(trace)
        assert formula.holds(trace).tolist() == truth, formula.text
        assert (verdict.satisfied, verdict.robustness) == (truth[0], formula.robustness(trace)[0])
        at_zero += [verdict.satisfied] * (verdict.robustness == 0)
    assert min(at_zero.count(True), at_zero.count(False)) > 50


@pytest.mark.parametrize("longest_exact", [32, 0], ids=["margins", "counted"])
def test_monitors_and_the_planners_guide_agree_with_it_on_every_prefix(longest_exact):
    followed, one, row = 0, np.ones(1, int), np.zeros(1, int)
    for formula, trace in cases(120):
        try:
            monitor = stl.Monitor(formula)
            planners = guide.Guide({"it": formula}, dict.fromkeys(SIGNALS, 1), longest_exact=longest_exact)
        except InputError:
            continue
        followed += 1
        truth = truth_of_each_prefix(formula, trace)
        state, states = monitor.start(), planners.initial[np.newaxis].astype(np.float32)
        for now, sample in enumerate(np.column_stack(list(trace.values())).astype(float)):
            state = monitor.extend(state, dict(zip(SIGNALS, sample, strict=True)))
            satisfied, settled = monitor.judge(state)
            assert satisfied == truth[now], (formula.text, now)
            assert not settled or len(set(truth[now:])) == 1, (formula.text, now)
            planners.extend(states, sample.reshape(1, 1, -1), one, row)
            advice = planners.advise(states, sample[np.newaxis], row)
            assert advice.unmet[0] == (not truth[now]), (formula.text, now)
            assert not (advice.lost[0] and any(truth[now:])), (formula.text, now)
    assert followed > 100


@pytest.mark.parametrize(
    "text", ["G(landing -> gear_down)", "G(landing == 1 -> gear_down == 1)", "G(landing != 1)", "G gear_down"]
)
def test_a_false_flag_breaks_a_rule_by_a_margin_of_zero(text):
    formula = stl.parse(text)
    verdict, monitor = formula.explain(FLAGS), stl.Monitor(formula)
    state = monitor.extend(monitor.start(), FLAGS)
    assert (verdict.robustness, verdict.satisfied) == (0, False)
    assert (monitor.read(state).robustness, monitor.judge(state)) == (0, (False, True))


def test_the_moment_that_is_blamed_is_one_at_which_the_rule_is_false():
    assert stl.parse("G(landing -> gear_down)").explain(FLAGS).sample == 2
