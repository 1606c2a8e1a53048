"""mctx on the toy problem: python -m timing.toy_mctx ROOT SIMULATIONS SHARPNESS"""

import sys

import jax
import jax.numpy as jnp
import mctx

from timing import toy


def main(root, simulations, sharpness):
    def evaluate(features):
        *hidden, (weight, bias) = toy.LAYERS
        for hidden_weight, hidden_bias in hidden:
            features = jax.nn.relu(features @ hidden_weight.T + hidden_bias)
        outputs = features @ weight.T + bias
        return sharpness * outputs[:, :-1], jax.nn.sigmoid(outputs[:, -1])

    def step(parameters, key, actions, states):
        states = states + jnp.asarray(toy.MOVES)[actions]
        logits, values = evaluate(states)
        rewards, discounts = jnp.zeros_like(values), jnp.full_like(values, toy.DISCOUNT)
        return mctx.RecurrentFnOutput(
            reward=rewards, discount=discounts, prior_logits=logits, value=values
        ), states

    def search(states):
        logits, values = evaluate(states)
        roots = mctx.RootFnOutput(prior_logits=logits, value=values, embedding=states)
        arguments = (), jax.random.key(0), roots, step, simulations
        if root == "gumbel":
            return mctx.gumbel_muzero_policy(*arguments, gumbel_scale=0.0)
        return mctx.muzero_policy(*arguments, dirichlet_fraction=0.0)

    @jax.jit
    def decide(states):
        found = search(states)
        return found.action, found.search_tree.parents

    toy.report(
        lambda states: jax.block_until_ready(decide(states)), lambda states: decide(states)[1], simulations
    )


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), float(sys.argv[3]))
