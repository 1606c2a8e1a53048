"""Turn a node's logits (A,) into priors, and rank them, in loops that compile to vector instructions.

An illegal action's prior is NONE, and logits that give no distribution leave priors that are NaN.
"""

import math

import numpy as np
from numpy.typing import NDArray

from models.compiled import inlined
from planner.search.nodes import NONE

_LEAST_EXPONENT = np.float32(-87)  # below it, a float32 is denormal
# ln 2 in two parts, of which the first has so few bits that its multiples are exact.
_LN2_HIGH, _LN2_LOW = np.float32(0.693359375), np.float32(math.log(2) - 0.693359375)
_TAYLOR = tuple(np.float32(1 / math.factorial(power)) for power in range(7, -1, -1))
_SIGNLESS, _LAST_ACTION = 2**31 - 1, 2**32 - 1  # masks: a float32 without its sign; the low half of a rank


def softmax(logits: NDArray) -> NDArray:
    """Each row of `logits` (batch, A) as probabilities."""
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


@inlined
def softmax_in_place(logits: NDArray) -> None:
    # Compared as integers, since a maximum of floats is not vectorised for fear of NaN.
    highest = np.int32(-_SIGNLESS)
    for action in range(len(logits)):
        highest = max(highest, _in_order(np.float32(logits[action]).view(np.int32)))
    shift = np.int32(_in_order(highest)).view(np.float32)
    for action in range(len(logits)):
        weight = _exp(logits[action] - shift)
        logits[action] = np.float32(NONE) if logits[action] == -np.inf else weight
    total = _sum_of_legal(logits)
    scale = np.float32(1) / total if total > 0 else np.float32(np.nan)
    for action in range(len(logits)):
        logits[action] = (
            logits[action] * scale if logits[action] != NONE or not total > 0 else np.float32(NONE)
        )


@inlined
def likeliest_after(priors: NDArray, last: int) -> int:
    """The legal action that follows `last` in order of prior, or NONE. After NONE comes the first."""
    if np.isnan(priors[0]):
        raise FloatingPointError("the evaluator returned logits that are not finite")
    bound = 2**63 - 1 if last == NONE else _rank(priors[last], last)
    best = -1
    for action in range(len(priors)):
        rank = _rank(priors[action], action)
        best = max(best, rank if rank < bound else -1)
    return NONE if best < 0 else _LAST_ACTION - (best & _LAST_ACTION)


@inlined
def _rank(prior: float, action: int) -> np.int64:
    """An integer that is higher for a higher prior, or else for an earlier action. Negative if illegal."""
    return (np.int64(np.float32(prior).view(np.int32)) << 32) | (_LAST_ACTION - action)


@inlined
def _in_order(bits: int) -> np.int32:
    """A float's bits as an integer that sorts as the float does; and back again."""
    return np.int32(bits ^ ((bits >> 31) & _SIGNLESS))


@inlined(fastmath={"reassoc"})
def _sum_of_legal(weights: NDArray) -> np.float32:
    total = np.float32(0)
    for action in range(len(weights)):
        total += np.float32(0) if weights[action] < 0 else weights[action]
    return total


@inlined(fastmath={"contract"})
def _exp(x: float) -> np.float32:
    """exp(x) for x <= 0, as 2**twos * exp(rest), to a bit or two. The C library's is not vectorised."""
    bounded = x if x > _LEAST_EXPONENT else _LEAST_EXPONENT
    twos = np.floor(bounded * np.float32(1 / math.log(2)) + np.float32(0.5))
    rest, series = x - twos * _LN2_HIGH - twos * _LN2_LOW, np.float32(0)
    for coefficient in _TAYLOR:
        series = series * rest + coefficient
    power = np.int32((np.int32(twos) + 127) << 23).view(np.float32)
    return np.float32(0) if x < _LEAST_EXPONENT else series * power
