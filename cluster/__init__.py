"""Run jobs on Ray's episode actors against one shared model actor. Knows nothing of aircraft."""

from cluster.crew import Crew
from cluster.errors import CrewError, ResourceError
from cluster.session import connect

__all__ = ["Crew", "CrewError", "ResourceError", "connect"]
