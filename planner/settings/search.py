"""How each decision is searched."""

from __future__ import annotations

from dataclasses import dataclass

from planner.settings.fields import Checked, setting

MOST_SIMULATIONS = 100_000
ROOTS = ("puct", "gumbel")


@dataclass(frozen=True, kw_only=True)
class HowToSearch(Checked):
    sims: int = setting(
        50, int, "simulations a decision; 0 flies the policy alone", within=(0, MOST_SIMULATIONS)
    )
    root: str = setting("puct", str, "how the root shares out its simulations", choices=ROOTS)
    guidance: float = setting(1.0, float, "the weight of the STL guidance; 0 turns it off", within=(0, 10))
