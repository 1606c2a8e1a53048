"""Batched Monte Carlo tree search over any `World`.

`episodes` has the loop that plays, and `agent` decides in it by search. For one decision, `root` shares out
the simulations, `tree` batches the calls of the world and the evaluator, and `walk` goes down and up the
trees. In shapes, S is the width of a state and A the number of actions.
"""

from planner.search.agent import play
from planner.search.episodes import Episode
from planner.search.priors import softmax
from planner.search.root import Decision, Searcher, decide
from planner.search.settings import SearchSettings
from planner.search.snapshot import Snapshot, Watch
from planner.search.world import Evaluate, Step, World

__all__ = [
    "Decision",
    "Episode",
    "Evaluate",
    "SearchSettings",
    "Searcher",
    "Snapshot",
    "Step",
    "Watch",
    "World",
    "decide",
    "play",
    "softmax",
]
