"""Batched Monte Carlo tree search over any `World`."""

from planner.search.episodes import Episode, play
from planner.search.root import Decision, decide, softmax
from planner.search.settings import SearchSettings
from planner.search.snapshot import Snapshot, Watch
from planner.search.world import Evaluate, Step, World

__all__ = [
    "Decision",
    "Episode",
    "Evaluate",
    "SearchSettings",
    "Snapshot",
    "Step",
    "Watch",
    "World",
    "decide",
    "play",
    "softmax",
]
