"""The player of every run: it chooses the agent, and hands it to the one loop."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from planner.search import Decision, Episode, Evaluate, SearchSettings, Watch
from planner.search.agent import Foresight, TreeAgent
from planner.search.episodes import MOST_SLOTS, Environment, Foreseen, Turn, fitting_slots, run_episodes
from planner.task.planning import Concession, Course, Outlook, Planner, PlanningAgent
from planner.task.planning.agent import Account, Override

Predict = Callable[[NDArray], NDArray]
"""A network, wherever it runs: features (batch, F) to its outputs (batch, O)."""


class Policy(Protocol):
    """An opinion of states, for the search to improve on."""

    def evaluator(self, world: Any, predict: Predict) -> Evaluate:
        """States of `world` to a prior and a value. Each row's depend on that row alone."""


@dataclass(frozen=True)
class PlannedEpisode(Episode):
    concessions: tuple[Concession, ...] = ()
    """The rules that were given up."""
    simulations: int = 0
    """The lines that the search tried, over all of its decisions."""
    overrides: tuple[Override, ...] = ()


@dataclass(frozen=True)
class Player:
    """A policy with a search on top. `watch` is shown the trees of each decision."""

    policy: Policy
    predict: Predict
    search: SearchSettings
    watch: Watch | None = None
    guidance: float = 1.0
    """If this is 0, or the search has no simulations, no plan is made."""
    planner: type[Planner] = Planner

    def evaluator(self, world: Any) -> Evaluate:
        return self.policy.evaluator(world, self.predict)

    def play(
        self,
        environment: Environment,
        course: Course,
        foresight: Foresight,
        seeds: NDArray,
        least_slots: int = 1,
        most_slots: int = MOST_SLOTS,
    ) -> Iterator[PlannedEpisode]:
        """An episode for each of the environment's starts, in order.

        From `least_slots` to `most_slots` are under way at once.
        """
        given = course, foresight, self.search, seeds, self.watch
        plans = self.guidance and self.search.simulations
        agent = self._planning_agent(environment, *given, self.planner) if plans else _PlanlessAgent(*given)
        nodes = 0 if plans else self.search.simulations  # a planner keeps no tree between its requests
        slots = max(least_slots, min(most_slots, fitting_slots(environment, nodes)))
        is_foreseen = type(environment) is Foreseen and self.planner is Planner and not self.watch
        if is_foreseen and isinstance(agent, PlanningAgent):  # then the plans need not be played again
            starts, rows = environment.starts, np.arange(len(environment.starts))
            batches = np.split(rows, rows[slots::slots])
            episodes: Iterator[Episode] = chain.from_iterable(
                agent.foresee(Turn(each, starts[each], 0 * each)) for each in batches
            )
        else:
            episodes = run_episodes(environment, agent, slots, least_slots)
        for row, episode in enumerate(episodes):
            yield PlannedEpisode(**vars(episode), **agent.account(row)._asdict())

    def _planning_agent(self, environment: Environment, *given: Any) -> PlanningAgent:
        return PlanningAgent(*given)


class _PlanlessAgent(TreeAgent):
    """Makes no plans: each decision is that of a plain tree, or of the policy alone."""

    def __init__(
        self,
        course: Course,
        foresight: Foresight,
        settings: SearchSettings,
        seeds: NDArray,
        watch: Watch | None,
    ) -> None:
        super().__init__(foresight, settings, seeds, watch)
        self._course = course
        self._moves: dict[int, int] = {}
        self._overrides: dict[int, list[Override]] = defaultdict(list)

    def decide(self, turn: Turn) -> Decision:
        decision = super().decide(turn)
        if self._settings.simulations:
            self._moves.update(zip(turn.rows.tolist(), (turn.moves + 1).tolist(), strict=True))
            favourites = Outlook(self._course, *self._foresight(turn)).preferences(turn.states).argmax(axis=1)
            for index in np.flatnonzero(decision.actions != favourites):
                override = Override(int(turn.moves[index]), int(favourites[index]), None)
                self._overrides[int(turn.rows[index])].append(override)
        return decision

    def account(self, row: int) -> Account:
        simulations = self._settings.simulations * self._moves.pop(row, 0)
        return Account((), simulations, (*self._overrides.pop(row, ()),))
