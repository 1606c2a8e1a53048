"""Simulated traffic is measured as recorded traffic is."""

import numpy as np
import pytest

from planner.data.survey import Pair, TrafficSurvey
from planner.flight.airport import KBTP
from planner.flight.separation import Track
from planner.results.figures.days import plot_traffic
from planner.results.pilots import losses, traffic_figures
from planner.results.runs import Run

SECONDS = np.arange(60.0)


def track(x, y, height):
    return Track(0, np.stack(np.broadcast_arrays(x, y, height), axis=1, dtype=np.float32))


def test_a_loss_is_placed_in_the_frame_of_the_runway_in_use():
    slow, fast = track(5.0 - 0.03 * SECONDS, 0, 0.1), track(5.6 - 0.05 * SECONDS, 0, 0.1)
    eastbound, westbound = track(0.05 * SECONDS, 6, 0.3), track(3 - 0.05 * SECONDS, 6, 0.3)
    found = losses(TrafficSurvey(None, [Pair(slow, fast, "R2"), Pair(eastbound, westbound)]), KBTP)
    assert found[["place", "same_way"]].to_numpy().tolist() == [["final", True], ["elsewhere", False]]
    assert found["u"].tolist() == pytest.approx([1.45 - 4.1, 1.5], abs=0.01)


def test_a_day_is_set_beside_the_test_split(saturated, week):
    figures = traffic_figures(saturated, week).set_index("measure")
    episodes = Run(saturated).table("episodes")
    landings = (episodes["success"] & episodes["goal"].str.startswith("R")).sum()
    assert landings <= figures.loc["approaches", "simulated"] <= landings + episodes["go_arounds"].sum()
    assert figures.loc[["approaches", "share by circuit"], "recorded"].tolist() == pytest.approx([6, 2 / 3])
    assert "recorded" not in traffic_figures(saturated)
    assert [text.get_text() for text in plot_traffic(saturated, week).legends[0].texts] == [
        "simulated",
        "recorded",
    ]
