"""The planner in a simulator's loop: a `Fleet` of flights that decide together, and an `Agent` for one."""

import math
import weakref
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, cast

from planner.agent.deciding import Decider
from planner.agent.flight import Flight, FlightLog
from planner.agent.observations import Observation, others_seen, own_sample
from planner.errors import InputError, did_you_mean
from planner.flight import state as s
from planner.flight.airport import Airport
from planner.flight.cockpit import Command, Reading, attempt_of, world_with_margins
from planner.flight.state import LONGEST_FLIGHT_S
from planner.flight.task import FlightTask
from planner.flight.traffic.airspace import PATIENCE_S
from planner.policies.model import load_model
from planner.run.assembly import assemble
from planner.run.inputs import FlightInputs
from planner.settings import RunSettings

Paths = Sequence[str | Path] | str | Path | None
Traffic = Sequence[Iterable[Observation] | None]


class Fleet:
    """Flights that share their rules and model. The arguments mean what the flags of `planner run` do."""

    steps_a_call: float = 50
    """The steps of search that one call may take for each of its flights. That is about 20 ms."""
    patience_s: int = PATIENCE_S
    """How long a take-off may wait for traffic."""

    def __init__(
        self,
        rules: Paths = (),
        airport: Airport | str | Path | None = None,
        type: str | Path = "c172",
        *,
        zones: Paths = (),
        replace_rules: bool = False,
        model: str | Path | None = None,
        sims: int = 50,
    ) -> None:
        known, file = (airport, None) if isinstance(airport, Airport) else (None, airport)
        settings = RunSettings(
            out=".",
            rules=cast(Sequence, rules or ()),
            airport=file,
            type=type,
            zones=cast(Sequence, zones or ()),
            replace_rules=replace_rules,
            model=model,
            sims=sims,
        )
        if not sims:
            raise InputError("an agent needs at least 1 of sims, to make a plan")
        pilot = load_model(model)
        setup = assemble(FlightInputs(settings, known), pilot)
        self.world = world_with_margins(cast(FlightTask, setup.task).world)
        self._decider, self._rows = Decider(self.world, setup, pilot.weights), count()
        weakref.finalize(self, self._decider.close).atexit = False

    def add(self, goal: str, seed: int = 0, type: str | None = None) -> Flight:
        """A new flight to `goal`, a runway end or a sector, by default in the fleet's `type`.

        The `seed` draws its pilot's style.
        """
        if type is not None:
            choice = self.world.dynamics.choice
            if type not in choice.names:
                raise InputError(f"there is no type {type!r}; {did_you_mean(str(type), choice.names)}")
            choice.types[choice.names.index(type)].check_fits(self.world.airport)
        return Flight(self.world, goal, seed, type)

    def act(
        self, flights: Sequence[Flight], owns: Sequence[Observation], traffic: Traffic | None = None
    ) -> list[Command]:
        """The command for each of `flights`, from what it says of itself and the `traffic` that it sees.

        Any flights may be left out of a call. A call that is refused changes none of them.
        """
        _warm_up()
        return self._act(flights, owns, [()] * len(flights) if traffic is None else traffic)

    def _act(self, flights: Sequence[Flight], owns: Sequence[Observation], traffic: Traffic) -> list[Command]:
        if not len(set(flights)) == len(flights) == len(owns) == len(traffic):
            raise InputError("each flight must be listed once, with one own and one list of traffic")
        if any(flight.world is not self.world for flight in flights):
            raise InputError("a flight belongs to another fleet")
        samples = list(map(own_sample, owns))
        sightings = [others_seen(each, own.reading) for each, own in zip(traffic, samples, strict=True)]
        logs = [
            flight.log or FlightLog(self.world, flight.mission, sample, next(self._rows), self.patience_s)
            for flight, sample in zip(flights, samples, strict=True)
        ]

        new, unread = [], {}
        for flight, log, sample, others in zip(flights, logs, samples, sightings, strict=True):
            if not flight.log:
                flight.log = log
                new.append(log)
                self._decider.admit(flight, log)
                log.tracker.see(others, sample.reading, 1)
            elif readings := log.clock.readings(sample):
                log.tracker.see(others, sample.reading, len(readings))
                if not log.is_waiting:
                    unread[log] = readings
                elif log.has_waited(sample):
                    log.begin(sample)
                    new.append(log)
        self._decider.ask([*self._catch_up(unread), *new])
        self._decider.think(math.inf if new else self.steps_a_call * len(unread))
        for log in (*unread, *new):
            log.command = Command(0.0, 0.0, 0.0) if log.is_waiting else log.cockpit.command()
        return [log.command for log in logs]

    def _catch_up(self, unread: dict[FlightLog, list[Reading]]) -> list[FlightLog]:
        """Show each cockpit its readings. Returns the flights that have begun a move, and so must decide."""
        due = set()
        for ago in reversed(range(max(map(len, unread.values()), default=0))):
            ended = []
            for log, readings in unread.items():
                if ago < len(readings):
                    was_flying, reading = not log.cockpit.outcome, readings[-1 - ago]
                    log.cockpit.read(reading, log.tracker.separation(reading, ago))
                    if was_flying and self.world.rulebook.reads_traffic:
                        log.cockpit.notice(log.tracker.tracks(ago))
                    ended += [log] * (was_flying and log.cockpit.is_over)
            if ended:
                self._begin_next_moves(ended)
                due.update(ended)
        return [log for log in due if not log.cockpit.outcome]

    def _begin_next_moves(self, logs: list[FlightLog]) -> None:
        """Judge the moves that have ended, and begin the next ones as planned, until they are decided."""
        self._decider.think(math.inf)
        states = self.world.judge(attempt_of(self.world, [log.cockpit for log in logs])).states
        for log, state in zip(logs, states, strict=True):
            if state[s.OUTCOME]:
                log.cockpit.end(state)
            else:
                log.cockpit.begin(state, log.planned_action(state))


class Agent(Flight):
    """Flies to `goal`, a runway end or a sector. It is a `Fleet` of one, and takes the same `settings`."""

    def __init__(
        self,
        goal: str,
        rules: Paths = (),
        airport: Airport | str | Path | None = None,
        type: str | Path = "c172",
        seed: int = 0,
        **settings: Any,
    ) -> None:
        self._fleet = Fleet(rules, airport, type, **settings)
        super().__init__(self._fleet.world, goal, seed)

    def act(self, own: Observation, traffic: Iterable[Observation] | None = ()) -> Command:
        """The command to hold for the next second. The first `own` is the start of the flight."""
        return self._fleet.act([self], [own], [traffic])[0]


@cache
def _warm_up() -> None:
    """Load all compiled code, once, so that no later call waits for it.

    This flight meets traffic and runs out of time, which makes it try every kind of search.
    """
    fleet = Fleet()
    flight, own = fleet.add("R1"), Reading(5, 5, 0.3, 270, 46, 0, 0, 0, 0)._asdict()
    for t in (0, *range(LONGEST_FLIGHT_S - 20, LONGEST_FLIGHT_S - 9)):
        fleet._act([flight], [own | {"t": t}], [[own | {"y": 3, "heading": 90}]])
