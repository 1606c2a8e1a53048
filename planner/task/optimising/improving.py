"""Planning where the plan itself is what is wanted, as for a user's own task.

The best plan so far sets a demand: keep the rules that it breaks, or else widen its margin, or else be
cheaper or quicker. Each round tries to meet it with a sweep, which is wider after a round that fails.
For vector controls, a local search then refines what the sweep found, and leaps from the best so far.
More effort only adds rounds to the end, so it never gives a worse plan.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.task.optimising.drafts import Drafts, resampled
from planner.task.optimising.refining import Refiner
from planner.task.own import OwnWorld
from planner.task.planning.course import penalties
from planner.task.planning.plan import NO_SCRIPT, Plan, Rollout
from planner.task.planning.planner import Reasoning
from planner.task.planning.sweep import BRANCHES, FrontierSweep

FIRST_WIDTH, LAST_WIDTH, LAST_RESORT = 32, 512, 2048
"""The frontier's width in the first sweep, in the last that looks for a better plan, and in the last that
looks for any feasible one. The last two are multiplied by the effort."""
POLISHING_WORK = 1e8
"""The `Drafter.work` that may go into bettering a feasible plan, at an effort of 1. It is a few seconds."""
DECISIONS = 24
"""A sweep of a long episode may hold each action for several moves, so as to make about this many choices."""
FIRST_HORIZON = 256
"""The moves within which a goal is first looked for. They double with the width."""
SLIGHT = 0.01
"""A gain, as a share of a margin, a cost or a shortfall, that does not count as a success."""


class Rank(NamedTuple):
    """How good a plan is. Less is better, and each field only settles a tie in those before it."""

    penalty: float
    """For the rules that it breaks, the goal among them."""
    breaches: tuple[float, ...]
    """By how much each broken rule is broken, the worst first. A missed goal counts by its distance."""
    thinness: float
    """Minus the least margin of the kept rules, as far as that is wanted."""
    expense: float
    """The cost, or without one the moves."""
    moves: int

    def clearly_beats(self, other: Rank) -> bool:
        if self.penalty != other.penalty:
            return self.penalty < other.penalty
        pairs = (self.thinness, other.thinness), (self.expense, other.expense)
        return any(ours < theirs - SLIGHT * abs(theirs) for ours, theirs in pairs) and not self.breaches


class Improver:
    """Finds the best plan from the last of `past` (moves + 1, S), the states of an episode so far.

    The rules are to be kept by `margin`. An infinite one asks for the widest that there is.
    """

    plan: Plan

    def __init__(self, world: OwnWorld, past: NDArray, seed: int, margin: float, effort: float) -> None:
        self._world, self._start, self._rng = world, past[-1], np.random.default_rng(seed)
        self._mechanics, self._space, self._effort = world.mechanics, world.mechanics.space, effort
        self._refiner = Refiner(world, past, self._rng)
        self._moves_left = self._mechanics.max_moves - int(world.moves(past[-1:])[0])
        self._ceilings = world.margins(past[-1:])[0]
        """(R,): the most that each rule's margin can still be."""
        self._keepable = self._ceilings >= 0
        """(R,): the rules that are not lost already."""
        self._margin = min(margin, self._ceilings[self._keepable].min(initial=np.inf))
        self._best: Rank | None = None
        self._draft: Drafts | None = None
        """What the local search goes on from. It may be worse than the best, yet nearer the demand."""
        self._margin_step = world.fair_margin
        """How much wider a margin the next sweep asks for."""
        self.simulations = 0
        """The lines that the sweeps have tried."""

    def improve(self, hint: NDArray | None = None) -> Reasoning[None]:
        """Leaves its result in `plan`. A `hint` is a script of controls to start from."""
        width, number = FIRST_WIDTH, 0
        if hint is not None and len(hint):
            self._offer_script(hint)
        elif self._horizon(width) < self._moves_left and not self._mechanics.has_policy:
            # To play a hopeless policy out would take longer than to find the goal.
            self._offer((yield self._sweep(width, number)))
        if not self._best:
            self._offer((yield Rollout(self._start, NO_SCRIPT)))
        if self._space.is_continuous and not self._is_done:
            self._mend(self._next_draft())
        while not self._is_done and width <= self._last_width:
            before = self._rank(self.plan)
            yield from self._round(width, number)
            if not self._rank(self.plan).clearly_beats(before):
                if not self.plan.broken[0] and (width >= LAST_WIDTH / 2 or not self._is_infeasible):
                    yield from self._break_least(width // 4)
                width = math.ceil(width * self._growth)
            number += 1

    @property
    def _is_infeasible(self) -> bool:
        """Whether the plan breaks a rule that might be kept."""
        return bool((self.plan.broken & self._keepable).any())

    @property
    def _least_margin(self) -> float:
        return float(self.plan.margins[~self.plan.broken].min(initial=np.inf))

    @property
    def _is_thin(self) -> bool:
        """Whether the plan keeps some rule by less than the wanted margin."""
        return self._least_margin < self._margin

    @property
    def _last_width(self) -> float:
        return self._effort * (LAST_RESORT if self._is_infeasible else LAST_WIDTH)

    @property
    def _growth(self) -> float:
        """The factor on the sweeps' width after a round that fails."""
        if self._is_infeasible:
            return 2
        if self._space.is_continuous:  # a descent betters each find, so many sweeps gain more than wide ones
            return 1.1
        return 1.4 if self._is_thin else 2  # it takes several tries to learn what margin to ask for

    @property
    def _is_done(self) -> bool:
        moves = len(self.plan.actions)
        if not moves or (not self._is_infeasible and self._refiner.work > self._effort * POLISHING_WORK):
            return True
        has_expense = self._mechanics.has_cost or (self._mechanics.goal and moves > 1)
        near_enough = self._least_margin >= self._margin * (1 - SLIGHT * (self._margin > self._world.margin))
        return near_enough and not (self.plan.broken.any() or has_expense)

    def _round(self, width: int, number: int) -> Reasoning[None]:
        """One sweep. For vector controls, a descent from what it found follows, and then some leaps."""
        widening = self._is_thin and not self._is_infeasible
        found = yield (request := self._sweep(width, number))
        self._refiner.work += request.width * BRANCHES * self.plan.states.size
        if widening:
            self._margin_step = 1.5 * self._margin_step if found else self._margin_step / 3
        self._offer(found)
        if not self._space.is_vector:
            return
        if self._mechanics.goal:  # each round tries another length
            self._draft = None
        if found:
            self._mend(self._refiner.draft(self._world.controls(found.states[1:])))
        failures = 2 + math.log2(width / FIRST_WIDTH)  # the leaps that may fail while the plan is infeasible
        while failures > 0 and not self._is_done:
            if not self._take(self._refiner.leap(self._next_draft(), self._floors())):
                failures = failures - 1 if self._is_infeasible else 0

    def _floors(self) -> NDArray:
        """(R,): the margin by which the next plan should keep each rule, or -inf."""
        least = self._least_margin
        wider = min(least + SLIGHT * max(least, self._world.fair_margin), self._margin)
        floors = np.where(self._keepable, 0.0 if self._is_infeasible else wider, -np.inf)
        if not self._is_infeasible:  # a lost rule must be broken no further, but for rounding
            floors[~self._keepable] = self.plan.margins[~self._keepable] * (1 + 1e-6)
        floors[0] = 0
        return floors

    def _next_draft(self) -> Drafts:
        """Where the local search has got to, or else the best plan at a length that is worth trying."""
        if self._draft is None:
            script = self._world.controls(self.plan.states[1:])
            moves, longest = len(script), min(self._moves_left, max(FIRST_HORIZON, 2 * len(script)))
            if not self._mechanics.goal:
                moves = longest = self._moves_left
            elif self.plan.broken[0]:
                moves = int(self._rng.integers(longest // 4, longest)) + 1
            elif self._is_infeasible or self._is_thin or self._mechanics.has_cost:
                moves = round(moves * self._rng.choice([0.8, 1, 1.25, 2]))
            else:
                moves -= 1
            self._draft = self._refiner.draft(resampled(script, min(max(moves, 1), longest)))
        return self._draft

    def _mend(self, draft: Drafts) -> None:
        self._take(self._refiner.mend(draft, self._floors()))

    def _take(self, draft: Drafts) -> bool:
        """Polish a draft that meets the demand, or remember one that comes nearer. Was that a success?"""
        refiner, floors, before = self._refiner, self._floors(), self._rank(self.plan)
        if refiner.keeps(draft, floors):
            self._offer_script(refiner.polish(draft, floors, self._margin).script)
            self._draft = None
            return self._rank(self.plan).clearly_beats(before)
        old, new = (refiner.shortfall(each, floors) if each else np.inf for each in (self._draft, draft))
        nearest = self._draft = self._draft if self._draft and old < new else draft
        if (refiner.margins(draft) < 0) @ penalties(self._world.rules) < self.plan.penalty:
            self._offer_script(draft.script)
        if (is_stuck := new >= (1 - 10 * SLIGHT) * old) and self._is_infeasible:
            refiner.reweigh(nearest, floors)
        return not is_stuck

    def _break_least(self, width: int) -> Reasoning[None]:
        """Lessen the worst breach that can be lessened, and keep the rules that are kept."""
        for share in 0.25, 0.5, 0.9:
            margins = self.plan.margins
            raised = self.plan.broken & (margins < self._ceilings) & np.isfinite(margins)
            if not raised.any():
                return
            floors = np.where(self.plan.broken, margins, 0)
            if self._space.is_continuous:
                draft = self._refiner.draft(self._world.controls(self.plan.states[1:]))
                draft = self._refiner.widen(draft, floors, raised, 0)
                return self._offer_script(draft.script)
            floors[raised] = np.minimum(share * margins[raised].min(), self._ceilings[raised])
            ones, seed = np.ones(len(floors)), int(self._rng.integers(2**63))
            self._offer((yield FrontierSweep(self._start, seed, width, floors, ones, ones, (0, np.inf))))

    def _demand(self) -> tuple[float, tuple[float, float]]:
        """The margin by which the next sweep must keep the rules, and the penalty and price to beat."""
        weights = penalties(self._world.rules)
        if not self._best:  # any way to the goal
            return 0, (weights[0], -np.inf)
        least = self._least_margin
        if self._space.is_continuous:  # a start for a descent, which need not be as good as the best
            if self._is_infeasible:
                return 0, (np.inf, np.inf)
            return min(least, self._margin) * self._rng.uniform(0, 0.8), (0, np.inf)
        if self._is_infeasible:
            return 0, (self.plan.broken @ (weights * self._keepable), -np.inf)
        if self._is_thin:
            return min(least + max(self._margin_step, 5 * SLIGHT * least), self._margin), (0, np.inf)
        return self._margin, (0, self.plan.prices.sum() * (1 - 1e-9))

    def _sweep(self, width: int, number: int) -> FrontierSweep:
        weights, (floors, bound) = penalties(self._world.rules) * self._keepable, self._demand()
        horizon, continuous = self._horizon(width), self._space.is_continuous
        moves = horizon
        if self._best and not self.plan.broken[0]:
            moves = len(self.plan.actions)
            horizon = min(horizon, 4 * moves + DECISIONS)
        hold = max(moves // DECISIONS, 1) if continuous or number % 2 else 1
        width = math.ceil(width * min(1, 2 * DECISIONS / moves)) if continuous else width
        self.simulations += width
        seed = int(self._rng.integers(2**63))
        pulls = self._keepable.astype(float)
        return FrontierSweep(self._start, seed, width, floors, weights, pulls, bound, hold, horizon)

    def _horizon(self, width: int) -> int:
        far = FIRST_HORIZON * width // FIRST_WIDTH
        return min(self._moves_left, far) if self._mechanics.goal else self._moves_left

    def _offer(self, plan: Plan | None) -> None:
        """Take `plan` if it is the best so far."""
        if plan and (not self._best or self._rank(plan) < self._best):
            was_infeasible = not self._best or self._is_infeasible
            self.plan, self._best = plan, self._rank(plan)
            if not self._is_infeasible:  # the demand has changed
                self._draft = None
                if was_infeasible:  # the budget for polishing begins now
                    self._refiner.work = 0

    def _offer_script(self, script: NDArray) -> None:
        self._offer(self._world.follow(self._start, script))

    def _rank(self, plan: Plan) -> Rank:
        misses = np.append(plan.distances[0], -plan.margins[1:])[plan.broken]
        least, moves = plan.margins[~plan.broken].min(initial=np.inf), len(plan.actions)
        expense = self._world.spent(plan.states[-1:])[0] if self._mechanics.has_cost else moves
        breaches = tuple(sorted(misses, reverse=True))
        return Rank(plan.penalty, breaches, -min(least, self._margin), expense, moves)
