import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import softmax, xlogy
from sklearn.datasets import make_blobs

from scsemigcn_scanpy._graph import simlr
from scsemigcn_scanpy._linalg.run import Run


def blobs(n=120, centers=3, seed=0, spread=3.0):
    points, types = make_blobs(n, 8, centers=centers, cluster_std=spread, random_state=seed)
    return (points / 10).astype(np.float32), types


def dense_kernels(points, power=1):
    """Eq. 2 and 3, for all pairs."""
    distance = cdist(points, points) ** power
    kernels = []
    for k in range(10, 31, 2):
        mu = np.sort(distance, 1)[:, 1 : k + 1].mean(1)
        for sigma in (1, 1.25, 1.5, 1.75, 2):
            epsilon = sigma * (mu[:, None] + mu) / 2
            kernels.append(np.exp(-(distance**2) / (2 * epsilon**2)) / (epsilon * np.sqrt(2 * np.pi)))
    return np.array(kernels)


def dense_objective(points, solution):
    """Eq. 1."""
    s, w, h = solution.matrix().toarray().astype(float), solution.kernel_weights, solution.embedding
    fit = -np.einsum("l,lij,ij", w, dense_kernels(points), s) + solution.beta * (s**2).sum()
    low_rank = np.trace(h.T @ (np.eye(len(s)) - s) @ h)
    return fit + solution.gamma * low_rank + solution.rho * xlogy(w, w).sum()


def test_kernels_equal_the_equations():
    points, _ = blobs()
    solution = simlr.solve(points, 3, simlr.SimlrSettings(), Run())
    ours = simlr.Kernels(torch.tensor(solution.index), torch.tensor(solution.distance))(slice(None))
    expected = np.take_along_axis(dense_kernels(points), solution.index[None], 2)
    np.testing.assert_allclose(ours, expected.reshape(55, -1), rtol=1e-3)


def test_published_kernels_take_off_the_diagonal():
    points, _ = blobs()
    solution = simlr.solve(points, 3, simlr.SimlrSettings(published_kernels=True), Run())
    ours = simlr.PublishedKernels(torch.tensor(solution.index), torch.tensor(solution.distance))(slice(None))
    kernels = dense_kernels(points / solution.distance.mean(), power=4)
    own = kernels.diagonal(axis1=1, axis2=2)
    expected = np.take_along_axis(kernels - (own[:, None] + own[:, :, None]) / 2, solution.index[None], 2)
    np.testing.assert_allclose(ours, expected.reshape(55, -1), rtol=1e-2, atol=1e-3)
    assert solution.objective[-1] < solution.objective[0]


@given(st.integers(40, 150), st.integers(2, 5), st.integers(0, 1000))
def test_objective_falls_and_constraints_hold(n, n_clusters, seed):
    points, _ = blobs(n, n_clusters, seed)
    solution = simlr.solve(points, n_clusters, simlr.SimlrSettings(rounds=5), Run())
    assert solution.objective[-1] == pytest.approx(dense_objective(points, solution), rel=1e-3, abs=1e-2)
    assert (np.diff(solution.objective) < 1e-3).all()
    assert solution.objective[-1] < solution.objective[0]
    assert solution.similarity.min() >= 0
    assert solution.kernel_weights.min() >= 0
    np.testing.assert_allclose(solution.similarity.sum(1), 1, atol=1e-4)
    np.testing.assert_allclose(solution.kernel_weights.sum(), 1, atol=1e-5)
    np.testing.assert_allclose(solution.embedding.T @ solution.embedding, np.eye(n_clusters), atol=1e-4)


def test_converged_weights_and_embedding_are_the_dense_optima():
    points, _ = blobs()
    solution = simlr.solve(points, 3, simlr.SimlrSettings(rounds=25), Run())
    s, h = solution.matrix().toarray(), solution.embedding
    agreement = np.einsum("lij,ij->l", dense_kernels(points), s)
    np.testing.assert_allclose(solution.kernel_weights, softmax(agreement / solution.rho), atol=1e-4)
    assert np.trace(h.T @ s @ h) == pytest.approx(np.linalg.eigvalsh((s + s.T) / 2)[-3:].sum(), abs=1e-3)


def test_weights_learn_by_default_and_stay_uniform_at_the_published_rho():
    points, _ = blobs()
    learned = simlr.solve(points, 3, simlr.SimlrSettings(), Run())
    published = simlr.solve(points, 3, simlr.SimlrSettings(published_rho=True), Run())
    assert learned.kernel_weights.max() > 2 * learned.kernel_weights.min()
    assert published.rho == 120**2
    np.testing.assert_allclose(published.kernel_weights, 1 / 55, rtol=0.01)


def test_low_rank_term_moves_weight_inside_clusters():
    points, types = blobs(spread=5.0)

    def across(low_rank):
        s = simlr.solve(points, 3, simlr.SimlrSettings(low_rank=low_rank), Run()).matrix().toarray()
        return s[types[:, None] != types].sum()

    assert across(1.0) < 0.9 * across(0.0)


@given(st.lists(st.floats(-3, 3), min_size=1, max_size=8))
def test_simplex_projection_is_the_nearest_point(values):
    row = np.array(values)
    constraints = {"bounds": [(0, 1)] * len(row), "constraints": {"type": "eq", "fun": lambda x: x.sum() - 1}}
    nearest = minimize(
        lambda x: ((x - row) ** 2).sum(), np.full(len(row), 1 / len(row)), tol=1e-10, **constraints
    )
    np.testing.assert_allclose(simlr.project_to_simplex(torch.tensor(row)[None])[0], nearest.x, atol=1e-3)


@pytest.mark.parametrize("n_clusters", [2, 4, 7])
def test_cluster_count_is_estimated(n_clusters):
    points, _ = blobs(40 * n_clusters, n_clusters, spread=1.0)
    assert simlr.estimate_clusters(points, Run()) == n_clusters
