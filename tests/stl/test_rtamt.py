"""Equal values with rtamt. For a long run: RTAMT_FORMULAS=5000 pytest tests/stl/test_rtamt.py"""

import os
import re

import numpy as np
import pytest

from planner import stl
from tests.stl.formulas import OPERATORS, RTAMT_TERMS, SIGNALS, random_formula, random_trace

rtamt = pytest.importorskip("rtamt")

FORMULAS = int(os.environ.get("RTAMT_FORMULAS", "300"))
# rtamt has no true or false, and its iff and xor have the wrong sign.
IN_COMMON = [word for word in OPERATORS if word not in ("true", "false", "iff", "xor")]


def assert_agrees(text, signals):
    specification = rtamt.StlDiscreteTimeOfflineSpecification()
    for name in SIGNALS:
        specification.declare_var(name, "float")
    specification.spec = text
    specification.parse()
    trace = {name: values.tolist() for name, values in signals.items()}
    expected = [value for _, value in specification.evaluate({"time": range(len(trace["x"])), **trace})]
    np.testing.assert_allclose(stl.parse(text).robustness(signals), expected, atol=1e-12, err_msg=text)


def test_random_formulas_have_rtamts_values():
    rng = np.random.default_rng(5)
    for _ in range(FORMULAS):
        text = random_formula(rng, depth=rng.integers(1, 5), operators=IN_COMMON, terms=RTAMT_TERMS)
        # rtamt crashes on an unless with no interval, and on a trace of one sample.
        assert_agrees(re.sub(r"unless ", "unless[0,30] ", text), random_trace(rng, rng.integers(2, 25)))


def test_operators_without_parentheses_group_as_in_rtamt():
    rng = np.random.default_rng(6)
    prefixes, infixes = ["", "", "! ", "G ", "F[0,2] ", "Y "], ["U", "W[0,3]", "S", "and", "or", "->"]
    for _ in range(FORMULAS // 3):
        words = [*rng.choice(infixes, 3, replace=False), ""]
        text = " ".join(f"{rng.choice(prefixes)}{rng.choice(SIGNALS)} > 0.5 {word}" for word in words)
        assert_agrees(text, random_trace(rng, 12))


def test_a_specification_written_for_rtamt_runs_unchanged():
    text = """specification response
        input float a
        output float out
        const int limit = 2
        a = once[0:limit s](x >= 1_0e-1)
        out = always(a -> eventually[1000,3000ms] sY(y !== z))"""
    assert_agrees(text, random_trace(np.random.default_rng(7), 20))
