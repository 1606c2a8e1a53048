"""The errors that a crew raises on its own account."""


class ResourceError(ValueError):
    """The workers or GPUs asked for cannot be had."""


class CrewError(RuntimeError):
    """Ray failed to start, or an actor died or failed."""


def death_of(actor: str, error: Exception) -> CrewError:
    """Ray's or a socket's many words for a lost actor, as one line."""
    if getattr(error, "actor_init_failed", False):
        return CrewError(f"{actor} did not start: {str(error).strip().splitlines()[-1]}")
    return CrewError(f"{actor} died; it may have been killed or run out of memory")
