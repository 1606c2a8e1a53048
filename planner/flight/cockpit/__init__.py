"""Flying an aircraft that something else moves: readings come in, and commands go out."""

from planner.flight.cockpit.cockpit import Cockpit, attempt_of
from planner.flight.cockpit.instruments import Command, Reading, reading_of
from planner.flight.cockpit.safety_margins import (
    CourseWithMargins,
    PilotedWorld,
    starts_with_margins,
    world_with_margins,
)

__all__ = [
    "Cockpit",
    "Command",
    "CourseWithMargins",
    "PilotedWorld",
    "Reading",
    "attempt_of",
    "reading_of",
    "starts_with_margins",
    "world_with_margins",
]
