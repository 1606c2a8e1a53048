"""The simulations a second of mctx's `muzero_policy` at one batch size. run_speed.py calls this.

    python benchmarks/mctx_speed.py BATCH SIMULATIONS

The world costs next to nothing, so the time is that of the tree and the network. Compiling is not
timed, and the fastest of several searches counts.
"""

import sys
import time
from itertools import pairwise

import jax
import jax.numpy as jnp
import mctx

FEATURES, HIDDEN, ACTIONS = 32, (128, 128), 30
REPEATS = 3


def random_layers(key):
    shapes = list(pairwise((FEATURES, *HIDDEN, ACTIONS + 1)))
    keys = jax.random.split(key, len(shapes))
    return [
        (jax.random.normal(key, shape) / shape[0] ** 0.5, jnp.zeros(shape[1]))
        for key, shape in zip(keys, shapes, strict=True)
    ]


def evaluate(layers, features):
    *hidden, (weight, bias) = layers
    for hidden_weight, hidden_bias in hidden:
        features = jax.nn.relu(features @ hidden_weight + hidden_bias)
    outputs = features @ weight + bias
    return outputs[:, :-1], jax.nn.sigmoid(outputs[:, -1])


def step(parameters, key, actions, states):
    """Each action adds its own vector to the state."""
    layers, moves = parameters
    states = states + moves[actions]
    logits, values = evaluate(layers, states)
    output = mctx.RecurrentFnOutput(
        reward=jnp.zeros_like(values), discount=jnp.full_like(values, 0.99), prior_logits=logits, value=values
    )
    return output, states


def simulations_per_second(batch, simulations):
    @jax.jit
    def search(parameters, key, states):
        logits, values = evaluate(parameters[0], states)
        root = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        return mctx.muzero_policy(parameters, key, root, step, simulations).action

    keys = jax.random.split(jax.random.key(0), 4)
    parameters = random_layers(keys[0]), 0.1 * jax.random.normal(keys[1], (ACTIONS, FEATURES))
    states = jax.random.normal(keys[2], (batch, FEATURES))
    seconds = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        search(parameters, keys[3], states).block_until_ready()
        seconds.append(time.perf_counter() - start)
    return batch * simulations / min(seconds[1:])


if __name__ == "__main__":
    print(simulations_per_second(*map(int, sys.argv[1:])))
