"""The toy problem that both searches solve, and the way that both are timed.

Each action adds its own vector to the state, so the time is that of the tree and the network.
"""

import json
import sys
import time
from itertools import pairwise

import numpy as np

FEATURES, HIDDEN, ACTIONS = 32, (128, 128), 30
DISCOUNT = 0.99
BATCHES = (1, 4, 16, 64, 256, 1024, 4096)
PAST_THE_BEST = 0.8  # of the best rate so far; larger batches are then not tried, as mctx takes minutes
TRIAL_SECONDS, BEST_SECONDS = 0.6, 2.0  # of calls at each batch size, and then at the best

_rng = np.random.default_rng(0)
LAYERS = [
    (np.float32(_rng.normal(size=(outputs, inputs)) / inputs**0.5), np.zeros(outputs, np.float32))
    for inputs, outputs in pairwise((FEATURES, *HIDDEN, ACTIONS + 1))
]
MOVES = np.float32(0.1 * _rng.normal(size=(ACTIONS, FEATURES)))
STARTS = np.float32(_rng.normal(size=(max(BATCHES), FEATURES)))
DEPTH_STARTS = STARTS[:16].reshape(4, 4, FEATURES)  # in batches of a size that is timed too


def best_batch(call, work):
    """The best rate of `call(states)`, which does `work` things for each state, and the batch that has it."""
    rates = {}
    for batch in BATCHES:
        rates[batch] = batch * work / _least_seconds(call, STARTS[:batch], TRIAL_SECONDS)
        print(f"  batch {batch}: {rates[batch]:,.0f} a second", file=sys.stderr)
        if rates[batch] < PAST_THE_BEST * max(rates.values()):
            break
    best = max(rates, key=rates.get)
    again = best * work / _least_seconds(call, STARTS[:best], BEST_SECONDS)
    return {"rate": max(rates[best], again), "batch": best}


def report(search, parents_of, simulations):
    """Print the best rate of `search(states)`, and the mean depth of the nodes in `parents_of(states)`."""
    parents = np.concatenate([parents_of(states) for states in DEPTH_STARTS])
    assert (parents[:, 1:] >= 0).all() and parents.shape[1] == simulations + 1, "a simulation made no node"
    print(json.dumps({**best_batch(search, simulations), "depth": mean_depth(parents)}))


def mean_depth(parents):
    """Over the nodes of trees (batch, N) that have a parent, which must come before them."""
    depths, rows = np.zeros(parents.shape), np.arange(len(parents))
    for node in range(1, parents.shape[1]):
        depths[:, node] = depths[rows, parents[:, node]] + 1
    return depths[parents >= 0].mean()


def _least_seconds(call, states, for_seconds):
    """In processor time, which other work disturbs less than the clock. The first call may compile."""
    seconds = []
    while sum(seconds[1:]) < for_seconds:
        start = time.process_time()
        call(states)
        seconds.append(time.process_time() - start)
    return min(seconds)
