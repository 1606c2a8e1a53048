"""A setup that fails on some episodes. It is in a module of its own, because episode actors load it."""

import os
from dataclasses import dataclass

from planner.task.setup import Setup


@dataclass(frozen=True)
class CrashingSetup(Setup):
    raising: frozenset = frozenset()
    dying: frozenset = frozenset()

    def steps(self, scenarios, predict, first=0, watch=None):
        if self.raising & set(scenarios["episode"]):
            raise ZeroDivisionError("no lift")
        if self.dying & set(scenarios["episode"]):
            os._exit(1)
        return super().steps(scenarios, predict, first, watch)
