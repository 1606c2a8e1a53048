"""Our search on the toy problem: python -m timing.toy_planner ROOT SIMULATIONS SHARPNESS

With no arguments, the forward pass alone.
"""

import json
import sys

import numpy as np

from models.dense import Dense
from planner.search import SearchSettings, Step, decide
from timing import toy

NETWORK = Dense(toy.LAYERS)


class World:
    def legal(self, states):
        return None

    def step(self, states, actions):
        rewards = np.zeros(len(states), np.float32)
        return Step(states + toy.MOVES.take(actions, axis=0), rewards, rewards + toy.DISCOUNT)


def main(root, simulations, sharpness):
    def evaluate(states):
        outputs = NETWORK(states)
        return (sharpness * outputs)[:, :-1], 1 / (1 + np.exp(-outputs[:, -1]))

    def search(states, watch=None):
        decide(World(), evaluate, states, SearchSettings(simulations=simulations, root=root), watch=watch)

    def parents(states):
        seen = []
        search(states, seen.append)
        return seen[0].parents

    toy.report(search, parents, simulations)


if __name__ == "__main__":
    if sys.argv[1:]:
        main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
    else:
        print(json.dumps(toy.best_batch(NETWORK, 1)))
