import numpy as np
import pandas as pd
import pytest
import scanpy as sc
import torch
from sklearn.metrics import f1_score, roc_auc_score

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._annotate import pseudo_labels


def accuracy(adata, key="scsemigcn", **options):
    return sg.metrics.annotation(adata, "cell_type", key, **options).accuracy


def without(adata, name):
    """Hide every label of one type, and mark its cells."""
    adata.obs["label"] = adata.obs["label"].where(adata.obs["label"] != name)
    return (adata.obs["cell_type"] == name).to_numpy()


@pytest.fixture(scope="module")
def overlapping():
    """Types so close that many calls are wrong."""
    adata = sg.datasets.simulate(2000, 200, group_effect=0.35, batch_effect=0, labelled=0.15, depth=600)
    return sg.tl.scsemigcn(adata, "label", copy=True)


def test_slots(fitted, simulated, assert_same):
    given, proba = simulated.obs["label"].notna(), fitted.obsm["scsemigcn_proba"]
    assert accuracy(fitted) > 0.98
    np.testing.assert_allclose(proba.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(
        fitted.uns["scsemigcn"]["classes"][proba.argmax(1)], fitted.obs["scsemigcn"]
    )
    known = np.where(given, 1, 1 - fitted.obs["scsemigcn_novelty"])
    np.testing.assert_allclose(fitted.obs["scsemigcn_confidence"], proba.max(1) * known, rtol=1e-6)
    assert fitted.obs["scsemigcn_novelty"].between(0, 1).all()
    assert fitted.obs["scsemigcn_doubt"].notna().equals(given)
    assert len(fitted.obsm["X_scsemigcn"]) == 300
    assert not simulated.uns
    assert_same(fitted.X, simulated.X)
    assert_same(fitted.obs[simulated.obs.columns], simulated.obs)


@pytest.mark.parametrize("stage", ["enhance", "refine"])
def test_a_stage_can_be_switched_off(cells, fitted, stage):
    sg.tl.scsemigcn(cells, "label", **{stage: False})
    assert accuracy(cells) > 0.98
    assert not np.allclose(cells.obsm["X_scsemigcn"], fitted.obsm["X_scsemigcn"])
    assert ("enhanced" in cells.uns) == (stage != "enhance")
    assert bool(len(cells.uns["scsemigcn"]["refinement_losses"])) == (stage != "refine")


@pytest.mark.parametrize("layer", ["refinement", "hidden", "output"])
def test_every_layer_uses_its_neighbours(cells, annotated, layer):
    before = sg.tl.map_query(cells, annotated, copy=True).obsm["scsemigcn_proba"]
    annotated.uns["scsemigcn"]["model"][f"messages.{layer}"]["values"] *= 0
    after = sg.tl.map_query(cells, annotated, copy=True).obsm["scsemigcn_proba"]
    assert np.abs(np.log(after) - np.log(before)).mean() > 0.1


def test_paper_preset_keeps_the_best_epoch_on_validation_labels(cells):
    cells.obs["check"] = cells.obs["cell_type"].where(np.arange(300) < 150)
    sg.tl.scsemigcn(cells, "label", preset="paper", validation_key="check")
    record = cells.uns["scsemigcn"]
    checked = (cells.obs["check"].notna() & cells.obs["label"].isna()).to_numpy()
    assert len(record["losses"]) == 400
    assert record["validation_accuracy"][record["epoch"]] == record["validation_accuracy"].max()
    assert accuracy(cells, cells=checked) == pytest.approx(record["validation_accuracy"].max())
    assert sg.metrics.annotation(cells, "cell_type").n_cells == cells.obs["label"][150:].isna().sum()
    sg.tl.pseudo_label(cells, "label")
    assert accuracy(cells) > max(0.9, accuracy(cells, "pseudo_label"))
    with pytest.raises(ValueError, match="holds no model"):
        sg.get.model(cells)


def test_training_on_a_sample_calls_every_cell(cells, monkeypatch):
    monkeypatch.setattr(pseudo_labels, "TRAINING_LABELS", 16)
    monkeypatch.setattr(pseudo_labels, "TRAINING_OTHERS", 40)
    sg.tl.scsemigcn(cells, "label")
    assert accuracy(cells) > 0.97
    assert cells.obs["scsemigcn_doubt"].notna().equals(cells.obs["label"].notna())


def test_pseudo_labels(cells):
    sg.tl.pseudo_label(cells, "label")
    assert accuracy(cells, "pseudo_label") > 0.97


def test_confidence_is_calibrated_and_sets_cover(overlapping):
    hidden = overlapping[overlapping.obs["label"].isna()]
    right = hidden.obs["scsemigcn"] == hidden.obs["cell_type"]
    bins = pd.qcut(hidden.obs["scsemigcn_confidence"], 4)
    assert right.mean() < 0.9
    assert (right - hidden.obs["scsemigcn_confidence"]).groupby(
        bins, observed=True
    ).mean().abs().mean() < 0.06
    for coverage in (0.9, 0.97):
        sets = sg.get.label_sets(hidden, coverage).to_numpy()
        assert sets[np.arange(len(sets)), hidden.obs["cell_type"].cat.codes].mean() == pytest.approx(
            coverage, abs=0.04
        )


def test_sets_widen_when_labels_are_too_few(fitted):
    sizes, given = sg.get.label_sets(fitted, 0.99).iloc[:, :-1].sum(axis=1), fitted.obs["label"].notna()
    assert (sizes[~given] == 4).all()
    assert (sizes[given] == 1).all()


def test_unlabelled_population_is_unassigned_and_suggested_first(cells, log):
    missing = without(cells, "type_0")
    sg.tl.scsemigcn(cells, "label")
    unassigned = cells.obs["scsemigcn"].isna()
    assert unassigned[missing].all()
    assert unassigned[~missing].mean() < 0.01
    assert f"{unassigned.sum()} cells are empty or unlike" in log()
    assert roc_auc_score(missing, cells.obs["scsemigcn_novelty"]) > 0.99
    sets = sg.get.label_sets(cells)
    assert not sets[missing].iloc[:, :-1].any(axis=None)
    assert (sets["none of these"] == missing).mean() > 0.99
    sg.tl.suggest_cells(cells, 3, "label")
    assert cells.obs["cell_type"][cells.uns["suggested"]["cells"][0]] == "type_0"
    sg.tl.scsemigcn(cells, "label", force=True)
    assert cells.obs["scsemigcn"].notna().all()
    assert cells.obs["scsemigcn_confidence"][missing].max() < 0.5


def test_wrong_label_is_doubted_and_kept(cells):
    cell = cells.obs_names[cells.obs["label"] == "type_0"][0]
    cells.obs.loc[cell, "label"] = "type_1"
    sg.tl.scsemigcn(cells, "label")
    doubtful = cells.uns["scsemigcn"]["doubtful"]
    assert doubtful[["cell", "label", "likeliest"]].to_numpy().tolist() == [[cell, "type_1", "type_0"]]
    assert cells.obs["scsemigcn"][cell] == "type_1"
    assert accuracy(cells) > 0.98


@pytest.mark.parametrize("n_cells", [600, 8000])
def test_suggestions_cover_a_rare_population(n_cells):
    adata = sg.datasets.simulate(n_cells, 150, n_groups=5, batch_effect=0.1, imbalance=0)
    adata = adata[
        (adata.obs["cell_type"] != "type_0")
        | ((adata.obs["cell_type"] == "type_0").cumsum() <= n_cells // 60)
    ].copy()
    sg.tl.suggest_cells(adata, 15)
    assert adata.obs["suggested"].sum() == 15
    assert adata.obs["cell_type"][adata.obs["suggested"]].nunique() == 5


def test_suggestions_go_where_calls_are_unsure(overlapping):
    picked = sg.tl.suggest_cells(overlapping, 40, "label", copy=True).obs.query("suggested")
    assert picked["label"].isna().all()
    assert picked["scsemigcn_confidence"].mean() < overlapping.obs["scsemigcn_confidence"].mean() - 0.05


def test_every_free_cell_can_be_suggested(cells):
    cells = cells[:40].copy()
    cells.obs["label"] = ["one type"] * 5 + [None] * 35
    sg.tl.suggest_cells(cells, 35, "label")
    assert cells.obs["suggested"].tolist() == [False] * 5 + [True] * 35


def test_markers_are_the_planted_genes_and_feed_a_dotplot(annotated):
    table = sg.get.markers(annotated, 3)
    effects = annotated.varm["group_effect"]
    excess = effects - effects.mean(1, keepdims=True)
    assert (excess[annotated.var_names.get_indexer(table["names"]), table["group"].cat.codes] > 0.5).all()
    first, inside = table.iloc[0], (annotated.obs["scsemigcn"] == "type_0").to_numpy()
    found = annotated[:, first["names"]].X.toarray().ravel() > 0
    assert [first["pct_nz_group"], first["pct_nz_reference"]] == pytest.approx(
        [found[inside].mean(), found[~inside].mean()]
    )
    genes = table.groupby("group", observed=True)["names"].agg(list).to_dict()
    assert sc.pl.dotplot(annotated, genes, "scsemigcn", return_fig=True).dot_color_df.shape == (4, 12)


def test_metrics_agree_with_scikit_learn(overlapping):
    adata = overlapping.copy()
    adata.obs.loc[adata.obs_names[:100], "scsemigcn"] = np.nan
    scores, hidden = sg.metrics.annotation(adata, "cell_type"), adata[adata.obs["label"].isna()]
    truth, calls = hidden.obs["cell_type"].cat.codes, hidden.obs["scsemigcn"].cat.codes
    assert scores.accuracy == scores["accuracy"] == (truth == calls).mean()
    assert scores.unassigned == (calls < 0).mean()
    for average in ("macro", "weighted"):
        assert scores[f"{average}_f1"] == pytest.approx(
            f1_score(truth, calls, labels=range(5), average=average)
        )
    assert scores.auc == pytest.approx(
        roc_auc_score(truth, hidden.obsm["scsemigcn_proba"], multi_class="ovr")
    )
    assert scores.confusion.sum(axis=1).tolist() == scores.by_type["n_cells"].tolist()


@pytest.fixture
def batched():
    """Batches that differ more than types, with labels in the first only."""
    adata = sg.datasets.simulate(
        900, 300, n_groups=5, n_batches=3, batch_effect=0.8, labelled=0.3, imbalance=0.2
    )
    adata.obs["label"] = adata.obs["label"].where(adata.obs["batch"] == "batch_0")
    return adata


def test_labels_carry_to_other_batches(batched):
    sg.tl.scsemigcn(batched, "label", batch_key="batch")
    assert accuracy(batched) > 0.98


def test_without_batch_key_other_batches_are_not_confidently_wrong(batched):
    sg.tl.scsemigcn(batched, "label")
    wrong = batched.obs["scsemigcn"].notna() & (batched.obs["scsemigcn"] != batched.obs["cell_type"])
    assert (wrong & (batched.obs["scsemigcn_confidence"] > 0.8)).mean() < 0.01


def test_types_of_one_batch_are_not_merged(batched):
    kind, batch = batched.obs["cell_type"], batched.obs["batch"]
    adata = batched[
        ((kind != "type_0") | (batch == "batch_0")) & ((kind != "type_1") | (batch == "batch_1"))
    ].copy()
    adata.obs["batch"] = ["one cell", *adata.obs["batch"][1:]]
    sg.tl.scsemigcn(adata, "label", batch_key="batch")
    alone = (adata.obs["cell_type"] == "type_1").to_numpy()
    assert adata.obs["scsemigcn"][alone].isna().mean() > 0.9
    assert accuracy(adata, cells=~alone) > 0.98


def test_renamed_calls_are_followed_and_foreign_ones_refused(annotated):
    mixed = annotated.copy()
    for key in ("cell_type", "scsemigcn"):
        annotated.obs[key] = annotated.obs[key].cat.rename_categories(list("dcba"))
    assert list(sg.get.label_sets(annotated)) == [*"dcba", "none of these"]
    assert sg.metrics.annotation(annotated, "cell_type").auc > 0.99
    mixed.obsm["scsemigcn_proba"][:150] = mixed.obsm["scsemigcn_proba"][:150, ::-1]
    with pytest.raises(ValueError, match="no longer agrees"):
        sg.get.label_sets(mixed)


def test_a_series_as_mask_and_colours_as_numbers_can_be_saved(cells, tmp_path):
    cells.var["keep"], cells.uns["label_colors"] = True, [(0.0, 0.0, i / 3) for i in range(4)]
    with torch.no_grad():
        sg.tl.scsemigcn(cells, "label", mask_var=cells.var["keep"])
    cells.write_h5ad(tmp_path / "cells.h5ad")
    assert cells.uns["scsemigcn_colors"][-1] == "#0000ff"
