import numpy as np
import pytest

from planner import stl
from planner.errors import InputError
from planner.stl.monitor import Monitor
from tests.stl.formulas import FUTURE, LOGIC, OPERATORS, PAST, random_formula, random_trace


def prefix(trace, samples):
    return {name: values[:samples] for name, values in trace.items()}


@pytest.mark.parametrize(
    "operators", [LOGIC + FUTURE, LOGIC + PAST, OPERATORS], ids=["future", "past", "all"]
)
def test_monitors_agree_with_whole_traces_on_every_prefix(operators):
    rng, followed = np.random.default_rng(1), 0
    for _ in range(150):
        text, dt = random_formula(rng, 3, operators, longest=3), rng.choice([1.0, 1.0, 2.0])
        formula = stl.parse(text if "always" in operators else f"always (eventually[0,1] {text})")
        try:
            monitor = Monitor(formula, dt)
        except InputError:
            continue
        followed += 1
        trace, state = random_trace(rng, 10), monitor.start()
        whole = [formula.robustness(prefix(trace, samples), dt)[0] for samples in range(1, 11)]
        for now in range(10):
            state = monitor.extend(state, {name: values[now] for name, values in trace.items()})
            reading = monitor.read(state)
            assert reading.robustness == pytest.approx(whole[now]), (text, now)
            assert reading.lowest - 1e-9 <= min(whole[now:]), (text, now)
            assert reading.highest + 1e-9 >= max(whole[now:]), (text, now)
    assert followed > 135


@pytest.mark.parametrize(
    ("text", "x", "interval"),
    [
        ("F(x > 0)", [-1, 2], (2, np.inf)),
        ("G(x > 0)", [3, 1], (-np.inf, 1)),
        ("G[0,1](x > 0)", [3, 1, -5], (1, 1)),
        ("F[0,1](x > 0)", [-3, -1], (-1, -1)),
        ("G(x > 0 -> F[0,1](x > 5))", [2, 2], (-np.inf, -2)),
    ],
)
def test_a_growing_trace_has_an_interval(text, x, interval):
    monitor = Monitor(stl.parse(text))
    assert monitor.read(monitor.extend(monitor.start(), {"x": x}))[1:] == interval


def test_branches_grow_from_one_state_without_touching_it():
    formula, rng = stl.parse("G(x > 1 -> F[0,3](H[0,1](x < 0)))"), np.random.default_rng(0)
    monitor, trunk, branches = Monitor(formula), rng.normal(size=5), rng.normal(size=(150, 6))
    state = monitor.extend(monitor.start(), {"x": trunk})
    before = state.copy()
    grown = monitor.extend(state, {"x": branches})
    whole = formula.robustness({"x": np.hstack([np.tile(trunk, (150, 1)), branches])})[:, 0]
    assert np.array_equal(monitor.read(grown).robustness, whole)
    assert np.array_equal(state, before)


def test_an_outermost_window_costs_no_memory_and_a_deadline_one_number_a_sample():
    assert len(Monitor(stl.parse("G[100,100000](x > 0)")).start()) <= 3
    assert len(Monitor(stl.parse("G(x > 0 -> F[0,300](y > 0))")).start()) <= 302


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("G(x > 0 -> F[40,80](y > 0))", "shorten"),
        ("G(H[0,100000000](x > 0))", "remember more than 4,096"),
        ("G(O[0,50](F(x > 0)))", "a past operator with a future one inside"),
    ],
)
def test_a_formula_that_needs_too_much_memory_is_refused_with_the_reason(text, reason):
    with pytest.raises(InputError, match=reason):
        Monitor(stl.parse(text))


@pytest.mark.parametrize(("text", "x"), [("G(x > 0)", [1, np.nan, -2]), ("G(sqrt(x) > 0)", [1, -1, 2])])
def test_nan_is_an_error_that_names_the_sample(text, x):
    monitor = Monitor(stl.parse(text))
    with pytest.raises(InputError, match="sample 1"):
        monitor.extend(monitor.start(), {"x": x})
