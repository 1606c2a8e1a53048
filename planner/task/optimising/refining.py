"""Local search on a plan's controls: mend it, widen its margin, and make it cheaper or quicker.

Throughout, `floors` (R,) are the margins by which the rules must be kept, or -inf.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from planner.task.optimising.descent import descend
from planner.task.optimising.drafts import Drafter, Drafts, Loss, resampled
from planner.task.optimising.leaps import detours, edits, schedules

WIDEST_SLACK, NARROWEST_SLACK = 0.02, 1e-4
"""How far a descent aims past its floors, in each condition's own scale."""
MISSES = np.geomspace(0.08, 4e-4, 4)
"""The size of the misses, in the same scale, that each stage of lowering a cost puts up with."""
LEAPS, ROUTED_STEPS = 2, 8
"""A leap mends this many of its drafts. Before that, a draft descends along its route for so many steps."""
EDIT_SHARE = 0.15
"""The share of leaps that are random edits. Those need no slopes, so they serve where a signal is flat."""


class Refiner(Drafter):
    """A drafter that can also improve a draft."""

    _tolerances: NDArray | float = 1.0
    """(C,): the share of its scale in which each condition's miss is measured."""

    def reweigh(self, draft: Drafts, floors: NDArray) -> None:
        """Weigh the misses of a draft that is stuck more heavily, until it gives way. Older weights fade."""
        blame = self._loss(floors, 0).blame(draft).sum(axis=(0, 1))
        self._tolerances = self._tolerances**0.8 * (1 - blame / (2 * blame.sum() or 1))

    def keeps(self, draft: Drafts, floors: NDArray) -> bool:
        return bool(self._loss(floors, 0).is_kept(draft)[0])

    def shortfall(self, draft: Drafts, floors: NDArray) -> float:
        return float(self._loss(floors, WIDEST_SLACK / 4).of(draft)[0])

    def mend(self, drafts: Drafts, floors: NDArray, slack: float = WIDEST_SLACK) -> Drafts:
        """Descend from all the `drafts`, and return one that keeps the rules, or else the nearest to that."""
        while True:
            loss = self._loss(floors, slack)
            drafts = descend(self, drafts, loss, until_kept=True)
            drafts = drafts.take(np.lexsort([loss.of(drafts), ~loss.is_kept(drafts)])[:1])
            if self.keeps(drafts, floors) or slack < NARROWEST_SLACK or not self._space.is_continuous:
                return drafts
            # Where the slack is most of what is missed, there may be room for a plan without it.
            if loss._replace(slack=0).of(drafts) > loss.of(drafts) / 2:
                return drafts
            slack /= 4

    def leap(self, draft: Drafts, floors: NDArray) -> Drafts:
        """`mend` a few drafts that lie beyond the reach of a descent from `draft`."""
        loss = self._loss(floors, WIDEST_SLACK)
        if self._mechanics.has_cost and self.keeps(draft, floors):
            loss = self._with_cost(loss, draft, MISSES[0])
        ways = (schedules, detours) if self._space.is_continuous and self.rng.random() > EDIT_SHARE else ()
        routes = (ways[way](self, draft, loss) for way in self.rng.permutation(len(ways)))
        if (routed := next(filter(None, routes), None)) and routed.route:
            leaps = descend(self, draft.take(np.zeros(len(routed.route.pulls), int)), routed, ROUTED_STEPS)
        else:
            leaps = edits(self, draft, loss)
        return self.mend(leaps.take(loss.of(leaps).argsort()[:LEAPS]), floors)

    def polish(self, draft: Drafts, floors: NDArray, margin: float) -> Drafts:
        """Widen the least margin of a feasible draft up to `margin`, and then lower its cost or its time."""
        self._tolerances = 1.0
        raised = (floors >= 0) & (np.arange(len(floors)) > 0)  # neither a lost rule nor the goal
        draft = self.widen(draft, floors, raised, margin)
        floors = np.where(raised, self.margins(draft)[raised].min(initial=margin), floors)
        if self._mechanics.has_cost:
            return self._cheapen(draft, floors)
        return self._quicken(draft, floors) if self._mechanics.goal else draft

    def widen(self, draft: Drafts, floors: NDArray, raised: NDArray, ceiling: float) -> Drafts:
        """Raise the least margin of the `raised` rules (R,) toward `ceiling`. Others keep their `floors`."""
        own, scales = raised[self.world.shortfall.rules], self.world.scales
        if not own.any():
            return draft
        if ceiling < np.inf:
            highest = np.where(raised, ceiling, floors)
            if self.keeps(mended := self.mend(draft, highest, WIDEST_SLACK / 4), highest):
                return mended
        # Margins are compared as they are, so their misses must all have one unit.
        unit, slack = float(np.median(scales[own])), WIDEST_SLACK
        best, margin = draft, self.margins(draft)[raised].min()
        while slack >= NARROWEST_SLACK and -np.inf < margin < ceiling:
            loss = self._loss(np.where(raised, margin, floors), slack)
            draft = descend(self, draft, loss._replace(units=np.where(own, unit, scales)))
            gain = self.margins(draft)[raised].min() - margin
            if gain > 0 and self.keeps(draft, np.where(raised, -np.inf, floors)):
                best, margin = draft, margin + gain
            if best is not draft or gain < slack * unit / 2:
                slack /= 4
            elif (slack := 2 * slack) > 1 / WIDEST_SLACK:  # nothing bounds this margin
                break
        return best

    def _cheapen(self, draft: Drafts, floors: NDArray) -> Drafts:
        """Lower the cost, under a penalty on the misses that grows ever steeper and sharper.

        A mild start gains most, but may let the plan slip through a thin wall. Then it starts stiffer.
        """
        loss = self._loss(floors, NARROWEST_SLACK)
        for first in 0, 2:
            cheaper = draft
            for miss in MISSES[first:]:
                cheaper = descend(self, cheaper, self._with_cost(loss, cheaper, miss))
            if self.keeps(cheaper := self.mend(cheaper, floors, 4 * NARROWEST_SLACK), floors):
                return min(draft, cheaper, key=lambda each: each.costs[0])
        return draft

    def _quicken(self, draft: Drafts, floors: NDArray) -> Drafts:
        """Squeeze a draft into ever fewer moves, for as long as it can be mended."""
        cut = max(draft.moves[0] // 8, 1)
        while cut and draft.moves[0] > cut:
            shorter = self.mend(self.draft(resampled(draft.script, draft.moves[0] - cut)), floors)
            if self.keeps(shorter, floors):
                draft, cut = shorter, min(cut, shorter.moves[0] // 2)
            else:
                cut //= 2
        return draft

    def _loss(self, floors: NDArray, slack: float) -> Loss:
        shortfall = self.world.shortfall
        return Loss(shortfall, floors[shortfall.rules], self.world.scales * self._tolerances, slack)

    def _with_cost(self, loss: Loss, draft: Drafts, miss: float) -> Loss:
        """`loss` with the weight on the cost at which a descent ends with misses of about this size."""
        usual = self.world.survey.usual_cost * draft.moves[0]
        # A plan's own cost is the better scale once it is far below that of random play.
        scale = float(np.clip(abs(draft.costs[0]), 1e-6 * usual, usual))
        return loss._replace(cost_weight=miss / 8 / scale, softness=miss / 4)
