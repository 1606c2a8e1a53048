"""The errors that a crew raises on its own account."""


class ResourceError(ValueError):
    """The cluster, workers or GPUs asked for cannot be had."""


class CrewError(RuntimeError):
    """Ray or an actor failed in a way that trying again did not mend."""


def last_line(error: BaseException | str) -> str:
    """The cause, from among Ray's many words."""
    return str(error).strip().rpartition("\n")[2]
