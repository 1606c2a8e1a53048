"""How much effort an episode gets, and on what.

Each episode's reasoning is a generator that yields requests and is sent their plans. So it reads as if
it were alone, while `serve` answers the requests of all episodes in batches.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from itertools import compress, islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from planner.task.planning.concessions import Concession, Why
from planner.task.planning.course import Course, Outlook, penalties
from planner.task.planning.plan import NO_SCRIPT, Plan, Rollout, roll_out
from planner.task.planning.sweep import FrontierSweep, sweep
from planner.task.planning.variation import Variation, vary

WIDTHS = (32, 64, 192, 512)
"""Of the sweeps that look for a plan that keeps every rule, until one does."""
MENDING_WIDTHS = (32, 128)
"""The same, for a plan that was spoilt on the way."""
POLISHING_WIDTH = 24
"""Of the one that then looks for a lower price."""
BRANCHES = 3
"""Each state of a frontier tries the policy's favourite, its own last action again, and one more."""
VARIATIONS, MENDING_ROUNDS, POLISHING_ROUNDS = 48, 8, 4
"""The edits in a round, and the most rounds in a row."""
FIRST_VARIATIONS, POLISHING_VARIATIONS = 16, 24
"""Those of the first try at a risk, which is nearly always enough; and of a round that lowers the price."""

MODEST, ANY_PRICE = 1.5, 1e3
"""The price that a rule is worth to the edits that come before any sweep, and to all others."""
CHEAP, SLIGHT = 0.1, 0.02
"""A difference in price that is not worth a search; and a gain that is not worth another round."""
DOUBTFUL = 2.0
"""If the policy expects such a price beyond the horizon, it expects to lose a rule or the goal."""
TOLERATED, ALARMING = 0.12, 0.25
"""A risk below the first is not worth a search. One above the second is searched again at every move."""

Result = TypeVar("Result")
Reasoning = Generator[Rollout | list[Rollout] | FrontierSweep | Variation, Any, Result]
"""It yields a request and is sent the plan for it; or yields a list of rollouts, and is sent a list."""
_SERVERS: dict[type, Callable] = {Rollout: roll_out, Variation: vary, FrontierSweep: sweep}


class Planner:
    """Keeps the plan of one episode, which depends on its `seed` alone. `effort` scales every search."""

    plan: Plan

    def __init__(self, course: Course, seed: int, effort: float = 1.0) -> None:
        self._course, self._seed, self._effort = course, seed, effort
        self._requests, self._pulls = 0, np.zeros(len(course.rules))
        self._moves_astray, self._accepted_risk, self._has_mended = 0, 0.0, False
        self.simulations = 0
        """The lines that have been tried: each rollout is one, and so is each state of a sweep's frontier."""
        self.cause: str | None = None
        """The rule for which the plan was last changed; or None, if that was to lessen a risk."""
        self._conceded: dict[int, Concession] = {}

    @property
    def concessions(self) -> tuple[Concession, ...]:
        return tuple(each for rule, each in sorted(self._conceded.items()) if self.plan.broken[rule])

    def order(self, move: int) -> int | NDArray:
        """What the environment is given for this move of the plan."""
        return self.plan.actions[move]

    def begin(self, start: NDArray) -> Reasoning[None]:
        """Plan from any state (S,). Where the policy keeps the rules, that takes one rollout."""
        self.plan = yield from self._rolled_out(start, NO_SCRIPT, self._course.first_horizon(start))
        if self.plan.rest and not all(rule.is_foreseen for rule in self._course.rules):
            whole = yield from self._rolled_out(start, NO_SCRIPT)
            if self._breaks_lasting_rule(whole) or whole.thinness > CHEAP:
                self.plan = whole
        if not self.plan.penalty and self.plan.thinness <= CHEAP and self.plan.risk <= TOLERATED:
            return
        yield from self._lessen_risk()
        if self.plan.penalty and self.plan.rest:
            self.plan = yield from self._rolled_out(start, self.plan.script)
        lawful = self.plan
        fair_price = CHEAP + (0 if self.plan.broken[0] else self._price_of_moves())
        if self.plan.penalty:
            yield from self._keep_rules()
        if self.plan is not lawful or self.plan.thinness > CHEAP:
            self._has_mended = True
            yield from self._polish(fair_price)
            yield from self._lessen_risk()

    def revise(self, state: NDArray) -> Reasoning[None]:
        """Go on from a `state` (S,) that the plan did not foresee."""
        old = self.plan
        # What was done for a rule may matter until the end.
        is_far_sighted = self._has_mended or (old.penalty and self._breaks_lasting_rule(old))
        horizon = math.inf if is_far_sighted else self._course.horizon
        scripts = [old.script, NO_SCRIPT] if old.departs else [old.script]
        plans = yield from self._each_rolled_out(state, scripts, horizon)
        # If the trouble has passed, the policy is left alone again.
        plan, alone = plans[0], plans[-1]
        as_lawful = alone.penalty <= plan.penalty and alone.thinness <= max(plan.thinness, CHEAP)
        self.plan = alone if as_lawful and alone.risk <= max(plan.risk, TOLERATED) else plan
        yield from self._lessen_risk()
        if self.plan.penalty:
            yield from self._mend(spoilt=self.plan.broken & ~old.broken)
        else:
            self._moves_astray = 0
        if self.plan.thinness > max(old.thinness, CHEAP):
            self.plan = yield from self._polished(self.plan, rounds=1)

    def _lessen_risk(self) -> Reasoning[None]:
        """Branch off before the danger, unless that was tried already and it has not grown since."""
        self._accepted_risk = min(self._accepted_risk, self.plan.risk)
        if self.plan.risk <= min(self._accepted_risk + TOLERATED, ALARMING):
            return
        for count in FIRST_VARIATIONS, VARIATIONS, VARIATIONS, VARIATIONS:
            worths = np.where(self.plan.broken, MODEST, ANY_PRICE * penalties(self._course.rules))
            if found := (yield self._variation(self.plan, worths, count, lessens_risk=True)):
                self._blame(worths)
                self.plan = found
            if self.plan.risk <= (2 * TOLERATED if found else ALARMING):
                break
        self._accepted_risk = self.plan.risk

    def _mend(self, spoilt: NDArray) -> Reasoning[None]:
        """Seek to keep the rules that were just `spoilt` (R,); and the others after 1, 2, 4... moves."""
        self._moves_astray = 1 if spoilt.any() else self._moves_astray + 1
        weights = self._weights(rule for rule, each in self._conceded.items() if each.why != Why.NOT_FOUND)
        if self._moves_astray.bit_count() > 1 or not self.plan.broken @ weights:
            return
        self._blame(weights)
        self._has_mended |= self._breaks_lasting_rule(self.plan)
        if self.plan.rest:
            self.plan = yield from self._rolled_out(self.plan.states[0], self.plan.script)
        self.plan = yield from self._mended(self.plan, ANY_PRICE * weights)
        yield from self._seek(weights, MENDING_WIDTHS if spoilt.any() else MENDING_WIDTHS[:1])
        for rule in np.flatnonzero(self.plan.broken * weights).tolist():
            if rule not in self._conceded:
                self._concede(rule, Why.NOT_FOUND)

    def _keep_rules(self) -> Reasoning[None]:
        """Give up the rules that are proved lost, and seek a plan that keeps the others."""
        for rule in np.flatnonzero(self.plan.broken).tolist():
            if why := self._course.disprove(self.plan.states[0], rule):
                self._concede(rule, why)
        weights = self._weights(self._conceded)
        self._pulls = 1.0 * self.plan.broken * (weights > 0)
        self._blame(weights)
        if not self.plan.broken[0]:
            self.plan = yield from self._mended(self.plan, MODEST * weights)
        yield from self._seek(weights, WIDTHS)
        if penalty := self.plan.broken @ weights:  # the pull itself may have led every line astray
            self.plan = (
                yield self._sweep(WIDTHS[-2], weights, 0 * weights, (penalty, -math.inf))
            ) or self.plan
        for rule in np.flatnonzero(self.plan.broken * weights).tolist():
            yield from self._find_conflicts(rule, weights)

    def _seek(self, weights: NDArray, widths: Sequence[int]) -> Reasoning[None]:
        """FrontierSweep ever wider for a plan that keeps the rules that have `weights`."""
        for width in widths:
            if not (penalty := self.plan.broken @ weights):
                return
            # The policy needs no pull toward the rules that it keeps anyway.
            self._pulls = pulls = np.maximum(self._pulls, self.plan.broken & (weights > 0))
            self.plan = (yield self._sweep(width, weights, pulls, (penalty, -math.inf))) or self.plan

    def _find_conflicts(self, rule: int, weights: NDArray) -> Reasoning[None]:
        """Give `rule` up, and learn what it would cost to keep it."""
        others = (weights > 0) & ~self.plan.broken
        conflicts: tuple[str, ...] = ()
        if self.plan.broken[rule] and rule and others[1:].any():
            first = weights * others
            first[[0, rule]] = weights.sum()
            pulls = np.arange(len(weights)) == rule
            for width in WIDTHS[-2:]:
                if found := (yield self._sweep(width, first, pulls * 1.0, (weights.sum(), -math.inf))):
                    break
            if found and found.penalty < self.plan.penalty:
                self.plan = found
            if found:
                names = [each.name for each in self._course.rules]
                conflicts = tuple(names[other] for other in np.flatnonzero(found.broken & others))
        for broken in np.flatnonzero(self.plan.broken * weights).tolist():
            if broken == rule or broken not in self._conceded:
                self._concede(broken, Why.NOT_FOUND, conflicts if broken == rule else ())

    def _polish(self, fair_price: float) -> Reasoning[None]:
        """Edit the plan. If it is still dear, see where edits take another that is nearly as good."""
        self.plan = yield from self._polished(self.plan)
        if self._price_of_moves() > fair_price:
            # A pull makes a line hurry to an obligation and dawdle. A very dear plan may have done that.
            pulls = self._pulls * (self._price_of_moves() < fair_price + ALARMING)
            bound = 0, self.plan.prices.sum() + CHEAP
            if found := (yield self._sweep(POLISHING_WIDTH, self._weights(), pulls, bound)):
                found = yield from self._polished(found)
                self.plan = found if found.beats(self.plan) else self.plan

    def _mended(self, plan: Plan, worths: NDArray) -> Reasoning[Plan]:
        """Edit `plan` toward the rules that it misses. Coming nearer without keeping them is no gain."""
        nearer, failures = plan, 0
        for _ in range(MENDING_ROUNDS):
            if not nearer.broken @ worths or failures == 2:
                break
            found = yield self._variation(nearer, worths, VARIATIONS)
            nearer, failures = found or nearer, failures + (found is None)
        return nearer if nearer.penalty < plan.penalty else plan

    def _polished(self, plan: Plan, rounds: int = POLISHING_ROUNDS) -> Reasoning[Plan]:
        for _ in range(rounds):
            found = yield self._variation(plan, ANY_PRICE * self._weights(), POLISHING_VARIATIONS)
            was, plan = plan, found or plan
            if was.price - plan.price < SLIGHT:
                break
        return plan

    def _breaks_lasting_rule(self, plan: Plan) -> bool:
        return any(not rule.is_passing for rule in compress(self._course.rules, plan.broken))

    def _price_of_moves(self) -> float:
        """The plan's price, less that of the rules which it breaks."""
        return self.plan.price - self._course.breach_price * self.plan.broken.sum()

    def _weights(self, excused: Iterable[int] | None = None) -> NDArray:
        """(R,): the penalties, but for rules that are lost or `excused`: by default, the broken ones."""
        weights = penalties(self._course.rules)
        if excused is None:
            return weights * ~self.plan.broken
        weights[list(excused)] = 0
        return weights * (self._course.stand(self.plan.states[:1], np.zeros(1)).margins[0] >= 0)

    def _blame(self, weights: NDArray) -> None:
        """Note the weightiest rule that the plan breaks, if any, as the `cause` of what comes next."""
        worst = self._course.rules[(self.plan.broken * (1 + weights)).argmax()]
        self.cause = worst.name if self.plan.penalty else None

    def _concede(self, rule: int, why: Why, conflicts: tuple[str, ...] = ()) -> None:
        self._conceded[rule] = Concession(self._course.rules[rule].name, why, conflicts)

    def _sweep(
        self, width: int, weights: NDArray, pulls: NDArray, bound: tuple[float, float]
    ) -> FrontierSweep:
        self.simulations += self._scaled(width)
        start, seed = self.plan.states[0], self._next_seed()
        return FrontierSweep(start, seed, self._scaled(width), 0.0, weights, pulls, bound, branches=BRANCHES)

    def _rolled_out(self, start: NDArray, script: NDArray, horizon: float = math.inf) -> Reasoning[Plan]:
        return (yield from self._each_rolled_out(start, [script], horizon))[0]

    def _each_rolled_out(
        self, start: NDArray, scripts: list[NDArray], horizon: float
    ) -> Reasoning[list[Plan]]:
        """A plan for each script. Where the policy doubts how one would end, it is played to the end."""
        self.simulations += len(scripts)
        plans = yield [Rollout(start, script, horizon) for script in scripts]
        for index, script in enumerate(scripts):
            if not plans[index].rest < DOUBTFUL:
                plans[index] = yield Rollout(start, script)
        return plans

    def _variation(self, plan: Plan, worths: NDArray, count: int, lessens_risk: bool = False) -> Variation:
        self.simulations += self._scaled(count)
        return Variation(plan, self._next_seed(), self._scaled(count), worths, lessens_risk)

    def _scaled(self, size: int) -> int:
        return math.ceil(size * self._effort)

    def _next_seed(self) -> int:
        self._requests += 1
        return int(np.random.default_rng([self._seed, self._requests]).integers(2**63))


def serve(outlook: Outlook, reasonings: Iterable[Reasoning[None]]) -> None:
    """Take each of `reasonings` to its end, and answer their requests in batches.

    A small batch costs nearly as much as a large one. So the commonest kind of request is served first, while
    the others wait for company. No answer depends on its batch, so the order changes no plan.
    """
    waiting: dict[type, dict[Reasoning[None], Any]] = defaultdict(dict)
    answers: dict[Reasoning[None], Any] = dict.fromkeys(reasonings)
    while True:
        for reasoning, answer in answers.items():
            try:
                request = reasoning.send(answer)
            except StopIteration:
                continue
            waiting[Rollout if isinstance(request, list) else type(request)][reasoning] = request
        if not waiting:
            return
        kind = max(waiting, key=lambda each: len(waiting[each]))
        requests = waiting.pop(kind)
        batch = [each for one in requests.values() for each in (one if isinstance(one, list) else [one])]
        plans = iter(_SERVERS[kind](outlook, batch))
        answers = {
            reasoning: list(islice(plans, len(request))) if isinstance(request, list) else next(plans)
            for reasoning, request in requests.items()
        }
