"""Run jobs on Ray's episode actors against one shared model actor. Knows nothing of aircraft."""

from cluster.crew import Crew
from cluster.errors import CrewError, ResourceError

__all__ = ["Crew", "CrewError", "ResourceError"]
