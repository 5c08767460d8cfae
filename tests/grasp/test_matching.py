"""Moment matching, and how attributes overlap."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from scsemigcn_scanpy._grasp import covariates as design
from scsemigcn_scanpy._grasp.matching import apply_matching, fit_matching
from scsemigcn_scanpy._grasp.moments import transport

quick = settings(max_examples=15, derandomize=True, deadline=None, database=None)
randoms = st.integers(0, 2**16).map(np.random.default_rng)


def matched(random, n_cells):
    """Raw latents whose mean and covariance differ in each of six strata, their maps, and the posteriors."""
    batch, group = np.arange(n_cells) % 2, np.arange(n_cells) % 3
    strata, raw = 3 * batch + group, {}
    for name in ("batch", "group", "unknown"):
        shapes = np.eye(4) + 0.2 * random.normal(size=(6, 4, 4))
        noise = np.einsum("ni,nij->nj", random.normal(size=(n_cells, 4)), shapes[strata])
        raw[name] = (noise + 3 * random.normal(size=(6, 4))[strata]).astype(np.float32)
    posteriors = {"batch": np.eye(2, dtype=np.float32)[batch], "group": np.eye(3, dtype=np.float32)[group]}
    return fit_matching(raw, posteriors, "group", {}), raw, posteriors


@quick
@given(randoms)
def test_transport_is_symmetric_and_turns_one_covariance_into_the_other(random):
    source, target = (np.cov(random.normal(size=(4, 12))) for _ in range(2))
    move = transport(source, target)
    np.testing.assert_allclose(move, move.T, atol=1e-8)
    np.testing.assert_allclose(move @ source @ move, target, atol=1e-8)
    assert np.linalg.eigvalsh(move).min() > 0


def test_every_stratum_gets_one_mean_and_covariance_in_z_unknown():
    latent = apply_matching(*matched(np.random.default_rng(0), 6000))["unknown"]
    latent /= latent.std()
    for stratum in range(6):
        np.testing.assert_allclose(latent[stratum::6].mean(0), 0, atol=0.05)
        np.testing.assert_allclose(np.cov(latent[stratum::6].T), np.cov(latent.T), atol=0.1)


@quick
@given(randoms)
def test_a_cell_is_matched_without_regard_to_the_others(random):
    maps, raw, posteriors = matched(random, 120)
    rows = random.permutation(120)[:5]
    some = apply_matching(maps, *({name: x[rows] for name, x in part.items()} for part in (raw, posteriors)))
    for name, latent in apply_matching(maps, raw, posteriors).items():
        np.testing.assert_allclose(some[name], latent[rows], atol=1e-4)


def test_families_join_batches_through_shared_levels():
    batch, other = np.array([0, 1, 1, 2, 3, 3]), np.array([0, 0, 1, 1, 2, -1])
    assert design.connected_batches(batch, other).tolist() == [0, 0, 0, 1]
    assert not design.confounded(batch, other)
    assert design.confounded(np.array([0, 0, 1, 1]), np.array([0, 1, 2, -1]))


@quick
@given(randoms)
def test_joint_codes_are_equal_exactly_where_all_codes_are(random):
    codes = random.integers(-1, 3, (3, 30))
    joint = design.joint(*codes)
    np.testing.assert_array_equal(joint[:, None] == joint, (codes[:, :, None] == codes[:, None]).all(0))
