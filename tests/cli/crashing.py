"""A plan that fails on some episodes. It is in a module of its own, because episode actors load it."""

import os
from dataclasses import dataclass

from planner.plan import FlightPlan


@dataclass(frozen=True)
class CrashingPlan(FlightPlan):
    raising: frozenset = frozenset()
    dying: frozenset = frozenset()

    def fly(self, scenarios, predict, first):
        if self.raising & set(scenarios["episode"]):
            raise ZeroDivisionError("no lift")
        if self.dying & set(scenarios["episode"]):
            os._exit(1)
        return super().fly(scenarios, predict, first)
