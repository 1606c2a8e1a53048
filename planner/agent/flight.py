"""One flight in a simulator's loop: what its caller may ask of it, and what its fleet keeps of it."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.agent.observations import Clock, Sample
from planner.agent.tracker import Tracker
from planner.errors import InputError, did_you_mean
from planner.flight import state as s
from planner.flight.airport import GOALS, RING_KM, RUNWAYS, sector_of
from planner.flight.cockpit import Cockpit, Command, PilotedWorld, Reading, starts_with_margins
from planner.flight.course import FlightCourse
from planner.flight.rulebook import explain
from planner.flight.scenario_file import LIMITS, ON_THE_GROUND_KM
from planner.flight.scenarios import scenario_table
from planner.flight.state import Outcome
from planner.flight.world import FlightWorld
from planner.settings import RunSettings
from planner.task.planning import Plan

LONGEST_CLOCK_S = 10**6
"""A later `t` is a date, which a state's 32 bits cannot count on from. The rules' `t` then starts at 0."""
STANDING = 2.0
"""In m/s over the ground. An aircraft that is faster has begun its roll."""


class Mission(NamedTuple):
    goal: str
    seed: int
    type: str | None


class FlightLog:
    """What a fleet keeps of a flight that has begun. `row` is the flight's number in the fleet."""

    plan: Plan
    """The plan that was made at the last decision."""

    def __init__(
        self, world: PilotedWorld, mission: Mission, first: Sample, row: int, patience_s: int
    ) -> None:
        self._world, self._mission, self._move_s = world, mission, world.dynamics.seconds
        self.row, self.clock, self.tracker = row, Clock(first), Tracker()
        self._latest_start = first.t + patience_s
        self.runway_used, self.is_waiting = -math.inf, False
        self.begin(first)
        self.command = Command(first.reading.speed, 0.0, 0.0)

    def begin(self, first: Sample) -> None:
        """Take this for the start of the flight. One that waited begins again."""
        world, mission, own = self._world, self._mission, first.reading
        [start] = starts_with_margins(
            world, _scenario(mission.goal, first).assign(seed=mission.seed, type=mission.type)
        )
        if _stands_still(own):
            start[s.LATEST_START] = start[s.START_T] + self._latest_start - first.t
        self.cockpit, self.began = Cockpit(world, start, own), first.t

    def has_waited(self, now: Sample) -> bool:
        """Whether a flight that waits to take off must decide again."""
        return now.t >= self.began + self._move_s or not _stands_still(now.reading)

    def follow(self, plan: Plan) -> None:
        self.plan, self.is_waiting = plan, plan.actions[0] == self._world.wait
        if not self.is_waiting:
            self.cockpit.switch(int(plan.actions[0]))

    def moves_since_plan(self, state: NDArray) -> int:
        return int(state[s.ELAPSED] - self.plan.states[0, s.ELAPSED]) // self._move_s

    def planned_action(self, state: NDArray) -> int:
        """The action for the move that begins in `state`. Past the plan's end, all is left to the pilot."""
        move = self.moves_since_plan(state)
        return int(self.plan.actions[move]) if move < len(self.plan.actions) else 0


def _stands_still(own: Reading) -> bool:
    heading = math.radians(own.heading)
    # An airspeed indicator never reads below 0, so in a tailwind only the airspeed tells.
    tailwind = own.wind_x * math.cos(heading) + own.wind_y * math.sin(heading)
    return own.height <= ON_THE_GROUND_KM and own.speed + min(tailwind, 0) < STANDING


def _scenario(goal: str, first: Sample) -> pd.DataFrame:
    own = first.reading
    if math.hypot(own.x, own.y) >= RING_KM:
        raise InputError(f"the flight starts at ({own.x:g}, {own.y:g}), outside the {RING_KM:g} km ring")
    if own.height > (highest := LIMITS["height"][1]):
        raise InputError(f"the flight starts at a height of {own.height:g}, which is over {highest} km")
    takes_off = goal not in RUNWAYS or own.height <= ON_THE_GROUND_KM
    start = RUNWAYS[math.cos(math.radians(own.heading)) < 0] if takes_off else sector_of(own.x, own.y)
    if takes_off and goal in RUNWAYS and start != goal:
        raise InputError(f"a circuit keeps its runway, but the heading {own.heading:g} is that of {start}")
    columns = {name: value for name, value in own._asdict().items() if name not in ("bank", "climb")}
    t = round(first.t) if abs(first.t) <= LONGEST_CLOCK_S else 0
    return scenario_table([str(start)], [goal], t=t, **columns)


class RuleStatus(NamedTuple):
    robustness: float
    """The robustness of the path so far, as if the flight ended now."""
    broken: bool
    """Nothing that follows can keep it."""
    planned: bool
    """The present plan keeps it."""


class Flight:
    """What a caller may know of a flight. Its `Fleet` flies it."""

    def __init__(self, world: FlightWorld, goal: str, seed: int, type: str | None = None) -> None:
        if str(goal).upper() not in GOALS:
            raise InputError(f"there is no goal {goal!r}; {did_you_mean(str(goal), GOALS)}")
        seed = RunSettings(out=".", seed=seed).seed  # checked as a run's is
        self.mission = Mission(goal.upper(), seed, type)
        self.world = world
        self.log: FlightLog | None = None

    @property
    def outcome(self) -> str:
        """`flying`, and at last `reached`, `ground`, `left` or `timeout`."""
        return (self.log.cockpit.outcome if self.log else Outcome.FLYING).name.lower()

    @property
    def done(self) -> bool:
        return self.outcome != "flying"

    @property
    def rules(self) -> dict[str, RuleStatus]:
        """Each rule in force, by name. There are none before the first observation."""
        if not (log := self.log):
            return {}
        world, cockpit, course = self.world, log.cockpit, FlightCourse(self.world)
        now = cockpit.state()[np.newaxis]
        names = [rule.name for rule in course.rules]
        lost = dict(zip(names, course.stand(now, np.zeros(1)).margins[0] < 0, strict=True))
        given_up = lost if self.done else dict(zip(names, log.plan.broken, strict=True))
        rules = world.rulebook.in_force(cockpit.start, with_traffic=True)
        return {
            name: RuleStatus(verdict.robustness, bool(lost[name]), not (lost[name] or given_up[name]))
            for name, verdict in explain(rules, world.rulebook.with_zones(cockpit.signals())).items()
        }

    @property
    def plan(self) -> pd.DataFrame:
        """`t`, `x`, `y` and `height` at each second from now to the end. It is empty outside the flight."""
        path: NDArray = np.empty((0, 3))
        first = now = 0.0
        if (log := self.log) and not self.done:
            path = self.world.paths([log.plan])[0]
            waits = int((log.plan.actions == self.world.wait).sum()) * self.world.dynamics.seconds
            first = log.began + waits + float(log.plan.states[0, s.ELAPSED])
            now = log.began + log.cockpit.seconds
        table = pd.DataFrame(path, columns=["x", "y", "height"])
        table.insert(0, "t", first + np.arange(len(path)))
        return table[table["t"] >= now].reset_index(drop=True)
