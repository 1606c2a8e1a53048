"""See and avoid: an agent plans each flight as if alone, and is overruled where that would do harm."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.traffic import tactics
from planner.flight.traffic.choosing import Choices
from planner.flight.traffic.manners import ALARMING, RUNWAY_KM, RUNWAY_S, SPARE_S, TOLERATED, WORSE
from planner.flight.traffic.picture import Picture
from planner.flight.traffic.prospects import Paths
from planner.flight.traffic.routes import Routes
from planner.flight.traffic.watcher import Watcher
from planner.flight.world import FlightWorld
from planner.search import Decision, Evaluate
from planner.search.episodes import WAIT, Turn
from planner.task.planning.intending import Intending
from planner.task.planning.plan import POLICY


class _Way(NamedTuple):
    """What a flight that is giving way means to do, and what it has put up with."""

    script: NDArray
    harm: float = 0.0
    faults: float = 0.0


class SeeAndAvoid:
    """Its turns have `seen` a `Sighting`. `recorded` and `day` are as for a `Watcher`."""

    def __init__(
        self,
        agent: Intending,
        world: FlightWorld,
        policy: Evaluate,
        recorded: bool = False,
        day: bool = False,
        overruled: set[int] | None = None,
    ) -> None:
        """`overruled` gathers the rows that have not flown just as they would alone."""
        self._agent, self._world, self._policy = agent, world, policy
        self._watcher, self._routes = Watcher(world, policy, recorded, day), Routes(world, policy)
        self._kept: dict[int, _Way] = {}
        self.intentions: dict[int, NDArray] = {}
        """By row, the scripts of the flights that gave way at the last turn."""
        self._overruled = set() if overruled is None else overruled

    def decide(self, turn: Turn) -> Decision:
        self.intentions = {}
        if turn.seen is None:
            for row in turn.rows.tolist():
                self._kept.pop(row, None)
            return self._agent.decide(turn)
        picture = Picture(self._watcher, turn)
        choices = Choices(self._world, self._policy, picture, turn.states)
        going = ~self._must_wait(turn, picture, choices)
        giving_way = np.array([row in self._kept for row in turn.rows.tolist()])
        # Without rules of the user's to plan for, an agent has nothing to add while its flight gives way.
        asked = np.flatnonzero(going if self._world.rulebook.own else going & ~giving_way)
        actions, values = np.full(len(turn.rows), WAIT), np.zeros(len(turn.rows))
        policies = np.zeros((len(turn.rows), len(self._world.dynamics)))
        plans = np.full((len(turn.rows), self._world.max_moves), POLICY, np.int16)
        if len(asked):
            actions[asked], policies[asked], values[asked] = self._agent.decide(_part_of(turn, asked))
        if len(seats := asked[(picture.in_company | giving_way)[asked]]):
            plans[seats] = self._plans(turn.rows[seats], actions[seats])
        if len(seats := np.flatnonzero(going & picture.in_company & ~giving_way)):
            routes = self._routes.of(turn.rows[seats].tolist(), turn.states[seats], plans[seats])
            giving_way[seats] = picture.harm(seats, routes) > TOLERATED
        if len(seats := np.flatnonzero(giving_way)):
            self._give_way(turn.rows[seats].tolist(), seats, plans[seats], choices)
            self._overruled.update(turn.rows[giving_way & (actions != choices.actions)].tolist())
            actions[seats] = choices.actions[seats]
            self.intentions = dict(zip(turn.rows[seats].tolist(), choices.scripts[seats], strict=True))
        return Decision(actions, policies, values)

    def forget(self, rows: NDArray) -> None:
        self._agent.forget(rows)
        self._watcher.forget(rows.tolist())
        self._routes.forget(rows.tolist())
        for row in rows.tolist():
            self._kept.pop(row, None)

    def _must_wait(self, turn: Turn, picture: Picture, choices: Choices) -> NDArray[np.bool_]:
        """Those that have not begun stand in two lines: for the runway, and outside. The first may go."""
        waits = ~np.isin(turn.rows, turn.seen.tracks)
        rolls, lands = (turn.states[:, column] > 0 for column in (s.TAKES_OFF, s.ARRIVING))
        firsts = np.flatnonzero(waits)[np.unique((2 * turn.seen.own_episodes + rolls)[waits], True)[1]]
        busy = (rolls & (picture.runway_idle < RUNWAY_S)) | (lands & picture.backed_up)
        if len(seats := firsts[~busy[firsts]]):
            usual = choices.fly(seats, np.full((len(seats), self._world.max_moves), POLICY, np.int16)).paths
            # Nobody will make room for a take-off among recorded aircraft, and it cannot dodge them itself.
            tolerated = 0 if self._watcher.recorded else TOLERATED
            too_tight = picture.next_landing[seats] < _runway_needed(usual) + 2 * SPARE_S
            waits[seats] = (rolls[seats] & too_tight) | (picture.harm(seats, usual) > tolerated)
        return waits

    def _give_way(self, rows: list[int], seats: NDArray, plans: NDArray, choices: Choices) -> None:
        """Keep to the way that was chosen, or an easier one, while it is not much worse than it was."""
        earlier = [self._kept.pop(row, _Way(plan)) for row, plan in zip(rows, plans, strict=True)]
        scripts, harms, faults = map(np.array, zip(*earlier, strict=True))
        choices.consider(seats, np.concatenate([plans[:, np.newaxis], tactics.easings(scripts)], axis=1))

        def are_spoilt(by: float) -> NDArray[np.bool_]:
            return (choices.harms[seats] > WORSE * harms + by) | (choices.faults[seats] > faults)

        spoilt = are_spoilt(TOLERATED)
        choices.try_edits(seats[spoilt], plans[spoilt], tactics.courtesies)
        for tactic in (tactics.evasions, tactics.courtesies):
            worried = seats[are_spoilt(ALARMING)]
            choices.try_edits(worried, choices.scripts[worried], tactic)
        harms = np.where(spoilt, choices.harms[seats], np.minimum(harms, choices.harms[seats]))

        rests = np.pad(choices.scripts[seats, 1:], ((0, 0), (0, 1)), constant_values=POLICY)
        for index in np.flatnonzero((choices.scripts[seats] != plans).any(axis=1) | (harms > TOLERATED)):
            self._kept[rows[index]] = _Way(rests[index], harms[index], choices.faults[seats[index]])

    def _plans(self, rows: NDArray, actions: NDArray) -> NDArray:
        """Scripts (batch, M) of what the agent means to do, from its `actions` on."""
        habit = self._world.dynamics.repertoire.habit
        later = self._agent.intentions(rows, self._world.max_moves - 1)
        scripts = np.column_stack([actions, later.scripts if habit is None else later.actions])
        return np.where(scripts == habit, POLICY, scripts)


def _runway_needed(take_offs: Paths) -> NDArray:
    """(batch,): the seconds until another aircraft may land behind each."""
    x = take_offs.positions[:, : 4 * RUNWAY_S, 0]
    flown = np.arange(x.shape[1]) <= take_offs.seconds[:, np.newaxis]
    x = np.where(flown, x, np.inf)
    return np.maximum((np.abs(x - x[:, :1]) < RUNWAY_KM).argmin(axis=1), RUNWAY_S)


def _part_of(turn: Turn, seats: NDArray) -> Turn:
    seen = turn.seen._replace(own_episodes=turn.seen.own_episodes[seats])
    return Turn(turn.rows[seats], turn.states[seats], turn.moves[seats], seen)
