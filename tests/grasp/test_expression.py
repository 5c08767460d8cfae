"""Corrected and counterfactual expression, against the planted effects."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc

import scsemigcn_scanpy as sg
from scsemigcn_scanpy.get import _expression


def expressed(adata):
    return np.asarray(adata.X.mean(0)).ravel() > 1


def fold_change(after, before):
    return (np.log(after).mean() - np.log(before).mean()).to_numpy()


def assert_recovers(change, planted):
    assert np.corrcoef(planted, change)[0, 1] > 0.9
    assert np.polyfit(planted, change, 1)[0] == pytest.approx(1, abs=0.15)


def test_decoding_beats_the_means_of_type_and_batch(fitted):
    counts = fitted.to_df()
    means = counts.groupby([fitted.obs["cell_type"], fitted.obs["batch"]], observed=True).transform("mean")

    def likelihood(rates):
        return (counts * np.log(rates.div(rates.sum(axis=1), axis=0) + 1e-9)).sum().sum()

    assert likelihood(sg.get.expression(fitted)) > likelihood(means)


@pytest.mark.parametrize(
    ("name", "levels"), [("batch", ["batch_0", "batch_1"]), ("group", ["type_0", "type_1"])]
)
def test_another_level_adds_its_planted_effect(fitted, name, levels):
    before, after = (sg.get.expression(fitted, **{name: level}) for level in levels)
    planted = np.diff(fitted.varm[f"{name}_effect"][:, :2]).ravel()
    assert_recovers(fold_change(after, before)[expressed(fitted)], planted[expressed(fitted)])


def test_one_batch_for_all_removes_the_batch_effect(fitted):
    def spread(**options):
        logs = np.log(sg.get.expression(fitted, cells=fitted.obs["cell_type"] == "type_0", **options))
        return logs.groupby(fitted.obs["batch"], observed=True).mean().std().mean()

    assert spread(batch="batch_0") < 0.1 * spread()


def test_correcting_nested_samples_keeps_the_condition(nested):
    corrected, treated = sg.get.expression(nested, "batch_0"), nested.obs["condition"] == "treated"
    change = fold_change(corrected[treated], corrected[~treated])
    # Three samples a side cannot tell their own mean effect from the condition's.
    effects = nested.varm["batch_effect"]
    planted = nested.varm["condition_effect"][:, 1] + effects[:, 1::2].mean(1) - effects[:, ::2].mean(1)
    assert_recovers(change[expressed(nested)], planted[expressed(nested)])


def test_controls_as_if_treated(nested):
    control = nested.obs["condition"] == "control"
    change = fold_change(*(sg.get.expression(nested, condition=c, cells=control) for c in ("treated", None)))
    planted = nested.varm["condition_effect"][expressed(nested), 1]
    assert np.polyfit(planted, change[expressed(nested)], 1)[0] == pytest.approx(1, abs=0.15)


def test_a_type_that_a_batch_lacks_gets_the_effect_seen_in_the_others():
    adata = sg.datasets.simulate(1000, 300, n_groups=4, n_batches=2, imbalance=0)
    adata = adata[(adata.obs["cell_type"] != "type_0") | (adata.obs["batch"] == "batch_0")].copy()
    sg.tl.grasp(adata, "batch", "cell_type")
    own = adata.obs["cell_type"] == "type_0"
    change = fold_change(*(sg.get.expression(adata, batch, cells=own) for batch in ("batch_1", "batch_0")))
    assert_recovers(change[expressed(adata)], np.diff(adata.varm["batch_effect"]).ravel()[expressed(adata)])


def test_cells_genes_and_chunks_do_not_change_the_values(fitted, monkeypatch):
    whole = sg.get.expression(fitted, "batch_1")
    monkeypatch.setattr(_expression, "_CHUNK_VALUES", 1000)
    rows, genes = np.array([3, 5, 8, 13, 21]), ["gene_7", "gene_2"]
    for cells in (rows, fitted.obs_names[rows], np.isin(np.arange(fitted.n_obs), rows)):
        part = sg.get.expression(fitted, "batch_1", cells=cells, genes=genes)
        pd.testing.assert_frame_equal(part, whole.iloc[rows][genes], rtol=1e-4)
    pd.testing.assert_frame_equal(sg.get.expression(fitted[rows], "batch_1"), whole.iloc[rows], rtol=1e-4)


def test_counts_are_scaled_to_the_target_sum(fitted):
    np.testing.assert_allclose(sg.get.expression(fitted, target_sum=1e4).sum(axis=1), 1e4, rtol=0.01)


def test_logged_input_is_decoded_on_its_own_scale(small):
    sc.pp.normalize_total(small)
    sc.pp.log1p(small)
    sg.tl.grasp(small, "batch", "cell_type", genes=["gene_9", "gene_3", "gene_4"])
    decoded = sg.get.expression(small)
    assert list(decoded.columns) == ["gene_3", "gene_4", "gene_9"]
    np.testing.assert_allclose(decoded.mean(), small.to_df()[decoded.columns].mean(), atol=0.1)
    with pytest.raises(ValueError, match="model of counts"):
        sg.get.expression(small, target_sum=1e4)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"batch": "other"}, KeyError, "'batch_0', 'batch_1'"),
        ({"condition": "treated"}, ValueError, "condition_key"),
        ({"genes": ["nothing"]}, KeyError, "'nothing'"),
        ({"cells": ["nobody"]}, KeyError, "'nobody'"),
        ({"cells": np.zeros(1500, bool)}, ValueError, "no cells"),
        ({"cells": np.ones(3, bool)}, ValueError, "each of the 1500"),
        ({"cells": [1500]}, KeyError, "beyond"),
        ({"target_sum": 0}, ValueError, "positive"),
        ({"key": "other"}, KeyError, "Run tl.grasp"),
    ],
)
def test_refusals(fitted, options, error, message):
    with pytest.raises(error, match=message):
        sg.get.expression(fitted, **options)
