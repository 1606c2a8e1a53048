"""How much search an episode gets, and of which kind.

The effort rises only as far as the trouble needs:

1. The policy is rolled out. If that keeps every rule with room to spare and runs no risk, it is the plan.
2. Variations edit the plan in a few places, and let the policy fly on from there.
3. Frontier sweeps, which are beam searches, look ever wider for a line that keeps the rules.
4. A rule that is proved lost, or for which nothing was found, is conceded.
5. A plan that had to be changed is polished, toward a lower price.

Plans are compared by their *penalty*, which is for the rules that they break, and then by their *price*,
which is for all else. A search is given *weights*: each rule's penalty, or 0 for one that it may ignore.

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
from planner.task.planning.course import GOAL_INDEX, Course, Outlook, breaches, cushion_prices, penalties
from planner.task.planning.plan import NO_SCRIPT, Plan, Rollout, roll_out
from planner.task.planning.sweep import FrontierSweep, sweep
from planner.task.planning.variation import Variation, vary

WIDTHS = (32, 64, 192, 512)
"""The frontier's width in each of the sweeps that look for a first plan that keeps every rule."""
MENDING_WIDTHS = (32, 128)
"""The frontier's width in the sweeps that mend a plan which was spoilt on the way."""
POLISHING_WIDTH = 24
"""The frontier's width in the sweep that lowers a plan's price."""
BRANCHES = 3
"""Each state of a frontier tries the policy's favourite, its own last action again, and one at random."""

EDITS = 48
"""The edits that one round of variations tries."""
RISK_EDITS = (16, EDITS, EDITS, EDITS)
"""The edits in each round against a risk. The first round is nearly always enough."""
POLISHING_EDITS = 24
"""The edits in a round that only lowers the price."""
MENDING_ROUNDS, POLISHING_ROUNDS = 8, 4
"""The most rounds in a row."""
FRUITLESS_ROUNDS = 2
"""Mending stops once so many of its rounds have found nothing."""

DETOUR_PRICE = 1.5
"""What the first edits may pay to keep a rule: a long detour. Past that, a sweep may find a better way."""
ANY_PRICE = 1e3
"""What later edits may pay for each unit of a rule's weight. No detour costs as much."""
CHEAP = 0.1
"""A difference in price that is not worth a search."""
DEAR = 0.25
"""A plan that costs this much more than is fair has taken a long way round."""
SLIGHT = 0.02
"""A gain in price that is not worth another round."""
DOUBTFUL = 2.0
"""A policy that expects this price or more beyond the horizon expects to lose a rule or the goal."""
TOLERATED, ALARMING = 0.12, 0.25
"""A risk below the first is not worth a search. A risk above the second is searched again at every move."""

Result = TypeVar("Result")
Reasoning = Generator[Rollout | list[Rollout] | FrontierSweep | Variation, Any, Result]
"""It yields a request and is sent the plan for it; or yields a list of rollouts, and is sent a list."""
_SERVERS: dict[type, Callable] = {Rollout: roll_out, Variation: vary, FrontierSweep: sweep}


class Planner:
    """Keeps the plan of one episode. Its random choices follow from `seed`, and `effort` scales each search.

    A method that names an act, such as `_polish`, changes `self.plan`. One that names a result, such as
    `_cheaper`, returns a plan and changes none.
    """

    plan: Plan

    def __init__(self, course: Course, seed: int, effort: float = 1.0) -> None:
        self._course, self._seed, self._effort = course, seed, effort
        self.simulations = 0
        """The lines that have been tried. A rollout is one, and a sweep is as many as it is wide."""
        self.cause: str | None = None
        """The rule for which the plan was last changed; or None, if that was to lessen a risk."""
        self._conceded: dict[int, Concession] = {}
        self._requests = 0
        self._pulls = np.zeros(len(course.rules))
        """(R,): 1 for each rule that some plan has broken. Sweeps steer toward those, and no others."""
        self._moves_astray = 0
        """The moves since a plan that breaks a rule was last mended afresh."""
        self._accepted_risk = 0.0
        """The risk that the last search could not lessen."""
        self._plans_to_end = False
        """Set once the plan was changed for a lasting rule. A horizon would hide why that change is there."""

    @property
    def concessions(self) -> tuple[Concession, ...]:
        """The rules that were given up, and that the plan still breaks."""
        return tuple(each for rule, each in sorted(self._conceded.items()) if self.plan.broken[rule])

    def order(self, move: int) -> int | NDArray:
        """The action that the environment is given at this move. A subclass may give a vector instead."""
        return self.plan.actions[move]

    def begin(self, start: NDArray) -> Reasoning[None]:
        """Make the first plan, from any state (S,). Where the policy keeps the rules, that is one rollout."""
        self.plan = yield from self._rolled_out(start, NO_SCRIPT, self._course.first_horizon(start))
        if self.plan.is_cut_short and not all(rule.is_foreseen for rule in self._course.rules):
            # The policy's value cannot warn of such a rule, so look at the whole episode once.
            whole = yield from self._rolled_out(start, NO_SCRIPT)
            if self._breaks_lasting_rule(whole) or whole.margin_price > CHEAP:
                self.plan = whole
        if not self.plan.penalty and self.plan.margin_price <= CHEAP and self.plan.risk <= TOLERATED:
            return

        yield from self._lessen_risk()
        if self.plan.penalty and self.plan.is_cut_short:
            self.plan = yield from self._rolled_out(start, self.plan.script)
        # The policy's own way shows what the episode should cost, unless it never reaches the goal.
        unmended = self.plan
        fair_price = CHEAP + (0 if unmended.broken[GOAL_INDEX] else self._price_of_moves())
        if self.plan.penalty:
            yield from self._keep_rules()
        elif self.plan.margin_price > CHEAP:
            self._blame_thin_margin()
        if self.plan is not unmended or self.plan.margin_price > CHEAP:
            self._plans_to_end = True
            yield from self._polish(fair_price)
            yield from self._lessen_risk()

    def revise(self, state: NDArray) -> Reasoning[None]:
        """Go on from a `state` (S,) that was not foreseen. The caller has dropped the past moves."""
        old = self.plan
        to_end = self._plans_to_end or (old.penalty and self._breaks_lasting_rule(old))
        scripts = [old.script, NO_SCRIPT] if old.overrides_policy else [old.script]
        plans = yield from self._each_rolled_out(state, scripts, math.inf if to_end else self._course.horizon)
        # If the trouble has passed, the policy is left alone again.
        plan, alone = plans[0], plans[-1]
        as_lawful = alone.penalty <= plan.penalty and alone.margin_price <= max(plan.margin_price, CHEAP)
        self.plan = alone if as_lawful and alone.risk <= max(plan.risk, TOLERATED) else plan

        yield from self._lessen_risk()
        if self.plan.penalty:
            yield from self._mend(spoilt=self.plan.broken & ~old.broken)
        else:
            self._moves_astray = 0
        if self.plan.margin_price > max(old.margin_price, CHEAP):
            wider = yield from self._cheaper(self.plan, rounds=1)
            if wider is not self.plan:
                self._blame_thin_margin()
                self.plan = wider

    def _lessen_risk(self) -> Reasoning[None]:
        """Branch off before the danger, unless that was tried already and the risk has not grown since."""
        self._accepted_risk = min(self._accepted_risk, self.plan.risk)
        if self.plan.risk <= min(self._accepted_risk + TOLERATED, ALARMING):
            return
        for edits in RISK_EDITS:
            worths = np.where(self.plan.broken, DETOUR_PRICE, ANY_PRICE * penalties(self._course.rules))
            if found := (yield self._variation(self.plan, worths, edits, lessens_risk=True)):
                self._blame(self.plan.broken & ~found.broken)
                self.plan = found
            if self.plan.risk <= ALARMING:
                break
        self._accepted_risk = self.plan.risk

    def _keep_rules(self) -> Reasoning[None]:
        """Concede the rules that are proved lost, and search hard for a plan that keeps the others."""
        for rule in np.flatnonzero(self.plan.broken).tolist():
            if why := self._course.disprove(self.plan.states[0], rule):
                self._concede(rule, why)
        weights = self._weights_without(self._conceded)
        self._pulls = 1.0 * self.plan.broken * (weights > 0)
        self._blame(self._pulls > 0)
        if not self.plan.broken[GOAL_INDEX]:
            self.plan = yield from self._more_lawful(self.plan, DETOUR_PRICE * weights)
        yield from self._widen_sweeps(weights, WIDTHS)
        if penalty := self.plan.broken @ weights:
            # The pulls themselves may have led every line astray, so try once without them.
            unguided = self._sweep(WIDTHS[-2], weights, np.zeros_like(weights), _less_penalty_than(penalty))
            self.plan = (yield unguided) or self.plan
        for rule in np.flatnonzero(self.plan.broken * weights).tolist():
            yield from self._find_conflicts(rule, weights)

    def _mend(self, spoilt: NDArray) -> Reasoning[None]:
        """Search again on the way: at once if news has `spoilt` (R,) a rule, else after 1, 2, 4... moves."""
        self._moves_astray = 1 if spoilt.any() else self._moves_astray + 1
        is_power_of_two = self._moves_astray.bit_count() == 1
        proved_lost = (rule for rule, each in self._conceded.items() if each.why != Why.NOT_FOUND)
        weights = self._weights_without(proved_lost)
        if not is_power_of_two or not self.plan.broken @ weights:
            return
        self._blame(self.plan.broken & (weights > 0))
        self._plans_to_end |= self._breaks_lasting_rule(self.plan)
        if self.plan.is_cut_short:
            self.plan = yield from self._rolled_out(self.plan.states[0], self.plan.script)
        self.plan = yield from self._more_lawful(self.plan, ANY_PRICE * weights)
        yield from self._widen_sweeps(weights, MENDING_WIDTHS if spoilt.any() else MENDING_WIDTHS[:1])
        for rule in np.flatnonzero(self.plan.broken * weights).tolist():
            if rule not in self._conceded:
                self._concede(rule, Why.NOT_FOUND)

    def _widen_sweeps(self, weights: NDArray, widths: Sequence[int]) -> Reasoning[None]:
        """Sweep at each of the `widths` in turn, until the plan keeps all the rules that have `weights`."""
        for width in widths:
            if not (penalty := self.plan.broken @ weights):
                return
            self._pulls = pulls = np.maximum(self._pulls, self.plan.broken & (weights > 0))
            self.plan = (yield self._sweep(width, weights, pulls, _less_penalty_than(penalty))) or self.plan

    def _find_conflicts(self, rule: int, weights: NDArray) -> Reasoning[None]:
        """Learn which other rules it would cost to keep `rule`, and concede what the better plan breaks."""
        kept = (weights > 0) & ~self.plan.broken
        conflicts: tuple[str, ...] = ()
        if self.plan.broken[rule] and rule != GOAL_INDEX and np.delete(kept, GOAL_INDEX).any():
            # This rule and the goal each outweigh all the others together.
            favouring, pulls = weights * kept, 1.0 * (np.arange(len(weights)) == rule)
            favouring[[GOAL_INDEX, rule]] = weights.sum()
            for width in WIDTHS[-2:]:
                if found := (yield self._sweep(width, favouring, pulls, _less_penalty_than(weights.sum()))):
                    break
            if found and found.penalty < self.plan.penalty:
                self.plan = found
            if found:
                conflicts = tuple(each.name for each in compress(self._course.rules, found.broken & kept))
        for broken in np.flatnonzero(self.plan.broken * weights).tolist():
            if broken == rule or broken not in self._conceded:
                self._concede(broken, Why.NOT_FOUND, conflicts if broken == rule else ())

    def _polish(self, fair_price: float) -> Reasoning[None]:
        """Lower the plan's price by edits. If it is still unfair, sweep for a rival and edit that too."""
        self.plan = yield from self._cheaper(self.plan)
        if self._price_of_moves() > fair_price:
            # A pull makes a line hurry to an obligation and then waste time, which may be why a plan is dear.
            pulls = self._pulls * (self._price_of_moves() < fair_price + DEAR)
            nearly_as_good = 0, self.plan.prices.sum() + CHEAP
            if found := (yield self._sweep(POLISHING_WIDTH, self._weights_of_kept(), pulls, nearly_as_good)):
                found = yield from self._cheaper(found)
                self.plan = found if found.beats(self.plan) else self.plan

    def _more_lawful(self, plan: Plan, worths: NDArray) -> Reasoning[Plan]:
        """`plan` edited until it keeps more rules. If the edits only come nearer to that, it is unchanged."""
        nearer, fruitless = plan, 0
        for _ in range(MENDING_ROUNDS):
            if not nearer.broken @ worths or fruitless == FRUITLESS_ROUNDS:
                break
            found = yield self._variation(nearer, worths, EDITS)
            nearer, fruitless = found or nearer, fruitless + (found is None)
        return nearer if nearer.penalty < plan.penalty else plan

    def _cheaper(self, plan: Plan, rounds: int = POLISHING_ROUNDS) -> Reasoning[Plan]:
        """`plan` edited toward a lower price, for as long as each round gains enough."""
        for _ in range(rounds):
            found = yield self._variation(plan, ANY_PRICE * self._weights_of_kept(), POLISHING_EDITS)
            was, plan = plan, found or plan
            if was.price - plan.price < SLIGHT:
                break
        return plan

    def _rolled_out(self, start: NDArray, script: NDArray, horizon: float = math.inf) -> Reasoning[Plan]:
        return (yield from self._each_rolled_out(start, [script], horizon))[0]

    def _each_rolled_out(
        self, start: NDArray, scripts: list[NDArray], horizon: float
    ) -> Reasoning[list[Plan]]:
        """A plan for each script. Where the policy doubts how one would end, it is played to the end."""
        self.simulations += len(scripts)
        plans = yield [Rollout(start, script, horizon) for script in scripts]
        for index, script in enumerate(scripts):
            if plans[index].price_beyond >= DOUBTFUL:
                plans[index] = yield Rollout(start, script)
        return plans

    def _breaks_lasting_rule(self, plan: Plan) -> bool:
        return any(not rule.is_transient for rule in compress(self._course.rules, plan.broken))

    def _price_of_moves(self) -> float:
        """The plan's price, less what the world charged for the rules that it breaks."""
        return self.plan.price - self._course.breach_price * float(breaches(self.plan.broken))

    def _weights_of_kept(self) -> NDArray:
        """(R,): the weights with which a search must keep what the plan keeps, and may ignore the rest."""
        return penalties(self._course.rules) * ~self.plan.broken

    def _weights_without(self, excused: Iterable[int]) -> NDArray:
        """(R,): the weights of all rules but the `excused` ones, and those that the past has broken."""
        weights = penalties(self._course.rules)
        weights[list(excused)] = 0
        now = self._course.stand(self.plan.states[:1], margins=np.zeros(1))
        return weights * (now.margins[0] >= 0)

    def _blame(self, rules: NDArray[np.bool_]) -> None:
        """Note the weightiest of these `rules` (R,) as the `cause` of a change, or None for no rule."""
        worst = (rules * penalties(self._course.rules)).argmax()
        self.cause = self._course.rules[worst].name if rules.any() else None

    def _blame_thin_margin(self) -> None:
        rules = self._course.rules
        self.cause = rules[int(cushion_prices(rules, self.plan.margins).argmax())].name

    def _concede(self, rule: int, why: Why, conflicts: tuple[str, ...] = ()) -> None:
        self._conceded[rule] = Concession(self._course.rules[rule].name, why, conflicts)

    def _sweep(
        self, width: int, weights: NDArray, pulls: NDArray, bound: tuple[float, float]
    ) -> FrontierSweep:
        width = math.ceil(width * self._effort)
        self.simulations += width
        start, seed = self.plan.states[0], self._next_seed()
        return FrontierSweep(
            start, seed, width, margin=0.0, penalties=weights, pulls=pulls, bound=bound, branches=BRANCHES
        )

    def _variation(self, plan: Plan, worths: NDArray, edits: int, lessens_risk: bool = False) -> Variation:
        edits = math.ceil(edits * self._effort)
        self.simulations += edits
        return Variation(plan, self._next_seed(), edits, worths, lessens_risk)

    def _next_seed(self) -> int:
        self._requests += 1
        return int(np.random.default_rng([self._seed, self._requests]).integers(2**63))


def _less_penalty_than(penalty: float) -> tuple[float, float]:
    """A sweep's bound that no plan of this `penalty` beats, however low its price."""
    return penalty, -math.inf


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
