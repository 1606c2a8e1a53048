"""The planner in somebody else's loop: an observation goes in each second, and a command comes out."""

from planner.agent.fleet import Agent, Fleet
from planner.agent.flight import Flight, RuleStatus
from planner.agent.observations import from_aviation, to_aviation
from planner.flight.cockpit import Command

__all__ = ["Agent", "Command", "Fleet", "Flight", "RuleStatus", "from_aviation", "to_aviation"]
