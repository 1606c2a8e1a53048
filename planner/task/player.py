"""The player of every run: it chooses the agent, and hands it to the one loop."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from planner.search import Episode, Evaluate, SearchSettings, Watch
from planner.search.agent import Foresight
from planner.search.episodes import MOST_SLOTS, Agent, Environment, fitting_slots, run_episodes
from planner.task.planning import Concession, Course, PlanningAgent
from planner.task.planning.intending import Improviser, Intending

Predict = Callable[[NDArray], NDArray]
"""A network, wherever it runs: features (batch, F) to its outputs (batch, O)."""


class Policy(Protocol):
    """An opinion of states, for the search to improve on."""

    def evaluator(self, world: Any, predict: Predict) -> Evaluate:
        """States of `world` to a prior and a value. Each row's depend on that row alone."""


@dataclass(frozen=True)
class PlannedEpisode(Episode):
    concessions: tuple[Concession, ...]
    """The rules that were given up."""


@dataclass(frozen=True)
class Player:
    """A policy with a search on top. `watch` is shown the trees of each decision."""

    policy: Policy
    predict: Predict
    search: SearchSettings
    watch: Watch | None = None
    guidance: float = 1.0
    """The weight of the plan in the search. With none, or with no simulations, no plan is made."""

    def evaluator(self, world: Any) -> Evaluate:
        return self.policy.evaluator(world, self.predict)

    def agent(self, course: Course, foresight: Foresight, seeds: NDArray) -> Intending:
        if self.guidance and self.search.simulations:
            return PlanningAgent(course, foresight, self.search, seeds, self.guidance, self.watch)
        return Improviser(foresight, self.search, seeds, self.watch)

    def play(
        self,
        environment: Environment,
        course: Course,
        foresight: Foresight,
        seeds: NDArray,
        least_slots: int = 1,
        oversee: Callable[[Intending], Agent] | None = None,
        most_slots: int = MOST_SLOTS,
    ) -> Iterator[PlannedEpisode]:
        """An episode for each of the environment's starts, in order.

        From `least_slots` to `most_slots` are under way at once. `oversee` puts an agent above the player's.
        """
        slots = max(least_slots, min(most_slots, fitting_slots(environment, self.search.simulations)))
        agent = self.agent(course, foresight, seeds)
        played = run_episodes(environment, oversee(agent) if oversee else agent, slots, least_slots)
        for row, episode in enumerate(played):
            yield PlannedEpisode(**vars(episode), concessions=agent.take_concessions(row))
