"""One plan for a user's own task from a plain call, with no Ray and no folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner import stl
from planner.errors import InputError
from planner.files.text import read_text
from planner.search import SearchSettings
from planner.settings.run import HowToSearch
from planner.stl.findings import Finding
from planner.stl.rules import named_apart
from planner.task.check import tried_task
from planner.task.mechanics import Mechanics
from planner.task.own import Outcome, OwnWorld
from planner.task.own_task import OwnOpinion, play
from planner.task.player import Player
from planner.task.user_code import users_faults
from planner.task.verdicts import explain_each

Rules = str | Path | stl.Formula


class Solution(NamedTuple):
    """A plan of M moves."""

    actions: NDArray
    """(M,), or (M, D) for vector actions."""
    states: NDArray
    """(M + 1, S), from the start on."""
    robustness: float
    """The least robustness of any rule."""
    rules: dict[str, Finding]
    """The verdict on each rule, by its name."""
    passed: bool
    """Whether it keeps every rule, and reaches the goal if there is one."""
    cost: float
    """The sum of the task's `cost`, or 0 if it has none."""


def plan(
    task: Any,
    rules: Rules | Sequence[Rules] | None = None,
    start: ArrayLike | None = None,
    *,
    margin: float = 0.0,
    sims: int = HowToSearch.sims,
    seed: int = 0,
) -> Solution:
    """Plan as `planner run --task` does, from one `start` (S,), or else from one that the task draws.

    `task` is a class, an instance or `FILE.py:CLASS`. `rules` are text, a file or a parsed formula, or a
    list of those. Under chance, the result is what the strategy does when every draw is zero.
    """
    settings = HowToSearch(sims=sims, margin=margin)
    code, problem = tried_task(task)
    with users_faults():
        mechanics = Mechanics(problem)
        formulas = _parsed(rules, mechanics.signals)
        if not (formulas or mechanics.goal or mechanics.has_cost):
            raise InputError(f"{code.where()}: {code.name} has no goal and no cost, so it needs rules")
        world = OwnWorld(problem, formulas, settings.margin)
        if start is None:
            first = np.asarray(problem.starts(1, np.random.default_rng(seed))[0])
        else:
            first = _as_start(start, world)
        player = Player(OwnOpinion(), np.zeros_like, SearchSettings(simulations=settings.sims))
        [played] = play(world, world.begin(first), np.array([seed]), player)
    states, [outcome] = played.states, world.outcomes(played.states[-1:])
    if outcome == Outcome.ERROR:
        raise InputError(f"{code.where('step')}: no plan was found whose states and signals are all numbers")
    [verdicts] = explain_each(formulas, world.signals(states), np.array([[0, len(states)]]), mechanics.dt)
    return Solution(
        mechanics.space.as_actions(world.controls(states[1:])).copy(),
        world.own(states),
        min((verdict.robustness for verdict in verdicts.values()), default=np.inf),
        verdicts,
        bool(outcome == Outcome.REACHED) and all(verdict.satisfied for verdict in verdicts.values()),
        float(world.spent(states)[-1]),
    )


def _parsed(rules: Rules | Sequence[Rules] | None, signals: Sequence[str]) -> dict[str, stl.Formula]:
    parsed, origins = dict[str, stl.Formula](), dict[str, str]()
    for number, each in enumerate([rules] if isinstance(rules, Rules) else rules or (), 1):
        source = f"rules_{number}"
        if isinstance(each, stl.Formula):
            if unknown := each.signals - set(signals):
                raise InputError(f"the task has no signal {min(unknown)!r}, which a rule names")
            found = {source: each}
        elif isinstance(each, Path) or each.endswith(".stl"):
            found = stl.parse_rules(read_text(each), source := str(each), signals).rules
        else:
            found = stl.parse_rules(each, source, signals).rules
        parsed |= named_apart(found, source, origins)
    return parsed


def _as_start(start: ArrayLike, world: OwnWorld) -> NDArray:
    """The caller's start as an array (1, S), with the type of the task's own states."""
    given, size = np.asarray(start), len(world.survey.strides)
    if given.dtype.kind not in "biuf" or given.size != size or not np.isfinite(given).all():
        raise InputError(f"the start must be one state of {size} finite numbers, not {start!r}")
    states = given.astype(world.survey.dtype).reshape(1, size)
    if states.dtype.kind != "f" and (states != given.reshape(1, size)).any():
        raise InputError(f"the start must be whole numbers, as the task's own states are, not {start!r}")
    return states
