"""The stored graphs: scanpy takes them, later steps reuse them, and they are never stale."""

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._graph import simlr


@pytest.fixture
def solves(monkeypatch):
    """Grows by one for each time that SIMLR is solved."""
    calls, solve = [], simlr.solve
    monkeypatch.setattr(simlr, "solve", lambda *args: calls.append(args) or solve(*args))
    return calls


@pytest.mark.parametrize("key", ["simlr", "enhanced"])
def test_scanpy_takes_the_graph(annotated, key):
    for slot in ("connectivities", "distances"):
        graph = annotated.obsp[f"{key}_{slot}"]
        assert isinstance(graph, sparse.csr_matrix)
        assert abs(graph - graph.T).max() == 0
        assert graph.getnnz(1).min() > 0
    sc.tl.umap(annotated, neighbors_key=key, maxiter=20)
    sc.tl.diffmap(annotated, neighbors_key=key)
    sc.tl.leiden(annotated, neighbors_key=key, flavor="igraph", n_iterations=2)
    sc.tl.paga(annotated, "leiden", neighbors_key=key)
    assert pd.crosstab(annotated.obs["leiden"], annotated.obs["cell_type"]).max(axis=1).sum() > 0.95 * 300
    assert all(np.isfinite(values).all() for values in annotated.obsm.values())
    assert annotated.uns["paga"]["connectivities"].shape[0] == annotated.obs["leiden"].nunique()


def test_every_step_survives_a_round_trip(cells, reloaded, assert_same, solves):
    steps = [
        lambda adata: sg.pp.simlr_similarity(
            adata, mask_var=np.arange(200) > 5, batch_key="batch", label_key="label"
        ),
        sg.pp.network_enhance,
        lambda adata: sg.tl.suggest_cells(adata, 5),
        lambda adata: sg.tl.pseudo_label(adata, "label"),
        lambda adata: sg.tl.scsemigcn(adata, "label"),
    ]
    stored = cells.copy()
    for step in steps:
        step(cells)
        step(stored)
        stored = reloaded(stored)
        assert_same(stored, cells)
    assert len(solves) == 2


def test_steps_give_what_one_call_gives(cells, fitted, assert_same):
    sg.pp.simlr_similarity(cells)
    sg.pp.network_enhance(cells)
    sg.tl.scsemigcn(cells, "label")
    assert_same(cells.obsm, fitted.obsm)
    assert_same(cells.obsp, fitted.obsp)


def test_choices_made_in_pp_hold_and_survive_a_rebuild(cells, solves):
    cells.layers["counts"], cells.X = cells.X, None
    sg.pp.simlr_similarity(cells, 6, layer="counts", batch_key="batch", label_key="label", rng=3)
    sg.pp.network_enhance(cells, alpha=0.3, n_neighbors=9)
    for adata, expected in ((cells, 1), (cells[:200].copy(), 2)):
        sg.tl.scsemigcn(adata, "label")
        assert len(solves) == expected
        assert adata.uns["simlr"]["params"]["n_clusters"] == 6
        wanted = {"layer": "counts", "batch_key": "batch", "alpha": 0.3, "n_neighbors": 9}
        assert wanted.items() <= adata.uns["scsemigcn"]["params"].items()


def changed_values(adata):
    adata.X.data[:50] += 1
    return adata


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda adata: adata[:200].copy(), {}),
        (lambda adata: adata[::-1].copy(), {}),
        (lambda adata: adata[:, :150].copy(), {}),
        (changed_values, {}),
        (lambda adata: adata, {"batch_key": "batch"}),
        (lambda adata: adata, {"rng": 1}),
        (lambda adata: adata, {"alpha": 0.2}),
    ],
)
def test_a_second_run_equals_a_first(annotated, cells, assert_same, change, options):
    again, first = change(annotated), change(cells)
    sg.tl.scsemigcn(again, "label", **options)
    sg.tl.scsemigcn(first, "label", **options)
    assert_same(again, first)


def test_a_rebuild_is_announced(annotated, log):
    sg.tl.scsemigcn(annotated[:200].copy(), "label")
    assert "Rebuilding the graph 'simlr'" in log()


@pytest.mark.parametrize(("batch_key", "expected"), [(None, 1), ("batch", 2)])
def test_new_labels_rebuild_the_graph_only_where_they_guide_it(cells, solves, batch_key, expected):
    sg.tl.scsemigcn(cells, "label", batch_key=batch_key)
    sg.tl.suggest_cells(cells, 3, "label")
    sg.pp.network_enhance(cells)
    cells.obs["label"] = cells.obs["label"].where(~cells.obs["suggested"], cells.obs["cell_type"])
    sg.tl.scsemigcn(cells, "label")
    assert len(solves) == expected


@pytest.mark.parametrize("enhanced_first", [False, True])
def test_a_graph_of_scanpy_replaces_simlr(cells, solves, enhanced_first):
    cells.obsm["X_pca"] = sc.pp.pca(np.log1p(cells.X.toarray()), n_comps=10)
    sc.pp.neighbors(cells, use_rep="X_pca", transformer="sklearn")
    if enhanced_first:
        sg.pp.network_enhance(cells, "neighbors")
        assert cells.uns["enhanced"]["params"]["use_rep"] == "X_pca"
    sg.tl.scsemigcn(cells, "label", neighbors_key=None if enhanced_first else "neighbors")
    assert not solves
    assert sg.metrics.annotation(cells, "cell_type").accuracy > 0.97


def test_graphs_under_other_keys_are_reused(cells, solves):
    sg.pp.simlr_similarity(cells, key_added="a")
    sg.pp.network_enhance(cells, "a", alpha=0.7, key_added="b")
    sg.tl.scsemigcn(cells, "label", neighbors_key="b", key_added="c")
    assert len(solves) == 1
    assert set(cells.uns) == {"a", "b", "c"}
    assert cells.uns["c"]["params"]["alpha"] == 0.7


@pytest.mark.parametrize("first", [sg.pp.simlr_similarity, sg.tl.scsemigcn])
def test_an_argument_that_is_left_out_is_inherited_and_none_undoes_it(
    cells, fitted, assert_same, solves, first
):
    cells.layers["counts"] = cells.X
    chosen = {"layer": "counts", "batch_key": "batch", "mask_var": np.arange(200) < 150}
    first(cells, label_key="label", **chosen)
    sg.tl.scsemigcn(cells, "label")
    assert_same({name: cells.uns["scsemigcn"]["params"][name] for name in chosen}, chosen)
    assert len(solves) == 1
    sg.tl.scsemigcn(cells, "label", **dict.fromkeys(chosen))
    assert_same(cells.obsm, fitted.obsm)
    assert_same(cells.uns, fitted.uns)


def test_naming_another_matrix_drops_what_was_said_of_the_first(cells):
    cells.raw, cells.layers["counts"] = cells, cells.X
    sg.pp.simlr_similarity(cells, use_raw=True, values="normalised", batch_key="batch")
    sg.tl.pseudo_label(cells, "label", layer="counts")
    assert cells.uns["simlr"]["inputs"] == {
        "layer": "counts",
        "use_raw": False,
        "batch_key": "batch",
        "rng": 0,
        "preset": "default",
    }


def test_an_inherited_slot_that_is_gone_is_named(cells, log):
    sg.tl.pseudo_label(cells, "label", mask_var=np.arange(200) < 150)
    sg.tl.pseudo_label(cells[:, :150].copy(), "label")
    assert "mask_var is no longer in adata" in log()


def test_values_are_not_inherited_by_a_matrix_that_has_changed(cells):
    sg.tl.pseudo_label(cells, "label", values="counts")
    cells.X = cells.X.log1p()
    with pytest.raises(ValueError, match="values='counts' was given, and looks 'log'"):
        sg.tl.pseudo_label(cells, "label")


def test_the_recorded_preset_is_that_of_the_graph(cells, assert_same):
    cells = cells[:80].copy()
    direct = sg.tl.scsemigcn(cells, "label", preset="paper", copy=True)
    sg.pp.simlr_similarity(cells)
    sg.tl.scsemigcn(cells, "label", preset="paper")
    assert_same(cells, direct)
    assert cells.uns["simlr"]["params"]["rho"] == 80**2
    sg.tl.scsemigcn(cells, "label")
    assert cells.uns["simlr"]["params"]["preset"] == "default"


def test_enhancement_rebuilds_a_stale_graph(annotated, cells, assert_same):
    stale, fresh = annotated[::10].copy(), sg.pp.simlr_similarity(cells[::10], copy=True)
    sg.pp.network_enhance(stale)
    sg.pp.network_enhance(fresh)
    assert_same(stale.obsp, fresh.obsp)


def test_the_graphs_own_coordinates_reuse_it(annotated, solves):
    sg.tl.scsemigcn(annotated, "label", use_rep="X_simlr")
    assert not solves


def test_empty_cells_do_not_share_their_neighbours(cells):
    empty = np.arange(300) >= 50
    cells.X = sparse.csr_matrix(cells.X.multiply(~empty[:, None]))
    sg.pp.simlr_similarity(cells)
    assert cells.obsp["simlr_connectivities"].getnnz(1).max() < 100
