"""The losses and the GNN against slow, direct versions."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from scsemigcn_scanpy._grasp import losses
from scsemigcn_scanpy._grasp.network import Encoder
from scsemigcn_scanpy._grasp.schedule import converged, minibatches, plateau_schedule
from scsemigcn_scanpy._grasp.target import moment_shape
from scsemigcn_scanpy._linalg import csr

quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
randoms = st.integers(0, 2**16).map(np.random.default_rng)


def evaluate(loss, *arrays):
    return loss(*map(torch.as_tensor, arrays)).item()


@quick
@given(randoms)
def test_negative_binomial_differs_from_the_likelihood_by_a_constant(random):
    counts, shape = random.poisson(3, (6, 9)) + 1.0, random.uniform(0.5, 20, 9)

    def gap(logits):
        mean = special.softmax(logits, 1) * counts.sum(1, keepdims=True)
        direct = -stats.nbinom.logpmf(counts, shape, shape / (shape + mean)).mean()
        return evaluate(losses.negative_binomial, logits, counts, shape) - direct

    assert gap(random.normal(size=(6, 9))) == pytest.approx(gap(3 * random.normal(size=(6, 9))))


def test_gaussian_differs_from_the_likelihood_by_a_constant():
    means, values = np.random.default_rng(0).normal(size=(2, 5, 4))
    direct = -stats.norm.logpdf(values, means).mean() + stats.norm.logpdf(0)
    assert evaluate(losses.gaussian, means, values) == pytest.approx(direct)


@quick
@given(randoms)
def test_kernel_dependence_equals_a_sum_over_pairs(random):
    target, within = random.integers(-1, 3, 40), random.integers(-1, 2, 40)
    latent = random.normal(size=(40, 3)) + target[:, None]
    distances, agreements = [], []
    for level in (0, 1):
        cells = np.flatnonzero((within == level) & (target >= 0))
        one_hot = np.eye(3)[target[cells]]
        centred = dict(zip(cells, one_hot - one_hot.mean(0), strict=True))
        for i in cells:
            others = cells[cells != i]
            row = np.array([centred[i] @ centred[j] for j in others])
            agreements += list(row - row.mean())
            distances += [np.square(latent[i] - latent[j]).sum() for j in others]
    direct = max(0, np.mean(np.exp(-np.array(distances) / np.mean(distances)) * agreements))
    assert evaluate(losses.kernel_dependence, latent, target, within) == pytest.approx(direct, abs=1e-6)


def test_kernel_dependence_ignores_composition_and_does_not_reward_collapse():
    random = np.random.default_rng(0)
    group = np.repeat([0, 1], 200)
    batch = (random.random(400) < 0.15 + 0.7 * group).astype(int)
    latent = random.normal(size=(400, 2)) + 5 * group[:, None]
    assert evaluate(losses.kernel_dependence, latent, batch, 0 * group) > 0.04
    assert 0 <= evaluate(losses.kernel_dependence, latent, batch, group) < 0.002
    assert evaluate(losses.kernel_dependence, 0 * latent, batch, group) == pytest.approx(0, abs=1e-9)


def test_cosine_overlap():
    first, second = np.array([[1.0, 0], [1, 1], [2, 0]]), np.array([[0, 3.0], [-1, -1], [1, 1]])
    assert evaluate(losses.cosine_overlap, first, second) == pytest.approx((0 + 1 + 0.5**0.5) / 3)


@quick
@given(randoms)
def test_discriminator_is_weighted_cross_entropy_of_the_placed_cells(random):
    scores, codes, weights = random.normal(size=(12, 3)), random.integers(-1, 3, 12), random.uniform(1, 2, 3)
    logs = special.log_softmax(scores, 1)
    direct = -sum(weights[code] * logs[i, code] for i, code in enumerate(codes) if code >= 0) / 12
    assert evaluate(losses.discriminator, scores, codes, weights) == pytest.approx(direct)


def test_pull_is_the_variance_inside_the_classes():
    latent, codes = np.random.default_rng(0).normal(size=(30, 2)), np.arange(30) % 3
    direct = np.mean([latent[codes == code].var(0) for code in range(3)])
    assert evaluate(losses.pull, latent, np.eye(3)[codes]) == pytest.approx(direct)


def test_each_gnn_combines_a_cell_with_the_mean_of_its_neighbours():
    generator = torch.Generator().manual_seed(0)
    encoder = Encoder(5, 5, {"batch": 2, "group": 4, "unknown": 4}, {"batch": 2, "group": 3})
    for weights in encoder.parameters():
        weights.data.normal_(generator=generator)
    mix = torch.randn(4, 5, generator=generator)
    others = {name: torch.randn(7, 5, generator=generator) for name in encoder.branches}
    neighbours = np.random.default_rng(0).integers(7, size=(4, 3))
    parts = encoder(mix, others, csr.to_torch(csr.averaging(neighbours, 7), "cpu"))[0]
    for name, layer in encoder.branches.items():
        direct = layer.gnn.lin_r(mix) + layer.gnn.lin_l(others[name][neighbours].mean(1))
        torch.testing.assert_close(parts[name], direct)


def test_the_shape_is_recovered_from_negative_binomial_counts():
    random = np.random.default_rng(0)
    strata = np.arange(4000) % 2
    means = random.uniform(2, 20, (2, 200))[strata] * random.uniform(0.5, 2, (4000, 1))
    counts = random.poisson(random.gamma(4, means / 4)).astype(np.float32)
    assert np.median(moment_shape(counts, strata)) == pytest.approx(4, rel=0.05)


@quick
@given(st.integers(2, 3000))
def test_minibatches_visit_cells_equally_and_never_hold_just_one(n_cells):
    batches = minibatches(np.arange(n_cells), 128, np.random.default_rng(0))
    assert np.ptp(np.bincount(np.concatenate(batches), minlength=n_cells)) == 0
    assert min(map(len, batches)) > 1


def test_the_stopping_rule_slows_down_and_then_stops():
    optimiser = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=27)
    plateau = plateau_schedule(optimiser, 0.1)
    assert [converged(plateau, loss) for loss in (5, 4, 3.95, 3, 3.5, 2.99)] == [False] * 5 + [True]
    assert optimiser.param_groups[0]["lr"] == pytest.approx(1)
