"""The row for each rule that ends a run and heads its report."""

import math

import pandas as pd
import pytest

from planner.results import rule_rows
from planner.results.verdicts import format_rule_rows
from tests.results.flown import fly

WATCHED = """
slow = G(arrival and height < 0.1 -> airspeed < 40kt)
unmet = G(bank > 80 -> airspeed > 100kt)
"""


def test_each_rule_says_how_often_it_applied_and_its_least_margin_in_its_unit(tmp_path):
    (tmp_path / "own.stl").write_text(WATCHED)
    run = fly(tmp_path / "run", watch=[tmp_path / "own.stl"])
    rows, flights = rule_rows(run), pd.read_parquet(tmp_path / "run" / "episodes")
    slow, unmet, floor = (rows.set_index("rule").loc[name] for name in ("slow", "unmet", "floor"))
    arrivals = flights["key"].str.endswith("-R").sum()
    assert 0 < arrivals < len(flights)
    assert (slow.flights, slow.applied, slow.kept, slow.unit) == (len(flights), arrivals, 0, "kt")
    assert slow.text == "G(arrival and height < 0.1 -> airspeed < 40kt)"
    assert slow.margin == pytest.approx(-35, abs=20)
    stored = pd.read_parquet(tmp_path / "run" / "rules").set_index(["rule", "episode", "aircraft"])["margin"]
    assert stored["slow", slow.episode, slow.aircraft] == slow.margin == stored["slow"].min()
    assert (unmet.applied, unmet.kept, math.isnan(unmet.margin)) == (0, 0, True)
    assert (floor.applied, floor.unit in ("km", "deg")) == (len(flights), True)
    # A departure ends just past the ring, which is nearer than it comes to being too low.
    [leave_high] = (line for line in format_rule_rows(rows) if line.startswith("leave_high"))
    assert " km  " in leave_high and "  distance >= 9  " in leave_high
    assert slow.comparison == unmet.comparison == ""  # the condition decided the robustness, not the margin
    assert format_rule_rows(rows)[-1].startswith("unmet never applied")
