"""Our search on the toy problem: python -m timing.toy_planner ROOT SIMULATIONS SHARPNESS [deep]

With no arguments, the forward pass alone.
"""

import json
import sys

import numpy as np

from models.dense import Dense
from planner.search import SearchSettings, Step, decide
from timing import toy

NETWORK = Dense(toy.LAYERS)
AS_MCTX = {"raw_q": True, "cpuct": 1.25}  # an untried action is worth 0, which makes trees deep


class World:
    def legal(self, states):
        return None

    def step(self, states, actions):
        rewards = np.zeros(len(states), np.float32)
        return Step(states + toy.MOVES.take(actions, axis=0), rewards, rewards + toy.DISCOUNT)


def main(root, simulations, sharpness, deep):
    settings = SearchSettings(simulations=simulations, root=root, **AS_MCTX if deep else {})

    def evaluate(states):
        outputs = NETWORK(states)
        return (sharpness * outputs)[:, :-1], 1 / (1 + np.exp(-outputs[:, -1]))

    def search(states, watch=None):
        decide(World(), evaluate, states, settings, watch=watch)

    def parents(states):
        seen = []
        search(states, seen.append)
        return seen[0].parents

    toy.report(search, parents, simulations)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4:] == ["deep"])
    else:
        print(json.dumps(toy.best_batch(NETWORK, 1)))
