"""Expert iteration for a user's own task: the network plays, and the planner corrects what it did.

A tree of a few simulations teaches little where the goal is far and one move hardly changes a state's value.
So the expert here is the planner. Its plan shows the whole way to the goal, and it starts from the very
states that the network strays into, as in DAgger.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.search import Episode
from planner.task.optimising.improving import LAST_WIDTH, Improver
from planner.task.optimising.under_chance import best_choices
from planner.task.own import OwnWorld
from planner.task.own_task import OwnRecord, OwnTask
from planner.task.planning import Outlook, Plan, serve
from planner.task.planning.course import penalties
from planner.task.planning.sweep import FrontierSweep, sweep
from planner.task.player import Player
from planner.task.seams import Tables
from planner.task.setup import PIECE_EPISODES
from planner.task.user_code import users_faults

SHARE_OF_WIDEST = 0.5
"""The expert keeps the rules by this share of the widest margin that plans can have.

With no margin, the network's small errors would break rules. With all of it, plans would dawdle.
"""
FROM_THE_START = 0.2
"""The share of failed attempts that the expert plans anew from their start."""
TRIAL_STARTS, TRIAL_EFFORT = 7, 0.25
"""The widest margin is found by planning from so many starts, each with this share of the usual effort."""
WIDER = 4
"""Where no plan has the expert's margin, a last sweep asks for none, and has this many times the states."""


class Correction(NamedTuple):
    """The record of one scenario."""

    played: Episode
    """The expert's episode, which the network learns from."""
    attempt: OwnRecord
    """The network's own episode, which the result tables hold."""


@dataclass(frozen=True)
class ExpertIterationTask(OwnTask):
    """Has each scenario played by the network, and then again by the expert."""

    margin: float
    """The margin by which the expert keeps the rules, where it can."""
    width: int
    """The number of states in the frontier of the expert's sweeps."""

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[Any]:
        attempts, seeds = super().record(scenarios, player), iter(scenarios["seed"].tolist())
        while batch := list(islice(attempts, PIECE_EPISODES)):
            with users_faults():
                experts = self._expert_episodes([each.played for each in batch], [*islice(seeds, len(batch))])
            yield from map(Correction, experts, batch)

    def tables(self, scenarios: pd.DataFrame, records: Sequence[Any], model: str) -> Tables:
        return super().tables(scenarios, [each.attempt for each in records], model)

    def _expert_episodes(self, attempts: list[Episode], seeds: list[int]) -> list[Episode]:
        episodes = dict(enumerate(map(self._relabelled, attempts)))
        rows = [row for row, episode in episodes.items() if episode is None]
        moves = [self._takeover(attempts[row], seeds[row]) for row in rows]
        pasts = [attempts[row].states[: move + 1] for row, move in zip(rows, moves, strict=True)]
        plans = self._plans(pasts, [seeds[row] for row in rows]) if rows else []
        for row, move, plan in zip(rows, moves, plans, strict=True):
            # Where no plan was found, the rest of the attempt teaches what such states are worth.
            episodes[row] = self._as_episode(plan.states if plan else attempts[row].states[move:])
        return [episode for episode in episodes.values() if episode]

    def _relabelled(self, attempt: Episode) -> Episode | None:
        """The attempt with the best choice as the target in each state, if chance lets those be known."""
        world, space = self.world, self.world.mechanics.space
        if not world.mechanics.noises or space.is_vector:
            return None
        if not (choices := best_choices(world, attempt.states[0])):
            return None
        keys = world.keys(attempt.states[:-1]).tolist()
        best = [choices.get(key, action) for key, action in zip(keys, attempt.actions.tolist(), strict=True)]
        return replace(attempt, policies=space.targets(space.menu[best]))

    def _plans(self, pasts: list[NDArray], seeds: list[int]) -> list[Plan | None]:
        """Plan from the end of each of `pasts`. One sweep teaches well, and is quicker than a full search."""
        starts = np.array([past[-1] for past in pasts])
        margins = self.world.margins(starts)
        weights = penalties(self.world.rules) * (margins >= 0)
        wanted = np.minimum(self.margin, _least_kept(margins))
        pulls = 1.0 * (weights > 0)
        plans: dict[int, Plan | None] = dict.fromkeys(range(len(starts)))

        def seek(rows: list[int], width: int, margins: NDArray, bound: tuple[float, float]) -> None:
            sweeps = [
                FrontierSweep(starts[i], seeds[i], width, margins[i], weights[i], pulls[i], bound)
                for i in rows
            ]
            plans.update(zip(rows, sweep(_outlook(self.world), sweeps), strict=True))

        # A menu that sets only some axes at a time leads to plans that dawdle.
        if not np.isnan((space := self.world.mechanics.space).menu).any():
            seek(list(plans), self.width, wanted, (0, np.inf))
        unplanned = [row for row in plans if not plans[row]]
        if space.is_vector:
            effort = self.width / LAST_WIDTH
            improvers = {i: Improver(self.world, pasts[i], seeds[i], self.margin, effort) for i in unplanned}
            serve(_outlook(self.world), (improver.improve() for improver in improvers.values()))
            plans |= {row: improver.plan for row, improver in improvers.items()}
        else:  # from a start, the best that can be done is worth learning, even if it breaks a rule
            goal_alone = penalties(self.world.rules)[0], -np.inf
            seek(
                [row for row in unplanned if len(pasts[row]) == 1], WIDER * self.width, 0 * wanted, goal_alone
            )
        return list(plans.values())

    def _takeover(self, attempt: Episode, seed: int) -> int:
        """The move at which the expert takes over. After a failure it is mostly one before the rule broke."""
        rng, lost = np.random.default_rng([seed, 2]), (self.world.margins(attempt.states) < 0).sum(axis=1)
        if lost[-1] == lost[0] or rng.random() < FROM_THE_START:
            return 0
        return int(rng.integers((lost > lost[0]).argmax()))

    def _as_episode(self, states: NDArray) -> Episode:
        """The moves between `states` (M + 1, S), for the network to learn."""
        world = self.world
        policies = world.mechanics.space.targets(world.controls(states[1:]))
        factors, last = world.factors(states).astype(np.float32), np.arange(len(policies))[::-1] == 0
        values = factors[::-1].cumprod()[::-1]
        return Episode(states, policies.argmax(axis=1), factors * last, factors * ~last, policies, values)


def expert_margin(world: OwnWorld) -> float:
    """The margin for the expert: the one that the user asked for, or else a share of the widest."""
    starts = world.begin(np.asarray(world.problem.starts(TRIAL_STARTS, np.random.default_rng(0))[0]))
    improvers = [
        Improver(world, start[np.newaxis], seed, np.inf, TRIAL_EFFORT) for seed, start in enumerate(starts)
    ]
    serve(_outlook(world), (improver.improve() for improver in improvers))
    widest = _least_kept(np.array([improver.plan.margins for improver in improvers]))
    return world.margin or SHARE_OF_WIDEST * float(np.median(np.nan_to_num(widest, posinf=0)))


def _outlook(world: OwnWorld) -> Outlook:
    """The expert does without the network, which would double the cost of a plan and teach no better."""
    return Outlook(world, *world.led_by(world.own_opinion))


def _least_kept(margins: NDArray) -> NDArray:
    """The least margin (batch,) among the rules that are kept, from all their `margins` (batch, R)."""
    return np.where(margins < 0, np.inf, margins).min(axis=1)
