import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression

from scsemigcn_scanpy._annotate import confidence, teacher
from scsemigcn_scanpy._annotate.convolution import Convolution
from scsemigcn_scanpy._annotate.network import Network, contrastive_loss
from scsemigcn_scanpy._annotate.settings import PRESETS
from scsemigcn_scanpy._annotate.train import Targets, cross_entropy, train
from scsemigcn_scanpy._graph.enhance import Enhanced, EnhanceSettings
from scsemigcn_scanpy._graph.run import CPU, Run


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture
def graph():
    """Message passing as training does it, and Eq. 7 as a dense matrix."""
    operator = Enhanced.of(sparse.csr_matrix(normal(25, 25).abs().numpy()), EnhanceSettings(5, 0.5), CPU)
    t = (operator.factor @ operator.factor.T).toarray()
    return Convolution().along(operator), 0.5 * t @ np.linalg.inv(np.eye(25) - 0.5 * t @ t)


@pytest.mark.parametrize(("smoothing", "n_classes"), [(1.0, 3), (0.25, 9)])
def test_layers_equal_equations_10_and_12(graph, smoothing, n_classes):
    spread, enhanced = graph
    a = smoothing * enhanced + (1 - smoothing) * np.eye(25)
    x, phi, w1, w2 = (
        normal(25, 70),
        normal(70, 70, seed=1) / 8,
        normal(70, 6, seed=2) / 8,
        normal(6, n_classes, seed=3),
    )
    network = Network(
        smoothing, phi, torch.zeros(70), torch.ones(1), w1, w2, torch.zeros(6), torch.zeros(n_classes)
    )
    refined = np.maximum(a @ x.numpy() @ phi.numpy(), 0)
    np.testing.assert_allclose(network.features(x, spread), refined, atol=1e-3)
    hidden = np.maximum(a @ refined @ w1.numpy(), 0)
    np.testing.assert_allclose(network(x, spread)[0], hidden, atol=1e-3)
    np.testing.assert_allclose(network(x, spread)[1], a @ hidden @ w2.numpy(), atol=2e-3)


@given(st.lists(st.integers(0, 3), min_size=2, max_size=10), st.floats(0.2, 2), st.integers(0, 1000))
def test_contrastive_loss_equals_equation_11(labels, temperature, seed):
    z = normal(len(labels), 4, seed=seed)
    unit = z.numpy() / np.linalg.norm(z, axis=1, keepdims=True)
    odds, expected = np.exp(unit @ unit.T / temperature), 0.0
    for i, label in enumerate(labels):
        positives = [j for j, other in enumerate(labels) if other == label and j != i]
        negatives = sum(odds[i, j] for j, other in enumerate(labels) if other != label)
        expected -= sum(np.log(odds[i, j] / (odds[i, j] + negatives)) / len(positives) for j in positives)
    ours = contrastive_loss(z, torch.tensor(labels), torch.ones(len(labels)), temperature)
    assert float(ours) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_cross_entropy_equals_equation_13():
    scores, labels = normal(9, 3), torch.arange(9) % 3
    expected = -log_softmax(scores.numpy(), 1)[np.arange(9), labels].sum()
    assert float(cross_entropy(scores, torch.eye(3)[labels])) == pytest.approx(expected, rel=1e-5)


def test_non_finite_loss_is_an_error(graph):
    codes = torch.arange(25) % 2
    targets = Targets(codes, torch.ones(25), torch.eye(2)[codes], torch.full((25,), -1))
    with pytest.raises(FloatingPointError, match="not finite"):
        train(torch.full((25, 4), torch.inf), graph[0], targets, PRESETS["default"], Run())


def test_logistic_regression_agrees_with_scikit_learn():
    codes = torch.arange(60) % 3
    features = normal(60, 4) + torch.eye(4)[codes]
    ours = teacher.logistic_regression(features, torch.eye(3)[codes][None], ridge=1.0, steps=300)[0]
    expected = LogisticRegression(C=1, fit_intercept=False, tol=1e-8).fit(features.double(), codes).coef_
    np.testing.assert_allclose(ours.T, expected, atol=1e-3)


def test_mixture_scores_are_gaussian_posteriors():
    features, members = normal(50, 3), normal(50, 2, seed=1).softmax(1)
    slopes, offsets, priors = teacher.gaussian_classes(
        features, members[None], (features.T @ features)[None], 0
    )
    x, m = features.numpy(), members.numpy()
    means = m.T @ x / m.sum(0)[:, None]
    covariance = sum((m[:, [c]] * (x - means[c])).T @ (x - means[c]) for c in range(2)) / 50
    direct = np.column_stack([multivariate_normal.logpdf(x, mean, covariance) for mean in means])
    ours = teacher.probabilities(features @ slopes + offsets + priors)[0]
    np.testing.assert_allclose(ours, softmax(direct + np.log(m.sum(0)), 1), atol=1e-4)


@given(st.integers(1, 200), st.floats(0.5, 0.99))
def test_conformal_threshold_is_the_highest_that_keeps_the_promise(n, coverage):
    """Among n + 1 exchangeable scores, each is the new cell's in turn."""
    scores = np.arange(1, n + 2) / (n + 2)
    covered = np.mean([s >= confidence.conformal_threshold(scores[scores != s], coverage) for s in scores])
    assert coverage - 1e-9 <= covered <= coverage + 1 / (n + 1) + 1e-9
