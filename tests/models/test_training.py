import math
from copy import deepcopy

import numpy as np
import pytest
import torch

from models.training import LARGEST_GRADIENT, Examples, Trainer, new_weights, one_thread

FEATURES, ACTIONS = 4, 3


@pytest.fixture(autouse=True)
def single_threaded():
    with one_thread():
        yield


def fresh(seed=0):
    return new_weights(FEATURES, (32,), ACTIONS, seed)


def lesson():
    """The right action is the largest of the first features, and the last feature's sign is the value."""
    features = np.random.default_rng(0).normal(size=(128, FEATURES)).astype(np.float32)
    policies = np.eye(ACTIONS, dtype=np.float32)[features[:, :ACTIONS].argmax(axis=1)]
    return Examples(features, policies, (features[:, -1] > 0).astype(np.float32))


def same(weights, others):
    return all(np.array_equal(weights[name], others[name]) for name in weights)


def test_a_network_learns_both_policy_and_value():
    examples, trainer = lesson(), Trainer(fresh())
    trainer.fit([(examples, 0.02)] * 150)
    outputs = trainer.network(torch.from_numpy(examples.features)).detach().numpy()
    assert (outputs[:, :-1].argmax(axis=1) == examples.policies.argmax(axis=1)).mean() > 0.95
    assert ((outputs[:, -1] > 0) == examples.values).mean() > 0.95


@pytest.mark.parametrize(
    ("policy", "value", "kl", "value_loss"),
    [([1 / 3] * 3, 0.5, 0, 0), ([0.5, 0.5, 0], 1, math.log(3 / 2), math.log(2))],
    ids=["a perfect fit", "sharper targets"],
)
def test_the_losses_of_a_network_with_no_opinion(policy, value, kl, value_loss):
    blank = fresh() | {name: np.zeros_like(array) for name, array in fresh().items()}
    examples = Examples(lesson().features[:1], np.float32([policy]), np.float32([value]))
    losses = Trainer(blank).fit([(examples, 0.0)])
    assert losses == pytest.approx((math.log(3), kl, value_loss, math.log(3)), abs=1e-6)


def test_training_leaves_the_callers_weights_alone():
    weights = fresh()
    trainer = Trainer(weights)
    trainer.fit([(lesson(), 0.1)])
    assert same(weights, fresh()) and not same(weights, trainer.network.weights())


def test_weights_and_optimiser_are_all_that_training_needs_to_go_on():
    unbroken = Trainer(fresh())
    unbroken.fit([(lesson(), 0.01)] * 3)
    resumed = Trainer(unbroken.network.weights())
    resumed.optimiser.load_state_dict(deepcopy(unbroken.optimiser.state_dict()))
    for trainer in unbroken, resumed:
        trainer.fit([(lesson(), 0.01)] * 3)
    assert same(resumed.network.weights(), unbroken.network.weights())


def test_with_no_weight_on_the_value_its_output_only_decays():
    trainer = Trainer(fresh(), value_weight=0, weight_decay=0.5)
    trainer.fit([(lesson(), 0.1)])
    assert np.allclose(
        trainer.network.weights()["layers.1.weight"][-1], 0.95 * fresh()["layers.1.weight"][-1]
    )


def test_a_steep_gradient_is_clipped():
    trainer = Trainer(fresh())
    trainer.fit([(lesson()._replace(features=1000 * lesson().features), 0.01)])
    gradient = torch.cat([parameter.grad.flatten() for parameter in trainer.network.parameters()])
    assert gradient.norm().item() == pytest.approx(LARGEST_GRADIENT, rel=1e-4)


@pytest.mark.parametrize("column", Examples._fields)
def test_a_nan_loss_is_an_error_that_spoils_no_weight(column):
    examples, trainer = lesson(), Trainer(fresh())
    getattr(examples, column)[5] = np.nan
    with pytest.raises(FloatingPointError, match="loss is not finite"):
        trainer.fit([(examples, 0.01)])
    assert same(trainer.network.weights(), fresh())


def test_new_weights_follow_their_seed_and_leave_torchs_own_generator_alone():
    state = torch.get_rng_state()
    assert same(fresh(1), fresh(1)) and not same(fresh(1), fresh(2))
    assert torch.equal(torch.get_rng_state(), state)


def test_the_callers_threads_come_back_after_an_error():
    torch.set_num_threads(2)
    with pytest.raises(KeyError), one_thread():
        assert torch.get_num_threads() == 1
        raise KeyError
    assert torch.get_num_threads() == 2
