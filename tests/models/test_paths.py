from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional

from models.paths.design import OBSERVED, Design, design_of
from models.paths.joint import joint_futures
from models.paths.network import ACCELERATIONS, CausalConvolution, OwnFrame, PathNetwork, Predictor, Tcn
from models.paths.training import Recorded, fit, repeatable
from models.serving import ModelServer

TCN = Design(step_s=5, channels=8)
SOCIAL = Design(step_s=10, others=3, depth=1, width=32, futures=4, members=2)
DESIGNS = {
    "tcn": TCN,
    "goalgail": replace(TCN, goals=10, depth=1, width=32),
    "social": SOCIAL,
    "trajairnet": replace(SOCIAL, channels=8, latent=4, members=1),
}


def network(design):
    with repeatable(0):
        return PathNetwork(design, [Predictor(design) for _ in range(design.members)]).eval()


def tracks(rng, *shape):
    start, velocity = (
        rng.normal(0, [2, 2, 0.2], (*shape, 1, 3)),
        rng.normal(0, [0.03, 0.03, 0], (*shape, 1, 3)),
    )
    return (start + velocity * np.arange(OBSERVED)[:, None]).astype(np.float32)


def situations(design, count, rng):
    seen = design.alone(tracks(rng, count), rng.normal(0, 3, (count, 2)))
    seen.others[:], seen.present[:] = tracks(rng, count, design.others), rng.random(seen.present.shape) < 0.6
    return seen


@pytest.mark.parametrize("dilation", [1, 2, 4])
def test_a_convolution_is_torchs_own_with_the_past_padded(dilation):
    convolution, samples = CausalConvolution(3, 5, 4, dilation), torch.randn(OBSERVED, 2, 3)
    padded = functional.pad(samples.permute(1, 2, 0), (3 * dilation, 0))
    kernel = torch.stack(list(convolution.taps)[::-1]).permute(2, 1, 0)
    expected = functional.conv1d(padded, kernel, convolution.bias, dilation=dilation).permute(2, 0, 1)
    torch.testing.assert_close(convolution(samples), expected)


def test_the_tcn_sees_42_samples_back_and_none_ahead():
    with repeatable(0):
        samples = torch.randn(8, 60, 3, requires_grad=True)
        Tcn((3, 16, 16, 4), kernel=4).eval()(samples)[:, 50].sum().backward()
    # Two convolutions a level, each reaching back three taps of 1, 2 and 4 samples.
    assert samples.grad.abs().sum(dim=(0, 2)).nonzero().flatten().tolist() == list(range(8, 51))


def test_outputs_are_accelerations_that_verlets_rule_integrates():
    predictor, code = network(TCN).members[0], torch.randn(1, Predictor(TCN).code_width)
    accelerations = predictor.decoder(code)[0, 1:].view(-1, 3) * torch.tensor(ACCELERATIONS)
    points = [torch.zeros(3), torch.zeros(3)]
    for acceleration in accelerations:
        points.append(2 * points[-1] - points[-2] + acceleration * 5**2)
    offsets, _ = predictor.decode(code, torch.zeros(1, 0))
    assert offsets.shape == (1, 1, 24, 3)
    torch.testing.assert_close(offsets[0, 0], torch.stack(points[2:]), atol=1e-4, rtol=1e-4)


def test_offsets_and_paths_undo_each_other_even_for_a_parked_aircraft():
    track = torch.from_numpy(tracks(np.random.default_rng(0), 5))
    track[0] = track[0, 0]
    frame, path, seconds = OwnFrame(track), torch.randn(5, 12, 3), torch.arange(10, 121, 10)
    torch.testing.assert_close(frame.paths(frame.offsets(path, seconds)[:, None], seconds)[:, 0], path)


@pytest.mark.parametrize("kind", DESIGNS)
def test_a_served_answer_is_the_networks_and_does_not_depend_on_its_batch(kind):
    design, original = DESIGNS[kind], network(DESIGNS[kind])
    rows, server = situations(design, 70, np.random.default_rng(1)).rows(), ModelServer(original.weights())
    together = server.predict(rows)
    np.testing.assert_allclose(together, original(torch.from_numpy(rows)).detach(), atol=1e-3)
    np.testing.assert_allclose(design.predictions(together)[1].sum(axis=1), 1, rtol=1e-5)
    for chosen in ([0], [69, 3, 3], np.arange(70)[::-1]):
        np.testing.assert_array_equal(server.predict(rows[chosen]), together[chosen])


@pytest.mark.parametrize("kind", ["social", "trajairnet"])
def test_attention_heeds_those_who_are_present_in_any_order(kind):
    rng, predict = np.random.default_rng(2), ModelServer(network(DESIGNS[kind]).weights()).predict
    seen = situations(DESIGNS[kind], 16, rng)
    usual, strangers, absent = predict(seen.rows()), tracks(rng, 16, 3), seen.present[..., None, None] == 0
    reordered = seen._replace(others=seen.others[:, ::-1], present=seen.present[:, ::-1])
    np.testing.assert_allclose(predict(reordered.rows()), usual, atol=1e-4)
    ghosts = seen._replace(others=np.where(absent, strangers, seen.others))
    np.testing.assert_array_equal(predict(ghosts.rows()), usual)
    changed = (predict(seen._replace(others=strangers).rows()) != usual).any(axis=1)
    np.testing.assert_array_equal(changed, seen.present.any(axis=1))


def test_weights_that_do_not_fit_their_design_are_refused():
    weights = network(TCN).weights()
    assert design_of(weights) == TCN
    with pytest.raises(RuntimeError, match="size mismatch"):
        PathNetwork.from_weights(weights | {"design.channels": np.float32(4096)})
    with pytest.raises(ValueError, match="members must be from"):
        PathNetwork.from_weights(weights | {"design.members": np.float32(1e9)})


def fork(design, rng, count=32):
    """Aircraft that fly east, of which three in four then veer left, and the rest right."""
    track = np.zeros((count, OBSERVED, 3))
    track[..., 0] = 0.04 * np.arange(1 - OBSERVED, 1)
    future = np.zeros((count, 12, 3), np.float32)
    future[..., 0] = 0.04 * design.seconds
    future[..., 1] = np.where(rng.random((count, 1)) < 0.75, 2, -2) * (design.seconds / 120) ** 2
    return Recorded(
        design.alone(track, np.zeros((count, 2))).rows(), future, np.ones((count, 12), np.float32)
    )


@pytest.mark.slow
def test_two_heads_learn_both_branches_of_a_fork_and_their_chances():
    design, rng = Design(step_s=10, depth=1, width=32, futures=2), np.random.default_rng(0)
    forked = network(design)
    fit(forked.members[0], (fork(design, rng) for _ in range(150)), 150, 0.01)
    futures, chances = design.predictions(ModelServer(forked.weights()).predict(fork(design, rng, 1).rows))
    order = futures[0, :, -1, 1].argsort()
    np.testing.assert_allclose(futures[0, order, -1, 1], [-2, 2], atol=0.2)
    np.testing.assert_allclose(chances[0, order], [0.25, 0.75], atol=0.1)


def test_a_loss_that_is_not_finite_stops_the_training():
    batch = fork(SOCIAL, np.random.default_rng(0))
    batch.future[0, 0, 0] = np.nan
    with pytest.raises(FloatingPointError):
        fit(Predictor(SOCIAL), [batch], 1, 0.01)


def ending_at(sides):
    """Futures (M, K, 1, 3) of one point each, at these y (M, K)."""
    return (np.array(sides)[..., None, None] * [0, 1, 0]).astype(np.float32)


def test_joint_futures_cover_every_combination_with_the_likeliest_first():
    futures = ending_at([[1, 1, 1, -1, -1], [5, 5, 5, 9, 9]])
    chances = np.array([[0.25, 0.25, 0.25, 0.125, 0.125], [0.2] * 5], np.float32)
    chosen = joint_futures(futures, chances, np.array([0, 0]), 4)[..., 0, 1].T.round(2).tolist()
    assert chosen[0] == [1, 5] and sorted(chosen) == [[-1, 5], [-1, 9], [1, 5], [1, 9]]


def test_a_groups_joint_futures_do_not_depend_on_other_groups():
    rng = np.random.default_rng(0)
    futures, chances = ending_at(rng.normal(size=(6, 9))), rng.dirichlet(np.ones(9), 6).astype(np.float32)
    together = joint_futures(futures, chances, np.array([0, 0, 0, 1, 1, 2]), 5)
    alone = joint_futures(futures[3:5], chances[3:5], np.array([0, 0]), 5)
    np.testing.assert_allclose(together[3:5], alone, atol=1e-5)


@pytest.mark.parametrize("count", [3, 5])
def test_few_futures_are_kept_with_the_likeliest_first(count):
    futures, chances = ending_at([[1, 2, 3]]), np.array([[0.2, 0.1, 0.7]], np.float32)
    assert joint_futures(futures, chances, np.array([0]), count)[0, :, 0, 1].tolist() == [3, 1, 2]
