"""A plan that fails on some episodes. It is in a module of its own, because episode actors load it."""

import os
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CrashingPlan:
    plan: Any
    raising: frozenset = frozenset()
    dying: frozenset = frozenset()

    @property
    def model(self):
        return self.plan.model

    def fly(self, scenarios, predict, first):
        if self.raising & set(scenarios["episode"]):
            raise ZeroDivisionError("no lift")
        if self.dying & set(scenarios["episode"]):
            os._exit(1)
        return self.plan.fly(scenarios, predict, first)
