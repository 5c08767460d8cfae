"""The simulated counts hold what they say they hold."""

import numpy as np
import pandas as pd
import pytest

from scsemigcn_scanpy.datasets import simulate


def test_counts_are_sparse_whole_overdispersed_and_reproducible():
    adata = simulate(400, 1000)
    counts = adata.X.toarray()
    assert (counts == counts.round()).all()
    assert (counts == 0).mean() > 0.5
    assert np.median(counts.var(0) / (counts.mean(0) + 1e-9)) > 1.2
    assert (adata.X != simulate(400, 1000).X).nnz == 0
    assert (adata.X != simulate(400, 1000, rng=1).X).nnz > 0


def test_a_regression_finds_the_planted_effects():
    adata = simulate(3000, 200, n_groups=2, n_batches=2, n_hidden=1, depth=20_000)
    factors = [adata.obs["cell_type"].cat.codes, adata.obs["batch"].cat.codes, adata.obs["hidden_0"]]
    logs = np.log(adata.X.toarray() + 0.5)
    found = np.linalg.lstsq(np.column_stack([*factors, np.ones(3000)]), logs, rcond=None)[0]
    planted = [
        np.diff(adata.varm["group_effect"]),
        np.diff(adata.varm["batch_effect"]),
        adata.varm["hidden_effect"],
    ]
    for slopes, effect in zip(found[:3], planted, strict=True):
        assert np.polyfit(effect.ravel(), slopes, 1)[0] == pytest.approx(1, abs=0.1)


def test_composition_labels_and_nesting():
    obs = simulate(2000, 10, n_batches=4, n_conditions=2, imbalance=1.0, labelled=0.1).obs
    assert pd.crosstab(obs["batch"], obs["cell_type"], normalize="index").std().max() > 0.1
    assert (obs.groupby("batch", observed=True)["condition"].nunique() == 1).all()
    shown = obs.dropna()
    assert (shown["label"] == shown["cell_type"]).all()
    assert set(shown["label"]) == set(obs["cell_type"])
    assert len(shown) == pytest.approx(200, abs=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_cells": 2}, "Raise n_cells"),
        ({"n_genes": 0}, "at least 1"),
        ({"n_conditions": 4}, "batch of its own"),
        ({"labelled": 2}, "between 0 and 1"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        simulate(**options)
