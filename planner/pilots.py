"""How each kind of model guides the search."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from cluster.link import Predict
from planner.flight.pilot import Pilot
from planner.flight.world import FlightWorld
from planner.search import Evaluate, SearchSettings
from planner.settings.search import HowToSearch

if TYPE_CHECKING:
    from planner.model import Model

# A cloned network's values are unsure off the pilots' paths, so its search trusts the prior more, and
# is guided by the airport's rules. After self-play, that would only hurry it into too tight a pattern.
CLONED_CPUCT, CLONED_GUIDANCE = 2.5, 0.3

MakePilot = Callable[[FlightWorld, Predict], Evaluate]


def search_settings(settings: HowToSearch) -> SearchSettings:
    """The search of the flights that a run reports."""
    return SearchSettings(simulations=settings.sims, root=settings.root)


def choose_pilot(
    model: Model, settings: HowToSearch, search: SearchSettings
) -> tuple[MakePilot, SearchSettings]:
    """The evaluator for `model`, and `search` as it suits that model."""
    pattern_guidance = 0.0
    if not model.self_played:
        search, pattern_guidance = replace(search, cpuct=CLONED_CPUCT), settings.guidance * CLONED_GUIDANCE
    return partial(Pilot, pattern_guidance=pattern_guidance, own_guidance=settings.guidance), search
