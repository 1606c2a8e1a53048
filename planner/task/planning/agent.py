"""The agent that keeps a plan for each episode: the policy's own way, unless that leads into trouble."""

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import compress, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.search import Decision, Episode, SearchSettings, Watch
from planner.search.agent import Foresight
from planner.search.episodes import Turn
from planner.task.planning.concessions import Concession
from planner.task.planning.course import Course, Outlook
from planner.task.planning.plan import POLICY, Plan
from planner.task.planning.planner import TOLERATED, Planner, serve
from planner.task.planning.recorder import TreeRecorder

USUAL_SIMULATIONS = 50
"""The planner's effort is in proportion to the simulations, and is 1 at this many."""
LEAST_EFFORT, MOST_EFFORT = 0.25, 8.0


class Override(NamedTuple):
    """A decision in which the search did not take the policy's favourite action."""

    move: int
    favourite: int
    rule: str | None
    """The rule that it was for, if any."""


class Account(NamedTuple):
    """What the search did for one episode."""

    concessions: tuple[Concession, ...] = ()
    simulations: int = 0
    overrides: tuple[Override, ...] = ()


@dataclass(slots=True)
class _Progress:
    planner: Planner
    moves: int = 0
    """How many moves of the planner's plan have been made."""
    overrides: list[Override] = field(default_factory=list)
    renewed_at: float = 0
    """The move at which too little is left of the plan."""
    is_untroubled: bool = False
    """Whether the plan is the policy's own, and has no broken rule or risk that news could make worse."""

    def begin_plan(self) -> None:
        plan = self.planner.plan
        self.moves, self.renewed_at = 0, min(len(plan.actions), plan.horizon / 2)
        self.is_untroubled = not (plan.penalty or plan.risk > TOLERATED or plan.overrides_policy)


class PlanningAgent:
    """Follows each episode's plan, and has it revised when a state is not the one that was foreseen.

    So a state must show any news of the world. `seeds` are by row, and an episode may begin in any state.
    Each episode gets a `planner` of its own.
    """

    def __init__(
        self,
        course: Course,
        foresight: Foresight,
        settings: SearchSettings,
        seeds: NDArray,
        watch: Watch | None = None,
        planner: type[Planner] = Planner,
    ) -> None:
        self._course, self._foresight, self._seeds, self._watch = course, foresight, seeds, watch
        self._effort = min(max(settings.simulations / USUAL_SIMULATIONS, LEAST_EFFORT), MOST_EFFORT)
        self._planner = planner
        self._progress: dict[int, _Progress] = {}
        self._accounts: dict[int, Account] = {}
        self._actions = 0

    def plan(self, row: int) -> Plan:
        """What an episode means to do, from the action that was last decided on."""
        progress = self._progress[row]
        return progress.planner.plan.after(progress.moves - 1)

    def pass_over(self, row: int, moves: int) -> None:
        """An episode has made this many moves of its plan without asking."""
        self._progress[row].moves += max(moves, 0)

    def fork(self, row: int, twin: int) -> None:
        """From now on the episode `twin` goes on as if it had made all the decisions of `row`."""
        if row in self._progress:
            self._progress[twin] = deepcopy(self._progress[row], {id(self._course): self._course})

    def decide(self, turn: Turn) -> Decision:
        outdated = self._outdated(turn)
        outlook = Outlook(self._course, *self._foresight(outdated))
        recorder = TreeRecorder(outlook) if self._watch else None
        self._plan_again(outdated, outlook._replace(world=recorder) if recorder else outlook)

        under_way = [self._progress[row] for row in turn.rows.tolist()]
        actions, orders, changed = np.empty(len(under_way), int), [], []
        for index, progress in enumerate(under_way):
            plan, move = progress.planner.plan, progress.moves
            actions[index], progress.moves = plan.actions[move], move + 1
            orders.append(progress.planner.order(move))
            if plan.script[move] != POLICY:
                changed.append(index)
        if changed or not self._actions:
            logits = outlook.preferences(turn.states[changed or [0]])
            self._actions = logits.shape[1]
            for index, favourite in zip(changed, logits.argmax(axis=1).tolist(), strict=False):
                if favourite != actions[index]:
                    override = Override(int(turn.moves[index]), favourite, under_way[index].planner.cause)
                    under_way[index].overrides.append(override)
        if recorder and self._watch:
            for row, move in zip(turn.rows.tolist(), turn.moves.tolist(), strict=True):
                self._watch(recorder.tree(row, move, self.plan(row)))
        policies = (actions[:, np.newaxis] == np.arange(self._actions)).astype(np.float32)
        return Decision(np.array(orders), policies, np.zeros(len(actions)))

    def foresee(self, turn: Turn) -> list[Episode]:
        """The episodes that begin with this `turn`, if all goes as foreseen. Each is then its first plan."""
        outlook, episodes = Outlook(self._course, *self._foresight(turn)), []
        one_hot = np.eye(outlook.preferences(turn.states[:1]).shape[1], dtype=np.float32)
        self._plan_again(turn, outlook)
        for progress in map(self._progress.__getitem__, turn.rows.tolist()):
            plan, cause = progress.planner.plan, progress.planner.cause
            if changed := np.flatnonzero(plan.script != POLICY).tolist():
                favourites = outlook.preferences(plan.states[changed]).argmax(axis=1).tolist()
                progress.overrides = list(map(Override, changed, favourites, repeat(cause)))
            policies, values = one_hot[plan.actions], np.zeros_like(plan.rewards)
            episodes.append(
                Episode(plan.states, plan.actions, plan.rewards, plan.discounts, policies, values)
            )
        self.forget(turn.rows)
        return episodes

    def forget(self, rows: NDArray) -> None:
        for row in rows.tolist():
            if progress := self._progress.pop(row, None):
                planner = progress.planner
                self._accounts[row] = Account(
                    planner.concessions, planner.simulations, (*progress.overrides,)
                )

    def account(self, row: int) -> Account:
        """What the search did for an episode that has ended. Asking for it also forgets it."""
        return self._accounts.pop(row, Account())

    def _outdated(self, turn: Turn) -> Turn:
        """The episodes that have no plan, are running out of it, or have news that may spoil it."""
        holds, under_way = np.zeros(len(turn.rows), bool), map(self._progress.get, turn.rows.tolist())
        planning = {
            index: each for index, each in enumerate(under_way) if each and each.moves < each.renewed_at
        }
        if planning:
            indices, states = np.array(list(planning)), turn.states[list(planning)]
            planned = np.array([each.planner.plan.states[each.moves] for each in planning.values()])
            holds[indices] = foreseen = _same_bits(planned, states)
            quiet = ~foreseen & [each.is_untroubled for each in planning.values()]
            if quiet.any():
                quiet &= self._course.is_quiet(planned, states)
            if quiet.any():
                # The policy has seen the news too, and must still choose what was planned.
                actions = [
                    each.planner.plan.actions[each.moves] for each in compress(planning.values(), quiet)
                ]
                outlook = Outlook(self._course, *self._foresight(turn._replace(seen=None)))
                holds[indices[quiet]] = outlook.preferences(states[quiet]).argmax(axis=1) == actions
        return Turn(turn.rows[~holds], turn.states[~holds], turn.moves[~holds], turn.seen)

    def _plan_again(self, turn: Turn, outlook: Outlook) -> None:
        reasonings = []
        for row, state in zip(turn.rows.tolist(), turn.states, strict=True):
            if progress := self._progress.get(row):
                plan = progress.planner.plan
                progress.planner.plan = plan.after(min(progress.moves, len(plan.actions)))
                reasonings.append(progress.planner.revise(state))
            else:
                planner = self._planner(self._course, int(self._seeds[row]), self._effort)
                self._progress[row] = _Progress(planner)
                reasonings.append(planner.begin(state))
        serve(outlook, reasonings)
        for row in turn.rows.tolist():
            self._progress[row].begin_plan()


def _same_bits(states: NDArray, others: NDArray) -> NDArray[np.bool_]:
    """(batch,): which rows of two batches of states are equal, with NaN equal to itself."""
    return (states.view(np.uint8) == others.view(np.uint8)).all(axis=1)
