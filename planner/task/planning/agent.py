"""The agent that keeps a plan for each episode, and makes each decision by a tree search beside it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from planner.search import Decision, SearchSettings, Snapshot, Watch
from planner.search.agent import Foresight, TreeAgent
from planner.search.episodes import Turn
from planner.task.planning.concessions import Concession
from planner.task.planning.course import Course, Outlook
from planner.task.planning.guided import Guided, marked
from planner.task.planning.intending import Intentions
from planner.task.planning.ledger import Ledger
from planner.task.planning.plan import Plan
from planner.task.planning.planner import Planner, Reasoning, serve

USUAL_SIMULATIONS = 50
"""The planner's effort is in proportion to the simulations, and is 1 at this many."""
LEAST_EFFORT, MOST_EFFORT = 0.25, 8.0
LEDGER_SIZE = 2**16
"""The states of past plans that may pile up before a new ledger is begun."""


class PlanningAgent:
    """The tree proposes each action. One that leaves the plan is taken if a better plan begins with it.

    A search that explores is never overruled. `seeds` are by row, and an episode may begin in any state.
    """

    def __init__(
        self,
        course: Course,
        foresight: Foresight,
        settings: SearchSettings,
        seeds: NDArray,
        guidance: float = 1.0,
        watch: Watch | None = None,
    ) -> None:
        self._course, self._foresight, self._seeds = course, foresight, seeds
        self._guidance, self._watch = guidance, watch
        self._effort = min(max(settings.simulations / USUAL_SIMULATIONS, LEAST_EFFORT), MOST_EFFORT)
        self._explores = bool(settings.explore_moves or settings.noise or settings.detours)
        self._planners: dict[int, Planner] = {}
        self._ledger, self._room = Ledger(), LEDGER_SIZE
        self._numbers: dict[int, int] = {}
        """By row: how far each plan has got, in the ledger. A planner is told only when it is needed."""
        self._outlook: Outlook | None = None
        self._guide: Guided | None = None
        self._snapshots: list[Snapshot] = []
        # Each is told its world and evaluator as what its turn has `seen`.
        self._free, self._guided = (
            TreeAgent(lambda turn: turn.seen, settings, seeds, watch and self._snapshots.append, lines)
            for lines in (lambda row: self.plan(row).line, None)
        )
        self._concessions: dict[int, tuple[Concession, ...]] = {}

    def plan(self, row: int) -> Plan:
        """What an episode means to do after the action that was last decided."""
        return self._planner(row).plan

    def intentions(self, rows: NDArray, moves: int) -> Intentions:
        return self._ledger.intentions(self._numbers_of(rows), moves)

    def take_concessions(self, row: int) -> tuple[Concession, ...]:
        return self._concessions.pop(row, ())

    def pass_over(self, row: int, moves: int) -> None:
        """An episode has made this many moves of its plan without asking."""
        self._numbers[row] += min(max(moves, 0), self._ledger.moves_left[self._numbers[row]])

    def decide(self, turn: Turn) -> Decision:
        outlook = Outlook(self._course, *self._foresight(turn))
        self._bring_up_to_date(turn, outlook)
        decision = self._search(turn, outlook)
        if not self._explores:
            other = decision.actions != self._ledger.actions[self._numbers_of(turn.rows)]
            proposals = zip(turn.rows[other].tolist(), decision.actions[other].tolist(), strict=True)
            self._reason(outlook, {row: self._planner(row).consider(action) for row, action in proposals})
            _overrule(decision, self._ledger.actions[self._numbers_of(turn.rows)])
        self._renumber(turn.rows.tolist(), self._ledger.following(self._numbers_of(turn.rows)))
        while self._watch and self._snapshots:
            trees = self._snapshots.pop()
            chosen = decision.actions[np.searchsorted(turn.rows, trees.episodes)]
            self._watch(replace(trees, chosen=chosen, states=trees.states[..., : turn.states.shape[1]]))
        return decision

    def forget(self, rows: NDArray) -> None:
        for row in rows.tolist():
            self._numbers.pop(row, None)
            if (planner := self._planners.pop(row, None)) and planner.plan.penalty:
                self._concessions[row] = planner.concessions
        self._free.forget(rows)
        self._guided.forget(rows)

    def _bring_up_to_date(self, turn: Turn, outlook: Outlook) -> None:
        old, self._outlook = self._outlook, outlook
        same_world = old is not None and outlook.world is old.world
        if not (old and same_world and outlook.policy is old.policy):
            self._guide = None
        if len(self._ledger) > self._room and self._planners:
            plans = [self._planner(row).plan for row in self._planners]
            self._ledger, self._guide = Ledger(), None
            self._renumber(self._planners, self._ledger.enter(plans))
            self._room = LEDGER_SIZE + 2 * len(self._ledger)
        stale = ~(same_world & self._ledger.foresaw(self._numbers_of(turn.rows), turn.states))
        reasonings = {}
        for row, state in zip(turn.rows[stale].tolist(), turn.states[stale], strict=True):
            if row in self._planners:
                reasonings[row] = self._planner(row).revise(state)
            else:
                self._planners[row] = Planner(self._course, int(self._seeds[row]), self._effort)
                reasonings[row] = self._planners[row].begin(state)
        self._reason(outlook, reasonings)

    def _reason(self, outlook: Outlook, reasonings: dict[int, Reasoning[None]]) -> None:
        """A plan that stays keeps its numbers, so that its next tree can use what the last one found."""
        before = {row: self._planners[row].plan for row in reasonings.keys() & self._numbers.keys()}
        serve(outlook, reasonings.values())
        if new := [row for row in reasonings if self._planners[row].plan is not before.get(row)]:
            self._renumber(new, self._ledger.enter([self._planners[row].plan for row in new]))

    def _search(self, turn: Turn, outlook: Outlook) -> Decision:
        """Where the plan is to follow the policy, the policy's own values are the better guide."""
        numbers = self._numbers_of(turn.rows)
        led = self._ledger.departs[numbers]
        if not led.any():
            return self._free.decide(turn._replace(seen=outlook[1:]))
        guide = self._guide = self._guide or Guided(outlook, self._ledger, self._guidance)
        roots = marked(turn.states[led], numbers[led])
        parts = [self._guided.decide(Turn(turn.rows[led], roots, turn.moves[led], (guide, guide)))]
        if not led.all():
            parts.append(
                self._free.decide(Turn(turn.rows[~led], turn.states[~led], turn.moves[~led], outlook[1:]))
            )
        order = (~led).argsort(kind="stable").argsort()
        return Decision(*(np.concatenate(column)[order] for column in zip(*parts, strict=True)))

    def _planner(self, row: int) -> Planner:
        planner = self._planners[row]
        planner.plan = planner.plan.after(
            len(planner.plan.actions) - self._ledger.moves_left[self._numbers[row]]
        )
        return planner

    def _numbers_of(self, rows: NDArray) -> NDArray:
        return np.fromiter(map(self._numbers.get, rows.tolist(), repeat(0)), int, len(rows))

    def _renumber(self, rows: Iterable[int], numbers: NDArray) -> None:
        self._numbers.update(zip(rows, numbers.tolist(), strict=True))


def _overrule(decision: Decision, actions: NDArray) -> None:
    rows = np.flatnonzero(decision.actions != actions)
    decision.actions[rows], decision.policies[rows] = actions[rows], 0
    decision.policies[rows, actions[rows]] = 1
