import pickle
import subprocess
import sys
from math import inf, nan

import numpy as np
import pytest

from planner import stl
from planner.errors import InputError
from tests.stl.formulas import brute_force, random_formula, random_trace


@pytest.mark.parametrize(
    ("text", "signals", "value"),
    [
        ("x > -2", {"x": [1, 2]}, 3),
        ("x - 1 > 0", {"x": [3]}, 2),
        ("x - y + 1 > 0", {"x": [5], "y": [2]}, 4),
        ("x / y * 2 > 0", {"x": [6], "y": [3]}, 4),
        ("x > (50 + 0)", {"x": [25]}, -25),
        ("(x < 0.5) U[0,1] (x >= 0.5)", {"x": [0, 1, 1]}, 0.5),
        ("(x > 0) U[1,2] (y > 0)", {"x": [-1, 5, 5], "y": [-9, 3, 3]}, -1),
        ("(F[0,9] x) and (G x)", {"x": [1, 2, -3, 4, 5]}, -3),
        ("(x > 0) iff (y > 0)", {"x": [1], "y": [3]}, 1),
        ("(x > 0) xor (y > 0)", {"x": [2], "y": [5]}, -2),
        ("~(x > 0)", {"x": [2]}, -2),
    ],
)
def test_cases_that_other_monitors_get_wrong(text, signals, value):
    arrays = {name: np.array(values, float) for name, values in signals.items()}
    assert stl.parse(text).robustness(arrays)[0] == value
    assert stl.parse(text).explain(arrays).robustness == value
    assert {name: array.tolist() for name, array in arrays.items()} == signals


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x == 2", [-1, -5, 0]),
        ("x != 2", [1, 5, 0]),
        ("x >= 2", [-1, -5, 0]),
        ("F[2,5] x", [2, -inf, -inf]),
        ("G[2,5] x", [2, inf, inf]),
        ("O[2,5] x", [-inf, -inf, 1]),
        ("H[2,5] x", [inf, inf, 1]),
        ("next x", [-3, 2, inf]),
        ("s_next x", [-3, 2, -inf]),
        ("prev x", [inf, 1, -3]),
        ("s_prev x", [-inf, 1, -3]),
        ("rise(x)", [1, -3, 2]),
        ("fall(x)", [-1, 1, -3]),
        ("x U false", [-inf, -inf, -inf]),
        ("x W false", [-3, -3, 2]),
        ("x W (x < 0)", [1, 3, 2]),
        ("true", [inf, inf, inf]),
        ("max(x, 0, -x) / 2", [0.5, 1.5, 1]),
    ],
)
def test_meaning_at_every_sample(text, values):
    assert stl.parse(text).robustness({"x": [1, -3, 2]}).tolist() == values


def test_iff_and_xor_follow_their_truth_tables():
    signals = {"x": [1, 1, -1, -1], "y": [2, -2, 2, -2]}
    assert stl.parse("x iff y").robustness(signals).tolist() == [1, -1, -1, 1]
    assert stl.parse("x xor y").robustness(signals).tolist() == [-1, 1, 1, -1]


def test_random_formulas_equal_the_definition():
    rng = np.random.default_rng(1)
    for _ in range(1_000):
        text, signals = random_formula(rng), random_trace(rng, rng.integers(1, 16))
        formula, dt = stl.parse(text), rng.choice([1, 1, 0.5, 2, 3])
        expected = brute_force(formula, signals, dt)
        np.testing.assert_allclose(formula.robustness(signals, dt), expected, atol=1e-12, err_msg=text)


def test_intervals_are_in_seconds_whatever_the_period():
    formula, signals = stl.parse("F[0,2](x > 0)"), {"x": [-1, 3, 9]}
    assert [formula.robustness(signals, dt)[0] for dt in (2, 1, 3, 2)] == [3, 9, -1, 3]


@pytest.mark.parametrize(
    ("interval", "dt", "window"),
    [
        ("", 0.5, (0, None)),
        ("[0.3,0.7]", 0.1, (3, 7)),
        ("[2.1,2.1]", 0.7, (3, 3)),
        ("[1,5]", 2, (1, 2)),
        ("[1.2,1.8]", 1, (2, 1)),
    ],
)
def test_a_window_holds_the_samples_inside_the_interval(interval, dt, window):
    assert stl.parse(f"F{interval} x").window(dt) == window


@pytest.mark.parametrize("text", ["F{} x", "H{} x", "x U{} y", "x S{} y"])
def test_a_window_far_longer_than_the_trace_costs_nothing(text):
    signals = random_trace(np.random.default_rng(2), 50)
    bounded = stl.parse(text.format("[0,1e300]")).robustness(signals, dt=1e-300)
    np.testing.assert_array_equal(bounded, stl.parse(text.format("")).robustness(signals))


def test_each_trace_of_a_batch_is_scored_alone():
    x, y = np.random.default_rng(3).normal(size=(2, 500, 70)).transpose(0, 2, 1)  # several chunks, strided
    formula = stl.parse("G[0,9](x > 0 -> y S[1,4] (x < y)) or F(x > 3)")
    alone = [formula.robustness({"x": a, "y": b}) for a, b in zip(x, y, strict=True)]
    np.testing.assert_array_equal(formula.robustness({"x": x, "y": y}), alone)


@pytest.mark.parametrize("shape", [(0,), (0, 4), (4, 0), (1, 1), (3, 2)])
@pytest.mark.parametrize("text", ["G[1,2](x > 0)", "true"])
def test_the_result_is_shaped_like_the_signals(text, shape):
    assert stl.parse(text).robustness({"x": np.zeros(shape)}).shape == shape


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_any_real_type_gives_the_same_values(dtype):
    signals = {"x": np.array([0, 1], dtype), "y": np.array([1, 0], dtype)}
    assert stl.parse("x > y").robustness(signals).tolist() == [-1, 1]


def test_a_signal_may_be_infinite():
    assert stl.parse("G(separation > 1)").robustness({"separation": [inf, 3, inf]}).tolist() == [2, 2, inf]


@pytest.mark.parametrize(
    ("text", "signals", "message"),
    [
        ("G(x > 0)", {"x": [1, nan, -2]}, "signal 'x' is NaN at sample 1$"),
        ("true or pow(x, 0) > 0", {"x": [1, nan]}, "signal 'x' is NaN at sample 1$"),
        ("G(x > 0)", {"x": [[1, 1], [1, 1], [nan, 1]]}, "signal 'x' is NaN at sample 0 of trace 2"),
        ("min(sqrt(x), 1) > 0", {"x": [1, 4, -1]}, r"'sqrt\(x\)' is not a number at sample 2"),
        ("x / x > 0", {"x": [1, 0]}, "'x / x' is not a number at sample 1"),
        ("x > y", {"x": [inf], "y": [inf]}, "'x > y' is not a number at sample 0"),
        ("heigth > 0", {"height": [1]}, "no signal 'heigth'; did you mean 'height'"),
        ("x > y", {"x": [1, 2], "y": [1]}, r"'y' has shape \(1,\), but 'x' has \(2,\)"),
        ("x > 0", {"x": 1.0}, r"must have shape \(T,\) or \(batch, T\)"),
        ("x > 0", {"x": [[1, 2], [1]]}, "differ in length"),
        ("x > 0", {"x": ["1"]}, "must hold real numbers"),
        ("true", {}, "at least one signal"),
    ],
)
def test_bad_signals_are_named(text, signals, message):
    with pytest.raises(InputError, match=message):
        stl.parse(text).robustness(signals)


@pytest.mark.parametrize("dt", [0, -1, nan, inf])
def test_a_period_must_be_positive(dt):
    with pytest.raises(InputError, match="sampling period"):
        stl.parse("x > 0").robustness({"x": [1]}, dt)


def test_a_used_formula_pickles_as_a_new_one_does():
    formula = stl.parse("G[0,2](x > 1)")
    before = pickle.dumps(formula)
    verdict = formula.explain({"x": [3, 2]})
    assert pickle.dumps(formula) == before
    assert pickle.loads(before).explain({"x": [3, 2]}) == verdict


def test_scoring_imports_no_heavy_library():
    script = (
        "import sys; from planner import stl; stl.parse('G x').robustness({'x': [1]});"
        "print(*{'torch', 'ray', 'pandas'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
