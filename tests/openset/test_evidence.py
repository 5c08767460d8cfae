"""The open-set model's parts, against direct versions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.stats import poisson

from scsemigcn_scanpy._linalg.run import Run
from scsemigcn_scanpy._openset import labels
from scsemigcn_scanpy._openset.markers import compare_markers
from scsemigcn_scanpy._openset.populations import Populations, find_populations, join_populations, touching
from scsemigcn_scanpy._openset.profiles import Profiles, Sample


def populations(calls, size=1000):
    codes = np.repeat(np.arange(len(calls)), size)
    return Populations.of(codes, np.array(calls)[codes], max(calls) + 1, np.zeros_like(codes))


@given(st.integers(0, 1000))
def test_profiles_are_the_log_of_the_mean_root(seed):
    counts, codes = np.random.default_rng(seed).poisson(3, (30, 8)).astype(np.float32), np.arange(30) % 3
    roots = np.sqrt(1e4 * counts / counts.sum(1, keepdims=True))[codes == 1]
    ours = Sample(np.arange(30), sparse.csr_matrix(counts), scaled=False).profiles(codes, 3)
    np.testing.assert_allclose(ours.mean[1], np.log1p(roots.mean(0)), rtol=1e-4)
    np.testing.assert_allclose(ours.error[1], roots.std(0) / np.sqrt(10) / (1 + roots.mean(0)), rtol=1e-2)


@given(st.integers(0, 1000))
def test_a_shift_of_the_whole_batch_nearly_cancels_and_a_stranger_does_not(seed):
    random = np.random.default_rng(seed)
    means = 2.0 * (random.random((6, 400)) < 0.08)
    seen, types = (Profiles(x, np.zeros_like(x)) for x in (means + random.normal(0, 0.5, 400), means[:5]))
    markers = compare_markers(populations([0, 1, 2, 3, 4, 4]), seen, types)
    assert markers.lost[:4].max() < 0.15
    assert markers.mismatch[:4].max() < 0.15
    assert min(markers.lost[5], markers.mismatch[5]) > 0.7


@given(st.integers(1, 49))
def test_support_is_the_poisson_likelihood_ratio(count):
    labelled = np.arange(2000) % 1000 < np.repeat([50, count], 1000)
    support = labels.count_labels(populations([0, 0]), labelled, np.zeros(2000, int)).support
    assert support[1] == pytest.approx(
        poisson.logpmf(count, 50) - poisson.logpmf(count, 50 * labels.ODD_RATE)
    )


def test_populations_are_pure_and_the_parts_of_one_are_joined():
    blob = np.repeat([0, 1, 2], [400, 200, 15])
    points = (np.random.default_rng(0).normal(size=(615, 3)) + 20 * np.eye(3)[blob]).astype(np.float32)
    codes = find_populations(points, np.zeros(615, int), Run())
    assert codes.max() > 2
    found = Populations.of(codes, 0 * codes, 1, 0 * codes)
    joined = join_populations(touching(points, found, Run()), found.sizes, found.sizes > 0)
    np.testing.assert_array_equal(joined[codes], blob)
