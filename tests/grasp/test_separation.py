"""Each planted factor lands in its own latent."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import silhouette_samples

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._grasp.covariates import Covariate
from scsemigcn_scanpy._grasp.fit import fit
from scsemigcn_scanpy._grasp.graphs import attribute_graphs, graph_name
from scsemigcn_scanpy._grasp.settings import PRESETS
from scsemigcn_scanpy._grasp.target import make_target
from scsemigcn_scanpy._grasp.train import TrainingCells
from scsemigcn_scanpy._linalg.run import CPU, Run

HIDDEN = ["hidden_0", "hidden_1"]


def unlabelled(adata):
    return adata.obs["label"].isna().to_numpy()


@pytest.mark.parametrize("probe", ["knn", "linear"])
def test_batch_and_type_land_in_their_own_latents(fitted, probe):
    table = sg.metrics.leakage(fitted, "batch", "cell_type", cells=unlabelled(fitted), probe=probe)
    assert table.loc["z_mix"].min() > 0.95
    assert table.loc["z_batch", "batch"] > 0.95
    assert table.loc["z_group", "cell_type"] > 0.95
    assert table.loc["z_batch", "cell_type"] < 0.1
    assert table.loc["z_group", "batch"] < 0.1
    assert table.loc["z_unknown"].max() < 0.1


@pytest.mark.parametrize("probe", ["knn", "linear"])
def test_hidden_factors_land_in_z_unknown(fitted, probe):
    table = sg.metrics.leakage(fitted, "batch", "cell_type", covariates=HIDDEN, probe=probe)[HIDDEN]
    assert table.loc["z_unknown"].min() > 0.7
    assert table.loc["z_group"].max() < 0.1
    # The pull shrinks what varies inside a batch but does not remove it. Without the pull, this is 0.5.
    assert table.loc["z_batch"].max() < 0.3


def test_the_stored_table_reports_the_split(fitted):
    stored = fitted.uns["grasp"]["leakage"]
    assert list(stored.columns) == ["batch", "label"]
    np.testing.assert_allclose(stored, sg.metrics.leakage(fitted, "batch", "cell_type"), atol=0.06)


def test_training_lowers_the_loss_and_stops_by_itself(fitted):
    record = fitted.uns["grasp"]
    for losses in (record["losses"]["total"], record["decoder_losses"]["held_out"]):
        assert losses.iloc[-1] < losses.iloc[0]
        assert len(losses) < record["params"]["max_epochs"]


def test_no_latent_is_a_look_up_of_a_label(fitted):
    """Cells of one type and batch differ in each latent, and their expression alone gives the same latents."""
    alike = (fitted.obs["label"] == "type_0") & (fitted.obs["batch"] == "batch_0")
    query = fitted[alike].copy()
    query.obs = query.obs[[]]
    query.obsm.clear()
    sg.tl.map_query(query, fitted)
    for key in ("z_mix", "z_batch", "z_group", "z_unknown"):
        np.testing.assert_allclose(query.obsm[key], fitted.obsm[key][alike], atol=1e-3)
        assert len(np.unique(query.obsm[key].round(2), axis=0)) == query.n_obs


def test_a_condition_gets_a_latent_of_its_own(nested):
    table = nested.uns["grasp"]["leakage"]
    assert table.loc["z_condition", "condition"] > 0.95
    assert table.loc["z_batch", "batch"] > 0.9
    assert table.loc[["z_group", "z_unknown"], "condition"].max() < 0.1
    assert table.loc["z_condition", "cell_type"] < 0.1


def test_subtypes_stay_in_z_group():
    adata = sg.datasets.simulate(900, 400, n_groups=4, n_batches=2, imbalance=0)
    adata.obs["coarse"] = adata.obs["cell_type"].astype(str).replace("type_1", "type_0")
    sg.tl.grasp(adata, "batch", "coarse")
    table = sg.metrics.leakage(adata, covariates="cell_type")
    assert table.loc["z_group", "cell_type"] > 0.95


def test_a_type_without_labels_stays_apart_and_is_corrected():
    adata = sg.datasets.simulate(900, 400, n_groups=4, n_batches=2, imbalance=0, labelled=0.3)
    own = (adata.obs["cell_type"] == "type_3").to_numpy()
    adata.obs["label"] = adata.obs["label"].mask(own)
    sg.tl.grasp(adata, "batch", "label")
    assert silhouette_samples(adata.obsm["z_group"], adata.obs["cell_type"])[own].mean() > 0.5
    assert sg.metrics.leakage(adata, "batch", "cell_type", cells=own).loc["z_group", "batch"] < 0.25


def test_types_of_one_batch_and_a_batch_of_one_cell_are_not_merged():
    adata = sg.datasets.simulate(900, 400, n_groups=4, n_batches=2, imbalance=0)
    pairs = adata.obs["cell_type"].astype(str) + adata.obs["batch"].astype(str)
    adata = adata[~pairs.isin(["type_2batch_0", "type_3batch_1"])].copy()
    adata.obs["batch"] = ["lonely", *adata.obs["batch"].iloc[1:]]
    sg.tl.grasp(adata, "batch", "cell_type")
    assert silhouette_samples(adata.obsm["z_group"], adata.obs["cell_type"]).min() > 0.5


def test_the_note_preset_runs_and_separates_less(fitted):
    note = sg.tl.grasp(fitted, "batch", "cell_type", preset="note", max_epochs=5, copy=True)
    assert note.uns["grasp"]["decoder_losses"].empty
    assert note.uns["grasp"]["leakage"].loc["z_batch", "batch"] > 0.9
    assert note.uns["grasp"]["leakage"].loc["z_group", "batch"] > 0.5
    assert np.isfinite(sg.get.expression(note, "batch_0")).all(axis=None)


def test_the_edges_and_then_the_alignment_loss_take_the_batch_out(monkeypatch):
    """Before matching, which would hide both. Its own share is held by the first test here."""
    adata = sg.datasets.simulate(900, 300, n_groups=4, n_batches=2, batch_effect=0.7)
    sg.pp.attribute_graphs(adata, "batch", "cell_type")
    no_edges, default, obs = adata.copy(), PRESETS["default"], adata.obs
    for graph in no_edges.obsp.values():
        graph.data[:] = 0
        graph.eliminate_zeros()

    def batch_share(cells, **changes):
        monkeypatch.setitem(PRESETS, "default", replace(default, match=False, **changes))
        z = pd.DataFrame(
            sg.tl.grasp(cells, "batch", "cell_type", max_epochs=4, copy=True).obsm["z_group"], obs.index
        )
        z -= z.groupby(obs["cell_type"], observed=True).transform("mean")
        means = z.groupby([obs["cell_type"], obs["batch"]], observed=True).transform("mean")
        return np.square(means.to_numpy()).sum() / np.square(z.to_numpy()).sum()

    edges_alone = batch_share(adata, alignment_weight=0.0)
    assert edges_alone < 0.75 * batch_share(no_edges, alignment_weight=0.0)
    assert batch_share(adata) < 0.1 * edges_alone


def test_any_list_of_covariates_is_split():
    random = np.random.default_rng(0)
    roles = {"donor": "nuisance", "chemistry": "nuisance", "lineage": "identity"}
    covariates = [Covariate(name, random.integers(2, size=600), role) for name, role in roles.items()]
    points = random.normal(size=(600, 10)).astype(np.float32)
    points[:, :3] += 8 * np.column_stack([each.codes for each in covariates])
    graphs = attribute_graphs(points, covariates, 10, CPU)
    edges = {each.name: graphs[graph_name(covariates, each)] for each in covariates}
    target = make_target(points, np.zeros(600, int), 10, counts=False)
    cells = TrainingCells(points, covariates, edges, np.arange(600), target)
    latents = fit(cells, replace(PRESETS["default"], max_epochs=5), Run()).embedder(points, Run())
    apart = [[silhouette_samples(latents[name], each.codes).mean() for each in covariates] for name in roles]
    np.testing.assert_array_equal(np.array(apart) > 0.2, np.eye(3))
