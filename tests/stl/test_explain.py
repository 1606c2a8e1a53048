from math import inf, nan

import numpy as np
import pytest

from planner import stl
from planner.errors import InputError
from tests.stl.formulas import random_formula, random_trace

SIGNALS = {"x": [4, 2, -1, 3, -1], "y": [-5, -4, -3, 6, 0]}


@pytest.mark.parametrize(
    ("text", "robustness", "sample", "predicate"),
    [
        ("G(x > 0)", -1, 2, "x > 0"),  # the earlier of two equal moments
        ("x > 0 and x >= 0 and 0 < x", 4, 0, "x > 0"),  # the first of equal predicates
        ("F(y > 10)", -4, 3, "y > 10"),  # the nearest miss
        ("G(x > 2.5 -> y > 0)", -1.5, 0, "x > 2.5"),
        ("(x > 0) U (y > 0)", -1, 2, "x > 0"),
        ("(x > -9) U (y > 0)", 6, 3, "y > 0"),
        ("F[3,3] H[1,2](y < 0)", 3, 2, "y < 0"),
        ("F[4,4]((x > -2) S (y < -4))", 1, 0, "y < -4"),
        ("next next (x != 1)", 2, 2, "x != 1"),
        ("gap = abs(x - y)\nG(gap   > 2 /* km */)", -1, 4, "gap > 2"),
        ("G y or F[9,12](x > 0)", -5, 0, "y"),
        ("G x and F[9,12](x > 0)", -inf, None, "F[9,12](x > 0)"),
    ],
)
def test_the_deciding_moment_and_predicate(text, robustness, sample, predicate):
    assert stl.parse(text).explain(SIGNALS) == stl.Verdict(robustness, sample, predicate)


def test_the_named_predicate_has_the_robustness_at_the_named_sample():
    rng = np.random.default_rng(4)
    for _ in range(1_000):
        text, signals = random_formula(rng), random_trace(rng, rng.integers(1, 16))
        formula = stl.parse(text)
        verdict = formula.explain(signals)
        assert verdict.robustness == formula.robustness(signals)[0], text
        if verdict.sample is None:
            assert abs(verdict.robustness) == inf, text
        else:
            value = stl.parse(verdict.predicate).robustness(signals)[verdict.sample]
            assert abs(value) == abs(verdict.robustness), text


@pytest.mark.parametrize(("x", "message"), [([], "one trace"), ([[1]], "one trace"), ([1, nan], "sample 1")])
def test_only_one_sound_trace_is_explained(x, message):
    with pytest.raises(InputError, match=message):
        stl.parse("G x").explain({"x": x})


def test_traces_that_lie_end_to_end_are_each_explained_as_if_alone():
    formula = stl.parse("G(x > 0 -> F[1,3](y > x)) and (y > -2 S x > -1)")
    signals = dict(zip("xy", np.random.default_rng(0).normal(size=(2, 60)), strict=True))
    spans = [(0, 1), (1, 30), (40, 60), (5, 7)]
    alone = [formula.explain({name: row[slice(*span)] for name, row in signals.items()}) for span in spans]
    assert formula.explain_each(signals, spans) == alone
    assert formula.explain_each(signals, []) == []
    for outside in [(3, 3), (-1, 5), (50, 61)]:
        with pytest.raises(InputError, match="each span"):
            formula.explain_each(signals, [outside])
    signals["y"][43] = np.nan
    with pytest.raises(InputError, match="'y' is NaN at sample 3"):
        formula.explain_each(signals, spans)
