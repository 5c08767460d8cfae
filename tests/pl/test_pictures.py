"""Each picture shows the stored numbers."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from matplotlib.colors import to_hex, to_rgba_array
from sklearn.metrics import silhouette_score

import scsemigcn_scanpy as sg


def dots(collection, values=None):
    """Each dot's colour, or other value, by its position."""
    values = map(to_hex, collection.get_facecolors()) if values is None else values
    return dict(zip(map(tuple, collection.get_offsets().tolist()), values, strict=True))


def places(adata, mask):
    return list(map(tuple, adata.obsm["X_umap"][np.asarray(mask)].tolist()))


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_annotation_marks_given_doubtful_and_unassigned_cells(drawn):
    given, calls, confidence, novelty = sg.pl.annotation(drawn, show=False)
    obs, colors = drawn.obs, np.array(drawn.uns["label_colors"])
    for collection, key in ((given.collections[1], "label"), (calls.collections[0], "scsemigcn")):
        expected = zip(places(drawn, obs[key].notna()), colors[obs[key].dropna().cat.codes], strict=True)
        assert dots(collection) == dict(expected)
    assert list(dots(given.collections[2], range(2))) == places(drawn, obs["scsemigcn_doubt"] > 0.5)
    assert list(dots(calls.collections[1], range(5))) == places(drawn, obs["scsemigcn"].isna())
    assert legend(calls) == [*obs["label"].cat.categories, "doubtful (2)", "unassigned (5)"]
    called, shaded = obs["scsemigcn"].notna(), confidence.collections[1]
    expected = zip(places(drawn, called), obs["scsemigcn_confidence"][called], strict=True)
    assert dots(shaded, shaded.get_array()) == dict(expected)
    expected = zip(places(drawn, called | ~called), obs["scsemigcn_novelty"], strict=True)
    assert dots(novelty.collections[0], novelty.collections[0].get_array()) == dict(expected)


def test_mapped_cells_have_no_panel_of_given_labels(drawn):
    query = anndata.AnnData(drawn.X, var=drawn.var, obsm={"mine": drawn.obsm["X_umap"]})
    sg.tl.map_query(query, sg.get.model(drawn))
    titles = [ax.get_title() for ax in sg.pl.annotation(query, "mine", show=False)]
    assert titles == ["Calls for 150 cells", "Confidence", "Novelty"]


@pytest.mark.parametrize("n_types", [3, 15, 25, 30])
def test_colours_are_those_that_scanpy_would_choose(drawn, n_types):
    drawn.obs["kind"] = pd.Categorical([f"{i % n_types:02}" for i in range(drawn.n_obs)])
    ax = sg.pl.latents(drawn, "kind", latents="z_group", method="tsne", max_cells=20, show=False)
    sc.pl.umap(drawn, color="kind", show=False)
    ours = [handle.get_color() for handle in ax.get_legend().legend_handles]
    np.testing.assert_allclose(ours, to_rgba_array(drawn.uns["kind_colors"]), atol=0.005)


def test_latents_is_a_grid_with_one_scale_for_a_number(drawn):
    axes = sg.pl.latents(drawn, ["label", "hidden_0"], method="tsne", max_cells=20, show=False)
    assert [ax.get_title() for ax in axes[:4]] == ["z_mix", "z_batch", "z_group", "z_unknown"]
    assert [ax.get_ylabel() for ax in axes[::4]] == ["label", "hidden_0"]
    assert legend(axes[3]) == [*drawn.obs["label"].cat.categories, "NA"]
    hidden = drawn.obs["hidden_0"]
    assert {ax.collections[1].get_clim() for ax in axes[4:]} == {(hidden.min(), hidden.max())}
    assert set(dots(axes[6].collections[1], hidden)) == set(
        map(tuple, drawn.obsm["X_layout_tsne_z_group"].tolist())
    )


def test_layouts_are_kept_until_the_latent_changes(drawn, tmp_path):
    def layout(adata):
        sg.pl.latents(adata, latents="z_group", method="tsne", max_cells=20, show=False)
        return adata.obsm["X_layout_tsne_z_group"]

    drawn.obsm["X_layout_tsne_z_group"][0] = 1234
    drawn.write_h5ad(tmp_path / "cells.h5ad")
    reloaded = anndata.read_h5ad(tmp_path / "cells.h5ad")
    assert layout(reloaded)[0, 0] == 1234
    reloaded.obsm["z_group"] = reloaded.obsm["z_group"] + 1
    assert layout(reloaded)[0, 0] != 1234
    view = drawn[:50]
    layout(view)
    assert view.is_view


def test_umap_places_every_cell_and_leaves_the_users_own(drawn, fitted_once):
    centres = 10 * np.eye(3)[drawn.obs["cell_type"].cat.codes]
    drawn.obsm["X_simlr"] = centres + np.random.default_rng(0).normal(size=centres.shape)
    sg.pl.latents(drawn, latents="X_simlr", max_cells=100, show=False)
    assert silhouette_score(drawn.obsm["X_layout_umap_X_simlr"], drawn.obs["cell_type"]) > 0.5
    np.testing.assert_array_equal(drawn.obsm["X_umap"], fitted_once.obsm["X_umap"])
    assert set(drawn.obsp) == set(fitted_once.obsp)

    del drawn.obsm["X_umap"]
    ax = sg.pl.annotation(drawn, show=False)[1]
    missing = drawn.obs["scsemigcn"].isna().to_numpy()
    np.testing.assert_array_equal(
        ax.collections[1].get_offsets(), drawn.obsm["X_layout_umap_X_simlr"][missing]
    )


def test_confusion_shows_the_table_of_the_metric(drawn):
    counts = sg.metrics.annotation(drawn, "cell_type").confusion.to_numpy()
    ax = sg.pl.confusion(drawn, "cell_type", normalize=False, show=False)
    np.testing.assert_allclose(ax.images[0].get_array(), counts / counts.sum(1, keepdims=True))
    assert [int(text.get_text()) for text in ax.texts] == counts[counts > 0].tolist()
    assert ax.get_xticklabels()[-1].get_text() == "unassigned"


@pytest.mark.parametrize("bins", [150, 30])
def test_graph_is_the_similarity_in_the_order_of_the_groups(drawn, monkeypatch, bins):
    monkeypatch.setattr("scsemigcn_scanpy.pl._graph.BINS", bins)
    drawn.obs["thirds"] = third = np.arange(150) % 3
    for ax, name in zip(sg.pl.graph(drawn, "thirds", show=False), ("simlr", "enhanced"), strict=True):
        dense = drawn.obsp[f"{name}_connectivities"].toarray()
        blocks = ax.images[0].get_array().reshape(3, bins // 3, 3, -1)
        np.fill_diagonal(links := dense.copy(), 0)
        within = links[third[:, None] == third].sum() / links.sum()
        assert ax.get_title() == f"{name}: {within:.1%} within groups"
        expected = dense.reshape(50, 3, 50, 3).mean((0, 2)) / dense.mean()
        np.testing.assert_allclose(blocks.mean((1, 3)), expected, rtol=1e-4)


def test_training_draws_every_stored_curve(drawn):
    axes = {ax.get_title(): ax for ax in sg.pl.training(drawn, show=False)}
    np.testing.assert_array_equal(axes["GCN"].lines[0].get_ydata(), drawn.uns["scsemigcn"]["losses"])
    curves = {line.get_label(): line.get_ydata().tolist() for line in axes["GRASP"].lines}
    assert curves == drawn.uns["grasp"]["losses"].to_dict("list")
    assert "Validation" not in axes
    drawn.uns["scsemigcn"]["validation_accuracy"] = np.array([0.5, 0.9])
    assert sg.pl.training(drawn, "scsemigcn", show=False)[-1].lines[0].get_ydata().tolist() == [0.5, 0.9]


def test_leakage_frames_each_attribute_in_its_own_latent(drawn):
    ax = sg.pl.leakage(drawn, show=False)
    np.testing.assert_array_equal(ax.images[0].get_array().filled(np.nan), drawn.uns["grasp"]["leakage"])
    table = pd.DataFrame([[0.1, 0.9, np.nan]], ["z_group"], ["batch", "truth", "hidden_0"])
    ax = sg.pl.leakage(drawn, table, show=False)
    assert [text.get_text() for text in ax.texts] == ["0.10", "0.90", "n/a"]
    assert [tuple(frame.get_center()) for frame in ax.patches] == [(1, 0)]


def test_markers_has_each_types_genes_in_its_colour(drawn):
    groups = sg.get.markers(drawn, 3).groupby("group", observed=True)
    axes = sg.pl.markers(drawn, 3, show=False)
    for ax, (name, rows), color in zip(axes, groups, drawn.uns["label_colors"], strict=True):
        assert (ax.get_title(), to_hex(ax.patches[0].get_facecolor())) == (name, color)
        assert [label.get_text() for label in ax.get_yticklabels()] == rows["names"].tolist()
        np.testing.assert_allclose([bar.get_width() for bar in ax.patches], rows["scores"])
