"""The search's settings."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SearchSettings:
    simulations: int = 50
    """For each decision. With none, the prior decides alone."""
    root: str = "puct"
    """How the root shares out its simulations: "puct" or "gumbel". Below it, PUCT always does."""
    cpuct: float = 1.0
    """The weight of the prior against values that are normalised to 0..1."""
    explore_moves: int = 0
    """For this many moves of an episode the action is drawn at random. Then the temperature is zero."""
    noise: float = 0.0
    """The share of PUCT's root prior that is Dirichlet noise."""
