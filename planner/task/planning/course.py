"""What the planner needs to know about a problem, besides how its `World` moves."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from planner.search import Evaluate, Step, World, softmax
from planner.stl.guide import Standing
from planner.task.planning.concessions import Why

TEMPERATURE, EVEN_SHARE = 2.0, 0.25
"""Actions to try are drawn from the policy at this temperature, and for this share from all alike."""


class Rule(NamedTuple):
    """A rule as the planner weighs it. Its *margin* is its robustness, which is negative if it is broken."""

    name: str
    rank: float = 0
    """Keeping one rule of a higher rank is worth more than keeping all those below it."""
    cushion: float = 0.0
    """A margin that is worth a small detour, in the rule's own units."""
    thin_price: float = 0.05
    """The price of keeping the rule with none of its cushion."""
    is_transient: bool = False
    """Whether it is about dangers that soon pass, so that keeping it needs no plan beyond the horizon.
    Other rules are called *lasting*."""
    is_foreseen: bool = True
    """Whether the policy's value allows for it. If not, a first plan is played to the end to check it."""


GOAL, GOAL_INDEX = Rule("goal", rank=2), 0
"""Reaching the goal is the first rule of every course. Its margin is -inf after a failure, and else +inf."""


class Course(Protocol):
    """The rules of a world whose episodes end by themselves.

    An episode's one reward comes at its end and is at most 1, so each discount is the price of a move.
    """

    @property
    def rules(self) -> Sequence[Rule]:
        """`GOAL`, and then the others."""

    @property
    def horizon(self) -> float:
        """The moves after which the policy's value may stand for the rest of a rollout, or infinity."""

    @property
    def breach_price(self) -> float:
        """Minus the logarithm of a broken rule's factor on the return."""

    def first_horizon(self, start: NDArray) -> float:
        """The same as `horizon`, for the first plan of an episode that begins at `start` (S,)."""

    def stand(self, states: NDArray, margins: NDArray) -> Standing:
        """How the rules stand in `states` (batch, S), where they are to be kept by `margins` (batch,)."""

    def roughness(self, states: NDArray, afters: NDArray) -> NDArray:
        """(batch,): a price on each move, beside the return's. It tells a smooth plan from a busy one."""

    def risk(self, states: NDArray) -> NDArray:
        """(batch,): the part of the episode's price so far that is for danger, and not for time or effort."""

    def is_quiet(self, planned: NDArray, states: NDArray) -> NDArray[np.bool_]:
        """(batch,): whether `states` differ from the `planned` ones only by news that needs no new plan."""

    def places(self, states: NDArray) -> NDArray:
        """(batch, D): what tells `states` apart, in units of about what one move can change."""

    def disprove(self, state: NDArray, rule: int) -> Why | None:
        """A proof, if there is one, that no way from `state` (S,) to the goal keeps this rule."""


class Outlook(NamedTuple):
    """All that plans are made from: the rules, the world as it is expected to move, and the policy."""

    course: Course
    world: World
    policy: Evaluate

    def step(self, states: NDArray, actions: NDArray) -> Step:
        """The world's step, with the price of its roughness taken off."""
        return self.smoothed(states, self.world.step(states, actions))

    def smoothed(self, states: NDArray, step: Step) -> Step:
        """The world's `step` from `states`, less the price of its roughness."""
        after, rewards, discounts = step
        smoothness = np.exp(-self.course.roughness(states, after))
        return Step(after, rewards * smoothness, discounts * smoothness)

    def preferences(self, states: NDArray) -> NDArray:
        """The policy's logits (batch, A), which are -inf for illegal actions alone."""
        logits, legal = np.maximum(self.policy(states)[0], -1e4), self.world.legal(states)
        return logits if legal is None else np.where(legal, logits, -np.inf)


def chances(logits: NDArray) -> NDArray:
    """(batch, A): how readily each action is tried, for the `preferences` that are `logits`."""
    mixed = (1 - EVEN_SHARE) * softmax(np.maximum(logits, -1e5) / TEMPERATURE) + EVEN_SHARE / logits.shape[1]
    return np.where(logits > -np.inf, mixed, 0)


def penalties(rules: Sequence[Rule]) -> NDArray:
    """(R,): what breaking each rule costs."""
    return float(len(rules)) ** np.array([rule.rank for rule in rules])


def breaches(broken: NDArray) -> NDArray:
    """(...): for how many of the `broken` (..., R) rules the world charges. After a failure, for none."""
    return np.where(broken[..., GOAL_INDEX], 0, broken.sum(axis=-1))


def cushion_prices(rules: Sequence[Rule], margins: NDArray) -> NDArray:
    """(..., R): the price of each cushion that `margins` (..., R) cut into. A broken rule has none."""
    cushions, prices = np.array([(rule.cushion, rule.thin_price) for rule in rules]).T
    cut = (margins >= 0) & (margins < cushions)
    return prices * np.square(1 - np.divide(margins, cushions, np.ones(margins.shape), where=cut))
