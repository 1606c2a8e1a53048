from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from planner.flight.airport import KBTP
from planner.paper.experiment import loose_success
from planner.paper.table import MODELS, PLANNERS, _cell, figures, gains, markdown


@pytest.mark.parametrize(
    ("goal", "through", "heading", "height", "inside"),
    [
        ("R1", (0, 0.19), 0, 0.305, True),
        ("R1", (0, 0), -19, 0.0, True),
        ("R2", (1.45, -0.1), -170, 0.1, True),
        ("R1", (0, 0.21), 0, 0.1, False),
        ("R1", (0, 0), 21, 0.1, False),
        ("R1", (0, 0), 180, 0.1, False),
        ("R1", (0, 0), 0, 0.33, False),
        ("R2", (1.45, 0), 0, 0.1, False),
        ("N", (0, 0), 0, 0.1, False),
    ],
)
def test_the_loose_gate(goal, through, heading, height, inside):
    t, angle = np.arange(21), np.radians(heading)
    x, y = (np.add(through, 0.04 * (t[:, None] - 10) * [np.cos(angle), np.sin(angle)])).T
    path = pd.DataFrame({"episode": 7, "aircraft": 0, "t": t, "x": x, "y": y, "height": height})
    flights = pd.DataFrame({"episode": [3, 7], "aircraft": 0, "goal": ["S", goal], "success": [True, False]})
    assert loose_success(flights, pd.concat([path.assign(episode=3), path]), KBTP).tolist() == [True, inside]


def made_up(count, distinct, **rates):
    """Flights of which the first `rates[planner]` succeed, for every model."""
    number = np.arange(count) % distinct
    columns = {"key": np.where(number % 2, "N-R", "R-E"), "path": number, "stl_robustness": number / distinct}
    parts = []
    for model, planner in product(MODELS, PLANNERS):
        won = dict.fromkeys(["success", "loose", "stl_satisfied"], number < rates[planner] * distinct)
        parts.append(pd.DataFrame({"model": model, "planner": planner, **columns, **won}))
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (0.2, 0.6, "holds"),
        (0.5, 0.6, "fails"),
        (1, 1, "fails"),
        (0.25, 0.4, "undecided"),
        (0, 0, "undecided"),
    ],
)
def test_the_verdict_follows_the_interval(before, after, verdict):
    found = gains(made_up(200, 200, alone=0.9, search=before, stl=after)).query("baseline == 'search'")
    assert set(found["verdict"]) == {verdict}
    assert np.allclose(found[["before", "after", "value"]], [before, after, after - before])
    assert (found["low"] < found["value"]).all() and (found["value"] < found["high"]).all()


def test_repeated_flights_do_not_narrow_an_interval():
    once, repeated = (made_up(count, 16, alone=0.25, search=0.5, stl=1) for count in (16, 160))
    for measure in (figures, gains):
        assert np.allclose(*(measure(flights)[["value", "low", "high"]] for flights in (once, repeated)))


def test_the_page_has_each_row_and_never_rounds_a_failure_away():
    flights = made_up(400, 400, alone=0, search=0.0025, stl=0.9975)
    page = markdown(figures(flights), gains(flights))
    assert "| | N-R | R-E |" in page and page.count("| GoalGAIL, search |") == 5
    assert "| TCN, alone | 0 (0-1) |" in page and "| TCN, search | 1 (1-1) |" in page
    assert (
        "| Ours, search, STL | 99 (99-99) | 99 (99-99) | 99 (99-99) | 99 (99-99) | 0.50 ± 0.03 | 400 |"
        in page
    )


def test_the_plus_or_minus_of_a_skewed_robustness_covers_its_longer_side():
    row = SimpleNamespace(measure="stl_robustness", value=-1.0, low=-1.5, high=-0.8)
    assert _cell(row) == "-1.00 ± 0.50"
