import numpy as np

from planner import stl
from planner.stl.shortfall import Shortfall
from tests.stl.formulas import SIGNALS, random_formula

ASK_THE_TIME = ["G(O[3,inf] true -> x > 0)", "G(prev false or x > -1)", "F(H[2,4] false and x > 1)"]


def test_the_shortfall_is_zero_just_where_a_rule_is_kept():
    rng = np.random.default_rng(0)
    for text in [*ASK_THE_TIME, *(random_formula(rng) for _ in range(150))]:
        formula, samples, lengths = stl.parse(text), rng.normal(0.5, 1.5, (16, 6, 3)), np.full(16, 6)
        shortfall = Shortfall([formula], SIGNALS, 1.0)
        misses = np.maximum(-shortfall.conditions(samples), 0)
        kept = formula.holds(dict(zip(SIGNALS, samples.transpose(2, 0, 1), strict=True)))[:, 0]
        assert ((shortfall.total(misses, lengths, None) == 0) == kept).all(), text
        assert not (shortfall.counts(misses, lengths, None) * misses)[kept].any(), text
