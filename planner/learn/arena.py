"""The gate: a candidate replaces the incumbent only if it flies the same starts better."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from planner.task.scenarios import distinct

Player = Callable[[pd.DataFrame], pd.DataFrame]
"""Flies scenarios with one model, and returns their rows of the table `episodes`."""


@dataclass(frozen=True)
class Match:
    wins: int = 0
    ties: int = 0
    losses: int = 0
    accepted: bool | None = None
    """None where there were no games, and so no gate."""
    passes: tuple[int, int] | None = None
    """The games that the candidate and the incumbent passed, where those decide before the score does."""

    @property
    def games(self) -> int:
        return self.wins + self.ties + self.losses

    @property
    def score(self) -> float | None:
        return (self.wins + self.ties / 2) / self.games if self.games else None


def hold_match(candidate: Player, incumbent: Player, scenarios: pd.DataFrame, threshold: float) -> Match:
    """Play every distinct start. Whoever passes more of them wins, and then whoever passes more unaided.

    Only then do the points decide. Most games ask nothing new of a network, and there any change costs a
    little, so the points alone would turn down one that has learned a rule.
    """
    starts = scenarios[distinct(scenarios)]
    if starts.empty:
        return Match()
    ours, theirs = _games(candidate(starts)), _games(incumbent(starts))
    # In traffic a flight may never begin. It then has no row, and loses to one that did begin.
    our_points, their_points = ours["points"].align(theirs["points"], fill_value=-np.inf)
    wins, ties = int((our_points > their_points).sum()), int((our_points == their_points).sum())
    games, passes = len(our_points), (int(ours["passed"].sum()), int(theirs["passed"].sum()))
    lead = (passes[0] - passes[1]) or int(ours["unaided"].sum() - theirs["unaided"].sum())
    accepted = lead > 0 if lead else wins > 0 and wins + ties / 2 >= round(threshold * games, 9)
    return Match(wins, ties, games - wins - ties, accepted, passes)


def _games(flights: pd.DataFrame) -> pd.DataFrame:
    """Score each flight. It loses a point for each decision in which the search overrode the network."""
    flights = flights.set_index(["episode", "aircraft"])
    changed = flights["decisions_changed"].fillna(0) if "decisions_changed" in flights else 0
    passed = flights["success"] & flights["stl_satisfied"]
    games = {"points": flights["return"] - changed, "passed": passed, "unaided": passed & (changed == 0)}
    return pd.DataFrame(games)
