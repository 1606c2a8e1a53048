"""What a flight's search is told of the next minutes."""

from dataclasses import replace

from planner.flight import state as s
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.traffic.lookout import Lookout
from planner.flight.world import FlightWorld
from planner.search import Evaluate, World
from planner.search.episodes import Turn
from planner.task.player import Player


class Foresight:
    """Puts the forecast of each turn's `TrafficPicture` into the world."""

    def __init__(self, world: FlightWorld, player: Player, lookout: Lookout | None) -> None:
        self._world, self._player, self._lookout = world, player, lookout
        self._evaluate = player.evaluator(world)

    def __call__(self, turn: Turn) -> tuple[World, Evaluate]:
        piloted = isinstance(self._world.dynamics, PilotedDynamics)
        # A network that flies by itself has all that it needs in its view. A path network has no view.
        looks_ahead = len(turn.rows) and self._player.search.simulations
        if not (self._lookout and turn.seen and (looks_ahead or not piloted)):
            return self._world, self._evaluate
        # The paper's policy looks a move ahead in the rules' monitors, which a shadow does not have.
        flies_others = piloted and not self._player.search.raw_q
        forecast = self._lookout.forecast(
            turn.seen, turn.states[:, s.SEAT].astype(int), self._evaluate if flies_others else None
        )
        world = replace(self._world, forecast=forecast)
        return world, self._player.evaluator(world)
