import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from scsemigcn_scanpy._linalg import neighbours
from scsemigcn_scanpy._linalg.sampling import stratified_sample


@given(st.integers(1, 1500), st.integers(1, 12), st.integers(0, 1000))
def test_exact_search_equals_sorting_all_distances(n, k, seed):
    rng = np.random.default_rng(seed)
    reference, query = rng.normal(size=(n, 5)), rng.normal(size=(30, 5))
    index, distance = neighbours.nearest(reference, query, k)
    every = cdist(query, reference)
    np.testing.assert_allclose(distance, np.sort(every, 1)[:, :k], atol=1e-3)
    np.testing.assert_allclose(distance, np.take_along_axis(every, index, 1), atol=1e-3)


@pytest.fixture
def approximate(monkeypatch):
    monkeypatch.setattr(neighbours, "EXACT_POINTS", 100)
    monkeypatch.setattr(neighbours, "LIST_SIZE", 40)


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("own", [True, False])
def test_approximate_search_finds_most_neighbours(own):
    points = make_blobs(2300, 8, centers=4, random_state=0)[0].astype(np.float32)
    reference = points[:2000]
    query = reference if own else points[2000:]
    index, distance = neighbours.nearest(reference, query, 10)
    every = cdist(query, reference)
    assert 0.9 < (distance <= np.sort(every, 1)[:, [9]] + 1e-4).mean() < 1
    np.testing.assert_allclose(distance, np.take_along_axis(every, index, 1), atol=0.02)
    assert (np.diff(np.sort(index, 1)) > 0).all()


@pytest.mark.usefixtures("approximate")
@pytest.mark.parametrize("spread", [0, 1])
def test_more_neighbours_than_the_lists_hold_and_identical_points(spread):
    points = spread * np.random.default_rng(0).normal(size=(800, 3))
    index, distance = neighbours.nearest_others(points, 500)
    assert np.isfinite(distance).all()
    assert (index != np.arange(800)[:, None]).all()
    assert (np.diff(np.sort(index, 1)) > 0).all()


def test_sample_keeps_a_rare_stratum():
    strata = np.repeat([-1, 0, 1], [500, 5000, 8])
    counts = np.bincount(strata[stratified_sample(strata, 100, np.random.default_rng(0))])
    assert counts.tolist() == [100, 8]
