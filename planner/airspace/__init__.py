"""Flying among what a planner cannot know in advance: gusts, and other aircraft."""

from planner.airspace.flying import Airspace, is_foreseeable

__all__ = ["Airspace", "is_foreseeable"]
