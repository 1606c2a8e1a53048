"""The search's settings."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    simulations: int = 50
    """How many are run for each decision. With none, the prior decides alone."""
    root: str = "puct"
    """How the root shares out its simulations: "puct" or "gumbel". Below it, PUCT always does."""
    cpuct: float = 1.0
    """The weight of the prior against values that are normalised to 0..1."""
    raw_q: bool = False
    """Select as AlphaZero does: Q is not normalised, and that of an untried action is 0."""
    explore_moves: int = 0
    """For this many moves of an episode the action is drawn at random. After them, the best is taken."""
    noise: float = 0.0
    """The share of PUCT's root prior that is Dirichlet noise."""
    detours: float = 0.0
    """The chance, at each move, of ignoring the search and holding a random action for a while."""

    def __post_init__(self) -> None:
        if self.root not in ("puct", "gumbel"):
            raise ValueError(f"root must be 'puct' or 'gumbel', not {self.root!r}")
        if self.simulations < 0 or self.cpuct < 0 or not (0 <= self.noise <= 1 and 0 <= self.detours <= 1):
            raise ValueError(f"a setting is negative, or a chance is above 1: {self}")
