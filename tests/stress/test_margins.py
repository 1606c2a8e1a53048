import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from planner.stress.margins import trials_of


def test_flights_under_different_rules_lead_apart_on_a_rule_that_they_share():
    flights = [{"late": 5, "pattern": 1}, {"climb": 1, "late": -2}, {"pattern": 1, "late": 3}]
    margins = pd.DataFrame(
        {"episode": episode, "aircraft": 0, "lead": rule, "rule": rule, "margin": margin, "step": 0}
        for episode, flight in enumerate(flights)
        for rule, margin in flight.items()
    )
    trials = trials_of(margins, range(3), 1)
    assert trials.failed.tolist() == [0, 1, 0]
    assert_array_equal(trials.margins.filter(regex="^late").T, [[np.nan, -2, np.nan], [5, np.nan, 3]])
