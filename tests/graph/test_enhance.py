import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from scsemigcn_scanpy._annotate import vote as voting
from scsemigcn_scanpy._graph import enhance
from scsemigcn_scanpy._graph.convolution import GraphConvolution
from scsemigcn_scanpy._graph.enhance import Enhanced, EnhanceSettings, Vanilla
from scsemigcn_scanpy._linalg.run import CPU


def similarity(n, seed):
    values = np.triu(np.random.default_rng(seed).uniform(0.1, 1, (n, n)), 1).astype(np.float32)
    return values + values.T


def dense_transition(s, k):
    """Eq. 4."""
    p = np.where(s >= np.sort(s, 1)[:, [-min(k, len(s) - 1)]], s, 0).astype(float)
    p /= p.sum(1, keepdims=True)
    used = p.sum(0) > 0
    return (p[:, used] / p[:, used].sum(0)) @ p[:, used].T


def dense_enhanced(s, k, alpha):
    """Eq. 7, as the limit of the iteration that it solves."""
    t = current = dense_transition(s, k)
    for _ in range(400):
        current = alpha * t @ current @ t + (1 - alpha) * t
    return current


propagate = GraphConvolution("any", torch.eye(1), torch.zeros(1), 1.0).propagate


def operator(s, k, alpha):
    return Enhanced.of(sparse.csr_matrix(s), EnhanceSettings(k, alpha), CPU)


@given(st.integers(3, 70), st.integers(1, 25), st.floats(0, 0.9), st.integers(0, 1000))
def test_operator_of_training_is_equation_7(n, k, alpha, seed):
    s = similarity(n, seed)
    ours = propagate(torch.eye(n), operator(s, k, alpha)).numpy()
    np.testing.assert_allclose(ours, dense_enhanced(s, k, alpha), atol=2e-4)
    np.testing.assert_allclose(ours, ours.T, atol=1e-5)
    np.testing.assert_allclose(ours.sum(1), 1, atol=1e-4)
    values = np.linalg.eigvalsh(ours)
    assert values.min() > -1e-4
    assert values.max() < 1 + 1e-4


def test_eigenvalues_are_mapped_by_equation_8():
    s = similarity(40, 0)
    values = np.linalg.eigvalsh(dense_transition(s, 6))
    ours = np.linalg.eigvalsh(operator(s, 6, 0.6).series(torch.eye(40)))
    np.testing.assert_allclose(ours, 0.4 * values / (1 - 0.6 * values**2), atol=1e-5)


def test_gradient_is_that_of_the_dense_product():
    s, x = similarity(30, 0), torch.eye(30)[:, :4].requires_grad_()
    weights = torch.linspace(-1, 1, 120).view(30, 4)
    (propagate(x, operator(s, 5, 0.5)) * weights).sum().backward()
    np.testing.assert_allclose(x.grad, dense_enhanced(s, 5, 0.5).T @ weights.numpy(), atol=3e-4)


@pytest.mark.parametrize("size", [5, 60])
def test_operator_among_a_sample_is_equation_7_of_their_links(size):
    whole = operator(similarity(80, 0), 10, 0.5)
    p = whole.links[:size].toarray()
    t = (p / np.maximum(p.sum(0), 1e-30)) @ p.T
    expected = 0.5 * t @ np.linalg.inv(np.eye(size) - 0.5 * t @ t)
    np.testing.assert_allclose(whole.among(np.arange(size))(torch.eye(size)), expected, atol=2e-4)


@pytest.mark.parametrize("exact", [True, False])
def test_stored_graph_is_the_pruned_similarity(exact, monkeypatch):
    monkeypatch.setattr(enhance, "EXACT_CELLS", 1000 if exact else 0)
    monkeypatch.setattr(enhance, "ROWS_AT_ONCE", 16)
    monkeypatch.setattr(enhance, "TOLERANCE", 1e-7)
    s = similarity(50, 1)
    full = dense_enhanced(s, 12, 0.5) if exact else dense_transition(s, 12)
    np.fill_diagonal(full, 0)
    kept = np.where(full >= np.sort(full, 1)[:, [-5]], full, 0)
    kept /= kept.sum(1, keepdims=True)
    np.testing.assert_allclose(operator(s, 12, 0.5).pruned(5).toarray(), (kept + kept.T) / 2, atol=1e-3)


def test_vanilla_operator_has_self_loops_and_two_sided_normalisation():
    edges = similarity(20, 0) > 0.8
    looped = edges + np.eye(20)
    expected = looped / np.sqrt(np.outer(looped.sum(1), looped.sum(1)))
    ours = Vanilla(sparse.csr_matrix(edges * 0.3), CPU)(torch.eye(20))
    np.testing.assert_allclose(ours, expected, atol=1e-6)


@given(st.integers(0, 1000), st.sampled_from([1, 3]))
def test_vote_is_that_of_the_most_similar_labelled_cells(seed, k):
    s, codes = similarity(90, seed), np.append(np.arange(40) % 2, np.full(50, -1))
    nearest = np.argsort(-dense_enhanced(s, 8, 0.5)[40:, :40], 1)[:, :k]
    ours = voting.vote(operator(s, 8, 0.5), codes, k)
    np.testing.assert_array_equal(ours, np.append(codes[:40], codes[nearest].mean(1) > 0.5))


def test_vote_in_groups_follows_communities_and_leaves_an_unreached_one_out(monkeypatch):
    monkeypatch.setattr(voting, "EXACT_ENTRIES", 0)
    s = sparse.block_diag([similarity(60, seed) for seed in range(3)]).toarray()
    expected = np.repeat([1, 0, -1], 60)
    codes = np.where(np.arange(180) % 2, expected, -1)
    np.testing.assert_array_equal(voting.vote(operator(s, 8, 0.5), codes), expected)
