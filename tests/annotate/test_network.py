import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import log_softmax, softmax
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression
from torch_geometric.nn import SimpleConv

from scsemigcn_scanpy._annotate import calibration, teacher
from scsemigcn_scanpy._annotate.gcn import GCN, contrastive_loss, cross_entropy
from scsemigcn_scanpy._annotate.settings import PRESETS
from scsemigcn_scanpy._annotate.train import Targets, train
from scsemigcn_scanpy._graph.convolution import CellGraph, GraphConvolution
from scsemigcn_scanpy._graph.enhance import Enhanced, EnhanceSettings
from scsemigcn_scanpy._graph.landmarks import LandmarkGraph, Landmarks
from scsemigcn_scanpy._linalg.run import CPU, Run


def normal(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.fixture
def graph():
    """The operator, and Eq. 7 as a dense matrix."""
    operator = Enhanced.of(sparse.csr_matrix(normal(25, 25).abs().numpy()), EnhanceSettings(5, 0.5), CPU)
    t = (operator.factor @ operator.factor.T).toarray()
    return operator, 0.5 * t @ np.linalg.inv(np.eye(25) - 0.5 * t @ t)


@pytest.mark.parametrize(("smoothing", "n_classes"), [(1.0, 3), (0.25, 9)])
def test_layers_equal_equations_10_and_12(graph, smoothing, n_classes):
    operator, enhanced = graph
    a = smoothing * enhanced + (1 - smoothing) * np.eye(25)
    x, phi, w1, w2 = (
        normal(25, 70),
        normal(70, 70, seed=1) / 8,
        normal(70, 6, seed=2) / 8,
        normal(6, n_classes, seed=3),
    )
    gcn = network(phi, w1, w2, smoothing)
    refined = np.maximum(a @ x.numpy() @ phi.numpy(), 0)
    np.testing.assert_allclose(gcn.refinement(x, CellGraph(operator)).relu(), refined, atol=1e-3)
    hidden, ours = np.maximum(a @ refined @ w1.numpy(), 0), gcn(x, CellGraph(operator))
    np.testing.assert_allclose(ours[0], hidden, atol=1e-3)
    np.testing.assert_allclose(ours[1], a @ hidden @ w2.numpy(), atol=2e-3)


def network(phi, w1, w2, smoothing=0.5):
    weights = {"refinement": phi, "hidden": w1, "output": w2}
    layers = [GraphConvolution(name, w, torch.zeros(w.shape[1]), smoothing) for name, w in weights.items()]
    return GCN(*layers, torch.zeros(len(w1)), torch.ones(())).requires_grad_(False)


def test_a_landmark_gets_its_own_messages_by_name_in_any_order(graph):
    x, gcn = normal(25, 4), network(*(normal(4, 4, seed=seed) for seed in (1, 2, 3)))
    cells = CellGraph(graph[0], landmarks=np.arange(10))
    scores = gcn(x, cells)[1]
    landmarks = Landmarks(x[:10].numpy(), dict(reversed(cells.messages.items())), 1)
    torch.testing.assert_close(gcn(x[:10], LandmarkGraph(landmarks, landmarks.points, Run()))[1], scores[:10])


def test_every_message_goes_through_a_layer_of_torch_geometric(graph):
    x, gcn = normal(25, 4), network(*(normal(4, 4, seed=seed) for seed in (1, 2, 3)))
    scores, layouts = gcn(x, CellGraph(graph[0]))[1], []
    for layer in gcn.children():
        assert type(layer.conv) is SimpleConv
        with layer.conv.register_message_and_aggregate_forward_hook(
            lambda _, inputs, out: layouts.append(inputs[0].layout) or out / 2
        ):
            assert not torch.allclose(gcn(x, CellGraph(graph[0]))[1], scores, atol=0.01)
    assert set(layouts) == {torch.sparse_csr}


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
    targets = Targets(torch.eye(2)[codes], torch.eye(2)[codes], torch.full((25,), -1))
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
    covered = np.mean([s >= calibration.conformal_threshold(scores[scores != s], coverage) for s in scores])
    assert coverage - 1e-9 <= covered <= coverage + 1 / (n + 1) + 1e-9
