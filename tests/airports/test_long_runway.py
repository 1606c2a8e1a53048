import numpy as np
import pytest

from planner.flight import state as s
from planner.flight.airport import KBTP, Airport
from planner.flight.observation import observe
from planner.flight.scenarios import scenario_table

LONG = Airport("LONG", 5.0, 0.1)
PLACE = [0, 3]  # the features of `u`


def seen(airport, start, goal, x):
    scenarios = scenario_table([start], [goal], x=x, y=0.0, height=0.2, heading=0.0)
    return observe(s.start_states(scenarios, airport, s.MONITORS))[0, PLACE]


@pytest.mark.parametrize(("x", "at_kbtp"), [(0.3, 0.3), (2.5, 0.725), (4.9, 1.35), (6.0, 2.45)])
def test_a_departure_sees_both_ends_where_they_are_at_kbtp(x, at_kbtp):
    np.testing.assert_allclose(seen(LONG, "R1", "N", x), seen(KBTP, "R1", "N", at_kbtp), atol=1e-6)


def test_an_arrival_sees_its_threshold_alone():
    np.testing.assert_array_equal(seen(LONG, "E", "R1", 4.0), seen(KBTP, "E", "R1", 4.0))
