"""Labels and samples as people have them: missing types, other tissues, sorted samples, lopsided and rare labels."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._annotate import pseudo_labels
from scsemigcn_scanpy._workflows import reduce


@pytest.fixture(scope="module")
def two_batches():
    return sg.datasets.simulate(
        1000, 600, n_groups=5, n_batches=2, batch_effect=0.4, imbalance=0, hidden_effect=0.2
    )


def transferred(adata, mode):
    """The second batch, annotated from the first without type_0."""
    second = (adata.obs["batch"] == "batch_1").to_numpy()
    adata = adata[second | (adata.obs["cell_type"] != "type_0")].copy()
    second = (adata.obs["batch"] == "batch_1").to_numpy()
    adata.obs["label"] = adata.obs["cell_type"].where(~second)
    if mode == "joint":
        return sg.tl.scsemigcn(adata, "label", batch_key="batch", copy=True)[second]
    return sg.tl.map_query(
        adata[second], sg.get.model(sg.tl.scsemigcn(adata[~second], "label", copy=True)), copy=True
    )


@pytest.mark.parametrize("mode", ["mapped", "joint"])
def test_a_missing_type_is_unassigned_and_described(two_batches, mode):
    query = transferred(two_batches, mode)
    obs, missing = query.obs, query.obs["cell_type"] == "type_0"
    assert obs["scsemigcn"][missing].isna().mean() > 0.95
    assert obs["scsemigcn_confidence"][missing].mean() < 0.1
    assert sg.metrics.annotation(query, "cell_type", cells=~missing).accuracy > 0.98
    (row,) = sg.get.unassigned(query).itertuples()
    assert row.size == obs["scsemigcn"].isna().sum() == (obs["scsemigcn_population"] == row.Index).sum()
    effects = query.varm["group_effect"]
    excess = effects[:, 0] - effects[:, obs["cell_type"].cat.categories.get_loc(row.nearest)]
    assert (excess[query.var_names.get_indexer(row.genes.split(", ")[:5])] > 0.5).all()
    assert (excess[query.var_names.get_indexer(row.lacks.split(", ")[:3])] < -0.5).all()


@pytest.mark.parametrize("batch_key", [None, "batch"])
def test_another_tissue_is_unassigned(two_batches, batch_key):
    reference = sg.tl.scsemigcn(two_batches[:400], "cell_type", copy=True)
    other = sg.datasets.simulate(400, 600, batch_effect=0.2, rng=1)
    sg.tl.map_query(other, reference, batch_key=batch_key)
    assert other.obs["scsemigcn"].isna().mean() > 0.95


def test_one_cell_is_mapped(two_batches):
    reference = sg.tl.scsemigcn(two_batches[:400], "cell_type", batch_key="batch", copy=True)
    for cell in range(400, 405):
        obs = sg.tl.map_query(two_batches[cell], reference, copy=True).obs
        assert obs["scsemigcn"].tolist() == obs["cell_type"].tolist()


def test_a_few_odd_labels_do_not_capture_a_population(two_batches):
    adata = two_batches[two_batches.obs["batch"] == "batch_0"].copy()
    own = (adata.obs["cell_type"] == "type_0").to_numpy()
    adata.obs["label"] = adata.obs["cell_type"].where(~own & (np.arange(len(own)) % 2 == 0))
    odd = adata.obs_names[own][:3]
    adata.obs.loc[odd, "label"] = "type_1"
    sg.tl.scsemigcn(adata, "label")
    assert adata.obs["scsemigcn"][own].notna().sum() == 3
    assert set(adata.uns["scsemigcn"]["doubtful"]["cell"]) >= set(odd)


def test_sorted_samples_stay_where_they_are(cells, fitted):
    sg.tl.scsemigcn(cells, "label", batch_key="cell_type")
    assert (cells.obsm["X_simlr"] * fitted.obsm["X_simlr"]).sum(1).min() > 0.99
    assert sg.metrics.annotation(cells, "cell_type").accuracy > 0.98


def test_many_labels_of_one_type_do_not_cost_the_others():
    adata = sg.datasets.simulate(
        1200, 200, n_groups=4, group_effect=0.55, batch_effect=0, imbalance=0, depth=600
    )
    truth = adata.obs["cell_type"]
    rank, others, scores = truth.groupby(truth, observed=True).cumcount(), truth != "type_0", []
    for most in (5, 150):
        adata.obs["label"] = truth.where(rank < np.where(others, 5, most))
        sg.tl.scsemigcn(adata, "label", force=True)
        scores.append(sg.metrics.annotation(adata, "cell_type", cells=others & (rank >= 5)).accuracy)
    assert scores[0] < 0.99
    assert scores[1] > scores[0] - 0.02


def test_samples_keep_a_rare_type(monkeypatch):
    monkeypatch.setattr(reduce, "FIT_CELLS", (600, 600))
    monkeypatch.setattr(pseudo_labels, "TRAINING_OTHERS", 600)
    adata = sg.datasets.simulate(
        6000, 300, n_groups=4, batch_effect=0, n_hidden=0, imbalance=0, labelled=0.01
    )
    rare = adata.obs["cell_type"] == "type_0"
    adata = adata[~rare | (rare.cumsum() <= 15)].copy()
    rare = adata.obs["cell_type"] == "type_0"
    adata.obs["label"] = adata.obs["cell_type"].where(
        np.where(rare, rare.cumsum() <= 2, adata.obs["label"].notna())
    )
    sg.tl.scsemigcn(adata, "label")
    assert ((adata.obs["scsemigcn"] == "type_0") != rare).sum() <= 1


def test_a_query_with_nothing_on_the_models_genes_is_unassigned(fitted, simulated):
    query = ad.AnnData(
        np.zeros((5, 201), np.float32), var=pd.DataFrame(index=[*simulated.var_names, "other"])
    )
    query.X[:, -1] = 3
    assert sg.tl.map_query(query, fitted, copy=True).obs["scsemigcn"].isna().all()
