"""What GRASP accepts and what it refuses."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse

import scsemigcn_scanpy as sg

LATENTS = ("z_mix", "z_batch", "z_group", "z_unknown")


def assert_usable(adata, **options):
    for key in LATENTS:
        assert adata.obsm[key].dtype == np.float32
        assert np.isfinite(adata.obsm[key]).all()
    assert np.isfinite(sg.get.expression(adata, **options)).all(axis=None)


def assert_alike(first, second):
    """The cells lie at the same distances from each other, rounding aside."""
    for key in LATENTS:
        products = [(adata.obsm[key] @ adata.obsm[key].T).ravel() for adata in (first, second)]
        assert np.corrcoef(products)[0, 1] > 0.995


def test_every_kind_of_matrix_gives_the_same_latents(small, brief, tmp_path):
    expected = brief(small)
    for matrix in (small.X.toarray().astype(np.int32), sparse.csc_array(small.X, dtype=np.float64)):
        assert_alike(brief(ad.AnnData(matrix, small.obs)), expected)
    small.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    brief(backed, copy=False)
    assert backed.isbacked
    assert_alike(backed, expected)
    assert_alike(brief(small[:]), expected)


def test_dask_input_gives_the_same_latents(small, brief, tmp_path):
    pytest.importorskip("dask.array")
    small.write_zarr(tmp_path / "cells.zarr")
    stored = pytest.importorskip("zarr").open(tmp_path / "cells.zarr", mode="r")["X"]
    lazy = ad.AnnData(ad.experimental.read_elem_lazy(stored, chunks=(40, small.n_vars)), small.obs)
    assert_alike(brief(lazy), brief(small))


@pytest.mark.parametrize("kind", ["counts", "normalised", "log", "scaled"])
def test_every_kind_of_value_is_split(small, kind):
    small.X = small.X.toarray() * np.float32(1.3)
    steps = {"normalised": 1, "log": 2, "scaled": 3}.get(kind, 0)
    for step in (sc.pp.normalize_total, sc.pp.log1p, sc.pp.scale)[:steps]:
        step(small)
    sg.tl.grasp(small, "batch", "cell_type", max_epochs=4, values=None if steps else "counts")
    assert small.uns["grasp"]["model"]["gene_space"]["values"] == kind
    assert_usable(small)
    table = small.uns["grasp"]["leakage"]
    assert min(table.loc["z_batch", "batch"], table.loc["z_group", "cell_type"]) > 0.85


def test_layer_and_mask_choose_the_input(small, brief):
    small.var["chosen"] = np.arange(small.n_vars) % 2 == 0
    expected = brief(small[:, small.var["chosen"]])
    small.layers["counts"], small.X = small.X, None
    result = brief(small, layer="counts", mask_var="chosen")
    assert_alike(result, expected)
    assert list(sg.get.expression(result).columns) == list(expected.var_names)


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_empty_and_identical_cells_constant_genes_and_repeated_names(small, brief):
    counts = small.X.toarray()
    counts[:, 0], counts[:, 1] = 0, 3
    counts[10:30], counts[:2] = counts[10], 0
    small.X = counts
    small.obs_names, small.var_names = ["cell"] * small.n_obs, ["gene"] * small.n_vars
    assert_usable(brief(small, group_key="label"))


@pytest.mark.parametrize("preset", ["default", "note"])
@pytest.mark.parametrize(("n_cells", "n_genes", "group_key"), [(20, 10, "label"), (129, 30, "cell_type")])
def test_few_cells_and_genes(brief, n_cells, n_genes, group_key, preset):
    adata = sg.datasets.simulate(n_cells, n_genes, n_groups=2, n_batches=2, labelled=0.5)
    assert_usable(brief(adata, group_key=group_key, preset=preset))


def test_labels_of_any_type_and_placeholders(small, brief):
    expected = brief(small, group_key="label")
    codes = small.obs["label"].cat.codes
    small.obs["batch"] = small.obs["batch"] == "batch_1"
    text = np.array(["a/b", "c+ d", "细胞", "Unknown"])[codes]
    for level, column in ((2, codes), (2.0, codes.where(codes >= 0)), ("细胞", text)):
        small.obs["given"] = column
        result = brief(small, group_key="given")
        np.testing.assert_array_equal(result.obsm["z_group"], expected.obsm["z_group"])
        assert_usable(result, batch=True, group=level)


def test_one_label_for_each_type_is_enough():
    adata = sg.datasets.simulate(400, 400, n_groups=3, n_batches=2, imbalance=0, labelled=0)
    sg.tl.grasp(adata, "batch", "label", max_epochs=5)
    assert sg.metrics.leakage(adata, "batch", "cell_type").loc["z_group", "cell_type"] > 0.9
    assert adata.obs["label"].notna().sum() == 3


def spoiled(adata):
    """The cells with a column or layer for each kind of bad input."""
    obs = adata.obs
    obs["one"], obs["blank"], obs["twin"] = "a", np.nan, obs["cell_type"]
    obs["gaps"] = obs["batch"].mask(np.arange(len(obs)) < 2)
    obs["cases"] = np.where(obs["cell_type"] == "type_0", "beta", "Beta ")
    adata.layers["nan"] = adata.X.toarray()
    adata.layers["nan"][7, 3] = np.nan
    return adata


REFUSED = [
    ({"batch_key": "one"}, ValueError, "only one batch"),
    ({"batch_key": "twin"}, ValueError, "fully confounded"),
    ({"batch_key": "gaps"}, ValueError, "'gaps'.* 2 cell"),
    ({"batch_key": "other"}, KeyError, "'cell_type'"),
    ({"group_key": "blank"}, ValueError, "at least 2 types"),
    ({"group_key": "one"}, ValueError, "at least 2 types"),
    ({"group_key": "cases"}, ValueError, "'Beta ' and 'beta'"),
    ({"condition_key": "one"}, ValueError, "only one condition"),
    ({"condition_key": "batch"}, ValueError, "fully confounded"),
    ({"condition_key": "twin"}, ValueError, "fully confounded"),
    ({"layer": "nan"}, ValueError, "1 cell.*'cell_7'"),
    ({"layer": "other"}, KeyError, "'nan'"),
    ({"use_rep": "other"}, KeyError, "obsm"),
    ({"device": "cuda:99"}, ValueError, "device='cpu'"),
    ({"key_added": "a/b"}, ValueError, "without '/'"),
]


def assert_refused(function, adata, options, error, message):
    obs = adata.obs.copy()
    with pytest.raises(error, match=message):
        function(adata, **{"batch_key": "batch", "group_key": "cell_type", **options})
    assert not [*adata.obsm, *adata.obsp, *adata.uns]
    pd.testing.assert_frame_equal(adata.obs, obs)


@pytest.mark.parametrize("function", [sg.tl.grasp, sg.pp.attribute_graphs])
@pytest.mark.parametrize(("options", "error", "message"), REFUSED)
def test_bad_input_is_refused_and_nothing_is_written(small, function, options, error, message):
    assert_refused(function, spoiled(small), options, error, message)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"preset": "other"}, ValueError, "'default', 'note'"),
        ({"max_epochs": 0}, ValueError, "at least 1"),
        ({"genes": 0}, ValueError, "at least 1"),
        ({"genes": ["other"]}, KeyError, "'other'"),
        ({"graphs_key": "other"}, KeyError, "Run pp.attribute_graphs"),
        ({"key_added": "attribute_graphs"}, ValueError, "another key_added"),
    ],
)
def test_bad_settings_are_refused(small, options, error, message):
    assert_refused(sg.tl.grasp, small, options, error, message)


def test_no_cells_and_no_matrix_are_refused(small):
    assert_refused(sg.tl.grasp, small[:0].copy(), {}, ValueError, "0 cells|0 type")
    assert_refused(sg.tl.grasp, ad.AnnData(obs=small.obs), {}, ValueError, "X is None")
