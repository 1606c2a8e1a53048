"""Decide a fleet's moves with the planner that runs use, a little at each call, so that no call is slow.

Every search is a loop that flies moves or asks the network. So work is counted there, not on the clock, and
the same observations give the same commands on a fast machine and on a slow one. A thread holds the place
of a decision that has paused. It runs only while its caller waits for it.
"""

import math
import weakref
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, fields, replace
from functools import partial
from threading import Condition, Thread
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from models.serving import ModelServer
from models.weights import Weights
from planner.agent.flight import Flight, FlightLog
from planner.agent.tracker import TAXIING_KM
from planner.flight import state as s
from planner.flight.cockpit import CourseWithMargins, PilotedWorld
from planner.flight.dynamics import NO_DRIFT, Motion
from planner.flight.legs import is_on_runway
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.separation import REMEMBERED_S
from planner.flight.traffic.foresight import Foresight
from planner.flight.traffic.lookout import Lookout
from planner.flight.traffic.sky import Sighting
from planner.search.episodes import Turn
from planner.task.planning import Plan, PlanningAgent
from planner.task.player import Player
from planner.task.setup import Setup

Result = TypeVar("Result")

ROWS_A_STEP = 32
"""A step costs about as much as this many more states in its batch."""


class Decider:
    """Works on one batch of decisions at a time. `ask` begins one, and `think` goes on with it."""

    def __init__(self, world: PilotedWorld, setup: Setup, weights: Weights) -> None:
        self._pacer, self._seconds, pilots = Pacer(), world.dynamics.seconds, world.dynamics
        parts = {each.name: getattr(pilots, each.name) for each in fields(PilotedDynamics)}
        world = replace(world, dynamics=_PacedDynamics(**parts, pacer=self._pacer))
        predict = partial(self._pacer.step, ModelServer(weights, gpu=False).predict)
        # Nothing says that a simulator's other aircraft will give way, so they count as recorded ones.
        self._lookout = Lookout(pilots, recorded=True)
        foresight = Foresight(world, Player(setup.policy, predict, setup.search), self._lookout)
        self._seeds: dict[int, int] = {}
        self._agent = PlanningAgent(
            CourseWithMargins(world), foresight, setup.search, cast(NDArray, self._seeds)
        )
        self._dropped: list[int] = []
        self._asked: tuple[list[FlightLog], Future[list[Plan]]] | None = None

    def admit(self, flight: Flight, log: FlightLog) -> None:
        self._seeds[log.row] = flight.mission.seed
        weakref.finalize(flight, self._dropped.append, log.row)

    def ask(self, logs: list[FlightLog]) -> None:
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
        pilots = self._lookout.pilots
        scene = self._lookout.see(_sighting(logs, states, pilots.runway_km), rows, states, pilots)
        turn = Turn(rows, states, states[:, s.ELAPSED].astype(int) // self._seconds, scene)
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
                log.follow(plan)

    def close(self) -> None:
        self._pacer.cancel()

    def _decide(self, turn: Turn) -> list[Plan]:
        """Each flight's plan, from the state in which its move began."""
        self._agent.decide(turn)
        return list(map(self._agent.plan, turn.rows.tolist()))

    def _forget_dropped(self) -> None:
        while self._dropped:
            row = self._dropped.pop()
            self._agent.forget(np.array([row]))
            self._agent.account(row)
            del self._seeds[row]


def _sighting(logs: list[FlightLog], states: NDArray, runway_km: float) -> Sighting:
    """The traffic that each flight saw when its move began. No flight is shown what another has seen."""
    skies, episodes = [log.tracker.pasts for log in logs], np.arange(len(logs))
    pasts, owners = np.concatenate(skies), episodes.repeat(list(map(len, skies)))
    # An aircraft that lands soon stops being tracked, so each flight remembers when the runway was used.
    on_runway = is_on_runway(pasts, runway_km) & (pasts[..., 2] <= TAXIING_KM)
    ago = np.full(len(logs), np.inf)
    np.minimum.at(ago, owners, np.where(on_runway, np.arange(REMEMBERED_S, -1, -1), np.inf).min(axis=1))
    for log, used in zip(logs, (states[:, s.START_T] + states[:, s.ELAPSED] - ago).tolist(), strict=True):
        log.runway_used = max(log.runway_used, used)
    last_used = np.array([log.runway_used for log in logs])
    return Sighting(np.full(len(pasts), -1), owners, pasts, episodes, last_used)


class Pacer:
    """Runs a function on a thread of its own, and pauses it whenever it has used the steps allowed."""

    def __init__(self) -> None:
        self._turn, self._steps, self._running, self._cancelled = Condition(), 0.0, False, False

    def __reduce__(self) -> tuple[type, tuple]:
        """A copy has no work under way."""
        return Pacer, ()

    def step(self, work: Callable[..., Result], batch: NDArray, *arguments: Any) -> Result:
        """Count a call of `work` on this `batch`, and make it once it is allowed."""
        self._steps -= 1 + len(batch) / ROWS_A_STEP
        if self._steps < 0:
            self._hand_over(running=False)
        if self._cancelled:
            raise CancelledError
        return work(batch, *arguments)

    def begin(self, work: Callable[[], Any]) -> Future:
        """The `work` goes on only within `allow`. It must be done before another begins."""
        result: Future = Future()
        Thread(target=self._do, args=(work, result), name="planner", daemon=True).start()
        return result

    def allow(self, steps: float) -> None:
        """Return when the work has taken this many more, or is done."""
        self._steps = steps
        self._hand_over(running=True)

    def cancel(self) -> None:
        """End the work for good."""
        with self._turn:
            self._cancelled, self._running, self._steps = True, True, math.inf
            self._turn.notify_all()

    def _hand_over(self, running: bool) -> None:
        with self._turn:
            self._running = running
            self._turn.notify_all()
            self._turn.wait_for(lambda: self._running != running)

    def _do(self, work: Callable[[], Any], result: Future) -> None:
        with self._turn:
            self._turn.wait_for(lambda: self._running)
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)
        with self._turn:
            self._running = False
            self._turn.notify_all()


@dataclass(frozen=True, eq=False, kw_only=True)
class _PacedDynamics(PilotedDynamics):
    pacer: Pacer

    def fly(self, states: NDArray, actions: NDArray, drift: NDArray = NO_DRIFT) -> Motion:
        return self.pacer.step(super().fly, states, actions, drift)
