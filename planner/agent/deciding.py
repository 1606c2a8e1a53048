"""Put a fleet's questions to the agent that runs use."""

from __future__ import annotations

import math
import weakref
from concurrent.futures import Future
from functools import partial
from typing import cast

import numpy as np
from numpy.typing import NDArray

from models.serving import ModelServer
from models.weights import Weights
from planner.agent.flight import Flight
from planner.agent.log import Log
from planner.agent.pacing import Pacer, paced
from planner.flight import state as s
from planner.flight.cockpit import PrudentCourse
from planner.flight.separation import REMEMBERED_S, Track
from planner.flight.traffic.avoidance import SeeAndAvoid
from planner.flight.traffic.foresight import AirspaceForesight
from planner.flight.traffic.prospects import spelt_out
from planner.flight.traffic.sky import Sighting
from planner.flight.world import FlightWorld
from planner.search.episodes import Turn
from planner.task.planning import PlanningAgent
from planner.task.planning.course import Outlook
from planner.task.planning.plan import Plan, Rehearsal, rehearse
from planner.task.player import Player
from planner.task.setup import Setup


class Decider:
    """Works on one batch of decisions at a time."""

    def __init__(self, world: FlightWorld, setup: Setup, weights: Weights) -> None:
        self._pacer, self._seconds = Pacer(), world.dynamics.seconds
        world = paced(world, self._pacer)
        predict = partial(self._pacer.step, ModelServer(weights, gpu=False).predict)
        player = Player(setup.policy, predict, setup.search, guidance=setup.guidance)
        foresight, course = AirspaceForesight(world, player, gust=0.0), PrudentCourse(world)
        self._seeds: dict[int, int] = {}
        self._agent = cast(PlanningAgent, player.agent(course, foresight, cast(NDArray, self._seeds)))
        self._outlook = Outlook(course, world, player.evaluator(world))
        self._repertoire = world.dynamics.repertoire
        # Nothing says that a simulator's other aircraft will give way, so they count as recorded ones.
        self._avoiding = SeeAndAvoid(self._agent, world, self._outlook.policy, recorded=True)
        self._dropped: list[int] = []
        self._asked: tuple[list[Log], Future[list[Plan]]] | None = None

    def admit(self, flight: Flight, log: Log) -> None:
        self._seeds[log.row] = flight.brief.seed
        weakref.finalize(flight, self._dropped.append, log.row)

    def ask(self, logs: list[Log]) -> None:
        """Begin to decide the moves that these flights have begun."""
        if not logs:
            return
        self.think(math.inf)
        self._forget_dropped()
        logs = sorted(logs, key=lambda log: log.row)
        states, rows = np.array([log.cockpit.before for log in logs]), np.array([log.row for log in logs])
        for log, state in zip(logs, states, strict=True):
            if log.cockpit.seconds:
                self._agent.pass_over(log.row, log.moves_since_plan(state) - 1)
        turn = Turn(rows, states, states[:, s.ELAPSED].astype(int) // self._seconds, _sighting(logs))
        self._asked = logs, self._pacer.begin(partial(self._decide, turn))

    def think(self, steps: float) -> None:
        """Go on for this many steps of search. If that settles the moves, their cockpits are told."""
        if not self._asked or not steps:
            return
        logs, plans = self._asked
        self._pacer.allow(steps)
        if plans.done():
            self._asked = None
            for log, plan in zip(logs, plans.result(), strict=True):
                log.plan = plan
                log.cockpit.switch(int(plan.actions[0]))

    def close(self) -> None:
        self._pacer.cancel()

    def _decide(self, turn: Turn) -> list[Plan]:
        """Each from the state in which its move began."""
        actions, plans = self._avoiding.decide(turn).actions, []
        for row, state, action in zip(turn.rows.tolist(), turn.states, actions, strict=True):
            if (script := self._avoiding.intentions.get(row)) is not None:
                script = spelt_out(script, cast(int, self._repertoire.habit), self._repertoire.slowed)
                plans += rehearse(self._outlook, [Rehearsal(state, script)])
            else:
                rest = self._agent.plan(row)
                states = np.vstack([state, rest.states])
                plans.append(rest._replace(states=states, actions=np.append(action, rest.actions)))
        return plans

    def _forget_dropped(self) -> None:
        while self._dropped:
            row = self._dropped.pop()
            self._avoiding.forget(np.array([row]))
            self._agent.take_concessions(row)
            del self._seeds[row]


def _sighting(logs: list[Log]) -> Sighting | None:
    """As they were when their moves began. Each flight has a sky of its own, and is the first in it."""
    if not any(len(log.tracker.pasts) for log in logs):
        return None
    skies = []
    for log in logs:
        now = log.cockpit.seconds
        own = Track(0, log.cockpit.path).during(now - REMEMBERED_S, now + 1)
        skies.append(np.concatenate([own[np.newaxis], log.tracker.pasts]))
    sizes = np.array([len(sky) for sky in skies])
    tracks = np.full(sizes.sum(), -1)
    tracks[sizes.cumsum() - sizes] = [log.row for log in logs]
    episodes = np.arange(len(logs))
    return Sighting(tracks, episodes.repeat(sizes), np.concatenate(skies), episodes)
