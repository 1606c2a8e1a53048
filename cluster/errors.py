"""The errors that a crew raises on its own account."""


class ResourceError(ValueError):
    """The workers or GPUs asked for cannot be had."""


class CrewError(RuntimeError):
    """Ray failed to start, or an actor died or failed."""
