"""The aircraft of Gymnasium's episodes: where they start, how they obey a command, and who gives it."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.agent import Fleet, Flight
from planner.flight import state as s
from planner.flight.cockpit import reading_of
from planner.flight.dynamics import Motion, advance, lay_past, outcome_at
from planner.flight.gusts import draw_gusts
from planner.flight.piloted import columns as c
from planner.flight.piloted.aircraft import follow, roll
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.primitives import GRAVITY
from planner.flight.separation import Track
from planner.flight.state import LONGEST_FLIGHT_S
from planner.flight.world import FlightWorld
from planner.run.inputs import FlightInputs
from planner.task.scenarios import first_rows

LIFT_OFF_CLIMB = 1.0
"""The least climb, in m/s, of an aircraft that has ended its take-off roll and is still on the ground."""


class Start(NamedTuple):
    """How one aircraft of a scenario begins."""

    state: NDArray
    goal: str
    seed: int


class Deck:
    """An endless supply of episodes, whose order `rng` decides."""

    def __init__(self, inputs: FlightInputs, world: FlightWorld, rng: np.random.Generator) -> None:
        self._inputs, self._world, self.rng = inputs, world, rng
        self._left: list[list[Start]] = []

    def deal(self) -> list[Start]:
        """Return the aircraft of the next episode, the earliest first."""
        self._left = self._left or self._shuffled()
        return self._left.pop()

    def _shuffled(self) -> list[list[Start]]:
        scenarios = next(self._inputs.blocks(iteration=int(self.rng.integers(2**63))))
        scenarios = scenarios.sort_values(["episode", "t"], kind="stable")
        states = self._world.starts(scenarios)
        starts = list(map(Start, states, scenarios["goal"], scenarios["seed"].tolist()))
        episodes = [starts[first:end] for first, end in pairwise(first_rows(scenarios))]
        return [episodes[index] for index in self.rng.permutation(len(episodes))]


@dataclass(eq=False)
class GymAircraft:
    """One aircraft of an episode: the learner's, or one that the planner flies."""

    start: Start
    state: NDArray
    gusts: NDArray
    """(LONGEST_FLIGHT_S + 1, 2): the gust that it meets at each second, in m/s."""
    flight: Flight | None = None
    """Its flight in the planner's fleet. It is None until the planner is first asked about it."""
    company: list[GymAircraft] = field(default_factory=list)
    """All the aircraft that are flying in its episode, itself included."""
    path: list[NDArray] = field(default_factory=list)
    """Where the planner has flown it, from its first second on."""
    met: list[GymAircraft] = field(default_factory=list)
    """Every aircraft that has joined a learner's company, even if it has landed since."""

    @classmethod
    def at(cls, start: Start, gust: float) -> GymAircraft:
        seconds = LONGEST_FLIGHT_S + 1
        gusts = draw_gusts(start.seed, seconds, gust) if gust else np.zeros((seconds, 2), np.float32)
        return cls(start, start.state.copy(), gusts)

    @property
    def track(self) -> Track:
        return Track(int(self.state[s.START_T]) + 1, np.array(self.path, np.float32).reshape(-1, 3))

    @property
    def others(self) -> list[NDArray]:
        return [each.state for each in self.company if each is not self]


class Pilots:
    """The planner as the pilot of some aircraft. Its fleet is made when it is first needed."""

    def __init__(self, dynamics: PilotedDynamics, make_fleet: Callable[[], Fleet]) -> None:
        self._dynamics, self._make_fleet = dynamics, make_fleet

    def kinds(self, states: NDArray) -> NDArray:
        """The row of each state's type in the table of types."""
        return self._dynamics.kinds[states[:, c.TYPE].astype(int)]

    def commands(self, aircraft: list[GymAircraft]) -> NDArray:
        """The airspeed, bank and climb (count, 3) that the planner commands for each aircraft."""
        for each in aircraft:
            (name,) = self._dynamics.type_names(each.state[np.newaxis])
            each.flight = each.flight or self._fleet.add(each.start.goal, each.start.seed, name)
        owns = [observation_of(each.state) for each in aircraft]
        traffic = [list(map(observation_of, each.others)) for each in aircraft]
        return np.array(self._fleet.act([each.flight for each in aircraft if each.flight], owns, traffic))

    def fly(self, aircraft: list[GymAircraft]) -> None:
        """Fly these aircraft for a second. Those whose flights end leave their company."""
        if not aircraft:
            return
        states = np.array([each.state for each in aircraft])
        gusts = np.array([each.gusts[int(each.state[s.ELAPSED]) + 1] for each in aircraft])
        stretch, outcomes, after = obey(states, self.commands(aircraft), self.kinds(states), gusts)
        advance(after, *stretch)
        for each, state, outcome in zip(aircraft, after, outcomes, strict=True):
            each.state = state
            each.path.append(state[s.X : s.HEIGHT + 1].copy())
            if outcome:
                each.company.remove(each)

    @cached_property
    def _fleet(self) -> Fleet:
        # Nobody waits for a call here, so each decision is made whole. Then a flight does not depend on how
        # many share its fleet, and no work is under way between calls, when the environment may be copied.
        fleet = self._make_fleet()
        fleet.steps_a_call, fleet.patience_s = math.inf, 0  # an episode says itself when each aircraft begins
        return fleet


def obey(states: NDArray, commands: NDArray, kinds: NDArray, gusts: NDArray) -> Motion:
    """Fly the built-in aircraft for a second without its pilot, by `commands` (batch, 3) in `gusts`.

    The caller decides whether meeting the ground was a landing.
    """
    (positions, first, counts), outcomes, after = motion = Motion.blank(states, seconds=1)
    after[:, s.GUST_X : s.GUST_Y + 1] = gusts
    _obey(after, commands, kinds, positions, first, counts, outcomes)
    return motion


def observation_of(state: NDArray) -> dict[str, float]:
    """A state as the `own` mapping that an `Agent` takes."""
    return {"t": float(state[s.START_T] + state[s.ELAPSED]), **reading_of(state)._asdict()}


@compiled
def _obey(
    states: NDArray,
    commands: NDArray,
    kinds: NDArray,
    positions: NDArray,
    first: NDArray,
    counts: NDArray,
    outcomes: NDArray,
) -> None:
    for row in range(len(states)):
        state, path = states[row], positions[row]
        now, first[row] = lay_past(state, path)
        airborne = state[s.HEIGHT] > 0
        if state[c.LEG] == c.Leg.ROLL.value:
            roll(state, kinds[row])
        else:
            turn = math.degrees(GRAVITY * math.tan(math.radians(commands[row, 1])) / state[s.SPEED])
            climb = commands[row, 2] if airborne else max(commands[row, 2], LIFT_OFF_CLIMB)
            follow(state, commands[row, 0], turn * state[s.SIDE], climb)
        for axis in range(3):
            path[now + 1, axis], state[s.X + axis] = state[s.X + axis], path[now, axis]
        outcomes[row] = outcome_at(path[now + 1], airborne, state[s.ELAPSED] + 1)
        counts[row] = now + 2 - first[row]
