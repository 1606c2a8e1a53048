"""How each kind of model, and each kind of search, becomes an evaluator and a world to search in."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING

from cluster.link import Predict
from planner.flight.pilot import Pilot
from planner.flight.state import LONGEST_FLIGHT_S
from planner.flight.world import FlightWorld
from planner.paper.evaluators import PaperPilot, PathPilot, Remembering
from planner.paper.world import Payoff, VariedWorld
from planner.search import Evaluate, SearchSettings
from planner.settings.search import HowToSearch

if TYPE_CHECKING:
    from planner.model import Model

# A cloned network's values are unsure off the pilots' paths, so its search trusts the prior more, and
# is guided by the airport's rules. After self-play, that would only hurry it into too tight a pattern.
CLONED_CPUCT, CLONED_GUIDANCE = 2.5, 0.3
PATH_GUIDANCE = 2.0

MakePilot = Callable[[FlightWorld, Predict], Evaluate]


def search_settings(settings: HowToSearch) -> SearchSettings:
    """The search of the flights that a run reports."""
    return SearchSettings(simulations=settings.sims, root=settings.root)


def choose_world(world: FlightWorld, settings: HowToSearch) -> FlightWorld:
    """`world`, with the return that the search is to seek."""
    payoff = (
        Payoff.PAPER if settings.search == "paper" else Payoff.BLIND if settings.blind else Payoff.STANDARD
    )
    if payoff is Payoff.STANDARD and settings.time_limit is None:
        return world
    parts = {entry.name: getattr(world, entry.name) for entry in fields(world) if entry.init}
    return VariedWorld(**parts, payoff=payoff, time_limit=settings.time_limit or LONGEST_FLIGHT_S)


def choose_pilot(
    model: Model, settings: HowToSearch, search: SearchSettings
) -> tuple[MakePilot, SearchSettings]:
    """The evaluator for `model`, and `search` as it suits that model."""
    guidance = 0.0 if settings.blind else settings.guidance
    make_pilot: MakePilot
    if settings.search == "paper":
        huct = settings.huct if search.simulations and not settings.blind else 0.0
        make_pilot = partial(PaperPilot, design=model.design, cost_map=model.cost_map, huct=huct)
        # Each action is drawn from the visit counts. Without a search, the likeliest is flown.
        search = replace(search, raw_q=True, explore_moves=LONGEST_FLIGHT_S if search.simulations else 0)
    elif model.design:
        make_pilot = partial(
            PathPilot, design=model.design, pattern_guidance=guidance * PATH_GUIDANCE, own_guidance=guidance
        )
    elif model.self_played:
        make_pilot = partial(Pilot, own_guidance=guidance)
    else:
        make_pilot = partial(Pilot, pattern_guidance=guidance * CLONED_GUIDANCE, own_guidance=guidance)
        search = replace(search, cpuct=CLONED_CPUCT)
    if model.design:
        make_pilot = partial(_remembering, make_pilot)
    return make_pilot, search if settings.cpuct is None else replace(search, cpuct=settings.cpuct)


def _remembering(make_pilot: MakePilot, world: FlightWorld, predict: Predict) -> Evaluate:
    return Remembering(make_pilot(world, predict))
