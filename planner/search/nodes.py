"""The records that the trees are made of. Each tree has one head, a row of nodes and a row of edges."""

import numpy as np
from numpy.typing import NDArray

ROOT = 0
NONE = -1
UNRANKED = -2  # in a node's `untried`: that action has yet to be looked for

NODE = np.dtype(
    [
        ("first_edge", np.int32),
        ("children", np.int32),  # how many it has
        ("untried", np.int32),  # the likeliest action that has no child yet
        ("untried_prior", np.float32),
        ("visits", np.int32),
        ("value", np.float32),  # the return expected from here
        ("reward", np.float32),  # this, the discount and the prior belong to the action that leads here
        ("discount", np.float32),
        ("parent", np.int32),
        ("edge", np.int32),  # the parent's edge to this node
        ("prior", np.float32),
        ("estimate", np.float32),  # the evaluator's value
        ("entry", np.int32),  # where the store has its state and its priors
        ("twin", np.int32),  # the same node in the last decision's tree
    ]
)

# All that a selection reads of a child. A node's edges lie side by side, so it chases no pointers.
EDGE = np.dtype(
    [
        ("q", np.float32),  # reward + discount * value
        ("share", np.float32),  # prior / (1 + visits)
        ("child", np.int32),
        ("action", np.int32),
    ]
)
# A node's edges move to twice the room when they outgrow it. Even with the gaps, this many a node will do.
EDGES_A_NODE = 4

HEAD = np.dtype(
    [
        ("nodes", np.int32),  # how many nodes and edges are in use
        ("edges", np.int32),
        ("lowest", np.float32),  # of every Q so far
        ("highest", np.float32),
        ("earlier", np.int32),  # the row of the last decision's tree that has the twins, or NONE
    ]
)

# The rows of a table of requests (3, batch). Each asks for a step from the state in an entry of the store.
ROW, ENTRY, ACTION = range(3)
# The rows of the table of answers (3, batch): the step's reward and discount, and the new state's value.
REWARD, DISCOUNT, VALUE = range(3)


def plant(values: NDArray, simulations: int) -> tuple[NDArray, NDArray, NDArray]:
    """The heads, nodes and edges of new trees, whose roots have these `values` (batch,)."""
    batch = len(values)
    heads, nodes = np.zeros(batch, HEAD), np.empty((batch, simulations + 1), NODE)
    heads["nodes"], heads["earlier"], heads["lowest"], heads["highest"] = 1, NONE, values, values
    root = np.zeros(batch, NODE)
    root["parent"], root["twin"], root["untried"] = NONE, NONE, UNRANKED
    root["visits"], root["prior"], root["value"] = 1, 1, values
    nodes[:, ROOT] = root
    return heads, nodes, np.empty((batch, EDGES_A_NODE * simulations + 1), EDGE)
