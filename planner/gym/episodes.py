"""A batch of episodes. In each, a learner flies the first aircraft, and the planner flies any others."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import cast

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.agent.fleet import Fleet, Paths
from planner.errors import InputError
from planner.flight import state as s
from planner.flight.cockpit import PilotedWorld
from planner.flight.dynamics import Motion
from planner.flight.gusts import drift_of
from planner.flight.neighbours import traffic_among
from planner.flight.separation import FAR_APART, apart
from planner.flight.signals import SEPARATION, T
from planner.flight.state import LONGEST_FLIGHT_S, Outcome
from planner.flight.task import FlightTask
from planner.gym.aircraft import Deck, GymAircraft, Pilots, obey
from planner.gym.spaces import actions_of, commands_of, observe
from planner.run.assembly import assemble
from planner.run.inputs import FlightInputs
from planner.settings import RunSettings

CLEARANCE, LOOK_AHEAD_S = 2.0, 30
"""An aircraft waits to begin until no other is headed within this many well-clear distances of its start, for
so long. On the ground that is the 3,000 ft that controllers keep between light aircraft on a runway."""

_PLACE, _TO_DO = slice(s.X, s.HEIGHT + 1), [s.PATTERN_TO_DO, s.OWN_TO_DO]


class Episodes:
    """The keywords mean what the flags of `planner run` do. Each row must `begin` before it is stepped."""

    def __init__(
        self,
        count: int,
        *,
        scenarios: str | Path = "random",
        aircraft: int = 1,
        rules: Paths = (),
        replace_rules: bool = False,
        zones: Paths = (),
        airport: str | Path | None = None,
        type: str | Path = "c172",
        wind: str | tuple[float, float] | None = None,
        gust: float = 0.0,
        sims: int = 50,
    ) -> None:
        shared: dict = {"rules": rules or (), "replace_rules": replace_rules, "zones": zones or ()}
        shared |= {"airport": airport, "type": type, "sims": sims}
        situation: dict = {"scenarios": scenarios, "aircraft": aircraft, "wind": wind, "gust": gust}
        inputs = FlightInputs(RunSettings(out=".", **situation, **shared))
        self._world: PilotedWorld = cast(FlightTask, assemble(inputs, inputs.starting_model()).task).world
        self._dynamics, self._gust = self._world.dynamics, gust
        self._inputs, self._pilots = inputs, Pilots(self._dynamics, partial(Fleet, **shared))
        self.states = np.zeros((count, self._world.rulebook.width + self._dynamics.width), np.float32)
        self._paths = np.zeros((count, LONGEST_FLIGHT_S + 1, 3), np.float32)
        self._gusts = np.zeros((count, LONGEST_FLIGHT_S + 1, 2), np.float32)
        self.learners: dict[int, GymAircraft] = {}
        """The learner's aircraft in each row."""
        self._to_come: dict[int, list[GymAircraft]] = {}
        """The aircraft that have yet to begin, in each row whose episode has traffic."""

    def __getstate__(self) -> bytes:
        """The planner holds closures, which `pickle` refuses and `deepcopy` leaves bound to the original."""
        return cloudpickle.dumps(vars(self))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(cloudpickle.loads(state))

    @property
    def ended(self) -> NDArray[np.bool_]:
        """Whether each flight has ended. Running out of time counts, since a learner observes the time."""
        return self.states[:, s.OUTCOME] != Outcome.FLYING

    def deck(self, rng: np.random.Generator) -> Deck:
        return Deck(self._inputs, self._world, rng)

    def begin(self, row: int, deck: Deck) -> None:
        """Put the next episode of `deck` in `row`."""
        learner, *others = (GymAircraft.at(start, self._gust) for start in deck.deal())
        self.states[row], self._gusts[row] = learner.state, learner.gusts
        self._paths[row, 0] = learner.state[_PLACE]
        self.learners[row], learner.company = learner, [learner]
        self._to_come.pop(row, None)
        if others:
            self._to_come[row] = others
            self._admit(row, second=0)

    def step(self, actions: ArrayLike, rows: NDArray) -> NDArray:
        """Fly `rows` for a second, and return their rewards. `actions` (count, 3) are for all rows."""
        states, actions = self.states[rows], self._checked(actions)[rows]
        kinds, now = self._pilots.kinds(states), states[:, s.ELAPSED].astype(int) + 1
        gusts = self._gusts[rows, now]
        motion = obey(states, commands_of(actions, kinds), kinds, gusts)
        self._note_landings(rows, now, motion)
        drift = drift_of(gusts[:, np.newaxis])
        attempt = self._world.measure(states, np.zeros(len(rows), int), motion, drift)
        for index, separation in self._fly_traffic(rows, now):
            attempt.signals[index, :, SEPARATION] = separation
        if self._world.rulebook.reads_traffic:
            traffic = list(map(self._traffic, rows.tolist(), attempt.signals))
            attempt = attempt._replace(traffic=np.array(traffic))
        self.states[rows] = after = self._world.judge(attempt).states
        for row in rows.tolist():
            self.learners[row].state = self.states[row]
        return self._rewards(states, after)

    def observe(self) -> NDArray[np.float32]:
        traffic = {row: self.learners[row].others for row in self._to_come}
        return observe(self.states, traffic)

    def margins(self, states: NDArray) -> dict[str, tuple[NDArray, NDArray]]:
        """For each rule: its robustness if the flights ended in `states`, and where it is in force."""
        count, margins = len(states), dict[str, tuple[NDArray, NDArray]]()
        standings = self._world.rulebook.standings(states, np.zeros(count), np.ones(count, bool))
        for names, rows, standing in standings:
            for name, own in zip(names, standing.margins.T, strict=True):
                values, in_force = margins.setdefault(name, (np.full(count, np.inf), np.zeros(count, bool)))
                values[rows], in_force[rows] = own, True
        return margins

    def baseline(self) -> NDArray[np.float32]:
        """(count, 3): what the planner would do in each learner's seat."""
        commands = self._pilots.commands(list(self.learners.values()))
        return actions_of(commands, self._pilots.kinds(self.states))

    def picture(self, row: int) -> NDArray[np.uint8]:
        from planner.gym.picture import draw  # Matplotlib takes a while to import

        path = self._paths[row, : int(self.states[row, s.ELAPSED]) + 1]
        return draw(self._world.airport, self.learners[row], path)

    def _checked(self, actions: ArrayLike) -> NDArray:
        actions = np.asarray(actions, float)
        if actions.shape != (len(self.states), 3):
            raise InputError(f"an action is 3 numbers, but {len(self.states)} had the shape {actions.shape}")
        if not np.isfinite(actions).all():
            raise InputError(f"an action must be finite, not {actions[~np.isfinite(actions).all(axis=1)][0]}")
        return actions

    def _note_landings(self, rows: NDArray, now: NDArray, motion: Motion) -> None:
        """Extend the learners' paths, and turn each outcome that was a proper landing into a success."""
        (positions, first, counts), outcomes, after = motion
        self._paths[rows, now] = positions[np.arange(len(rows)), first + counts - 1]
        for index in np.flatnonzero((outcomes == Outcome.GROUND) & (after[:, s.ARRIVING] > 0)):
            flown = rows[index], slice(now[index] + 1)
            winds = self._gusts[flown] + after[index, s.WIND_X : s.WIND_Y + 1]
            if self._dynamics.has_landed(after[index], self._paths[flown], winds):
                outcomes[index] = Outcome.REACHED

    def _fly_traffic(self, rows: NDArray, now: NDArray) -> Iterable[tuple[int, float]]:
        """Fly the other aircraft. Yields the place in `rows` of each learner with any, and its separation."""
        busy = [(index, row) for index, row in enumerate(rows.tolist()) if row in self._to_come]
        self._pilots.fly([each for _, row in busy for each in self.learners[row].company[1:]])
        for index, row in busy:
            self._admit(row, now[index])
            others = np.reshape([state[_PLACE] for state in self.learners[row].others], (-1, 3))
            yield index, apart(others - self._paths[row, now[index]]).min(initial=FAR_APART)

    def _traffic(self, row: int, signals: NDArray) -> NDArray:
        others = [each.track for each in self.learners[row].met]
        return traffic_among(signals, int(signals[0, T]), self.states[row], others, self._world.airport)

    def _admit(self, row: int, second: int) -> None:
        """Begin the aircraft that are due at this `second` of the learner's flight, if their way is clear."""
        learner, waiting = self.learners[row], self._to_come[row]
        t = learner.state[s.START_T] + second
        for each in [each for each in waiting if each.state[s.START_T] <= t]:
            # Those who are in the air from the first are where the scenario means them to be.
            is_given = second == 0 and not each.state[s.TAKES_OFF]
            if is_given or _is_clear(each.state, [other.state for other in learner.company]):
                each.state[s.START_T], each.company = t, learner.company
                learner.company.append(each)
                learner.met.append(each)
                waiting.remove(each)

    def _rewards(self, before: NDArray, after: NDArray) -> NDArray:
        """Obligations met, less rules broken; and at the end 1 for the goal, or else -1.

        A flight that misses its goal counts as breaking every rule. So all failures cost the same, and giving
        up, by circling or by flying away, is never cheaper than an attempt that goes wrong.
        """
        reached = after[:, s.OUTCOME] == Outcome.REACHED
        failed = (after[:, s.OUTCOME] != Outcome.FLYING) & ~reached
        lost = np.where(reached, after[:, s.UNMET], after[:, s.LOST])
        if failed.any():
            lost[failed] = sum(in_force for _, in_force in self.margins(after[failed]).values())
        broken = lost - before[:, s.LOST]
        # A broken rule owes nothing any more, which is no progress.
        progress = np.where(broken > 0, 0, (before[:, _TO_DO] - after[:, _TO_DO]).sum(axis=1))
        return progress.astype(float) - broken + reached - failed


def _is_clear(start: NDArray, flying: list[NDArray]) -> bool:
    """Whether all the states in `flying`, going straight on, keep their distance from the state `start`."""
    states = np.array(flying)
    heading = np.radians(states[:, s.HEADING])
    air = states[:, [s.SPEED]] * np.column_stack([np.cos(heading), np.sin(heading)])
    km_a_second = np.column_stack([air + states[:, s.WIND_X : s.WIND_Y + 1], states[:, s.CLIMB]]) / 1000
    places = states[:, _PLACE] + np.multiply.outer(np.arange(LOOK_AHEAD_S + 1), km_a_second)
    return bool(apart(places - start[_PLACE]).min() >= CLEARANCE)
