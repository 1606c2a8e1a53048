"""The compiled walks down and up the trees.

A node has edges only for the children that it has. All untried actions share one value, so only the
likeliest of them can win a selection, and a visit costs the children rather than the actions.
Indices are unsigned where it matters, so that numba need not check for negative ones.
"""

import numpy as np
from numba import int32, uint32
from numpy.typing import NDArray

from models.compiled import compiled, inlined, prefetch
from planner.search.nodes import ACTION, DISCOUNT, ENTRY, NONE, REWARD, ROOT, ROW, UNRANKED, VALUE
from planner.search.priors import likeliest_after, softmax_in_place

FETCHED_NODES = 64
"""Only this many of a tree's oldest nodes are prefetched, as most walks pass those and few of the others."""


@compiled
def advance(
    heads: NDArray,
    all_nodes: NDArray,
    all_edges: NDArray,
    earlier_nodes: NDArray,
    earlier_edges: NDArray,
    priors: NDArray,
    bonuses: NDArray | None,
    free: NDArray,
    requests: NDArray,
    answers: NDArray,
    schedule: NDArray,
    simulations: int,
    cpuct: float,
    raw_q: bool,
) -> int:
    """Simulate in each tree until it has had `simulations`, or needs a state that it has never seen.

    `answers` (3, n) are the reward, the discount and the value for each of the first n `requests`.
    Those trees go on; with no answers, all trees start. Their new requests replace the old ones, and
    are to be answered in the first of the store's `free` entries. Returns how many there are.
    `schedule` (batch, k) gives the root's action in each of the last k simulations.
    """
    count, answered = 0, answers.shape[1]
    for index in range(answered or len(heads)):
        row = requests[ROW, index] if answered else index
        head, nodes, edges, leaf = heads[row], all_nodes[row], all_edges[row], NONE
        if index + 1 < answered:
            _fetch(requests[ROW, index + 1], heads, all_nodes, all_edges, earlier_nodes, earlier_edges)
        if answered:
            leaf = head["nodes"] - 1
            _take_answer(nodes[leaf], answers, index, priors)
        while True:
            if leaf != NONE:
                _back_up(head, nodes, edges, leaf)
            left = simulations + 1 - nodes[ROOT]["visits"]
            if left <= 0:
                break
            first = schedule[row, -left] if left <= schedule.shape[1] else NONE
            parent, action, leaf = _select(head, nodes, edges, priors, bonuses, first, cpuct, raw_q)
            if leaf != NONE:  # a known end of the episode, which needs only to be backed up
                continue
            entry = nodes[parent]["entry"]
            leaf = _attach(head, nodes, edges, parent, action, priors[entry, action])
            twins, twin_edges = earlier_nodes[head["earlier"]], earlier_edges[head["earlier"]]
            if not _copy_twin(nodes[leaf], nodes[parent]["twin"], action, twins, twin_edges):
                nodes[leaf]["entry"] = free[count]
                requests[ROW, count], requests[ENTRY, count], requests[ACTION, count] = row, entry, action
                count += 1
                break
            prefetch(priors[nodes[leaf]["entry"]], priors.shape[1])
    return count


@inlined
def _take_answer(node: np.void, answers: NDArray, index: int, priors: NDArray) -> None:
    node["reward"], node["discount"] = answers[REWARD, index], answers[DISCOUNT, index]
    node["estimate"] = answers[VALUE, index]
    softmax_in_place(priors[node["entry"]])


@inlined
def _fetch(
    row: int, heads: NDArray, nodes: NDArray, edges: NDArray, earlier_nodes: NDArray, earlier_edges: NDArray
) -> None:
    """Prefetch a tree before its turn. A batch outgrows the cache, so a walk would wait at every step."""
    head = heads[row]
    prefetch(nodes[row], min(head["nodes"], FETCHED_NODES))
    prefetch(edges[row], min(head["edges"], 2 * FETCHED_NODES))
    if head["earlier"] != NONE:
        prefetch(earlier_nodes[head["earlier"]], min(earlier_nodes.shape[1], FETCHED_NODES))
        prefetch(earlier_edges[head["earlier"]], 2 * min(earlier_nodes.shape[1], FETCHED_NODES))


@inlined
def _select(
    head: np.void,
    nodes: NDArray,
    edges: NDArray,
    priors: NDArray,
    bonuses: NDArray | None,
    first: int,
    cpuct: float,
    raw_q: bool,
) -> tuple[int, int, int]:
    """Walk down to an untried action or to an episode's end. The root takes `first`, unless that is NONE.

    Returns the last parent, its action, and the child, which is NONE for an untried action.
    """
    # Scaling the other terms by the range of Q is the same as normalising every Q.
    scale = 1.0 if raw_q else max(head["highest"] - head["lowest"], 1e-30)
    exploration, at = np.float32(cpuct * scale), ROOT
    while True:
        node = nodes[uint32(at)]
        weight = exploration * np.sqrt(np.float32(node["visits"]))
        untried_q = np.float32(0) if raw_q else node["value"]
        if at == ROOT and first != NONE:
            action, child = first, _child_by_action(node, edges, first)
        elif bonuses is None:
            action, child = _best(node, edges, priors, weight, untried_q)
        else:
            own = node["entry"]
            action, child = _best_with_bonus(node, edges, priors[own], weight, untried_q, bonuses[own], scale)
        if child == NONE or nodes[uint32(child)]["discount"] == 0:
            return at, action, child
        at = child


@inlined
def _best(node: np.void, edges: NDArray, priors: NDArray, weight: float, untried_q: float) -> tuple[int, int]:
    """The action with the highest PUCT score, and its child, which is NONE if it is untried."""
    first, last = node["first_edge"], node["first_edge"] + node["children"] - 1
    if node["untried"] == UNRANKED:
        own = priors[node["entry"]]
        node["untried"] = likeliest_after(own, edges[last]["action"] if node["children"] else NONE)
        node["untried_prior"] = own[node["untried"]]
    best = NONE
    best_score = np.float32(-np.inf) if node["untried"] == NONE else weight * node["untried_prior"]
    # An only child is a branch of its own, which the processor predicts: it need not wait for the score.
    if first == last and _score(edges[uint32(first)], weight, untried_q) >= best_score:
        return edges[uint32(first)]["action"], edges[uint32(first)]["child"]
    for edge in range(last, first - 1, -1):
        score = _score(edges[uint32(edge)], weight, untried_q)
        if score >= best_score:
            best, best_score = edge, score
    if best == NONE:
        return node["untried"], int32(NONE)
    return edges[uint32(best)]["action"], edges[uint32(best)]["child"]


@inlined
def _best_with_bonus(
    node: np.void,
    edges: NDArray,
    priors: NDArray,
    weight: float,
    untried_q: float,
    bonuses: NDArray,
    scale: float,
) -> tuple[int, int]:
    """As `_best`, but it scores every untried action, since a bonus may let any of them win."""
    best_action, best, best_score = likeliest_after(priors, np.int64(NONE)), NONE, -np.inf
    for at in range(node["first_edge"], node["first_edge"] + node["children"]):
        score = _score(edges[at], weight, untried_q) + scale * bonuses[edges[at]["action"]]
        if score > best_score:
            best_action, best, best_score = edges[at]["action"], edges[at]["child"], score
    for action in range(len(priors)):
        score = weight * priors[action] + scale * bonuses[action]
        if score > best_score and priors[action] != NONE and _child_by_action(node, edges, action) == NONE:
            best_action, best, best_score = action, NONE, score
    return best_action, best


@inlined
def _score(edge: np.void, weight: float, untried_q: float) -> float:
    # Relative to an untried action's Q, or rounding would swallow the prior's term where values are equal.
    return edge["q"] - untried_q + weight * edge["share"]


@inlined
def _child_by_action(node: np.void, edges: NDArray, action: int) -> int:
    for at in range(node["first_edge"], node["first_edge"] + node["children"]):
        if edges[uint32(at)]["action"] == action:
            return edges[uint32(at)]["child"]
    return NONE


@inlined
def _attach(head: np.void, nodes: NDArray, edges: NDArray, parent: int, action: int, prior: float) -> int:
    """Make a child of `parent` for `action`, and return its index."""
    above, child = nodes[parent], head["nodes"]
    siblings = above["children"]
    if siblings != 1 and siblings & (siblings - 1) == 0:  # its room, of 0, 2, 4, 8... edges, is full
        for sibling in range(siblings):
            moved = head["edges"] + sibling
            edges[moved] = edges[above["first_edge"] + sibling]
            nodes[edges[moved]["child"]]["edge"] = moved
        above["first_edge"] = head["edges"]
        head["edges"] += max(2, 2 * siblings)
    node, edge = nodes[child], edges[above["first_edge"] + siblings]
    edge["child"], edge["action"] = child, action
    node["parent"], node["edge"], node["prior"] = parent, above["first_edge"] + siblings, prior
    node["first_edge"] = node["children"] = node["visits"] = node["value"] = 0
    node["untried"] = above["untried"] = UNRANKED
    above["children"] += 1
    head["nodes"] += 1
    return child


@inlined
def _copy_twin(node: np.void, parents_twin: int, action: int, twins: NDArray, edges: NDArray) -> bool:
    """If the last decision made this node too, take what the world and the evaluator said of it then."""
    node["twin"] = NONE if parents_twin == NONE else _child_by_action(twins[parents_twin], edges, action)
    if node["twin"] == NONE:
        return False
    twin = twins[node["twin"]]
    node["reward"], node["discount"] = twin["reward"], twin["discount"]
    node["estimate"], node["entry"] = twin["estimate"], twin["entry"]
    return True


@inlined
def _back_up(head: np.void, nodes: NDArray, edges: NDArray, leaf: int) -> None:
    """Average the leaf's estimate into it and the nodes above it."""
    at, gain, lowest, highest = uint32(leaf), nodes[leaf]["estimate"], head["lowest"], head["highest"]
    while True:
        node = nodes[at]
        node["visits"] += 1
        node["value"] += (gain - node["value"]) / np.float32(node["visits"])
        if at == ROOT:
            break
        edge, q = edges[uint32(node["edge"])], node["reward"] + node["discount"] * node["value"]
        edge["q"], edge["share"] = q, node["prior"] / np.float32(1 + node["visits"])
        lowest, highest = q if q < lowest else lowest, q if q > highest else highest
        at, gain = uint32(node["parent"]), node["reward"] + node["discount"] * gain
    head["lowest"], head["highest"] = lowest, highest


@compiled
def read_roots(nodes: NDArray, edges: NDArray, children: NDArray, visits: NDArray, q: NDArray) -> None:
    """Fill in the tried actions' places in `children`, `visits` and `q`, each (batch, A)."""
    for row in range(len(nodes)):
        root = nodes[row, ROOT]
        for index in range(root["first_edge"], root["first_edge"] + root["children"]):
            edge = edges[row, index]
            at = row, edge["action"]
            children[at], visits[at], q[at] = edge["child"], nodes[row, edge["child"]]["visits"], edge["q"]
